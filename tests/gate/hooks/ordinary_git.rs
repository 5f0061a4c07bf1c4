//! Everyday git, with the hooks on and a red bead close by.

use crate::lab::Lab;

const EVERYDAY: &str = "
    echo 1 > f; git add f; git commit -qm one; git commit -q --amend -m uno
    git commit -q --allow-empty -m empty; git revert --no-edit HEAD~1; git reset -q --hard HEAD~1
    git switch -qc topic; echo t > t; git add t; git commit -qm t; git switch -q main; git switch -q --detach; git switch -q -
    echo 2 > f; git stash -q; git stash pop -q; git commit -qam two
    git tag v0; git pack-refs --all; git gc -q; git fetch -q
    git rebase -q main topic; echo 3 > f; git commit -qam three; git switch -q main; echo 4 > f; git commit -qam four
    if git merge topic; then exit 9; fi; git merge --abort
    if git rebase topic; then exit 9; fi; git rebase --abort
    git rebase -qf HEAD~2; git branch -m topic renamed; git branch -D renamed
    git -C .worktrees/ralph-x merge -q main
    git worktree add -q --detach ../extra; git worktree remove ../extra
    git pull -q --rebase; test -e published";

/// The remote's `main` holds a bead that would be red here.
fn busy_lab() -> Lab {
    let lab = Lab::new();
    lab.remote();
    lab.red("x");
    lab.bead("published", "touch published", "false");
    lab.ok("git push -q origin ralph/published:main; git update-ref refs/remotes/origin/main main; git ralph install");
    lab
}

#[test]
fn everyday_commands_work_and_run_no_criteria() {
    let lab = busy_lab();
    lab.ok(EVERYDAY).never_says("[verify]").never_says("git-ralph");
    assert_eq!(lab.runs(), 0);
}

#[test]
fn they_work_with_a_broken_spec_and_only_that_bead_is_refused() {
    let lab = busy_lab();
    lab.green("fine");
    lab.ok("git notes --ref ralph add -f -m 'ralph_spec: [' $(printf x | git hash-object --stdin)");
    lab.ok(EVERYDAY);
    lab.sh("git merge ralph/x").fails().says("not valid YAML").says("git ralph spec edit x");
    lab.lands("fine", "git merge ralph/fine").passes(1);
    lab.sh("git ralph doctor").exits(1).says("the spec of x");
}

#[test]
fn commits_and_pulls_work_with_a_broken_config_and_only_landings_are_refused() {
    let lab = busy_lab();
    lab.green("fine");
    lab.config("criteria = oops\n");
    lab.ok("git commit -q --allow-empty -m plain; git commit -q --allow-empty --amend -m amended; git pull -q --no-rebase; git -C .worktrees/ralph-x merge -q main");
    lab.sh("git merge ralph/fine").fails().says(".ralph.toml on main, line 1");
    lab.sh("git ralph doctor").exits(1).says(".ralph.toml on main");
    lab.config("");
    lab.lands("fine", "git merge ralph/fine").passes(1);
}

#[test]
fn pulling_published_work_is_never_gated() {
    for (local, pull) in
        [("", "pull"), ("", "pull origin main"), ("touch mine", "pull --no-rebase")]
    {
        let lab = busy_lab();
        if !local.is_empty() {
            lab.config("[[criteria]]\ncommand = 'false'\n");
        }
        lab.ok(&format!("git {pull}; test -e published")).never_says("[verify]");
    }
}

#[test]
fn an_abandoned_squash_does_not_taint_the_next_commit() {
    let lab = Lab::gated();
    lab.red("x");
    lab.ok("RALPH_SKIP=look git merge --squash ralph/x; git restore --staged --worktree .; test -e .git/SQUASH_MSG");
    lab.commit("touch unrelated");
    assert_eq!((lab.out("git diff --name-only HEAD~ HEAD"), lab.runs()), ("unrelated".into(), 0));
}

#[test]
fn a_first_commit_and_a_rename_work() {
    let lab = Lab::empty();
    lab.ok("git init -q; git ralph install; git commit -q --allow-empty -m first; git branch br; git branch -M br other; git rev-parse other");
    assert_eq!(
        lab.out("git branch --format='%(refname:short) %(subject)'"),
        "main first\nother first"
    );
}

#[test]
fn the_program_is_not_started_for_refs_that_cannot_matter() {
    let lab = Lab::new();
    lab.remote();
    lab.ok("git ralph install --shared; git config core.hooksPath .githooks; rm ~/bin/git-ralph");
    lab.script("../bin/git-ralph", "echo >> ~/runs");
    lab.ok("for n in 1 2 3; do git -C ~/origin.git branch b$n main; done; git fetch -q; git tag v1; git notes add -m hi; git switch -q --detach; git switch -q main");
    assert_eq!(lab.runs(), 0);
    lab.ok("git commit -q --allow-empty -m one");
    assert_eq!(lab.runs(), 1);
}
