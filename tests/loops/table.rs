//! Several loops on a terminal.

use super::{FINISHED, PROMISE};
use crate::lab::{Lab, quote};

/// Runs a script on a terminal of this size, and returns the lines that it drew, without colours.
fn drawn(lab: &Lab, (columns, rows): (usize, usize), script: &str) -> Vec<String> {
    let script = quote(&format!("stty cols {columns} rows {rows}; {script}"));
    let spawn = "import pty, sys; pty.spawn(['bash', '-c', sys.argv[1]])";
    lab.ok(&format!("TERM=xterm NO_COLOR=1 python3 -c {} {script} > ~/screen", quote(spawn)));
    let output = lab.trace("screen");
    let plain = anstream::adapter::strip_str(&output).to_string();
    // The table fills each line to the edge, and leaves it to the terminal to begin the next.
    let lines = plain.split(['\r', '\n']).map(|line| line.chars().collect::<Vec<_>>());
    let rows =
        lines.flat_map(|line| line.chunks(columns).map(String::from_iter).collect::<Vec<_>>());
    rows.map(|row| row.trim_end().to_owned()).collect()
}

#[test]
#[ignore = "needs Python"]
fn the_table_fits_the_terminal_and_gives_way_to_the_summary() {
    let lab = Lab::new();
    let beads: Vec<String> =
        (1..=12).map(|n| format!("{}{n:02}", "a-very-long-name-".repeat(5))).collect();
    beads.iter().for_each(|bead| lab.task(bead, FINISHED));
    // Each agent goes on once what it said has been drawn.
    lab.agent(&format!(
        "echo Thinking hard\nfor try in $(seq 600); do grep -qs 'Thinking hard' ~/screen && grep -q '2 running' ~/screen && break; sleep 0.1; done\ntouch finished\n{PROMISE}"
    ));
    let lines =
        drawn(&lab, (80, 12), &format!("git ralph loop start {} --jobs 2", beads.join(" ")));
    let has =
        |parts: &[&str]| lines.iter().any(|line| parts.iter().all(|part| line.contains(part)));
    assert!(has(&["a-very", "…", "working", "1/50", "Thinking hard"]), "{lines:#?}");
    assert!(has(&["2 running, 10 to come (3 not shown)"]), "{lines:#?}");
    assert!(has(&["12 beads: complete, and not yet landed"]) && has(&["git ralph merge --all"]));
    assert!(!has(&["Ralph Iteration"]) && !has(&["Ralph Loop Complete"]), "{lines:#?}");
    let frame = lines.iter().skip_while(|line| !line.starts_with("BEAD")).skip(1);
    let rows: Vec<_> = frame.take_while(|line| !line.starts_with("BEAD")).collect();
    assert!(rows.iter().rev().skip(1).all(|row| row.starts_with("a-very")), "{rows:#?}");
}

#[test]
#[ignore = "needs Python"]
fn there_is_no_table_for_one_loop_a_pipe_or_verbose_output() {
    for arguments in ["a", "a b | cat", "a b -v"] {
        let lab = Lab::looping(&format!("touch finished\n{PROMISE}"));
        lab.task("b", FINISHED);
        let lines = drawn(&lab, (80, 24), &format!("git ralph loop start {arguments}")).join("\n");
        let ending = if arguments.contains("cat") {
            "a: complete after 1 iteration"
        } else {
            "Ralph Loop Complete"
        };
        assert!(lines.contains(ending) && !lines.contains("BEAD"), "{lines}");
    }
}
