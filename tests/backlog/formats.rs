//! What each backlog format gives: which beads, in what order, and which errors.

use serde_json::{Value, json};

use crate::lab::Lab;

const IMPORT: &str = "git ralph spec import --all --criterion true -F";

/// A line for each entry of the plan: `BEAD PRIORITY < PREREQUISITES`, or why it is left out.
fn plan(file: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    let lab = Lab::new();
    lab.write(file, content);
    let report = lab.ok(&format!("{IMPORT} {file} --dry-run --format json")).json();
    let line = |entry: &Value| {
        let after: Vec<&str> =
            entry["depends_on"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
        let rest = entry["reason"]
            .as_str()
            .map_or_else(|| format!("{} < {}", entry["priority"], after.join(" ")), str::to_owned);
        format!("{} {rest}", entry["bead"].as_str().unwrap()).trim_end_matches(" < ").to_owned()
    };
    report["beads"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn open_stories_form_a_chain_by_priority_unless_one_names_its_dependencies() {
    let mut prd = json!({"branchName": "ralph/cart", "userStories": [
        {"id": "C", "priority": 3, "passes": false},
        {"id": "B", "priority": 2, "passes": true},
        {"id": "A", "priority": "1", "passes": false},
        {"ID": "D", "Priority": 10, "Passes": "False"},
    ]});
    let chain = ["cart-A 1", "cart-C 3 < cart-A", "cart-D 10 < cart-C"];
    assert_eq!(plan("prd.json", prd.to_string()), chain);
    let dialect = json!({"project": "cart", "tasks": prd["userStories"]});
    assert_eq!(plan("prd.json", format!("\u{feff}{dialect:#}").replace('\n', "\r\n")), chain);
    prd["userStories"][2]["dependsOn"] = json!(["B", "D"]);
    assert_eq!(plan("prd.json", prd.to_string()), ["cart-C 3", "cart-D 10", "cart-A 1 < cart-D"]);
}

const PHASES: &str = "# Tasks: Sign-in
<!--
## Phase 9: Sample
- [ ] T999 A sample
-->
## Phase 1: Setup
- [X] T001 Done
## Phase 2: Foundational
 - [ ] T002 [P] Schema
## Phase 3: User Story 1 - Sign in (Priority: P1)
### Tests
- [ ] T003 [US1] Form
## Phase 4: Sign out (Priority: P2)
- [ ] T004 [US2] Button
## Phase 5: User Story 3 - Finished
- [x] T005 [US3] Done
```
## Phase 6: In a code block
- [ ] T006 Example
```
## Phase 7: User Story 1 (cont.)
* [ ] T007 [US1] Errors
## Phase N: Polish
- [ ] T008 Tidy
- [ ] TXXX Placeholder
## Notes
### Phase dependencies
- [a link](plan.md)
";

#[test]
fn user_stories_stand_side_by_side_between_the_other_phases() {
    let expected = [
        "a-phase-2 null",
        "a-phase-3 1 < a-phase-2",
        "a-phase-4 2 < a-phase-2",
        "a-phase-7 null < a-phase-3",
        "a-phase-n null < a-phase-3 a-phase-4 a-phase-7",
    ];
    for text in [PHASES.into(), PHASES.to_uppercase(), PHASES.replace('\n', "\r\n")] {
        assert_eq!(plan("specs/a/tasks.md", text), expected);
    }
    let lab = Lab::new();
    lab.write("specs/a/tasks.md", format!("{PHASES}## Later\n- [ ] T010 Stray\n"));
    lab.ok(&format!("{IMPORT} specs/a/tasks.md"))
        .says("open items outside any phase are not imported: line 30")
        .says("TXXX placeholders are not imported: line 25");
    lab.ok("git ralph spec show a-phase-n")
        .ends_with("This is one phase of specs/a/tasks.md. Do only this phase.\n\n- [ ] T008 Tidy");
}

#[test]
fn task_master_mixes_kinds_of_id_and_has_several_tags() {
    let subtasks = json!([
        {"id": 1, "status": "done"},
        {"id": 2, "title": "Part", "details": "In detail", "dependencies": [1, "3.1"]},
    ]);
    let tasks = json!({
        "master": {"tasks": [
            {"id": 1, "status": "done"},
            {"id": "2", "status": "pending", "priority": "critical", "dependencies": ["1", "3.2"]},
            {"id": 3, "status": "in-progress", "priority": "low", "subtasks": subtasks},
            {"id": 4, "status": "deferred"},
            {"id": 5, "dependencies": [4]},
            {"id": 6, "status": "cancelled"},
            {"id": 7, "priority": "High", "dependencies": [6, 2, "3.1"]},
        ]},
        "web ui": {"tasks": [{"id": 1, "subtasks": [{"id": 1, "dependencies": ["2.1"]}]}, {"id": 2}]},
    });
    assert_eq!(
        plan("tasks.json", tasks.to_string()),
        [
            "master-3 3",
            "master-2 0 < master-3",
            "master-4 it is deferred",
            "master-5 it waits for master-4, which is left out",
            "master-7 1 < master-2",
            "web-ui-2 null",
            "web-ui-1 null < web-ui-2",
        ]
    );
    let lab = Lab::new();
    lab.write("tasks.json", tasks["master"].to_string());
    lab.ok(&format!("{IMPORT} tasks.json; git ralph spec show master-3"))
        .ends_with("### Part\n\nIn detail");
}

#[test]
fn an_issue_waits_for_its_blockers_for_those_of_its_parents_and_for_the_parts_of_an_epic() {
    let issue = |id: &str, kind: &str, status: &str, edges: &[(&str, &str)]| {
        let edges = edges.iter().map(|(kind, to)| json!({"depends_on_id": to, "type": kind}));
        let edges: Value = edges.collect();
        let record = json!({"id": id, "issue_type": kind, "status": status, "dependencies": edges, "priority": 0});
        format!("{record}\n")
    };
    let export = [
        issue("shut", "task", "open", &[]),
        issue("shut", "task", "closed", &[]),
        issue("gone", "task", "tombstone", &[]),
        issue("a", "bug", "open", &[("blocks", "shut"), ("blocks", "gone"), ("related", "z")]),
        issue("e", "epic", "open", &[("blocks", "a"), ("blocks", "e.2")]),
        issue("e.1", "task", "open", &[("parent-child", "e"), ("blocks", "e")]),
        issue("e.2", "task", "open", &[("parent-child", "e"), ("discovered-from", "e.1")]),
        issue("z", "task", "open", &[("blocks", "e")]),
        issue("empty", "epic", "open", &[]),
        issue("held", "task", "open", &[("blocks", "empty")]),
        "{\"_type\":\"memory\",\"key\":\"k\"}\n".into(),
    ];
    assert_eq!(
        plan("issues.jsonl", export.concat()),
        [
            "a 0",
            "e.1 0 < a",
            "e.2 0 < a",
            "z 0 < e.1 e.2 a",
            "held it waits for empty, an epic with no issues",
        ]
    );
}

#[test]
fn a_malformed_backlog_is_named_with_its_line_and_nothing_is_stored() {
    let lab = Lab::new();
    let before = lab.snapshot();
    let prd = |story: &str| format!("{{\"userStories\": [\n{{\"id\": \"A\"}},\n{story}\n]}}");
    let jsonl = |line: &str| {
        format!("{{\"id\":\"a\",\"title\":\"A\"}}\n\n{line}\n{{\"id\":\"c\",\"title\":\"C\"}}\n")
    };
    for (file, content, error) in [
        ("p.json", prd("{\"id\" \"B\"}"), "line 3: this is not valid JSON"),
        ("p.json", prd("{\"title\": \"B\"}"), "line 3: this story has no `id`"),
        ("p.json", prd("7"), "line 3: this story has no `id`"),
        ("p.json", prd("{\"id\": \"A\"}"), "line 3: this is a second task named p-A"),
        ("p.json", prd("{\"id\": \"B\",\n\"passes\": \"maybe\"}"), "line 4: `passes` is `maybe`"),
        (
            "p.json",
            prd("{\"id\": \"B\", \"dependsOn\": [\"X\"]}"),
            "line 3: p-B depends on p-X, which is not",
        ),
        (
            "p.json",
            prd(
                "{\"id\": \"B\", \"dependsOn\": [\"C\"]},\n{\"id\": \"C\", \"dependsOn\": [\"A\", \"B\"]}",
            ),
            "line 3: the dependencies form a cycle: p-B -> p-C -> p-B",
        ),
        (
            "t.json",
            "{\"tasks\": [{\"id\": 1,\n\"priority\": \"soon\"}]}".into(),
            "line 2: `priority` is `soon`",
        ),
        ("t.json", "{\"name\": \"a package\"}".into(), "line 1: this is not a backlog"),
        ("t.json", "[{\"id\": 1, \"title\": \"A\"}]".into(), "line 1: this is no issue"),
        ("t.json", String::new(), "line 1: this is not a backlog"),
        ("i.jsonl", jsonl("<<<<<<< HEAD"), "line 3: this is not valid JSON"),
        ("i.jsonl", jsonl("{\"id\":\"b\""), "line 3: this is not valid JSON"),
        ("i.jsonl", jsonl("{\"id\":\"b c\",\"title\":\"B\"}"), "line 3: `b c` cannot be a bead"),
        (
            "i.jsonl",
            jsonl(r#"{"id":"b","title":"B","notes":"ralph_spec: {}"}"#),
            "line 3: the spec in the field `notes` of b",
        ),
        ("t.md", "# Notes\n- [ ] T001 A task\n".into(), "line 1: this is not a backlog"),
    ] {
        lab.write(format!("../{file}"), content);
        lab.sh(&format!("{IMPORT} ../{file}")).exits(2).says(&format!("{file}, {error}"));
    }
    lab.sh(&format!("truncate -s 300M ~/big.json; {IMPORT} ~/big.json")).exits(2).says("256 MiB");
    assert_eq!(lab.snapshot(), before);
}
