//! The Archon mirror, over real HTTP to a stand-in.

use serde_json::{Value, json};

use super::server::{Archon, Outage};
use super::{BUSY, HOLD, PROMISE, finish};
use crate::lab::Lab;

const STATE: &str = "Ralph Loop State: a";
const OWN_WORDS: &str = "Build it.\n\n---\n## Ralph Progress is my own heading\n";

/// The agent finishes in iteration 3, and runs `second` in iteration 2.
fn mirrored(second: &str, keys: &Value) -> (Lab, Archon, String) {
    let (lab, archon) = (Lab::new(), Archon::start(OWN_WORDS));
    lab.agent(&format!(
        "{BUSY}; echo \"Did step $RALPH_ITERATION\"\ncase $RALPH_ITERATION in 2) {second}\n;; 3) touch finished; {PROMISE};; esac"
    ));
    let mut all =
        json!({"archon_project_id": "p", "archon_task_id": "t", "integration": {"harness": true}});
    all.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    lab.configure(&all);
    let start = format!("start --archon-url {}", archon.url);
    (lab, archon, start)
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[test]
fn the_document_the_task_and_the_notes_follow_the_loop() {
    let (lab, archon, start) = mirrored(HOLD, &json!({}));
    archon.add("Ralph Loop State: ab", &json!({"current_iteration": 9, "status": "running"}));
    archon.add(STATE, &json!({"status": "running", "current_iteration": 0, "mode": "theirs"}));
    archon.add("Session Notes", &json!({"sessions": [{"session_number": 1}], "focus": "kept"}));
    let child = lab.run_until_reached(&start);
    assert!(archon.description().contains("## Ralph Progress (1/50)"));
    assert_eq!(archon.document(STATE)["current_iteration"], 1);
    let edited = archon.description() + "\nAdded later.";
    archon.data().task["description"] = edited.into();
    lab.ok("touch ~/go");
    finish(child).exits(0).says("Archon Task: t (Done)");
    let (state, notes) = (archon.document(STATE), archon.document("Session Notes"));
    assert_eq!((&state["status"], &state["mode"]), (&json!("complete"), &json!("theirs")));
    assert_eq!(state["iterations"], lab.loop_of("a")["iterations"]);
    assert_eq!(column(&notes["sessions"], "session_number"), json!([1, 2, 3, 4]));
    assert_eq!(
        (&notes["sessions"][2]["summary"], &notes["focus"]),
        (&json!("Did step 2"), &json!("kept"))
    );
    assert_eq!(archon.data().statuses, ["doing", "done"]);
    let description = archon.description();
    assert!(description.starts_with(OWN_WORDS) && description.ends_with("\nAdded later."));
    assert!(description.contains("## ✅ Ralph Loop Complete") && !description.contains("(1/50)"));
}

#[test]
fn each_ending_gives_the_task_its_status() {
    let (lab, archon, _) =
        mirrored("echo '<promise>BLOCKED</promise>'", &json!({"max_iterations": 1}));
    lab.sh(&format!("ARCHON_URL={}/ git ralph loop start", archon.url)).exits(5);
    assert_eq!(archon.document(STATE)["status"], "max_iterations_reached");
    lab.ok("git ralph loop cancel");
    assert_eq!(archon.document(STATE)["status"], "cancelled");
    lab.sh("git ralph loop resume --add-iterations 5").exits(4);
    assert_eq!(archon.document(STATE)["blocker_reason"], "Did step 2");
    assert_eq!(archon.data().statuses, ["doing", "review", "todo", "doing", "todo"]);
}

#[test]
fn a_task_marked_done_stops_the_loop_and_completes_it_only_if_green() {
    for (work, code, status) in [("touch finished", 0, "complete"), ("true", 1, "cancelled")] {
        let (lab, archon, start) = mirrored(&format!("{work}; {HOLD}"), &json!({}));
        let child = lab.run_until_reached(&start);
        archon.data().task["status"] = "done".into();
        lab.ok("touch ~/go");
        finish(child).exits(code);
        assert_eq!((lab.calls(), &lab.loop_of("a")["status"]), ("1 2".into(), &json!(status)));
        assert_eq!(archon.data().task["status"], "done");
    }
}

#[test]
fn an_outage_never_stops_the_loop_and_the_mirror_catches_up() {
    for outage in [Outage::HangsUp, Outage::Errors, Outage::AnswersHtml] {
        let (lab, archon, start) = mirrored(HOLD, &json!({}));
        archon.data().outage = Some(outage);
        let child = lab.run_until_reached(&start);
        archon.data().outage = None;
        lab.ok("touch ~/go");
        finish(child).exits(0).says("the loop goes on").says("up to date again");
        assert_eq!(column(&archon.document(STATE)["iterations"], "n"), json!([1, 2, 3]));
        let sessions = &archon.document("Session Notes")["sessions"];
        assert_eq!(column(sessions, "iteration"), json!([1, 2, 3]));
        assert!(archon.description().starts_with(OWN_WORDS));
    }
}

#[test]
fn a_loop_that_ended_in_an_outage_is_mirrored_by_resuming_it() {
    let (lab, archon, start) = mirrored("", &json!({}));
    archon.data().outage = Some(Outage::Errors);
    lab.ok(&format!("git ralph loop {start}")).says("`git ralph loop resume a` tries again");
    archon.data().outage = None;
    lab.ok("git ralph loop resume");
    assert_eq!(
        (archon.data().statuses.clone(), lab.calls()),
        (vec!["done".into()], "1 2 3".into())
    );
}

#[test]
fn a_missing_task_or_document_costs_nothing_else() {
    let (lab, archon, start) =
        mirrored("", &json!({"archon_task_id": "x/../t", "archon_doc_id": "gone"}));
    lab.ok(&format!("git ralph loop {start}")).says("404");
    assert_eq!(archon.document(STATE)["status"], "complete");
    assert_eq!(archon.description(), OWN_WORDS);
}

#[test]
fn a_loop_whose_local_state_is_gone_is_recovered_from_the_document() {
    for verb in ["start", "resume"] {
        let (lab, archon, start) = mirrored(HOLD, &json!({}));
        lab.kill(lab.run_until_reached(&format!("{start} --max-iterations 7")));
        lab.ok(&format!("rm -r .git/ralph; git ralph loop {verb} --archon-url {}", archon.url))
            .says("recovered a from Archon")
            .says("Iteration 2/7");
        assert_eq!(lab.calls(), "1 2 2 3");
        assert_eq!(column(&lab.loop_of("a")["iterations"], "n"), json!([1, 2, 3]));
        let sessions = &archon.document("Session Notes")["sessions"];
        assert_eq!(column(sessions, "iteration"), json!([1, 2, 3]));
    }
}

#[test]
fn without_a_url_there_is_no_mirror_and_a_warning() {
    let (lab, ..) = mirrored("", &json!({}));
    lab.ok("git ralph loop start").says("nothing is mirrored");
}

#[test]
fn a_task_left_done_by_earlier_work_ends_no_loop_that_started_in_an_outage() {
    let (lab, archon, start) = mirrored(HOLD, &json!({}));
    archon.data().task["status"] = "done".into();
    archon.data().outage = Some(Outage::Errors);
    let child = lab.run_until_reached(&start);
    archon.data().outage = None;
    lab.ok("touch ~/go");
    finish(child).exits(0);
    assert_eq!(
        (archon.data().statuses.join(" "), lab.calls()),
        ("doing done".into(), "1 2 3".into())
    );
}
