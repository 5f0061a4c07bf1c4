//! `git push`: each ref is judged at the commit that is pushed.

use crate::lab::{COUNTED, Lab, NO_BUG};

fn with_remote() -> Lab {
    let lab = Lab::gated();
    lab.remote();
    lab
}

#[test]
fn a_red_bead_is_refused_however_it_is_pushed_and_a_green_one_is_not() {
    Lab::in_both(with_remote, |lab| {
        lab.red("red");
        lab.green("green");
        lab.ok("git tag -am v1 v1 ralph/red");
        for refs in [
            "ralph/red",
            "ralph/green ralph/red",
            "--all",
            "ralph/red:main",
            "ralph/red:other",
            "'ralph/red@{0 seconds ago}:refs/heads/other'",
            "v1",
        ] {
            lab.sh(&format!("git push origin {refs}")).fails().says("VERIFICATION FAILED");
        }
        assert_eq!(lab.out("git ls-remote --refs origin | cut -f2"), "refs/heads/main");
        let pushed =
            lab.ok("cd ~/repo/.worktrees/ralph-red; git push --porcelain origin ralph/green");
        assert!(!pushed.stdout.contains("verify"), "{pushed:?}");
        lab.ok("git -C ~/origin.git rev-parse --verify ralph/green");
        lab.ok("git push origin :ralph/green; git push; git tag blob main:base.txt; git push origin blob refs/notes/ralph");
        assert_eq!(
            lab.out("git ls-remote --refs origin | cut -f2"),
            "refs/heads/main\nrefs/notes/ralph\nrefs/tags/blob"
        );
    });
}

#[test]
fn work_in_progress_may_be_pushed_if_the_config_says_so() {
    let lab = with_remote();
    lab.config("push = 'protected'\n");
    lab.red("x");
    lab.ok("git push origin ralph/x").never_says("[verify]");
    assert_eq!(lab.out("git -C ~/origin.git rev-parse ralph/x"), lab.rev("ralph/x"));
    lab.sh("git push origin ralph/x:main").fails().says("VERIFICATION FAILED");
}

#[test]
fn a_pushed_bead_answers_to_the_criteria_of_its_merge_base() {
    let lab = with_remote();
    lab.config(&format!("[[criteria]]\ncommand = '{NO_BUG}'\n"));
    lab.bead("red", "touch bug", "true");
    lab.bead("green", "touch g", "true");
    lab.config("[[criteria]]\ncommand = 'test -e newer'\n");
    lab.sh("git push origin ralph/red").fails().says("VERIFICATION FAILED");
    lab.ok("git push origin ralph/green").passes(2);
    assert_eq!(lab.out("git -C ~/origin.git rev-parse ralph/green"), lab.rev("ralph/green"));
}

#[test]
fn pushing_the_target_does_not_judge_landed_or_idle_beads() {
    let lab = with_remote();
    lab.commit("touch unpushed");
    lab.ok("git ralph start idle; git ralph spec add idle false; git ralph start specless");
    lab.bead("a", "touch a", &format!("{COUNTED}; test ! -e later"));
    lab.bead("b", "touch b", &format!("{COUNTED}; test ! -e later"));
    lab.ok("git ralph merge a; git merge ralph/b; git -C .worktrees/ralph-idle rebase -q main; git -C .worktrees/ralph-specless merge -q main");
    lab.commit("touch later");
    lab.runs();
    lab.ok("git push");
    assert_eq!(lab.runs(), 0);
    assert_eq!(lab.out("git -C ~/origin.git rev-parse main"), lab.rev("main"));
}

#[test]
fn pushing_the_target_runs_the_repository_wide_criteria() {
    let lab = with_remote();
    lab.config(&format!("[[criteria]]\ncommand = '{NO_BUG}'\n"));
    lab.ok("git push");
    lab.commit("touch bug; echo > .ralph.toml");
    lab.sh("git push").fails().says("a repository-wide criterion failed");
}

#[test]
fn a_forced_push_over_commits_that_we_lack_is_still_judged() {
    let lab = with_remote();
    lab.red("x");
    lab.ok("git clone -q ~/origin.git ~/other; cd ~/other; git commit -q --allow-empty -m theirs; git push -q");
    lab.sh("git push -f origin ralph/x:main").fails().says("VERIFICATION FAILED");
    lab.sh("git init -q --bare ~/new.git; git push ~/new.git ralph/x:main")
        .fails()
        .says("VERIFICATION FAILED");
}

#[test]
fn notes_pushed_from_inside_a_push_do_not_recurse() {
    let lab = Lab::new();
    lab.remote();
    lab.green("x");
    lab.script(".git/hooks/pre-push", "echo >> ~/calls; git ralph sync --yes");
    lab.ok("git ralph install; git push origin ralph/x; git ls-remote --exit-code origin refs/notes/ralph");
    assert_eq!((lab.trace("calls").len(), lab.runs()), (1, 1));
}

#[test]
fn a_slow_pass_says_that_a_second_push_is_instant() {
    let lab = with_remote();
    lab.bead("slow", "touch s", "sleep 1.1; echo run >> ~/runs");
    lab.sh("git push --receive-pack='git receive-pack --advertise-refs' origin ralph/slow")
        .fails()
        .says("push again: the pass is cached");
    lab.ok("git push origin ralph/slow");
    assert_eq!(lab.runs(), 1);
}
