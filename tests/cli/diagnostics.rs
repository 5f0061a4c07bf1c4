//! What the program tells of its own work, and where it cannot write.

use crate::lab::{Lab, unprivileged};

#[test]
fn questions_are_answered_where_the_git_folder_is_read_only() {
    let lab = Lab::gated();
    lab.bead("x", "echo theirs > base.txt", "grep theirs base.txt");
    lab.commit("echo ours > base.txt");
    let listing = "find .git -type f -exec cksum {} + | sort";
    let before = lab.out(&format!("chmod -R a-w .git; {listing}"));
    let run = |script: &str| lab.sh(&format!("{} {script}", unprivileged()));
    let [write, status, show, verify] = [
        "touch .git/probe",
        "git ralph status --format json",
        "git ralph spec show x",
        "git ralph verify --in-place x",
    ]
    .map(run);
    let after = lab.out(&format!("{listing}; chmod -R u+w .git"));
    write.fails();
    assert_eq!(status.exits(0).json()["beads"][0]["conflicts"][0], "base.txt");
    show.exits(0).says("grep theirs base.txt");
    verify.exits(0).passes(1);
    assert_eq!(before, after);
}

#[test]
fn the_debug_log_shows_git_calls_with_their_times_and_why_a_bead_arrives() {
    let lab = Lab::new();
    lab.green("lower");
    lab.ok("git ralph start upper --from lower");
    lab.green("upper");
    let run = lab.ok("RALPH_LOG=debug git ralph verify upper").passes(2);
    let line = |text: &str| {
        let found = run.stderr.lines().find(|line| line.contains(text));
        found.unwrap_or_else(|| panic!("no {text:?} in {run:?}"))
    };
    assert!(line("git rev-list").contains(" time=") && line("git rev-list").contains("code=0"));
    assert!(line("upper arrives").contains("is_named=true"));
    assert!(line("lower arrives").contains("is_named=false"));
    assert!(line("lower arrives").contains(&lab.rev("ralph/lower")[..10]));
    assert!(!run.stdout.contains("DEBUG"));
    lab.ok("git ralph verify upper").never_says("DEBUG");
}

#[test]
fn parallel_commands_do_not_splice_their_lines() {
    let lab = Lab::new();
    for (bead, other) in [("a", "b"), ("b", "a")] {
        // Each leaves half a line open until the other has printed its own half.
        let wait =
            format!("touch ~/{bead}; until test -e ~/{other}; do sleep 0.02; done; sleep 0.2");
        lab.bead(bead, &format!("touch {bead}"), &format!("printf {bead}1-; {wait}; echo {bead}2"));
    }
    let run = lab.ok("git ralph verify -j2 -v a b").passes(2);
    let mut streamed: Vec<_> =
        run.stderr.lines().filter_map(|it| Some(it.split_once("| ")?.1)).collect();
    streamed.sort_unstable();
    assert_eq!(streamed, ["a1-a2", "b1-b2"], "{run:?}");
}

#[test]
fn an_error_that_nothing_foresaw_is_internal() {
    let lab = Lab::new();
    lab.green("x");
    lab.ok("git ralph merge x");
    lab.commit("touch later");
    // A git that succeeds, but leaves out an answer that real git always gives.
    lab.ok("mkdir ~/real; mv ~/bin/git ~/real/git");
    lab.script(
        "../bin/git",
        "case \"$*\" in *diff-tree*--stdin*) exit 0;; esac; exec ~/real/git \"$@\"",
    );
    let run = lab.sh("git-ralph status --format json").exits(2).says("RALPH_LOG=debug");
    assert_eq!(run.never_says("free space").json()["error"]["code"], "internal");
}
