//! How many processes a command starts as a repository grows. The benchmark has the times.

use crate::lab::{Lab, NO_BUG};

/// How often we started git during a script.
#[track_caller]
fn git_calls(lab: &Lab, script: &str) -> usize {
    let run = lab.ok(&format!("export RALPH_LOG=debug; {script}"));
    let calls = run.stderr.lines().filter(|line| line.contains(" time=")).count();
    assert!(calls > 0, "{run:?}");
    calls
}

/// Beads named by these numbers, each one commit on top of `from`, or else of the one before.
/// All have one date, so that their order does not depend on the clock.
fn add_beads(lab: &Lab, numbers: &str, from: &str) {
    lab.ok(&format!(
        "export GIT_COMMITTER_DATE=\"$(git log -1 --format=%cI)\"
         for n in {numbers}; do git switch -qc ralph/b$n {from}; touch f$n; git add .; git commit -qm $n; git ralph spec add b$n true; done
         git switch -q main"
    ));
}

#[test]
fn a_stack_costs_no_process_for_each_pair_of_beads() {
    let [small, medium, large] = [3, 6, 9].map(|size| {
        let lab = Lab::new();
        add_beads(&lab, &format!("{{{size}..1}}"), "");
        lab.commit("touch later");
        // The first run makes the gate worktree.
        lab.ok("git ralph verify b1; rm -r .git/ralph/cache");
        ["git ralph status", "git ralph merge --all"].map(|script| git_calls(&lab, script))
    });
    assert_eq!(small[0], large[0]);
    // Whether a file is too new to trust decides on a call or two.
    assert!(large[1] - medium[1] <= medium[1] - small[1] + 4, "{small:?} {medium:?} {large:?}");
}

#[test]
fn landed_beads_cost_no_process_each() {
    let pull = "git clone -q ~/origin.git ~/mate; git -C ~/mate commit -q --allow-empty -m theirs; git -C ~/mate push -q; git pull -q --rebase";
    for (strategy, then) in [("", "true"), ("--squash", "true"), ("--squash", pull)] {
        let [few, many] = [2, 8].map(|size| {
            let lab = Lab::gated();
            lab.remote();
            add_beads(&lab, &format!("{{1..{size}}}"), "main");
            // With one time for all, as far back as we list the history does not depend on the clock.
            lab.ok(&format!("export GIT_COMMITTER_DATE='2090-01-01 00:00'; git ralph merge --all {strategy}; {then}; git commit -q --allow-empty -m later"));
            lab.ok("git ralph status").never_says("b1");
            ["doctor", "status", "merge --all"].map(|it| git_calls(&lab, &format!("git ralph {it}")))
        });
        // The beads' own commits are older, and may cost a second listing.
        assert!(few.iter().zip(many).all(|(few, many)| many <= few + 1), "{few:?} {many:?}");
    }
}

#[test]
fn a_push_of_many_tags_is_surveyed_once_and_a_bead_among_them_is_still_judged() {
    let lab = Lab::gated();
    lab.remote();
    lab.red("x");
    lab.ok("git switch -qc old; git commit -q --allow-empty -m old; git tag -am one one; git switch -q main
            for n in {1..10}; do git tag -am $n v$n; git tag -am $n w$n old; done");
    assert_eq!(git_calls(&lab, "git push -q origin one"), git_calls(&lab, "git push -q --tags"));
    lab.sh(
        "git tag a; git tag -am inner inner ralph/x; git tag -am z z inner; git push origin a z",
    )
    .fails()
    .says("VERIFICATION FAILED");
}

#[test]
fn picking_a_plain_commit_costs_two_processes() {
    let lab = Lab::gated();
    lab.green("x");
    lab.ok("git switch -qc topic; for n in 1 2 3; do touch $n; git add $n; git commit -qm $n; done; git switch -q main");
    lab.commit("touch later");
    assert_eq!(git_calls(&lab, "git cherry-pick main..topic"), 3 * 2);
}

#[test]
fn packing_or_deleting_branches_does_not_start_the_program_for_each() {
    let lab = Lab::new();
    lab.ok("for n in {1..20}; do git branch b$n; done; git ralph install --shared; git config core.hooksPath .githooks; rm ~/bin/git-ralph");
    lab.script("../bin/git-ralph", "echo >> ~/runs");
    lab.ok("git pack-refs --all");
    assert!(lab.runs() <= 1);
    lab.ok("git branch -qD b{1..20}");
    assert_eq!(lab.runs(), 0);
}

#[test]
fn the_target_is_guarded_at_any_place_in_a_long_transaction() {
    let lab = Lab::gated();
    lab.bead("x", "touch bug", NO_BUG);
    lab.ok("git switch -q --detach");
    for before in [98, 99, 100, 150] {
        let others = format!(
            "seq -f 'create refs/archive/%g main' {before}; seq -f 'create refs/tags/%g main' 9"
        );
        lab.sh(&format!(
            "({others}; echo update refs/heads/main ralph/x) | git update-ref --stdin"
        ))
        .fails()
        .says("VERIFICATION FAILED");
    }
    lab.ok("seq -f 'create refs/heads/%g main' 150 | git update-ref --stdin");
}
