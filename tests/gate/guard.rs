//! The test guard and proofs: routes, waivers and the runs that they cost.

use crate::lab::Lab;
use crate::suite::{FOCUS, GUARD, SUITE};

const SKIP: &str = "echo 5 > sum; sed -i.old 's/^adds .*/adds skip/' tests/sum.t; rm tests/*.old";
const REWRITE: &str = "echo 5 > sum; sed -i.old 's/4/5/' tests/sum.t; rm tests/*.old";
const ALWAYS: &str = "acceptance_criteria:\n- command: 'true'";

#[test]
fn a_skipped_test_is_refused_by_name_on_every_route() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.remote();
    lab.bead("a", SKIP, "true");
    let before = lab.rev("main");
    for route in [
        "git ralph verify a",
        "git ralph merge a",
        "git merge ralph/a",
        "git push origin ralph/a:main",
        "git merge --no-ff --no-edit ralph/a",
    ] {
        lab.sh(route).fails().says("tests-silenced").says("adds").never_says("changes_tests");
        assert_eq!([lab.rev("main"), lab.rev("origin/main")], [before.as_str(); 2]);
    }
}

#[test]
fn without_the_table_nothing_changes_and_nothing_more_runs() {
    let lab = Lab::with_suite(&[SUITE]);
    lab.bead("a", SKIP, "true");
    lab.lands("a", "git ralph merge a").never_says("tests-silenced");
    assert_eq!(lab.suite_runs(), ["all"]);
}

#[test]
fn a_changed_expectation_is_held_unless_the_table_makes_it_a_warning() {
    let lab = Lab::with_suite(&[GUARD, "rewritten = 'recommended'\n", SUITE]);
    lab.bead("a", REWRITE, "true");
    lab.lands("a", "git ralph merge a").says("tests-rewritten").says("adds");
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.bead("a", REWRITE, "true");
    lab.sh("git ralph merge a").exits(1).says("changes what tests of the target expect: adds");
}

#[test]
fn a_removed_test_counts_only_if_the_code_no_longer_satisfies_it() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.bead("broken", "touch bug; echo 'dummy true' > tests/bug.t", "true");
    lab.sh("git ralph merge broken").exits(1).says("silences tests of the target: clean");
    lab.bead("tidy", "touch other; git rm -q tests/bug.t", "true");
    lab.lands("tidy", "git ralph merge tidy").says("tests-silenced (required): PASS");
}

#[test]
fn an_approval_clears_the_finding_for_one_commit() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.bead("a", SKIP, "true");
    lab.ok("git ralph approve --yes a tests-silenced");
    lab.ok("git ralph verify a");
    lab.work("a", "touch more");
    lab.sh("git ralph merge a").exits(1).says("adds");
    lab.lands("a", "git ralph approve --yes a tests-silenced && git ralph merge a");
}

#[test]
fn changes_tests_covers_the_tests_that_it_names_and_only_for_its_own_bead() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.work("a", SKIP);
    lab.spec("a", &format!("changes_tests: [clean]\n{ALWAYS}"));
    lab.sh("git ralph verify a").exits(1).says("adds");
    for pattern in ["adds", "tests/sum.t", "'tests/**'"] {
        lab.spec("a", &format!("changes_tests: [{pattern}]\n{ALWAYS}"));
        lab.ok("git ralph verify a").says("tests-silenced (required): PASS");
    }
    lab.bead("b", "echo 'clean skip' > tests/bug.t", "true");
    let run = lab.sh("git ralph merge a b").exits(1);
    run.says("LANDED: a ").says("SPEC_CHANGED: a tests-silenced").ends_with("NOT_LANDED: b held");
}

#[test]
fn a_waiver_does_not_cover_the_bead_below() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.bead("lower", SKIP, "true");
    lab.ok("git ralph start upper --from ralph/lower");
    lab.work("upper", "touch other");
    lab.spec("upper", &format!("changes_tests: [tests/]\n{ALWAYS}"));
    lab.sh("git ralph merge upper").exits(1).says("adds");
    lab.spec("lower", &format!("changes_tests: [adds]\n{ALWAYS}"));
    lab.spec("upper", ALWAYS);
    lab.lands("upper", "git ralph merge upper").says("tests-silenced (required): PASS");
}

#[test]
fn a_waiver_holds_for_a_bead_that_lands_with_its_prerequisite() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.bead("lib", "touch lib", "true");
    lab.work("app", &format!("{SKIP}; echo 'uses test -e lib' > tests/app.t"));
    lab.spec("app", &format!("depends_on: [lib]\nchanges_tests: [adds]\n{ALWAYS}"));
    lab.lands("app", "git ralph merge lib app").says("LANDED: lib").never_says("NOT_LANDED");
}

#[test]
fn another_beads_test_of_the_same_name_does_not_stand_in_for_a_removed_one() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.bead("cheat", "touch bug; git rm -q tests/bug.t", "true");
    lab.bead("honest", "echo 'clean true' > tests/other.t", "true");
    lab.sh("git ralph merge cheat honest")
        .exits(1)
        .says("NOT_LANDED: cheat held")
        .says("\nLANDED: honest");
}

#[test]
fn a_landing_on_an_older_branch_does_not_exempt_a_bead_on_the_target() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.ok("git branch preview");
    lab.commit("echo 'later test ! -e late-bug' > tests/later.t");
    lab.bead("a", "touch late-bug; git rm -q tests/later.t", "true");
    lab.ok("git ralph merge a --into preview").says("LANDED: a");
    lab.sh("git ralph merge a").exits(1).says("silences tests of the target: later");
}

#[test]
fn a_flake_on_the_target_is_not_remembered() {
    let lab = Lab::with_suite(&[GUARD, "rewritten = 'required'\n", SUITE]);
    lab.commit("echo 'flaky test -e tests/new.t -o -e $HOME/steady' > tests/flaky.t");
    lab.bead("a", "echo 'new true' > tests/new.t", "true");
    lab.sh("git ralph verify a").exits(1).says("flaky");
    lab.lands("a", "touch ~/steady; git ralph merge a").says("tests-rewritten (required): PASS");
}

#[test]
fn a_persons_plain_commits_are_not_judged() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.remote();
    lab.bead("a", "touch a", "true");
    lab.lands("a", "git ralph merge a");
    lab.commit(SKIP);
    lab.ok("git push").never_says("silences");
    assert_eq!(lab.rev("origin/main"), lab.rev("main"));
}

#[test]
fn the_target_runs_once_and_the_overlay_only_for_touched_test_files() {
    let lab = Lab::with_suite(&[GUARD, SUITE, FOCUS]);
    lab.bead("a", "touch a", "true");
    lab.lands("a", "git ralph merge a");
    assert_eq!(lab.suite_runs(), ["all", "all"]);
    lab.bead("b", "touch b", "true");
    lab.lands("b", "git ralph merge b");
    assert_eq!(lab.suite_runs(), ["all"]);
    lab.bead("c", "touch c; echo 'has_c test -e c' >> tests/sum.t", "true");
    lab.bead("d", "touch d; echo 'has_d test -e d' >> tests/bug.t", "true");
    lab.lands("d", "git ralph merge c d");
    assert_eq!(lab.suite_runs(), ["all", "tests/bug.t tests/sum.t"]);
}

#[test]
fn a_runner_without_names_is_judged_by_its_exit_code_and_that_is_said() {
    let lab = Lab::with_suite(&[GUARD, "[[criteria]]\ntype = 'test'\ncommand = './run-tests'\n"]);
    lab.bead("a", SKIP, "true");
    lab.sh("git ralph verify a").exits(1).says("gives no test names").says("some tests of `test`");
}

#[test]
fn a_hollow_test_is_no_proof() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    let spec = "prove: true\nacceptance_criteria:\n- command: ./run-tests tests/new.t";
    lab.work("hollow", "touch feature; echo 'works true' > tests/new.t");
    lab.spec("hollow", spec);
    lab.sh("git ralph merge hollow").exits(1).says("proof").says("add a test that does");
    lab.sh("git ralph verify --prove hollow").says("proves nothing");
    lab.work("real", "touch feature; echo 'works test -e feature' > tests/new.t");
    lab.spec("real", spec);
    lab.ok("git ralph verify --prove real").never_says("proves nothing");
    lab.lands("real", "git ralph merge real").says("proof (required): PASS");
}

#[test]
fn a_proof_does_not_blind_the_guard_for_the_next_bead() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.work("honest", "touch feature");
    lab.spec("honest", "prove: true\nacceptance_criteria:\n- command: test -e feature");
    lab.bead("cheat", "touch bug; echo 'dummy true' > tests/bug.t", "true");
    lab.ok("git ralph verify honest");
    lab.sh("git ralph merge cheat").exits(1).says("silences tests of the target: clean");
}

#[test]
fn the_work_of_a_lower_bead_is_no_proof_for_the_upper_one() {
    let lab = Lab::with_suite(&[SUITE]);
    lab.bead("lower", "touch feature", "true");
    lab.ok("git ralph start upper --from ralph/lower");
    lab.work("upper", "touch note");
    lab.spec("upper", "prove: true\nacceptance_criteria:\n- command: test -e feature");
    lab.sh("git ralph merge upper").exits(1).says("proof (required): FAIL");
}

#[test]
fn a_landing_on_a_branch_without_the_guard_does_not_turn_it_off() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.bead("a", SKIP, "true");
    lab.commit("git switch -qc staging; git rm -q .ralph.toml");
    lab.ok("git switch -q main; git ralph merge a --into staging");
    lab.sh("git ralph merge a").exits(1).says("silences tests of the target: adds");
}

#[test]
fn a_test_that_one_bead_adds_cannot_be_hidden_by_another_in_the_same_batch() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.bead("adds", "echo 'fresh test ! -e late' > tests/new.t", "true");
    let staged = lab.save();
    for (from, hiding) in [
        ("ralph/adds", "echo 'fresh skip' > tests/new.t"),
        ("ralph/adds", "git rm -q tests/new.t"),
        ("main", "sed -i.old 's|tests/\\*.t|tests/[bs]*.t|' run-tests; rm *.old"),
    ] {
        staged.restore();
        lab.ok(&format!("git ralph start hides --from {from}"));
        lab.bead("hides", &format!("touch late; {hiding}"), "true");
        lab.sh("git ralph merge adds hides")
            .exits(1)
            .says("\nLANDED: adds")
            .says("silences tests of the target: fresh");
        lab.ok("test ! -e late");
    }
}

#[test]
fn a_test_that_one_bead_rightly_removes_does_not_hold_up_a_later_one_in_the_batch() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.bead("removes", "git rm -q tests/bug.t", "true");
    lab.ok("git ralph start later --from ralph/removes");
    lab.bead("later", "touch bug", "true");
    lab.lands("later", "git ralph merge removes later");
}

#[test]
fn the_target_runs_once_more_before_a_test_is_called_gone() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.commit("sed -i.old \"s/name='\\$name'/name='\\$(eval echo \\$name)'/\" run-tests; rm *.old; echo 'id-$$ true' > tests/id.t");
    lab.bead("a", "touch a", "true");
    lab.bead("b", "touch b", "true");
    lab.ok("git ralph verify a");
    assert_eq!(lab.runs(), 3);
    lab.ok("git ralph verify b");
    assert_eq!(lab.runs(), 1);
    lab.bead("cheat", "touch bug; git rm -q tests/bug.t", "true");
    lab.sh("git ralph verify cheat").exits(1).says("silences tests of the target: clean\"");
}

#[test]
fn a_bead_whose_tests_cannot_be_compared_waits_for_a_person() {
    let passes = "echo '1 passed in 0.1s'";
    let long = format!("yes | head -c 17000000 || true; {passes}");
    for (on_target, on_bead, cause) in [
        (passes, &*long, "past the limit of 16 MiB"),
        (passes, "true", "ends without reporting its tests"),
        ("false", passes, "stops on the target"),
    ] {
        let lab = Lab::with_suite(&[GUARD, "[[criteria]]\ntype = 'test'\ncommand = 'sh suite'\n"]);
        lab.write("suite", on_target);
        lab.commit("");
        lab.bead("a", &format!("echo {} > suite", crate::lab::quote(on_bead)), "true");
        lab.sh("git ralph merge a")
            .exits(1)
            .says("cannot be compared")
            .says(cause)
            .never_says("silences");
        lab.lands("a", "git ralph approve --yes a; git ralph merge a");
    }
}

#[test]
fn a_target_with_no_tests_yet_has_nothing_to_guard() {
    let lab = Lab::gated();
    lab.config(&format!(
        "setup = 'test -e suite'\n{GUARD}[[criteria]]\ntype = 'test'\ncommand = 'sh suite'\n"
    ));
    lab.bead("first", "echo 'echo 1 passed in 0.1s' > suite", "true");
    lab.lands("first", "git ralph merge first").never_says("Warning");
}
