//! SIGKILL at each stage of a merge, and many merges at once.

use crate::lab::{Lab, Run, eventually};

/// Stops the process that reaches it for the first time, and says which it is.
const TRAP: &str = "if mkdir ~/trapped 2>/dev/null; then echo $PPID $$ > ~/p; mv ~/p ~/victims; until test -e ~/release; do sleep 0.02; done; fi";

fn lands_exactly_once(lab: &Lab) {
    lab.ok("touch ~/release; git ralph merge --no-ff x").says("LANDED: x");
    assert_eq!(
        lab.out("git rev-list --count --merges main; git status --porcelain; cat x.txt"),
        "1\n M notes.txt\nwork"
    );
    assert_eq!(lab.ok("git ralph log x").stdout.matches("LANDED").count(), 1);
    lab.ok("git fsck --no-dangling; git commit -qam 'git still works'");
}

/// Kills the merge once it is trapped; with `whole_tree`, also the git that is at work for it.
fn kill_when_trapped(lab: &Lab, whole_tree: bool) {
    let child = lab.spawn("echo mine >> notes.txt; exec git-ralph merge --no-ff x");
    eventually("the trap has sprung", || lab.home.join("victims").exists());
    lab.ok(&format!("kill -KILL -- -{}", child.id()));
    if whole_tree {
        lab.ok("kill -KILL $(cat ~/victims)");
    }
    Run::of("the merge", &child.wait_with_output().unwrap()).fails();
}

#[test]
fn a_kill_before_any_call_of_git_is_recovered_from() {
    let stage = |lab: &Lab, kill_at: usize| {
        lab.green("x");
        lab.script("../shim/git", &format!("echo >> ~/calls; [ $(wc -l < ~/calls) -ne {kill_at} ] || kill -KILL $(cat ~/merge); exec ~/bin/git \"$@\""));
        lab.sh("echo mine >> notes.txt; echo $$ > ~/merge; PATH=~/shim:$PATH exec git-ralph merge --no-ff x")
    };
    let counting = Lab::gated();
    stage(&counting, 0).exits(0);
    let mut killed = 0;
    for kill_at in 1..=counting.trace("calls").len() {
        let lab = Lab::gated();
        killed += usize::from(stage(&lab, kill_at).code != 0);
        lands_exactly_once(&lab);
    }
    assert!(killed > 15, "only {killed} runs were killed");
}

#[test]
fn a_kill_during_setup_or_a_criterion_is_recovered_from() {
    for key in ["setup", "[[criteria]]\ncommand"] {
        let lab = Lab::gated();
        lab.config(&format!("{key} = 'test ! -e litter; touch litter; {TRAP}'\n"));
        lab.green("x");
        kill_when_trapped(&lab, false);
        lands_exactly_once(&lab);
    }
}

#[test]
fn a_kill_while_the_target_moves_is_recovered_from_even_if_git_dies_too() {
    for (hook, condition) in [
        ("reference-transaction", "[ $1 = prepared ] && grep -q refs/heads/main"),
        ("reference-transaction", "[ $1 = committed ] && grep -q refs/heads/main"),
        ("post-merge", "true"),
    ] {
        for whole_tree in [false, true] {
            let lab = Lab::new();
            lab.green("x");
            lab.script(&format!(".git/hooks/{hook}"), &format!("if {condition}; then {TRAP}; fi"));
            kill_when_trapped(&lab, whole_tree);
            lands_exactly_once(&lab);
        }
    }
}

#[test]
fn sixteen_merges_at_once_land_sixteen_beads() {
    let lab = Lab::gated();
    for n in 1..=16 {
        lab.green(&format!("b{n}"));
    }
    let all = lab.ok("for n in $(seq 16); do git ralph merge b$n | tail -n 1 & done; wait");
    assert_eq!(
        all.stdout.lines().filter(|line| line.starts_with("LANDED: ")).count(),
        16,
        "{all:?}"
    );
    assert_eq!(lab.out("git status --porcelain; ls b[0-9]*.txt").lines().count(), 16);
}
