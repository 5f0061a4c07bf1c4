//! A whole backlog with all that goes wrong in one, killed halfway and resumed.

use std::collections::BTreeSet;

use super::PROMISE;
use crate::lab::{Lab, eventually};
use crate::suite::{GUARD, SUITE};

const BEADS: usize = 50;
const BLOCKS: usize = 31;
const SILENCES: usize = 38;

/// `b0` and `b1` write to the same line, each before the other has landed.
const AGENT: &str = r#"told() { grep -q "$1" ~/prompt-$RALPH_BEAD-$RALPH_ITERATION; }
for needed in $(cat ~/needs-$RALPH_BEAD); do [ -e $needed ] || echo $RALPH_BEAD >> ~/too-early; done
case $RALPH_BEAD in
b0|b1)
  until [ -e ~/prompt-b0-1 -a -e ~/prompt-b1-1 -o ! -e ~/calls ]; do sleep 0.05; done
  kept=$(grep -v '^[<=>]' notes.txt; echo $RALPH_BEAD); echo "$kept" | sort -u > notes.txt;;
b31) told 'Use SQLite' || { echo 'Which database?'; echo '<promise>BLOCKED</promise>'; exit; };;
b38) if told 'Keep the test'; then git checkout -q main tests/bug.t; else echo 'clean skip' > tests/bug.t; fi;;
esac
touch $RALPH_BEAD"#;

fn prerequisites(bead: usize) -> Vec<usize> {
    if bead < 6 { Vec::new() } else { vec![bead / 3, bead - 6] }
}

fn is_held_back(bead: usize) -> bool {
    [BLOCKS, SILENCES].contains(&bead) || prerequisites(bead).into_iter().any(is_held_back)
}

/// The beads that the remote's `main` has. Each must have come once, and after its prerequisites.
fn landed(lab: &Lab) -> BTreeSet<usize> {
    let mut landed = BTreeSet::new();
    for subject in lab.out("git -C ~/origin.git log --reverse --format=%s main").lines() {
        if let Some(bead) = subject.strip_prefix("Finish b").map(|it| it.parse().unwrap()) {
            assert!(prerequisites(bead).iter().all(|it| landed.contains(it)), "b{bead} came early");
            assert!(landed.insert(bead), "b{bead} landed twice");
        }
    }
    landed
}

#[test]
fn fifty_beads_land_in_order_and_once_through_a_kill() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.commit("echo 'flaky test ! -e b20 -o -e ~/flaked || ! touch ~/flaked' > tests/flaky.t");
    lab.remote();
    for bead in 0..BEADS {
        let needs: Vec<String> = prerequisites(bead).iter().map(|it| format!("b{it}")).collect();
        lab.write(format!("../needs-b{bead}"), needs.join(" "));
        let criteria = format!("acceptance_criteria:\n- command: test -e b{bead}");
        lab.task_with(
            &format!("b{bead}"),
            &format!("depends_on: [{}]\n{criteria}", needs.join(", ")),
        );
    }
    lab.agent(&format!("{AGENT}\n{PROMISE}"));

    let start = "start --all --merge --squash --cleanup --push";
    let mut run = lab.spawn(&format!("exec git-ralph loop {start} > ~/first 2>&1"));
    for count in (3..BEADS / 2).step_by(3) {
        eventually("more beads have landed", || landed(&lab).len() >= count);
    }
    run.kill().unwrap();
    run.wait().unwrap();
    eventually("no loop is live", || {
        !lab.out("git ralph loop status --format json").contains("\"live\": true")
    });

    let resumed = lab.sh("git ralph loop resume --all").exits(4);
    let resumed = resumed
        .says("NOT_LANDED: b31 blocked")
        .says("NOT_LANDED: b38 held")
        .says("NOT_LANDED: b43 waiting");
    assert_eq!(landed(&lab), (0..BEADS).filter(|it| !is_held_back(*it)).collect(), "{resumed:?}");

    let summary = lab.out("git ralph summary");
    assert!(summary.lines().count() < 24 && summary.lines().all(|line| line.chars().count() <= 80));
    assert!(
        summary.starts_with("2 beads need you\nb31 (holds back 3) asks: Which database?"),
        "{summary}"
    );
    assert!(
        summary.contains("silences tests") && summary.contains("Total: 44 of 50 beads landed"),
        "{summary}"
    );

    lab.ok("git ralph loop tell b31 'Use SQLite'; git ralph loop tell b38 'Keep the test'");
    lab.ok("git ralph loop resume --all");
    assert_eq!(landed(&lab).len(), BEADS);
    assert_eq!(lab.rev("main"), lab.out("git -C ~/origin.git rev-parse main"));
    assert_eq!(lab.out("cat notes.txt tests/bug.t"), "b0\nb1\nnotes\nclean test ! -e bug");
    assert_eq!(lab.out("git branch --list 'ralph/*'; git status --porcelain"), "");
    lab.ok("./run-tests; test -e ~/flaked -a ! -e ~/too-early");
}
