//! A snapshot of each screen and JSON document, so that a change of output shows in a diff.
//! `INSTA_UPDATE=always cargo test screens` rewrites them.

use regex_lite::Regex;

use crate::lab::{FIXTURES, Lab};

/// What differs from run to run, and what stands for it.
const VARYING: [(&str, &str); 12] = [
    (r"\d{8}-\d{6}-[0-9a-f]{8}|cached-[0-9a-f]{12}", "RUN"),
    (r"\b[0-9a-f]{40}\b", "ID"),
    (r"\b[0-9a-f]{12}\b|\b[0-9a-f]{7,10}\b", "SHORT"),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?( UTC|Z|\+00:00)?", "TIME"),
    (r"\d{4}-\d\d-\d\d", "DATE"),
    (r"\b\d\d:\d\d(:\d\d)?\b", "CLOCK"),
    (r#"("\w*(_ms|_seconds|_bytes|pid)"): [\d.]+"#, "$1: 0"),
    (r#"time="[\d.]+""#, r#"time="0""#),
    (r"\b(\d+m )?\d+(\.\d+)? ?(ms|s)\b", "SPAN"),
    (r"Freed [\d.]+ \w+", "Freed SIZE"),
    // Columns are padded to the values above.
    (r"(SPAN|CLOCK) +", "$1 "),
    (r" +SPAN", " SPAN"),
];

/// Runs a command as text and as JSON from the same state, and leaves the state after it.
fn shows(lab: &Lab, name: &str, command: &str) {
    let before = lab.save();
    shows_only(lab, &format!("{name}-json"), &format!("{command} --format json"));
    before.restore();
    shows_only(lab, name, command);
}

fn shows_only(lab: &Lab, name: &str, command: &str) {
    let run = lab.sh(&format!("export TZ=UTC; git ralph {command}"));
    let mut screen = format!(
        "$ git ralph {command}\nexit {}\n--- stdout\n{}--- stderr\n{}",
        run.code, run.stdout, run.stderr
    );
    screen = screen
        .replace(lab.home.to_str().unwrap(), "~")
        .replace(env!("CARGO_PKG_VERSION"), "VERSION");
    for (pattern, stand_in) in VARYING {
        screen = Regex::new(pattern).unwrap().replace_all(&screen, stand_in).into_owned();
    }
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, screen);
    });
}

/// Beads in the order of their names, whatever the clock says.
fn beads() -> Lab {
    let lab = Lab::gated();
    lab.bead("green", "touch g", "test -e g");
    lab.bead("red", "touch r", "echo '1 failed, 2 passed in 0.1s'; false");
    lab.work("signed", "touch s");
    lab.criteria("signed", "- {name: looks, check: It looks right}");
    lab
}

#[test]
fn setting_up() {
    let lab = Lab::new();
    lab.script("../bin/go", "true");
    // What `doctor` says of confinement depends on the machine.
    lab.commit("touch go.mod a_test.go; git config ralph.confine false");
    shows(&lab, "doctor-off", "doctor");
    shows(&lab, "init", "init");
    lab.commit("");
    shows(&lab, "doctor", "doctor");
    shows(&lab, "uninstall", "uninstall");
    shows(&lab, "install", "install");
    shows(&lab, "error", "verify missing");
    shows(&lab, "usage", "spec add");
    shows(&lab, "man", "man --install --dir ~/man");
}

#[test]
fn specs() {
    let lab = Lab::new();
    lab.remote();
    lab.write("../spec.md", "---\ntitle: Greet\nralph_spec:\n  acceptance_criteria:\n  - command: 'true'\n---\nSay hello.\n");
    lab.write("../prd.json", r#"{"userStories": [{"id": "US-1", "title": "One"}, {"id": "US-2", "title": "Two", "dependsOn": ["US-1"]}]}"#);
    shows(&lab, "start", "start a");
    shows(&lab, "spec-check", "spec check -F ~/spec.md");
    shows(&lab, "spec-set", "spec set a -F ~/spec.md");
    shows(&lab, "spec-add", "spec add a 'test -e a'");
    shows(&lab, "spec-show", "spec show a");
    shows(&lab, "spec-edit", "spec edit a");
    shows(&lab, "spec-import", "spec import --all -F ~/prd.json --criterion true");
    shows(&lab, "sync", "sync");
    shows(&lab, "spec-remove", "spec remove a");
}

#[test]
fn the_gate() {
    let lab = beads();
    shows(&lab, "verify", "verify green red signed");
    shows_only(&lab, "verify-junit", "verify green red --format junit");
    shows_only(&lab, "verify-markdown", "verify green red --format markdown");
    shows(&lab, "status", "status");
    shows(&lab, "approve", "approve --yes signed looks");
    shows(&lab, "merge", "merge green red signed --cleanup");
    shows(&lab, "log", "log green");
    shows(&lab, "log-output", "log red --output");
    shows(&lab, "clean", "clean");
}

#[test]
fn reports() {
    let lab = beads();
    shows(&lab, "verify-feature", "verify --feature shop green red");
    lab.ok(&format!("cp -R {} docs/feature", crate::lab::quote(&format!("{FIXTURES}/checkout"))));
    shows(&lab, "report", "report checkout");
}

#[test]
fn loops() {
    let lab = Lab::new();
    lab.script(
        "../bin/agent",
        "touch $RALPH_BEAD; case $RALPH_BEAD in a) echo '<promise>COMPLETE</promise>';; *) echo 'Which port? <promise>BLOCKED</promise>';; esac",
    );
    lab.ok("for bead in a b; do git ralph spec add $bead \"test -e $bead\"; done");
    shows(&lab, "loop-complete", "loop start a --prompt Work --agent agent --merge");
    shows(&lab, "loop-blocked", "loop start b --prompt Work --agent agent");
    shows(&lab, "loop-status", "loop status");
    shows(&lab, "loop-log", "loop log b");
    shows(&lab, "summary", "summary");
    shows_only(&lab, "summary-markdown", "summary --format markdown");
    shows(&lab, "loop-tell", "loop tell b 'Use 8080'");
    shows(&lab, "loop-resume", "loop resume b");
    shows(&lab, "loop-cancel", "loop cancel b");
    shows(&lab, "loop-template", "loop template");
}
