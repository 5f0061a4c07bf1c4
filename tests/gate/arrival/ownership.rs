//! Whose work arrives, when branches are side-tracked, rebased, renamed or published.

use crate::lab::{Lab, NO_BUG};

const IN_X: &str = "cd .worktrees/ralph-x";

#[test]
fn work_that_a_bead_took_from_its_own_side_branch_is_the_beads() {
    let lab = Lab::gated();
    lab.remote();
    lab.ok("git ralph start x");
    lab.spec("x", &format!("protect: [base.txt]\nacceptance_criteria: [{{command: '{NO_BUG}'}}]"));
    lab.ok(&format!("{IN_X}; git switch -qc try; touch bug; echo eased > base.txt; git add .; git commit -qm try; git switch -q ralph/x; git merge -q try"));
    for route in [
        "pull . ralph/x",
        "merge $(git rev-parse ralph/x)",
        "reset --hard ralph/x",
        "push origin ralph/x:main",
        "ralph merge x",
    ] {
        lab.sh(&format!("git {route}")).fails().says("2 required failures");
    }
}

#[test]
fn a_bead_with_only_inherited_work_is_judged_whenever_it_is_named() {
    let lab = Lab::gated();
    lab.remote();
    lab.ok("git switch -qc feature; touch bug; echo theirs > base.txt; git add .; git commit -qm feature; git switch -q main");
    lab.ok(&format!("git ralph start x --from feature; git ralph spec add x '{NO_BUG}'"));
    for route in [
        "git pull . ralph/x",
        "git push origin ralph/x:main",
        "echo ours > base.txt; git commit -qam ours; git merge ralph/x | grep CONFLICT; git commit -am resolved",
    ] {
        lab.sh(route).fails().says("VERIFICATION FAILED");
    }
}

#[test]
fn a_beads_work_is_known_after_a_rebase_or_an_amend_changed_its_ids() {
    let lab = Lab::gated();
    lab.red("x");
    lab.ok("git ralph start upper --from x; git tag before ralph/x");
    lab.bead("upper", "touch upper", "true");
    lab.commit("touch other");
    lab.ok("git -C .worktrees/ralph-upper rebase -q main; git switch -qc temp ralph/x; git rebase -q main; git switch -q main");
    lab.sh("git merge --ff-only temp").fails().says("VERIFICATION FAILED");
    lab.sh("git ralph merge upper").exits(1).says("Criteria of x");
    lab.ok(&format!("{IN_X}; git rm -q bug; git commit -q --amend --no-edit"));
    lab.sh("git merge before").fails().says("VERIFICATION FAILED");
    lab.sh("git ralph merge upper").exits(1);
    lab.lands("x", "git ralph spec add upper false; git ralph merge x").passes(1);
}

#[test]
fn a_green_bead_that_lands_as_a_rebased_copy_counts_as_landed() {
    let lab = Lab::gated();
    lab.green("x");
    lab.commit("touch other");
    lab.ok("git switch -qc temp ralph/x; git rebase -q main; git switch -q main; git merge --ff-only temp; git ralph merge x").says("already landed");
}

#[test]
fn beads_that_happen_to_make_the_same_commit_are_not_copies() {
    let lab = Lab::gated();
    let same =
        "export GIT_AUTHOR_DATE='1700000000 +0000'; touch same; git add .; git commit -qm same";
    lab.bead("red", &format!("{same}; touch red"), "false");
    lab.commit("touch other");
    lab.bead("green", &format!("{same}; touch green"), "true");
    lab.lands("green", "git merge ralph/green").passes(1);
}

#[test]
fn a_renamed_bead_keeps_its_spec() {
    let lab = Lab::gated();
    lab.red("x");
    lab.sh("git branch -m ralph/x feature/x; git merge feature/x")
        .fails()
        .says("VERIFICATION FAILED");
    lab.ok("git ralph spec remove feature/x; git merge feature/x").says("its former name");
    assert_eq!(lab.rev("main"), lab.rev("feature/x"));
}

#[test]
fn a_refused_squash_does_not_get_in_by_an_amend_and_backing_out_keeps_later_edits() {
    let lab = Lab::gated();
    lab.green("x");
    lab.ok("git commit -q --allow-empty -m plain; git merge -q --squash ralph/x; touch bug; git add bug; echo by-hand >> x.txt");
    lab.sh("git commit --amend -m sneak").fails().says("VERIFICATION FAILED");
    lab.ok(&format!("{}; grep by-hand x.txt", lab.sh("git commit -m m").fails().suggestion()));
}

#[test]
fn a_refused_command_that_touches_no_file_undoes_none() {
    let lab = Lab::gated();
    lab.red("x");
    lab.ok("git switch -qc other; git cherry-pick -n ralph/x");
    lab.sh("git branch -f main ralph/x").fails().says("VERIFICATION FAILED");
    lab.ok("test -e x.txt");
}

#[test]
fn published_work_passes_by_any_road() {
    let lab = Lab::new();
    lab.config("protected = ['release/*']\n");
    lab.remote();
    lab.ok("git clone -q ~/origin.git ~/theirs; cd ~/theirs; git switch -qc ralph/y; touch y; git add y; git commit -qm y; git push -q origin ralph/y");
    lab.ok("git ralph install; git fetch -q; git -C ~/theirs push -q origin ralph/y:main ralph/y:release/1");
    let published = lab.out("git -C ~/theirs rev-parse HEAD");
    lab.ok("git switch -qc parked; git fetch origin main:main; git fetch -q; git switch -qc release/2 origin/release/1; git switch -q main").never_says("[verify]");
    assert_eq!([lab.rev("main"), lab.rev("release/2")], [published.as_str(); 2]);
    lab.ok("git init -q --bare ~/backup.git; git push ~/backup.git main").never_says("[verify]");
    assert_eq!(lab.out("git -C ~/backup.git rev-parse main"), published);
    lab.ok("git clone -q --bare --single-branch ~/origin.git ~/fork.git; git remote rename origin upstream; git remote add origin ~/fork.git; git fetch -q origin; git branch -qu origin/main");
    lab.ok("cd ~/theirs; touch z; git add z; git commit -qm z; git push -q origin ralph/y ralph/y:main; cd ~/repo; git fetch -q upstream; git pull -q upstream main; git push").never_says("[verify]");
    lab.ok("git -C ~/fork.git cat-file -e main:z");
}

#[test]
fn a_bead_that_only_caught_up_does_not_block_the_push_of_the_target() {
    let lab = Lab::gated();
    lab.remote();
    lab.bead("x", "touch x", "test ! -e later");
    lab.bead("abandoned", "touch a", "false");
    lab.ok("git ralph start idle; git ralph merge --no-ff x");
    lab.commit("touch later");
    lab.ok("cd .worktrees; git -C ralph-x merge -q main; git -C ralph-abandoned reset -q --hard main; git -C ralph-idle pull -q . main; git push").never_says("[verify]");
    assert_eq!(lab.out("git -C ~/origin.git rev-parse main"), lab.rev("main"));
}

#[test]
fn a_bead_that_landed_by_a_squash_is_not_judged_again_under_its_stack() {
    let lab = Lab::gated();
    lab.bead("x", "touch scaffold", "test -e scaffold");
    lab.ok("git ralph start y --from x");
    lab.bead("y", "git mv scaffold house", "test -e house");
    lab.ok(
        "git ralph merge --squash x; git ralph merge --squash y; test ! -e scaffold -a -e house",
    )
    .passes(2);
}

#[test]
fn a_landed_bead_that_the_next_one_replaced_is_not_judged_under_a_third() {
    for replace in ["echo new > part", "git mv part other"] {
        let lab = Lab::gated();
        lab.bead("x", "echo old > part", "grep old part");
        lab.ok("git ralph start y --from x");
        lab.bead("y", replace, "true");
        lab.ok("git ralph start z --from y");
        lab.bead("z", "touch z", "true");
        lab.ok("for bead in x y z; do git ralph merge --squash $bead; done; test -e z").passes(3);
    }
}

#[test]
fn all_takes_neither_a_stale_remote_copy_nor_the_stack_of_a_busy_bead() {
    let lab = Lab::gated();
    lab.remote();
    lab.bead("x", "touch x debug", "true");
    lab.ok(&format!(
        "git push -q origin ralph/x; {IN_X}; git rm -q debug; git commit -q --amend --no-edit"
    ));
    lab.green("y");
    lab.ok(&format!("{IN_X}; git ralph merge x y --cleanup")).says("removed ralph/y");
    lab.green("busy");
    lab.ok("git ralph start upper --from busy; touch .worktrees/ralph-busy/draft");
    lab.green("upper");
    lab.ok("git ralph merge --all; test ! -e debug")
        .says("Skipped upper: it is stacked on busy")
        .says("No bead is ready");
}
