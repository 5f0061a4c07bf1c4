//! SIGKILL at each stage of a merge, and many merges at once.

use crate::lab::{Lab, Run, eventually, unprivileged};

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
    let lab = Lab::gated();
    lab.green("x");
    lab.script("../shim/git", "echo >> ~/calls; [ $(wc -l < ~/calls) -ne $KILL_AT ] || kill -KILL $(cat ~/merge); exec ~/bin/git \"$@\"");
    let staged = lab.save();
    let merge = |kill_at: usize| {
        staged.restore();
        lab.sh(&format!("echo mine >> notes.txt; echo $$ > ~/merge; KILL_AT={kill_at} PATH=~/shim:$PATH exec git-ralph merge --no-ff x"))
    };
    merge(0).exits(0);
    let mut killed = 0;
    for kill_at in 1..=lab.trace("calls").len() {
        killed += usize::from(merge(kill_at).code != 0);
        lands_exactly_once(&lab);
    }
    assert!(killed > 15, "only {killed} runs were killed");
}

#[test]
fn a_landing_that_is_half_recorded_is_recorded_in_full_by_the_next_merge() {
    // The bead's own record is written first, and then these two.
    for file in ["landings", "history.jsonl"] {
        let lab = Lab::gated();
        lab.green("x");
        let path = format!(".git/ralph/{file}");
        let block = format!("[ ! -e {path} ] || mv {path} ~/aside; ln -s nowhere/at/all {path}");
        lab.script(".git/hooks/post-merge", &block);
        lab.sh("echo mine >> notes.txt; git ralph merge --no-ff x").fails();
        lab.ok(&format!("rm {path} .git/hooks/post-merge; [ ! -e ~/aside ] || mv ~/aside {path}"));
        lands_exactly_once(&lab);
        lab.ok("test -e .git/ralph/landings/$(git rev-parse ralph/x).json; git ralph summary")
            .says("1 of 1 bead");
    }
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

/// A bead that changes files on both sides of `ro/`, and a checkout with edits of its own.
fn with_a_wide_bead(big: &str) -> Lab {
    let lab = Lab::gated();
    lab.commit("mkdir ro dir; for f in a gone dir/f flat ro/f z absent; do echo old > $f; done");
    let work = "rm -r gone dir flat; mkdir -p deep/er flat; ln -s a link
        for f in a absent deep/er/new dir flat/f ro/f z; do echo new > $f; done";
    lab.bead("x", &format!("{work}; {big}"), "true");
    lab.ok("git ralph verify x; echo mine | tee -a notes.txt staged draft; git add staged");
    lab
}

fn files(lab: &Lab) -> String {
    lab.snapshot()
        + &lab.out("find . -name .git -prune -o -name .worktrees -prune -o -print | sort")
}

fn retry_lands(lab: &Lab) {
    lab.ok("git ralph merge x").says("LANDED: x");
    assert_eq!(lab.out("git status --porcelain"), " M notes.txt\nA  staged\n?? draft");
}

#[test]
fn a_landing_that_meets_a_read_only_folder_puts_the_files_back() {
    let lab = with_a_wide_bead("");
    let before = files(&lab);
    lab.sh(&format!("chmod a-w ro; {} git ralph merge x", unprivileged()))
        .exits(2)
        .says("Permission denied")
        .ends_with("NOT_LANDED: x error");
    assert_eq!(files(&lab), before);
    lab.ok("chmod u+w ro");
    retry_lands(&lab);
}

#[test]
fn a_landing_that_runs_out_of_room_puts_the_files_back() {
    // With the signal ignored a write fails, as on a full disk. Otherwise git dies of it.
    for trap in ["trap '' XFSZ", ":"] {
        let lab = with_a_wide_bead("seq 100000 > m");
        let before = files(&lab);
        lab.sh(&format!("{trap}; ulimit -c 0 -f 100; git ralph merge x"))
            .exits(2)
            .says("could not move main");
        assert_eq!(files(&lab), before);
        retry_lands(&lab);
    }
}

#[test]
fn files_that_cannot_be_put_back_at_once_are_by_the_next_merge_which_spares_new_edits() {
    let lab = Lab::new();
    lab.commit("seq 100000 > big");
    lab.bead("x", "seq 2 100000 > big; echo new > a", "true");
    lab.sh("git ralph verify x; trap '' XFSZ; ulimit -f 100; git ralph merge x")
        .exits(2)
        .says("could be put back");
    lab.sh("echo mine > a; git ralph merge x").exits(2).says("local changes");
    assert_eq!(lab.out("git status --porcelain; cat a"), "?? a\nmine");
    lab.ok("rm a; git ralph merge x").says("LANDED: x");
    lab.holds("x");
}

#[test]
fn an_edit_made_while_the_bead_is_verified_is_not_taken_for_gits() {
    let lab = Lab::new();
    let meddle = "cd ~/repo; echo ba > base.txt; rm notes.txt; touch new";
    lab.bead("x", "printf 'ba\\nse\\n' | tee base.txt notes.txt new", meddle);
    lab.sh("git ralph merge x").exits(2);
    assert_eq!(lab.out("git status --porcelain"), " M base.txt\n D notes.txt\n?? new");
}
