//! Where worktrees live, and the links to them.

use crate::lab::{Lab, quote};

const WHERE: &str = "test \"$PWD\" = \"$(pwd -P)\"; echo \"$PWD\" > ~/where";

/// Where the last criterion ran, from the home folder.
fn place(lab: &Lab) -> String {
    lab.trace("where").trim_end().replace(lab.home.to_str().unwrap(), "~")
}

#[test]
fn commands_run_beside_the_checkout_and_the_link_is_what_is_shown() {
    let lab = Lab::new();
    // An empty `.git` above the checkout is no other project.
    lab.ok("mkdir ~/.git; git ralph start x").says("/repo/.worktrees/ralph-x\n");
    lab.bead("x", "touch x", WHERE);
    lab.ok("git ralph verify x --in-place").says("/repo/.worktrees/ralph-x\n");
    assert_eq!(place(&lab), "~/repo.worktrees/ralph-x");
    lab.ok("git ralph verify x").says("/repo/.worktrees/ralph-gate-1\n").never_says("warning:");
    assert_eq!(place(&lab), "~/repo.worktrees/ralph-gate-1");
    assert_eq!(lab.out("git status --porcelain"), "");
    // A lost worktree, a lost link, and a repository that moved.
    for change in [
        "rm -r ../repo.worktrees/ralph-gate-1",
        "rm .worktrees/ralph-gate-1",
        "mv ~/repo ~/moved; cd ~/moved",
    ] {
        lab.ok(&format!("{change}; git ralph verify x --no-cache; test \"$(readlink .worktrees/ralph-gate-1)\" = \"$(cat ~/where)\"; test $(git worktree list | grep -c gate) = 1")).passes(1)
            .says("ralph-gate-1\n")
            .never_says("warning:");
    }
}

#[test]
fn git_clean_loses_no_beads_work_and_start_brings_the_link_back() {
    let lab = Lab::new();
    lab.ok(
        "git ralph start x; touch .worktrees/ralph-x/draft; git clean -qffdx; test ! -e .worktrees",
    );
    lab.ok("git ralph start x; test -e .worktrees/ralph-x/draft");
}

#[test]
fn a_new_clone_leaves_the_work_of_an_earlier_one_at_its_path_alone() {
    let lab = Lab::new();
    lab.ok("git clone -q . ~/c; cd ~/c; git ralph start x; touch .worktrees/ralph-x/draft");
    lab.ok("rm -rf ~/c; git clone -q . ~/c; cd ~/c; git ralph start x")
        .says("/c/.worktrees/ralph-x\n");
    lab.ok("test -e ~/c.worktrees/ralph-x/draft -a ! -e ~/c/.worktrees/ralph-x/draft -a -e ~/c/.worktrees/ralph-x/base.txt");
}

#[test]
fn a_root_inside_the_checkout_places_only_the_beads_and_they_stay_there() {
    let lab = Lab::new();
    lab.ok("git config ralph.worktreeRoot .worktrees");
    lab.bead("x", "touch x", WHERE);
    lab.ok("git ralph verify x");
    assert_eq!(place(&lab), "~/repo.worktrees/ralph-gate-1");
    lab.ok(
        "git config --unset ralph.worktreeRoot; git ralph start x; git ralph verify x --in-place",
    );
    assert_eq!(place(&lab), "~/repo/.worktrees/ralph-x");
}

#[test]
fn inside_another_project_the_gates_worktrees_go_to_the_cache_or_nowhere() {
    let lab = Lab::new();
    lab.ok("git init -q ~");
    lab.bead("x", "touch x", WHERE);
    lab.ok("git ralph verify x; test ! -L .worktrees/ralph-x -a ! -e ~/repo.worktrees");
    assert!(place(&lab).starts_with("~/.cache/git-ralph/"), "{}", place(&lab));
    for cache in ["~/.gitconfig/cache", "$PWD/.cache"] {
        lab.sh(&format!("XDG_CACHE_HOME={cache} git ralph verify x"))
            .exits(2)
            .says("ralph.worktreeRoot")
            .ends_with("ERROR: not_sealed");
    }
}

#[test]
fn clean_frees_the_cached_worktrees_of_repositories_that_are_gone_and_of_no_other() {
    let lab = Lab::new();
    lab.ok("git init -q ~");
    for name in ["gone", "stays", "again"] {
        let clone = format!("git clone -q ~/repo ~/{name}; cd ~/{name}; git ralph start x");
        let fill = quote("head -c 3000000 /dev/urandom > big");
        lab.ok(&format!("{clone}; git ralph spec add x {fill}; git ralph verify x"));
    }
    lab.ok("cd; rm -rf gone again; git clone -q repo again; cd again; git ralph start x; git ralph spec add x true; git ralph verify x")
        .says("ralph-gate-1\n")
        .never_says("left alone");
    lab.ok("git ralph clean").says("Removed 1 gate worktree").says("Freed 3.");
    assert_eq!(lab.out("ls ~/.cache/git-ralph/*/.worktrees/*/big | wc -l").trim(), "1");
    lab.ok("cd ~/stays; git ralph clean; test ! -L .worktrees/ralph-gate-1").says("Freed 3.");
}
