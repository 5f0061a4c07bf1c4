//! Repositories that earlier releases wrote, which this binary opens and carries on with.
//! `scripts/make-release-fixture` made them, and shows what is in them.

use std::fs;

use serde_json::{Value, json};

use crate::lab::{Lab, quote};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const GATE: &str = ".worktrees/ralph-gate-1";

fn released() -> Lab {
    written_by("0.1.0")
}

/// The release's hooks are in place, and call the binary under test.
fn written_by(release: &str) -> Lab {
    let lab = Lab::empty();
    lab.ok(&format!("tar -C ~ -xzf {}", quote(&format!("{FIXTURES}/release-{release}.tar.gz"))));
    for file in lab.out("grep -rlF @HOME@ .").lines() {
        let text = fs::read_to_string(lab.repo.join(file)).unwrap();
        lab.write(file, text.replace("@HOME@", lab.home.to_str().unwrap()));
    }
    lab
}

fn open_beads(lab: &Lab) -> Value {
    let status = lab.ok("git ralph status --format json").json();
    let rows = status["beads"].as_array().unwrap().iter();
    rows.map(|row| (row["bead"].as_str().unwrap().to_owned(), row["next_step"].clone())).collect()
}

#[test]
fn its_beads_specs_and_history_are_read() {
    let lab = released();
    assert_eq!(
        open_beads(&lab),
        json!({"green": "merge", "red": "fix", "approved": "verify", "unapproved": "verify", "looped": "resume"})
    );
    lab.ok("git ralph spec show green").says("test ! -e bug").says("Finish the job.");
    lab.ok("git ralph log merged").says("LANDED");
    lab.ok("git ralph log approved").says("APPROVED");
    lab.ok("git ralph log red --output").says("FAIL");
}

#[test]
fn its_approvals_and_landings_still_count() {
    let lab = released();
    let before = lab.rev("main");
    lab.ok("git ralph merge merged squashed").says("LANDED: merged").says("LANDED: squashed");
    lab.sh("git ralph merge unapproved").exits(1);
    assert_eq!(lab.rev("main"), before);
    lab.lands("approved", "git ralph merge approved; test -e approved.txt").passes(3);
}

#[test]
fn doctor_says_to_replace_its_hooks() {
    for release in ["0.1.0", "0.2.0"] {
        let lab = written_by(release);
        lab.ok("git ralph doctor").says("git ralph install");
        lab.ok("git ralph install");
        lab.sh("git merge --no-ff ralph/red").fails().says("FAIL");
    }
}

#[test]
fn its_gate_worktree_goes_on_judging_until_it_is_cleaned_away() {
    let lab = released();
    lab.ok("git ralph verify green --no-cache")
        .never_says("left alone")
        .says("(required): PASS")
        .never_says("Cached");
    lab.ok(&format!("cd {GATE}; test -e green.txt -a -e deps/installed; touch deps/kept litter"));
    lab.sh("git ralph verify red --no-cache").exits(1);
    lab.ok(&format!("cd {GATE}; test -e bug -a -e deps/kept; test ! -e green.txt -a ! -e litter"));
    lab.work("green", "touch ci.yaml");
    lab.sh("git ralph verify green").exits(1).says("ci.yaml");
    lab.ok("git ralph clean; git worktree list").says("ralph-green");
    lab.ok(&format!("test ! -e {GATE}; git worktree list")).never_says("ralph-gate");
}

#[test]
fn doctor_and_clean_work_on_it_untouched() {
    let lab = released();
    assert_eq!(lab.ok("git ralph doctor --format json").json()["gate_on"], true);
    let before = (lab.snapshot(), open_beads(&lab));
    lab.ok(&format!("test -e {GATE}/deps/installed; git ralph clean; test ! -e {GATE}"));
    assert_eq!((lab.snapshot(), open_beads(&lab)), before);
    lab.ok("git ralph verify approved; git ralph doctor; git fsck --no-dangling");
}

#[test]
fn its_stopped_loop_resumes_and_completes() {
    let lab = released();
    let state = || lab.ok("git ralph loop status looped --format json").json()["loops"][0].take();
    assert_eq!(state()["status"], "max_iterations_reached");
    lab.script("../bin/agent", "touch step-$RALPH_ITERATION; echo '<promise>DONE</promise>'");
    lab.ok("git ralph loop resume looped --add-iterations 2 --merge");
    let state = state();
    let iterations = state["iterations"].as_array().unwrap();
    let files: Vec<_> = iterations.iter().map(|iteration| &iteration["files_changed"]).collect();
    assert_eq!(json!([state["status"], files]), json!(["complete", [["step-1"], ["step-2"]]]));
    lab.ok("test -e step-1 -a -e step-2");
}

#[test]
fn the_refusals_landings_and_specs_of_0_2_are_read() {
    let lab = written_by("0.2.0");
    lab.ok("git ralph status").says("red was last refused: it fails test").says("story is ready");
    lab.ok("git ralph spec show story").says("`priority` is `high`");
    lab.sh("git ralph spec show story | git ralph spec set other -F -").exits(2);
    lab.ok("git ralph merge merged squashed").says("LANDED: merged").says("LANDED: squashed");
    lab.ok("git ralph summary; git ralph loop status; git ralph loop log looped");
}

#[test]
fn the_run_of_0_2_keeps_its_options_and_what_it_has_spent() {
    let lab = written_by("0.2.0");
    for agent in ["../bin/agent", "../bin/paid"] {
        lab.script(agent, "echo >> ~/calls; echo '{\"result\": \"More\", \"total_cost_usd\": 1}'");
    }
    lab.sh("git ralph loop resume --all").exits(5).says("has spent $1.00");
    assert_eq!(lab.trace("calls"), "");
    lab.sh("git ralph loop resume --all --budget 2 -j1").exits(5).says("has spent $2.00");
    assert_eq!(lab.trace("calls"), "\n");
}
