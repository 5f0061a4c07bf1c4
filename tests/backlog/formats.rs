//! What each backlog format gives: which beads, in what order, and which errors.

use serde_json::{Value, json};

use crate::lab::Lab;

const IMPORT: &str = "git ralph spec import --all --criterion true -F";

/// A line for each entry of the plan: `BEAD PRIORITY < PREREQUISITES`, or why it is left out.
fn plan(file: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    let lab = Lab::new();
    lab.write(file, content);
    plan_in(&lab, file)
}

fn plan_in(lab: &Lab, file: &str) -> Vec<String> {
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
        ]
    );
    let lab = Lab::new();
    let file = ".taskmaster/tasks/tasks.json";
    lab.write(file, tasks.to_string());
    lab.write(".taskmaster/state.json", "\u{feff}{\"currentTag\": \"web ui\"}");
    assert_eq!(plan_in(&lab, file), ["web-ui-2 null", "web-ui-1 null < web-ui-2"]);
    lab.ok(&format!("{IMPORT} {file} --dry-run")).says("only the tag web ui is imported");
    assert_eq!(plan_in(&lab, &format!("{file} --tag master")).len(), 5);
    lab.sh(&format!("{IMPORT} {file} --tag other")).exits(2).says("`--tag`: master, web ui");
    let statuses = json!({"tasks": [{"id": 1, "status": "review"}, {"id": 2, "status": "blocked"}, {"id": 3, "dependencies": [1]}]});
    assert_eq!(plan("t.json", statuses.to_string()), ["master-2 it is blocked", "master-3 null"]);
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
            "empty it is an epic with no issues",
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
        ("t.json", " ".into(), "line 1: this is not a backlog"),
        ("i.jsonl", jsonl("<<<<<<< HEAD"), "line 3: this is not valid JSON"),
        ("i.jsonl", jsonl("{\"id\":\"b\""), "line 3: this is not valid JSON"),
        ("i.jsonl", jsonl("{\"id\":\"b c\",\"title\":\"B\"}"), "line 3: `b c` cannot be a bead"),
        (
            "i.jsonl",
            jsonl(r#"{"id":"b","title":"B","notes":"ralph_spec: {}"}"#),
            "line 3: the spec in the field `notes` of b",
        ),
        ("i.jsonl", jsonl(r#"{"id":"b,c","title":"B"}"#), "line 3: `b,c` cannot be a bead"),
        ("i.jsonl", jsonl(r#"{"id":"main","title":"B"}"#), "line 3: `main` cannot be a bead"),
        ("i.jsonl", jsonl(r#"{"id":"a/b","title":"B"}"#), "line 3: `a/b` cannot be a bead"),
        (
            "t.md",
            "---\nid: task-1\nstatus: To Do\n---\n- [ ] A\n".into(),
            "line 1: this is one task of Backlog.md",
        ),
        ("t.md", "# Notes\n- A note\n".into(), "line 1: this is not a backlog"),
    ] {
        lab.write(format!("../{file}"), content);
        lab.sh(&format!("{IMPORT} ../{file}")).exits(2).says(&format!("{file}, {error}"));
    }
    lab.sh(&format!("truncate -s 300M ~/big.json; {IMPORT} ~/big.json")).exits(2).says("256 MiB");
    assert_eq!(lab.snapshot(), before);
}

#[test]
fn stories_may_spell_their_dependencies_otherwise_or_have_no_ids() {
    let stories = json!({"project": "p", "verifyCommands": ["make"], "stories": [
        {"id": "ui", "passes": false, "dependencies": ["api"]}, {"id": "api", "passes": false, "runAfter": ["ui"]},
    ]});
    assert_eq!(plan("prd.json", stories.to_string()), ["p-api null", "p-ui null < p-api"]);
    let lab = Lab::new();
    lab.write("prd.json", stories.to_string());
    lab.ok(&format!("{IMPORT} prd.json"))
        .says("`verifyCommands` are not run")
        .says("`runAfter` may say something of order");
    let states = json!([{"id": 1, "status": "done"}, {"id": 2, "complete": false, "status": "blocked"}, {"id": 3, "completed": true}]);
    assert_eq!(plan("s.json", states.to_string()), ["s-2 its status is blocked"]);
    let story = |words: &str, passes: bool| json!({"category": "ui", "description": words, "steps": ["Click"], "passes": passes});
    let bare = json!([
        story("Log in", true),
        story("Log in", false),
        story("Show the cart, and its total too", false)
    ]);
    assert_eq!(
        plan("f.json", bare.to_string()),
        ["f-log-in.2 null", "f-show-the-cart-and-its null < f-log-in.2"]
    );
}

#[test]
fn a_phase_waits_for_what_the_file_says_that_it_depends_on() {
    let phases = "## Phase 1: Sign up\n- [ ] T001 [AUTH-US1] A\n## Phase 2: Add\n- [ ] T002 [TASK-US1] B\n\
        ## Phase 3: User Story 2\n- [ ] T003 [US2] C (depends on T001)\n## Phase 4: User Story 3\n- [ ] T004 [US3] D\n\
        ## Dependencies & Execution Order\n- **User Story 3 (P3)**: Depends on TASK-US1 - May integrate with US2\n";
    assert_eq!(
        plan("a.md", phases),
        [
            "a-phase-1 null",
            "a-phase-2 null",
            "a-phase-3 null < a-phase-1",
            "a-phase-4 null < a-phase-2"
        ]
    );
    let lab = Lab::new();
    lab.write(
        "a.md",
        format!(
            "{phases}- AUTH-US1 needs US2\n- US2 shares a table with US3\n## Later\n- [ ] Stray\n"
        ),
    );
    lab.ok(&format!("{IMPORT} a.md"))
        .says("not used, at line 11, 12;")
        .says("not imported: line 14");
}

#[test]
fn a_checklist_is_a_chain_of_its_open_items_or_of_its_tasks() {
    let list = "Notes\n## High\n- [x] Start\n- [ ] Read the **header**\n  - [ ] Its BOM\n\n  More.\n1. [X] Done, nearly\n   * [ ] Rest\n\
        ```\n- [ ] Example\n```\n## Later\n* [ ] `x --y`\n- [a link](b)\n";
    let chain = [
        "plan-read-the-header null",
        "plan-done-nearly null < plan-read-the-header",
        "plan-x-y-1ba219 null < plan-done-nearly",
    ];
    for text in
        [list.to_owned(), format!("\u{feff}{}", list.replace('\n', "\r\n")), list.to_uppercase()]
    {
        assert_eq!(plan("plan.md", text), chain);
    }
    let lab = Lab::new();
    lab.write("plan.md", list);
    lab.ok(&format!("{IMPORT} plan.md; git ralph spec show plan-read-the-header"))
        .says("check: Its BOM")
        .ends_with("  More.");
    let phases = "## Phase 1\n- [ ] a\n- [P] A note\n- [-] b\n## Bugs\n- [ ] c\n";
    assert_eq!(plan("f.md", phases), ["f-a null", "f-b it is struck out", "f-c null < f-a"]);
    lab.write("p.md", "## Validation Commands\n- `make`\n### Task 1: Parse\n- [x] A\n### Task 2: Print\n- [ ] B\n- [ ] C\n## After\n- [ ] D\n");
    assert_eq!(plan_in(&lab, "p.md"), ["p-task-2-print null"]);
    lab.ok(&format!("{IMPORT} p.md")).says("not imported: line 9").says("below line 1 are not run");
}

#[test]
fn a_folder_of_backlog_md_gives_a_bead_for_each_open_task() {
    let lab = Lab::new();
    let write = |path: &str, keys: &str| {
        let body =
            "## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 It works\n## Notes\n- [ ] Aside\n";
        lab.write(
            format!("backlog/{path}.md"),
            format!("\u{feff}---\n{keys}\nassignee: @me\ntitle: 'A: b'\n---\n{body}")
                .replace('\n', "\r\n"),
        );
    };
    write("completed/task-1 - A", "id: task-1\nstatus: Done");
    write("archive/tasks/task-2 - Old", "id: task-2\nstatus: To Do");
    write(
        "tasks/task-10 - B",
        "id: TASK-10\nstatus: To Do\npriority: high\ndependencies:\n  - task-01\n  - task-2",
    );
    write("tasks/task-2 - C", "id: task-2\nstatus: In Progress\ndependencies: []");
    write("tasks/task-2.1 - D", "id: task-2.1\nstatus: to do\nparent_task_id: task-2");
    write("tasks/task-3 - E", "id: task-3\nstatus: Blocked");
    write("tasks/task-4 - F", "id: task-4\nstatus: To Do\ndependencies: [task-99]");
    let expected = [
        "backlog-task-2.1 null",
        "backlog-task-2 null < backlog-task-2.1",
        "backlog-task-3 its status is Blocked",
        "backlog-task-4 it waits for task-99, which is not in this backlog",
        "backlog-task-10 1 < backlog-task-2",
    ];
    assert_eq!([plan_in(&lab, "backlog"), plan_in(&lab, "backlog/tasks")], [expected, expected]);
    lab.ok(&format!("{IMPORT} backlog; git ralph spec show backlog-task-2"))
        .says("check: It works")
        .never_says("check: Aside");
    write("tasks/task-5 - G", "id: [task-5");
    lab.sh(&format!("{IMPORT} backlog"))
        .exits(2)
        .says("in task-5 - G.md, the front matter is not valid YAML");
}

#[test]
fn only_what_the_tracker_calls_ready_work_is_built() {
    let edge = |kind: &str, to: &str| json!([{"depends_on_id": to, "type": kind}]);
    let issues = [
        ("fan", "issue_type", json!("molecule")),
        ("part", "dependencies", edge("parent-child", "fan")),
        ("join", "dependencies", edge("waits-for", "fan")),
        ("else", "dependencies", edge("conditional-blocks", "part")),
        ("gate", "issue_type", json!("gate")),
        ("drop", "dependencies", edge("blocks", "gate")),
        ("soon", "defer_until", json!("2999-01-01T00:00:00Z")),
        ("due", "defer_until", json!("2001-01-01T00:00:00Z")),
        ("wisp", "ephemeral", json!(true)),
        ("hook", "status", json!("hooked")),
    ];
    let export = issues
        .map(|(id, key, value)| json!({"id": id, "title": "T", key: value}).to_string() + "\n");
    let expected = [
        "part null",
        "join null < part",
        "else it is to run only if part fails",
        "gate it is a gate, and no work for an agent",
        "drop it waits for gate, which is left out",
        "soon it is deferred until 2999-01-01T00:00:00Z",
        "due null",
        "wisp it is ephemeral",
        "hook its status is hooked",
    ];
    assert_eq!(plan("issues.jsonl", export.concat()), expected);
}

#[test]
fn a_checklist_keeps_to_the_order_that_it_states_or_warns() {
    let names = |text: &str| {
        let first_word = |line: &String| line.split(['-', ' ']).nth(1).unwrap().to_owned();
        plan("p.md", text).iter().map(first_word).collect::<Vec<_>>().join(" ")
    };
    for list in [
        "- [ ] Deploy (depends on Build the parser)\n- [ ] Build the parser\n- [ ] Tell\n",
        "- [ ] Deploy after lunch, depends on Build (all)\n- [ ] Build (all)\n- [ ] Tell\n",
        "- [ ] Deploy\n  - Blocked by:\n    - Build\n- [ ] Build\n- [ ] Tell\n",
        "- [ ] Deploy\n- [ ] Build (before Deploy)\n- [ ] Tell after lunch\n",
    ] {
        assert_eq!(names(list), "build deploy tell", "{list}");
    }
    let tasks = "### Task 1: A\n**Depends on:** Task 2\n- [ ] a\n### Task 2: B\nDepends on: none\n- [ ] b\n";
    assert_eq!(plan("p.md", tasks), ["p-task-2-b null", "p-task-1-a null < p-task-2-b"]);
    let lab = Lab::new();
    lab.write("p.md", tasks);
    lab.ok(&format!("{IMPORT} p.md --dry-run")).never_says("warning");
    lab.write("p.md", tasks.replace("none", "Task 1"));
    lab.sh(&format!("{IMPORT} p.md")).exits(2).says("form a cycle");
    lab.write("p.md", "- [ ] A (depends on the parser)\n- [ ] B\n\n## Order\nA depends on B\n");
    lab.ok(&format!("{IMPORT} p.md")).says("not used, at line 1, 5;");
}

#[test]
fn a_story_may_list_what_it_depends_on_below_those_words() {
    let phases = "## Phase 1: User Story 1\n- [ ] T001 A\n## Phase 2: User Story 2\n- [ ] T002 B\n";
    for words in ["## Dependencies\n- US2 depends on:\n  - US1\n", "**Depends on:**\n- US1\n"] {
        let found = plan("a.md", format!("{phases}{words}"));
        assert_eq!(found, ["a-phase-1 null", "a-phase-2 null < a-phase-1"], "{words}");
    }
}

#[test]
fn an_open_item_that_is_no_bead_is_named() {
    let lab = Lab::new();
    let subtasks = json!({"tasks": [
        {"id": 1, "status": "done", "subtasks": [{"id": 1, "status": "pending"}]},
        {"id": 2, "dependencies": ["1.1"]},
    ]});
    let lists =
        json!({"userStories": [{"id": "A"}], "tasks": [{"id": "B"}, {"id": "C", "passes": true}]});
    for (file, content, words) in [
        ("p.md", "### Task 1: A\nProse.\n### Task 2: B\n- [ ] b\n", "A\n            it has no box"),
        (
            "p.md",
            "### Task 1: A\nProse.\n## Also\n- [ ] b\n",
            "without a box are not imported: line 1",
        ),
        ("p.md", "- [ ] A\n\n> - [ ] B\n\n## [ ] C\n| D | [ ] |\n", "not imported: line 3, 5, 6"),
        (
            "p.md",
            "- [ ] A\n## Out of scope\n### Data\n- [ ] B\n## Deferred loading\n- [ ] C\n",
            "B\n            it is under \"Out of scope\"\nnew ",
        ),
        ("tasks.md", "## Phase 1\n- [x] T001 A\n> - [ ] T002 B\n", "not imported: line 3"),
        ("p.json", &lists.to_string(), "these in `tasks` are not imported: B\n"),
        ("t.json", &subtasks.to_string(), "subtasks of finished tasks are not imported: 1.1"),
        ("t.json", &subtasks.to_string(), "it waits for 1.1, an open subtask of a finished task"),
    ] {
        lab.write(file, content);
        lab.ok(&format!("{IMPORT} {file} --dry-run")).says(words);
    }
    lab.write("backlog/tasks/sub/task-1.md", "---\nid: task-1\nstatus: To Do\n---\n");
    lab.ok(&format!("{IMPORT} backlog")).says("left out  backlog-task-1").says("in a subfolder");
}
