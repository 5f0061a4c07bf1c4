//! What is built when a backlog changes after its import.

use serde_json::{Value, json};

use crate::lab::Lab;

const IMPORT: &str = "git ralph spec import --all --no-review --criterion 'test -e $RALPH_BEAD'";
const RUN: &str = "git ralph run --no-review --criterion 'test -e $RALPH_BEAD'";

/// Its agent notes each bead that it is started on.
fn lab() -> Lab {
    let lab = Lab::new();
    let agent =
        "echo $RALPH_BEAD >> ~/built; touch $RALPH_BEAD; echo '<promise>COMPLETE</promise>'";
    lab.script("../bin/agent", agent);
    lab.ok("git config ralph.agent agent");
    lab
}

fn built(lab: &Lab) -> String {
    lab.trace("built").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn write_stories(lab: &Lab, stories: &[(&str, &str)]) {
    let stories: Value =
        stories.iter().map(|(id, title)| json!({"id": id, "title": title})).collect();
    lab.write("../prd.json", json!({"project": "s", "userStories": stories}).to_string());
}

#[test]
fn an_item_has_a_name_of_its_own_wherever_it_stands() {
    let lab = lab();
    let names = |list: &str| {
        lab.write("p.md", list);
        let report = lab.ok(&format!("{IMPORT} -F p.md --dry-run --format json")).json();
        report["beads"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["bead"].clone())
            .collect::<Vec<_>>()
    };
    for [one, other] in [
        ["Add a test for the parser", "Add a test for the lexer"],
        ["Support C++", "Support C#"],
        ["Add tests", "Add tests"],
    ] {
        let both = names(&format!("## A\n- [ ] {one}\n## B\n- [ ] {other}\n"));
        assert_ne!(both[0], both[1]);
        assert_eq!(names(&format!("## B\n- [ ] {other}\n## Done\n- [x] {one}\n")), both[1..]);
    }
}

#[test]
fn a_new_item_is_not_taken_for_one_that_has_landed() {
    let lab = lab();
    for part in ["parser", "printer"] {
        lab.write("../p.md", format!("- [ ] Add a test for the {part}\n"));
        lab.ok(&format!("{RUN} ~/p.md")).says("Imported 1 of 1");
    }
    assert_eq!(lab.trace("built").lines().count(), 2);
    lab.write("../p.md", "- [ ] Add a test for the printer\n  - [ ] In colour\n");
    lab.ok(&format!("{IMPORT} -F ~/p.md")).says("left out").says("landed without \"In colour\"");
}

#[test]
fn a_task_with_the_id_of_a_landed_one_is_left_out_with_what_waits_for_it() {
    let lab = lab();
    write_stories(&lab, &[("1", "Cart"), ("2", "Checkout")]);
    lab.ok(&format!("{IMPORT} -F ~/prd.json; git ralph loop start s-1 --merge"));
    write_stories(&lab, &[("1", "Log in"), ("2", "Log out"), ("3", "Forget")]);
    lab.ok(&format!("{RUN} ~/prd.json"))
        .says("its name belongs to \"Cart\", which has landed; give it a new id")
        .says("s-2 is left out of its backlog (it waits for s-1, which is left out)");
    assert_eq!(built(&lab), "s-1");
    write_stories(&lab, &[("9", "Log in"), ("2", "Log out"), ("3", "Forget")]);
    lab.ok(&format!("{RUN} ~/prd.json; git ralph spec show s-2")).says("# Log out");
    assert_eq!(built(&lab), "s-1 s-9 s-2 s-3");
}

#[test]
fn work_under_way_is_not_given_to_another_task() {
    let lab = lab();
    write_stories(&lab, &[("1", "Cart")]);
    lab.ok(&format!("{IMPORT} -F ~/prd.json"));
    lab.work("s-1", "touch cart");
    write_stories(&lab, &[("1", "Log in")]);
    lab.ok(&format!("{RUN} ~/prd.json")).says("\"Cart\", which is under way");
    assert_eq!(built(&lab), "");
    write_stories(&lab, &[("1", "Cart")]);
    lab.ok(&format!("{RUN} ~/prd.json"));
    assert_eq!(built(&lab), "s-1");
}

#[test]
fn an_import_says_that_a_bead_was_reverted() {
    let lab = lab();
    write_stories(&lab, &[("1", "Cart")]);
    lab.ok(&format!("{RUN} ~/prd.json; git revert --no-edit HEAD"));
    lab.ok(&format!("{IMPORT} -F ~/prd.json"))
        .says("it landed, but main has since reverted it")
        .never_says("it has landed");
}

#[test]
fn a_deleted_story_is_not_built_but_an_unreadable_file_stops_nothing() {
    let lab = lab();
    write_stories(&lab, &[("1", "Cart"), ("2", "Checkout")]);
    lab.ok(&format!("{IMPORT} -F ~/prd.json"));
    let saved = lab.save();
    write_stories(&lab, &[("2", "Checkout")]);
    lab.ok("git ralph run").says("s-1 is gone from its backlog, so no agent builds it");
    assert_eq!(built(&lab), "s-2");
    lab.ok(&format!("{IMPORT} -F ~/prd.json")).says("s-1 is finished or deleted");
    for damage in ["rm -f ~/prd.json", "echo '{' > ~/prd.json"] {
        saved.restore();
        lab.ok(&format!("rm -f ~/built; {damage}; git ralph run"));
        assert_eq!(built(&lab), "s-1 s-2");
    }
}

#[test]
fn a_withdrawn_item_is_not_built_and_the_list_goes_on() {
    let lab = lab();
    lab.write("../p.md", "- [ ] A\n- [ ] B\n- [ ] C\n- [ ] D\n- [ ] E\n");
    lab.ok(&format!("{IMPORT} -F ~/p.md"));
    lab.write("../p.md", "- [x] A (done by hand)\n- [ ] ~~B~~\n- [-] D\n- [ ] E\n");
    lab.ok("git ralph run")
        .says("p-b is left out of its backlog (it is struck out)")
        .says("p-c is gone from its backlog");
    lab.write("../p.md", "- [ ] F\n");
    lab.ok(&format!("{IMPORT} -F ~/p.md; : > ~/p.md; git ralph run")).says("p-f is gone");
    assert_eq!(built(&lab), "p-e");
}

#[test]
fn what_follows_a_reworded_item_waits_for_the_next_import() {
    let lab = lab();
    lab.write("../p.md", "- [ ] Old\n- [ ] Next\n");
    lab.ok(&format!("{IMPORT} -F ~/p.md"));
    lab.write("../p.md", "- [ ] New\n- [ ] Next\n");
    lab.sh("git ralph run").exits(4).says("if it was reworded, import that again");
    lab.ok(&format!("{RUN} ~/p.md"));
    assert_eq!(built(&lab), "p-new p-next");
}

#[test]
fn a_deferred_task_holds_back_those_that_wait_for_it_until_it_is_taken_up_again() {
    let lab = lab();
    let write = |status: &str| {
        let tasks = json!([{"id": 1, "status": status}, {"id": 2, "dependencies": [1]}]);
        lab.write("../t.json", json!({"tasks": tasks}).to_string());
    };
    write("pending");
    lab.ok(&format!("{IMPORT} -F ~/t.json"));
    write("deferred");
    lab.sh(&format!("{RUN} ~/t.json"))
        .exits(4)
        .says("master-1 is left out of its backlog (it is deferred)");
    assert_eq!(built(&lab), "");
    write("pending");
    lab.ok("git ralph run");
    assert_eq!(built(&lab), "master-1 master-2");
}

#[test]
fn an_issue_that_the_tracker_has_withdrawn_is_not_built_unless_bd_cannot_say() {
    let lab = lab();
    let issue = |id: &str, status: &str| json!({"id": id, "title": id, "status": status, "comment_count": 0});
    lab.script("../bin/bd", "case $1 in list) cat ~/list ;; show) cat ~/show-$2 ;; esac");
    let all = ["deferred", "deleted", "gated"].map(|id| issue(id, "open"));
    lab.write("../list", json!(all).to_string());
    lab.ok(IMPORT);
    let mut gated = issue("gated", "open");
    gated["dependencies"] = json!([{"depends_on_id": "gate", "type": "blocks"}]);
    lab.write("../list", json!([issue("deferred", "deferred"), gated]).to_string());
    lab.write("../show-deferred", issue("deferred", "deferred").to_string());
    lab.write("../show-gated", gated.to_string());
    lab.ok("git ralph run").says("(it is deferred)").says("deleted is gone").says("waits for gate");
    assert_eq!(built(&lab), "");
    lab.write(".beads/issues.jsonl", issue("older", "open").to_string());
    lab.ok("rm ~/list ~/show-*; git ralph run -j1");
    assert_eq!(built(&lab), "deferred deleted gated");
}
