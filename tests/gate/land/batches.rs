//! Many beads at once: in one merge, or side by side.

use crate::lab::{COUNTED, Lab, Run};

/// The closing lines, without the commit ids.
fn fates(run: &Run) -> Vec<String> {
    let lines = run.stdout.lines().rev().take_while(|line| line.contains("LANDED: "));
    let mut fates: Vec<String> = lines
        .map(|line| line.split(' ').filter(|word| word.len() < 40).collect::<Vec<_>>().join(" "))
        .collect();
    fates.reverse();
    fates
}

/// Sixteen beads that share a suite, and each check their own file.
fn sixteen(bad: usize) -> Lab {
    let lab = Lab::gated();
    lab.ok(&format!(
        "for n in $(seq -w 16); do
            git switch -qc ralph/b$n main; touch f$n; [ $n -ne {bad} ] || touch bug; git add .; git commit -qm b$n
            echo \"acceptance_criteria: [{{command: 'test -e f$n'}}, {{command: '{COUNTED}'}}]\" | git ralph spec set b$n -F -
        done; git switch -q main"
    ));
    lab
}

#[test]
fn sixteen_green_beads_run_their_shared_suite_once() {
    let lab = sixteen(0);
    let run = lab.ok("git ralph merge --all");
    assert_eq!(
        (fates(&run).len(), lab.runs(), lab.out("git reflog main | wc -l").trim()),
        (16, 1, "2")
    );
    lab.ok("git ralph merge --all").says("No bead is ready");
}

#[test]
fn one_bad_bead_in_sixteen_costs_at_most_seven_runs() {
    let lab = sixteen(0);
    let all_green = lab.save();
    for bad in [1, 2, 9, 16] {
        all_green.restore();
        lab.commit(&format!("git switch -q ralph/b{bad:02}; touch bug"));
        lab.ok("git switch -q main");
        let run = lab.sh("git ralph merge --all").exits(1).says(&format!("b{bad:02} fails alone"));
        let left: Vec<String> =
            fates(&run).into_iter().filter(|fate| fate.starts_with("NOT")).collect();
        assert_eq!(left, [format!("NOT_LANDED: b{bad:02} failed")]);
        assert!(lab.runs() <= 7);
        assert_eq!(lab.out("test ! -e bug; ls f*").lines().count(), 15);
    }
}

#[test]
fn each_bead_left_out_is_told_why_and_the_earlier_one_wins() {
    let lab = Lab::gated();
    lab.bead("first", "touch first; echo one > base.txt", "test ! -e clash");
    lab.bead("red", "touch red", "false");
    lab.green("bystander");
    lab.bead("clash", "touch clash", "true");
    lab.bead("conflict", "echo two > base.txt", "true");
    lab.green("last");
    let run = lab.sh("git ralph merge first red bystander clash conflict nope last").exits(1);
    let expected = [
        "LANDED: first",
        "NOT_LANDED: red failed",
        "LANDED: bystander",
        "NOT_LANDED: clash clash",
        "NOT_LANDED: conflict conflict",
        "NOT_LANDED: nope error",
        "LANDED: last",
    ];
    assert_eq!(fates(&run), expected);
    run.says("clash passes alone, but fails with first").says("conflict conflicts with first");
    lab.sh("git ralph merge conflict last").exits(2);
}

#[test]
fn a_red_target_is_named_and_a_bead_can_mend_it() {
    let lab = Lab::gated();
    lab.commit("touch bug");
    lab.config(&format!("[[criteria]]\ncommand = '{COUNTED}'\n"));
    for bead in ["a", "b"] {
        lab.bead(bead, &format!("touch {bead}"), "true");
    }
    assert_eq!(
        fates(&lab.sh("git ralph merge a b").exits(1)),
        ["NOT_LANDED: a target_red", "NOT_LANDED: b target_red"]
    );
    lab.bead("mend", "rm bug", "true");
    lab.lands("mend", "git ralph merge a b mend").passes(4);
    lab.holds("a");
    lab.holds("b");
}

#[test]
fn stacked_beads_land_in_order_by_every_strategy() {
    for (flag, subjects) in [
        ("--squash", "Land upper|Land lower|change"),
        ("--rebase", "work on upper|work on lower|change"),
        ("", "Merge branch 'ralph/upper' into main|Merge branch 'ralph/lower' into main|change"),
    ] {
        for commands in [
            "git ralph merge upper lower FLAG",
            "git ralph merge lower FLAG --cleanup; git ralph merge upper FLAG",
        ] {
            let lab = Lab::gated();
            lab.bead("lower", "echo one > shared", "test -e shared");
            lab.ok("git ralph start upper --from lower");
            lab.bead("upper", "echo two > shared", "grep two shared");
            lab.commit("touch other");
            lab.ok(&commands.replace("FLAG", flag));
            assert_eq!(
                lab.out("grep -q two shared; git log -3 --first-parent --format=%s")
                    .replace('\n', "|"),
                subjects
            );
        }
    }
}

#[test]
fn a_red_bead_holds_back_its_stack_unless_the_stack_mends_it() {
    let lab = Lab::gated();
    lab.red("lower");
    lab.ok("git ralph start upper --from lower");
    lab.bead("upper", "touch upper", "true");
    assert_eq!(
        fates(&lab.sh("git ralph merge --all").exits(1)),
        ["NOT_LANDED: lower failed", "NOT_LANDED: upper failed"]
    );
    lab.work("upper", "rm bug");
    lab.bead("zed", "touch zed", "false");
    assert_eq!(
        fates(&lab.sh("git ralph merge lower upper zed").exits(1)),
        ["LANDED: lower", "LANDED: upper", "NOT_LANDED: zed failed"]
    );
}

#[test]
fn all_skips_and_names_beads_that_are_not_ready() {
    let lab = Lab::gated();
    lab.green("ready");
    lab.green("dirty");
    lab.ok("touch .worktrees/ralph-dirty/draft; git ralph start idle; git ralph start idle-on-top --from dirty; git branch unrelated ralph/dirty");
    let run = lab
        .ok("git ralph merge --all")
        .says("Skipped dirty: its worktree has uncommitted changes")
        .says("Skipped idle: it has no commits")
        .says("Skipped idle-on-top");
    assert_eq!(fates(&run), ["LANDED: ready"]);
}

#[test]
fn a_shared_criterion_is_judged_on_each_beads_own_terms() {
    let lab = Lab::new();
    for (bead, terms) in [("lenient", "severity: recommended"), ("strict", "severity: required")] {
        lab.work(bead, &format!("touch {bead}"));
        lab.criteria(bead, &format!("- command: echo >> ~/runs; false\n  {terms}"));
    }
    assert_eq!(
        fates(&lab.sh("git ralph merge lenient strict").exits(1)),
        ["LANDED: lenient", "NOT_LANDED: strict failed"]
    );
    for (bead, timeout) in [("patient", "300"), ("hasty", "0.1")] {
        lab.work(bead, &format!("touch {bead}"));
        lab.criteria(bead, &format!("- command: sleep 0.3\n  timeout: {timeout}"));
    }
    assert_eq!(
        fates(&lab.sh("git ralph merge patient hasty").exits(1)),
        ["LANDED: patient", "NOT_LANDED: hasty failed"]
    );
}

#[test]
fn each_bead_sees_what_its_own_build_made_and_nobody_elses() {
    let lab = Lab::new();
    let built = |by: &str, check: &str| {
        format!(
            "- {{type: build, command: 'echo {by} >> ~/builds; mkdir dist; echo {by} > dist/app'}}\n- command: {check}"
        )
    };
    for (bead, criteria) in [
        ("a", built("one", "grep one dist/app")),
        ("b", built("two", "grep two dist/app")),
        ("c", built("one", "grep -x one dist/app")),
    ] {
        lab.work(bead, &format!("touch {bead}"));
        lab.criteria(bead, &criteria);
    }
    lab.ok("git ralph merge a b c").passes(6);
    assert_eq!(lab.trace("builds"), "one\ntwo\n");
    lab.bead("maker", "touch m", "mkdir dist; touch dist/app");
    lab.bead("freeloader", "touch f", "test -d dist");
    assert_eq!(
        fates(&lab.sh("git ralph merge maker freeloader").exits(1)),
        ["LANDED: maker", "NOT_LANDED: freeloader failed"]
    );
}

#[test]
fn a_bead_that_breaks_the_setup_does_not_hold_back_the_rest() {
    let lab = Lab::new();
    lab.config("setup = 'test ! -e poison'\n");
    lab.green("a");
    lab.bead("b", "touch poison", "true");
    lab.green("c");
    assert_eq!(
        fates(&lab.sh("git ralph merge a b c").exits(2)),
        ["LANDED: a", "NOT_LANDED: b error", "LANDED: c"]
    );
}

#[test]
fn jobs_run_side_by_side_in_their_own_slots_and_report_in_order() {
    let lab = Lab::new();
    lab.bead(
        "a",
        "touch a",
        "touch ~/slot$RALPH_SLOT; until test -e ~/c-done; do sleep 0.02; done",
    );
    lab.bead(
        "b",
        "touch b",
        "touch ~/slot$RALPH_SLOT; until test -e ~/slot1 -a -e ~/slot2; do sleep 0.02; done; false",
    );
    lab.bead("c", "touch c", "touch ~/c-done");
    let run = lab.sh("git ralph verify a b c --jobs 2").exits(1);
    let story: Vec<&str> = run
        .stdout
        .lines()
        .filter(|line| line.contains("Starting") || line.starts_with("VERIF"))
        .filter_map(|line| line.rsplit(' ').next())
        .collect();
    assert_eq!(story, ["a", "PASSED", "b", "FAILED", "c", "PASSED"]);
}

#[test]
fn shards_cover_every_open_bead_exactly_once() {
    let lab = sixteen(0);
    lab.ok("git ralph merge b01");
    lab.runs();
    let sizes = [1, 2, 3].map(|k| {
        lab.ok(&format!("git ralph verify --all --shard {k}/3 --no-cache --format json")).json()
                ["beads"]
                .as_array()
                .unwrap()
                .len()
    });
    assert!(
        sizes.iter().sum::<usize>() == 15 && lab.runs() == 15 && !sizes.contains(&15),
        "{sizes:?}"
    );
    lab.sh("git ralph verify --all --shard 4/3").exits(2).says("K from 1 to N");
}

#[test]
fn parallel_neighbours_run_together_and_report_in_order() {
    let lab = Lab::new();
    lab.work("x", "touch x");
    lab.criteria("x", "- {name: slow, parallel: true, timeout: 60, command: 'until test -e quick; do sleep 0.02; done; touch slow'}\n- {name: quick, parallel: true, command: touch quick}\n- {name: after, command: test -e slow}");
    lab.ok("git ralph verify x").says(
        "slow (required): PASS\n[verify] quick (required): PASS\n[verify] after (required): PASS",
    );
}

#[test]
fn a_pass_is_reused_while_its_declared_inputs_are_unchanged() {
    let lab = Lab::new();
    lab.work("x", "mkdir src; echo 1 > src/a");
    lab.criteria(
        "x",
        &format!(
            "- {{command: '{COUNTED}', inputs: [src/]}}\n- {{command: 'true', inputs: [typo/]}}"
        ),
    );
    lab.ok("git ralph verify x").says("match no file");
    lab.work("x", "touch elsewhere");
    lab.ok("git ralph verify x").says("declared inputs are unchanged");
    lab.ok("git ralph verify x").says("declared inputs are unchanged");
    assert_eq!(lab.runs(), 1);
    for change in ["echo 2 > src/a", "chmod +x src/a", "touch src/b"] {
        lab.work("x", change);
        lab.ok("git ralph verify x").never_says("declared inputs").passes(2);
    }
}

#[test]
fn prove_warns_of_a_criterion_that_passes_without_the_work() {
    let lab = Lab::new();
    lab.work("x", "touch feature");
    lab.criteria("x", "- {name: real, command: test -e feature}\n- {name: idle, command: 'true'}\n- {name: minor, command: ':', severity: optional}");
    let run = lab
        .ok("git ralph verify x --prove --format json")
        .says("idle passes without the work of x");
    assert_eq!(run.json()["beads"][0]["unproven"], serde_json::json!(["idle"]));
}

#[test]
fn a_bead_never_passes_on_what_a_neighbour_did_to_the_worktree() {
    for (config, neighbour, own) in [
        ("", "- command: touch gen\n- command: test -e gen", "test -e gen"),
        ("may_modify = ['base.txt']", "- command: echo mended > base.txt", "grep mended base.txt"),
        (
            "[[criteria]]\ntype = 'build'\ncommand = 'echo plain > app'",
            "- {type: build, command: echo mended > app}",
            "grep mended app",
        ),
    ] {
        let lab = Lab::new();
        lab.config(&format!("{config}\n"));
        lab.work("a", "touch a");
        lab.criteria("a", neighbour);
        lab.bead("b", "touch b", own);
        lab.bead("c", "touch c", "grep -x base base.txt; ! grep -s mended app");
        assert_eq!(
            fates(&lab.sh("git ralph merge a b c").exits(1)),
            ["LANDED: a", "NOT_LANDED: b failed", "LANDED: c"],
            "{config}"
        );
    }
}

#[test]
fn a_test_runners_caches_do_not_make_shared_steps_run_again() {
    let lab = Lab::new();
    lab.config("[[criteria]]\ntype = 'build'\ncommand = 'echo >> ~/runs; touch dist'\n[[criteria]]\ntype = 'test'\ncommand = 'mkdir .cache; date > .cache/last'\n");
    for bead in ["a", "b", "c"] {
        lab.bead(
            bead,
            &format!("touch {bead}"),
            &format!("echo {bead} > .cache/last; touch {bead}.pyc"),
        );
        lab.ok(&format!("git ralph spec add {bead} 'echo >> ~/runs'"));
    }
    lab.ok("git ralph merge a b c").passes(8);
    lab.ok("test -e a -a -e b -a -e c");
    assert_eq!(lab.runs(), 2);
}

#[test]
fn a_test_that_overwrites_a_builds_output_cannot_make_another_bead_pass() {
    let lab = Lab::new();
    lab.config("[[criteria]]\ntype = 'build'\ncommand = 'mkdir -p dist; echo old > dist/o'\n");
    lab.bead("a", "touch a", "echo new > dist/o");
    lab.bead("b", "touch b", "grep new dist/o");
    lab.sh("git ralph merge a b").exits(1).says("LANDED: a").ends_with("NOT_LANDED: b failed");
}
