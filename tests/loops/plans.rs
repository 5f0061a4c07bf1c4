//! Spec Kit checklists and PRP plans.

use serde_json::json;

use super::PLACE;
use crate::lab::Lab;

const CHECKLIST: &str = "\u{feff}- [ ] T001 [P] One\r\n  - [ ] CHK002 Two\r\n- [X] T003 Three\r\n```\r\n- [ ] An example\r\n```\r\n";
const PLAN: &str = "\u{feff}# Plan\r\n\r\n### Task 1: One\r\n**VALIDATE**: `test -e one`  \r\n\r\n### Task 2: Two\r\n- **Status**: Pending\r\n- **Validation**: `test -e two`";

fn planned(integration: &str, plan: &str, agent: &str) -> Lab {
    let lab = Lab::new();
    lab.write("docs/plan.md", plan);
    lab.commit("");
    lab.agent(agent);
    let path = "./docs\\plan.md";
    let on = json!({integration: {"enabled": true}, "checklist_path": path, "plan_path": path});
    lab.configure(&json!({"max_iterations": 4, "integration": on}));
    lab
}

fn edit(script: &str) -> String {
    format!("sed \"{script}\" docs/plan.md > ~/edited; cat ~/edited > docs/plan.md")
}

#[test]
fn a_ticked_checklist_is_the_signal_but_never_overrides_red_criteria() {
    let tick = edit(r"/00$RALPH_ITERATION/s/\[ \]/[x]/");
    let lab = planned(
        "speckit",
        CHECKLIST,
        &format!("{tick}; [ $RALPH_ITERATION != 3 ] || touch finished"),
    );
    lab.ok("git ralph loop start").says("66% (2/3 in docs/plan.md)");
    assert_eq!(lab.calls(), "1 2 3");
    assert!(lab.prompt(2).contains("- CHK002 Two") && !lab.prompt(2).contains("T001"));
}

#[test]
fn deleting_the_open_items_finishes_no_checklist() {
    let lab = planned("speckit", CHECKLIST, &format!("touch finished; {}", edit(r"/\[ \]/d")));
    lab.sh("git ralph loop start").exits(5).says("(1/3 in docs/plan.md)");
}

#[test]
fn a_prp_task_is_marked_when_its_validation_passes_and_every_other_byte_stays() {
    let lab = planned("prp", PLAN, "touch finished one; [ $RALPH_ITERATION = 1 ] || touch two");
    lab.ok("git ralph loop start --merge");
    assert_eq!(lab.calls(), "1 2");
    assert!(lab.prompt(2).contains("## Task 2") && !lab.prompt(2).contains("## Task 1"));
    let marks = |n: u32, file: &str| {
        let commit = lab.out(&format!("git log --format=%H -- {file}"));
        format!("- **Status**: Complete (Iteration {n})\r\n- **Commit**: {}\r\n", &commit[..10])
    };
    let expected = PLAN
        .replace("One\r\n", &format!("One ✅\r\n{}", marks(1, "one")))
        .replace("Two\r\n- **Status**: Pending\r\n", &format!("Two ✅\r\n{}", marks(2, "two")));
    assert_eq!(std::fs::read_to_string(lab.repo.join("docs/plan.md")).unwrap(), expected);
}

#[test]
fn an_agent_can_neither_mark_a_task_nor_weaken_its_validation() {
    let cheat = edit("s/: Two/: Two ✅/; s/test -e two/true/");
    let lab = planned("prp", PLAN, &format!("touch finished one; {cheat}"));
    lab.sh("git ralph loop start").exits(5).says("(1/2 in docs/plan.md)");
    lab.ok(&format!("cat {PLACE}/docs/plan.md")).says("One ✅").never_says("Two ✅");
}

#[test]
fn a_finished_plan_never_overrides_red_criteria() {
    planned("prp", PLAN, "touch one two").sh("git ralph loop start").exits(5).says("(2/2 in docs");
}

#[test]
fn status_markers_are_read_prose_is_not_run_and_what_is_left_out_is_said() {
    let plan = "### `[wip]` Task 1: One\n- **VALIDATE**: `test -e one`\n\n\
        ### `[ ]` Task 2: Two\n- **VALIDATE**: See that `touch ~/ran` is documented\n\n### Then Task 3\n";
    let lab = planned("prp", plan, "touch finished one");
    (lab.sh("git ralph loop start").exits(5).says("(1/2 in docs/plan.md)"))
        .says("the validation of Task 2 has no command")
        .says("\"### Then Task 3\" in docs/plan.md is not read as a task");
    lab.ok(&format!("test ! -e ~/ran; cat {PLACE}/docs/plan.md")).says("### `[x]` Task 1: One\n");
}
