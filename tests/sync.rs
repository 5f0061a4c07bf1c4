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
