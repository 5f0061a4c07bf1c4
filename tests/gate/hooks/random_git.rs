//! Random git commands over red and green beads, from a fixed seed.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::lab::Lab;

/// `@` stands for a revision. None of these is a command that discards edits by design.
const COMMANDS: &[&str] = &[
    "git merge @",
    "git merge --ff-only @",
    "git merge --no-ff --no-verify @",
    "git merge --autostash @",
    "git merge --no-ff --no-commit @",
    "git merge --squash @",
    "git merge -s ours @",
    "git merge -X theirs @",
    "git pull --no-rebase . @",
    "git cherry-pick @",
    "git rebase --autostash @",
    "git reset --keep @",
    "git checkout -B main @",
    "git branch -f main @",
    "git fetch . @:main",
    "git ralph merge @ --into main",
    "git ralph merge --squash @ --into main",
    "git ralph merge --all --into main",
    "git branch -f carrier @",
    "git switch carrier",
    "git switch main",
    "git switch main",
    "git commit -nm step",
    "git checkout --theirs base.txt && git add base.txt && git commit -nm resolved",
    "git merge --abort",
    "git rebase --abort",
    "git cherry-pick --abort",
    "git pack-refs --all",
    "git -C .worktrees/ralph-r1 merge --no-edit main",
    "echo $RANDOM > base.txt && git commit -m plain base.txt",
];

const REVISIONS: &[&str] = &[
    "ralph/r1",
    "ralph/r2",
    "ralph/r2~1",
    "ralph/g1",
    "ralph/g2",
    "ralph/top",
    "carrier",
    "main~1",
];

fn stage() -> Lab {
    let lab = Lab::gated();
    lab.bead("r1", "touch r1", "false");
    lab.bead("r2", "touch r2", "false");
    lab.work("r2", "echo r2 > base.txt");
    lab.bead("g1", "touch g1", "true");
    lab.bead("g2", "echo g2 > base.txt", "true");
    lab.ok("git ralph start top --from r1; git branch carrier");
    lab.bead("top", "touch top", "true");
    lab
}

#[test]
fn main_never_holds_a_red_commit_and_no_edit_is_lost() {
    let lab = stage();
    let red = lab.out("git rev-list ralph/r1 ralph/r2 ^main");
    lab.ok("echo precious >> notes.txt; echo precious > draft");
    let staged = lab.save();
    let config = ProptestConfig {
        cases: 24,
        max_shrink_iters: 40,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let step = (prop::sample::select(COMMANDS), prop::sample::select(REVISIONS));
    proptest!(config, |(steps in prop::collection::vec(step, 8..20))| {
        staged.restore();
        let mut played = Vec::new();
        for (command, revision) in steps {
            played.push(lab.sh(&command.replace('@', revision)));
            let history = lab.out("git rev-list main");
            prop_assert!(!red.lines().any(|commit| history.contains(commit)), "{:?}", played);
            prop_assert!(lab.sh(EDITS_ARE_KEPT).code == 0, "{:?}", played);
        }
    });
}

/// While git is in the middle of an autostash, the edit is in that stash.
const EDITS_ARE_KEPT: &str = "grep -q precious draft; grep -q precious notes.txt ||
    for stash in $(cat .git/MERGE_AUTOSTASH .git/rebase-merge/autostash); do git show $stash:notes.txt; done | grep -q precious ||
    git stash list -p | grep -q precious";
