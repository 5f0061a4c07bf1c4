//! Finding the bead at fault: narrow runs, flakes, and who is blamed.

use crate::lab::Lab;
use crate::suite::{FOCUS, GUARD, SUITE};

/// The beads `b1` to `bN`, each with a file of its own. `work` runs on each, with its number in `$n`.
fn beads(lab: &Lab, count: usize, work: &str) {
    lab.ok(&format!(
        "for n in $(seq {count}); do
            git switch -qc ralph/b$n main; touch f$n; {work}
            git add .; git commit -qm b$n; git ralph spec add b$n \"test -e f$n\"
        done; git switch -q main"
    ));
}

fn merge(count: usize) -> String {
    format!("git ralph merge $(seq -f b%g {count})")
}

#[test]
fn with_focus_one_bad_bead_in_sixteen_costs_two_full_runs_and_only_its_log_shows_a_failure() {
    let lab = Lab::with_suite(&[SUITE, FOCUS]);
    beads(&lab, 16, "[ $n != 11 ] || touch bug");
    let run = lab.sh(&merge(16)).exits(1).says("b11 fails alone");
    assert_eq!(run.stdout.matches("\nLANDED").count(), 15);
    let runs = lab.suite_runs();
    assert_eq!(runs, [&["all"], &["tests/bug.t"; 5][..], &["all"]].concat());
    assert_eq!(lab.ok("git ralph log b11").stdout.matches("FAILED").count(), 1);
    lab.ok("git ralph log b11 --output").says("VERIFICATION FAILED");
    for innocent in ["b1", "b12"] {
        lab.ok(&format!("git ralph log {innocent}")).says("PASSED").never_says("FAILED");
    }
}

#[test]
fn a_failing_test_file_that_one_bead_brings_is_no_fault_of_the_trees_that_lack_it() {
    let lab = Lab::with_suite(&[SUITE, FOCUS]);
    beads(&lab, 4, "[ $n != 3 ] || echo 'new false' > tests/new.t");
    lab.sh(&merge(4)).exits(1).says("b3 fails alone").says("\nLANDED: b1").says("\nLANDED: b4");
}

#[test]
fn a_beads_test_that_needs_another_file_to_run_first_does_not_get_it_blamed() {
    for file in ["tests/new.t", "tests/sum.t"] {
        let lab = Lab::with_suite(&[SUITE, FOCUS]);
        lab.commit("echo ready >> .gitignore; echo 'prepares touch ready' > tests/a.t");
        let work = format!("echo 'new rm ready && test ! -e f2' >> {file}");
        beads(&lab, 2, &format!("[ $n != 1 ] || {work}"));
        let run = lab.sh(&merge(2)).exits(1).says("\nLANDED: b1");
        run.ends_with("NOT_LANDED: b2 clash");
    }
}

#[test]
fn a_focus_that_fails_for_its_own_reasons_blames_nobody() {
    let lab = Lab::with_suite(&[SUITE, "focus = 'echo coverage of \"$@\" is too low; false'\n"]);
    beads(&lab, 4, "[ $n != 3 ] || touch bug");
    let run = lab.sh(&merge(4)).exits(1).says("b3 fails alone");
    assert_eq!(run.stdout.matches("\nLANDED").count(), 3);
}

#[test]
fn the_bead_that_silences_a_test_is_found_in_a_batch() {
    let lab = Lab::with_suite(&[GUARD, SUITE, FOCUS]);
    beads(&lab, 4, "[ $n != 2 ] || echo 'clean skip' > tests/bug.t");
    let run = lab.sh(&merge(4)).exits(1).says("b2 is held").says("tests/bug.t::clean");
    assert_eq!(run.stdout.matches("\nLANDED").count(), 3);
}

#[test]
fn a_flake_lands_the_batch_and_is_named_there_and_in_status() {
    let lab = Lab::with_suite(&[SUITE, FOCUS]);
    lab.commit("echo 'shaky ! mkdir ~/flaked' > tests/shaky.t");
    beads(&lab, 4, "");
    lab.ok(&merge(4)).says("Flaky").says("shaky").never_says("NOT_LANDED");
    assert_eq!(lab.suite_runs().iter().filter(|run| *run == "all").count(), 2);
    lab.ok("git ralph log b4").never_says("FAILED");
    lab.ok("git ralph status").says("flake").says("shaky");
    assert_eq!(lab.ok("git ralph status --format json").json()["flaky"][0]["test"], "shaky");
}

#[test]
fn a_lone_bead_gets_no_second_run() {
    let lab = Lab::with_suite(&[SUITE, FOCUS]);
    lab.bead("a", "echo 'shaky ! mkdir ~/flaked' > tests/shaky.t", "true");
    lab.sh("git ralph merge a").exits(1).ends_with("NOT_LANDED: a failed");
}

#[test]
fn beads_are_named_together_only_as_the_tree_that_failed() {
    let lab = Lab::gated();
    lab.config(
        "[[criteria]]\ncommand = 'ls f? | xargs >> ~/trees; ! test -e f1 -a -e f2 -a -e f4'\n",
    );
    beads(&lab, 4, "");
    lab.sh(&merge(4)).exits(1).says("b4 passes alone, but fails with b1, b2.");
    let trees = lab.trace("trees");
    assert!(trees.contains("f1 f2 f4\n"), "{trees}");
    assert_eq!(trees.matches("f1 f2 f3 f4").count(), 2, "{trees}");
}

#[test]
fn a_bead_stacked_on_a_red_one_is_blocked_by_it_and_not_blamed() {
    for (config, criterion) in
        [("", "false"), ("[[criteria]]\ncommand = 'test ! -e bug'\n", "true")]
    {
        let lab = Lab::gated();
        lab.config(config);
        lab.bead("lower", "touch bug", criterion);
        lab.ok("git ralph start upper --from lower");
        lab.bead("upper", "touch upper", "test -e upper");
        let run = lab.sh("git ralph merge --all").exits(1).says("lower fails alone");
        run.says("upper is blocked by lower").never_says("upper fails alone");
        lab.ok("git ralph log upper").never_says("FAILED");
    }
}
