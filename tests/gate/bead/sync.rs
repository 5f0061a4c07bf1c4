//! `sync` between two clones.

use crate::lab::Lab;

/// The lab's repository, and a clone of its remote in `~/other`.
fn two_clones() -> Lab {
    let lab = Lab::gated();
    lab.remote();
    lab.ok("git clone -q ~/origin.git ~/other");
    lab
}

#[test]
fn a_fetched_command_runs_only_after_consent() {
    let lab = two_clones();
    lab.bead("x", "touch x", "touch ~/ran");
    lab.ok("git push -q --no-verify origin ralph/x; git ralph sync").says("Published to origin: x");
    lab.sh("cd ~/other; git fetch -q; git config --add remote.origin.fetch '+refs/notes/*:refs/notes/*'; git ralph sync").exits(2).says("touch ~/ran").says("--yes");
    lab.sh("cd ~/other; git ralph verify x").exits(2).says("spec_not_found");
    assert!(!lab.home.join("ran").exists());
    lab.ok("cd ~/other; git ralph sync --yes; git ralph verify x; test -e ~/ran; git ralph sync")
        .says("The specs agree");
}

#[test]
fn edits_on_both_sides_are_merged_and_a_clash_loses_neither() {
    let lab = two_clones();
    lab.ok("for b in same gone; do git ralph spec add $b first; done; git ralph sync; git -C ~/other ralph sync -y");
    lab.ok("git ralph spec add same ours; git ralph spec add mine m; git ralph spec remove gone");
    lab.ok(
        "cd ~/other; git ralph spec add same theirs; git ralph spec add yours y; git ralph sync",
    );
    for _ in 0..2 {
        lab.sh("git ralph sync -y").exits(1).says("CLASH: same").says("theirs");
        lab.ok("git ralph spec show yours; git ralph spec show same")
            .says("ours")
            .never_says("theirs");
        lab.ok("cd ~/other; git ralph sync -y; git ralph spec show mine; git ralph spec show same")
            .says("command: theirs");
    }
    lab.sh("git -C ~/other ralph spec show gone").exits(2);
    lab.ok("git ralph sync --ours same; cd ~/other; git ralph sync -y; git ralph spec show same")
        .says("command: ours");
    lab.ok("git ralph spec add same a; git ralph sync; cd ~/other; git ralph spec add same b; git ralph sync -y --theirs same");
    assert_eq!(
        lab.out("git notes --ref ralph list"),
        lab.out("git -C ~/other notes --ref ralph list")
    );
}

#[test]
fn a_side_that_lost_its_notes_gets_them_back_rather_than_wiping_the_other() {
    let lab = two_clones();
    lab.ok("git ralph spec add x true; git ralph sync");
    lab.ok("git -C ~/origin.git update-ref -d refs/notes/ralph; git ralph sync").says("Published");
    lab.ok("git update-ref -d refs/notes/ralph; git ralph sync -y; git ralph spec show x")
        .says("Adopted");
    lab.ok("git update-ref -d refs/notes/ralph; git ralph spec add y true; git ralph sync -y; git ralph spec show x; git ralph spec show y");
}

#[test]
fn a_remote_that_cannot_be_reached_changes_nothing() {
    let lab = two_clones();
    lab.ok("git ralph spec add x true; rm -rf ~/origin.git");
    let before = lab.snapshot();
    lab.sh("git ralph sync").exits(2).says("does not appear to be a git repository");
    lab.sh("git ralph sync nowhere").exits(2).says("no remote called nowhere");
    assert_eq!(lab.snapshot(), before);
}

/// Kills `git ralph sync -y` once its `calls`-th call of git has ended. False if it made fewer.
fn sync_killed_after(lab: &Lab, calls: usize) -> bool {
    lab.script("../shim/git", &format!("~/bin/git \"$@\"; code=$?; echo >> ~/calls; [ $(wc -l < ~/calls) -ne {calls} ] || kill -KILL $(cat ~/sync); exit $code"));
    let run = lab.sh("rm -f ~/calls; echo $$ > ~/sync; PATH=~/shim:$PATH exec git-ralph sync -y");
    assert!(run.code <= 0, "{run:?}");
    run.code != 0
}

#[test]
fn a_sync_killed_at_any_call_of_git_does_not_clash_with_itself() {
    for is_first in [true, false] {
        let lab = two_clones();
        if !is_first {
            lab.ok("for b in out1 out2 in1 in2; do git ralph spec add $b base; done; git ralph sync; git -C ~/other ralph sync -y");
        }
        lab.ok("for b in out1 out2; do git ralph spec add $b sent; done");
        lab.ok("cd ~/other; for b in in1 in2; do git ralph spec add $b sent; done; git ralph sync");
        let staged = lab.save();
        let sides =
            || lab.out("for side in . ~/origin.git; do git -C $side for-each-ref refs/notes; done");
        let (before, mut halfway) = (sides(), 0);
        for calls in (1..).take_while(|calls| sync_killed_after(&lab, *calls)) {
            // Until a side has moved, the next attempt meets whatever this one left.
            if sides() == before {
                continue;
            }
            // A spec that has crossed over is edited on its new side; any is edited on its old one.
            lab.ok(r"again() { if git ralph spec show $1 | grep -q sent; then git ralph spec add $1 again; fi; }
                again out1; again in1
                cd ~/other; git ralph sync -y; again out2; again in2; git ralph sync");
            lab.ok("git ralph sync -y; git -C ~/other ralph sync -y");
            lab.ok("git ralph spec show out1 | grep again; git ralph spec show in2 | grep again");
            lab.ok("git ralph spec show out2 | grep sent; git ralph spec show in1 | grep sent");
            let notes = |clone| lab.out(&format!("git -C ~/{clone} notes --ref ralph list"));
            assert_eq!(notes("repo"), notes("other"), "killed after call {calls}");
            staged.restore();
            halfway += 1;
        }
        assert!(halfway > 4, "only {halfway} runs were killed halfway");
    }
}

#[test]
fn a_publication_that_was_rejected_is_not_taken_for_agreed() {
    let lab = two_clones();
    lab.ok("git ralph spec add x base; git ralph sync; git -C ~/other ralph sync -y");
    lab.script("../origin.git/hooks/pre-receive", "exit 1");
    lab.sh("git ralph spec add x ours; git ralph sync").exits(2);
    lab.ok("rm ~/origin.git/hooks/pre-receive; cd ~/other; git ralph spec add x theirs; git ralph sync");
    lab.sh("git ralph sync -y").exits(1).says("CLASH: x");
}

#[test]
fn a_clash_after_lost_notes_stays_a_clash() {
    let lab = two_clones();
    lab.ok("git ralph spec add x first; git ralph sync");
    lab.ok("git update-ref -d refs/notes/ralph; git ralph spec add x second");
    for _ in 0..2 {
        lab.sh("git ralph sync -y").exits(1).says("CLASH: x");
    }
}
