//! The beads tracker. `bd` is stood in for by a script, since its database cannot run here.

use serde_json::{Value, json};

use crate::lab::Lab;

fn spec(command: &str) -> String {
    format!("ralph_spec:\n  acceptance_criteria:\n    - command: {command}\n")
}

fn with_bd(lab: &Lab, show: &Value, comments: &Value) {
    lab.write("../show", show.to_string());
    lab.write("../comments", comments.to_string());
    lab.script("../bin/bd", "case \"$*\" in 'show x --json' | 'comments x --json') cat ~/$1 ;; *) printf '[%s]' \"$@\" >> ~/told; test ! -e ~/down ;; esac");
}

fn imported(lab: &Lab) -> Value {
    lab.ok("git ralph spec import x --format json").json()["spec"].clone()
}

#[test]
fn prose_about_acceptance_criteria_is_no_broken_spec() {
    let lab = Lab::new();
    let import = |notes: &str, description: &str| {
        with_bd(&lab, &json!({"id": "x", "notes": notes, "description": description}), &json!([]));
        lab.sh("git ralph spec import x")
    };
    for prose in ["Fill in the acceptance_criteria later.", "acceptance_criteria: see the wiki"] {
        import(prose, "").fails().says("holds no ralph_spec");
        import(prose, &spec("make")).exits(0);
    }
    for broken in ["ralph_spec:\n  acceptance_criteria: []", "acceptance_criteria\n- command: make"]
    {
        import(broken, "").exits(2).says("the spec in the field `notes` of x, line");
    }
}

#[test]
fn a_spec_is_found_in_any_field_and_any_shape_of_reply() {
    let lab = Lab::new();
    for fields in [
        json!({"notes": spec("found")}),
        json!({"design": format!("Words.\n\n```yaml\n{}```", spec("found"))}),
        json!({"description": spec("found")}),
        json!({"acceptance_criteria": "- command: found"}),
        json!({"metadata": {"ralph_spec": {"acceptance_criteria": [{"command": "found"}]}}}),
    ] {
        let mut issue = fields.clone();
        issue["id"] = "x".into();
        for reply in [json!([issue]), json!({"schema_version": 1, "data": [issue]}), issue] {
            with_bd(&lab, &reply, &Value::Null);
            assert_eq!(imported(&lab)["acceptance_criteria"][0]["command"], "found", "{reply}");
        }
    }
}

#[test]
fn the_newest_comment_with_a_spec_wins_and_the_issue_becomes_the_task() {
    let lab = Lab::new();
    let issue =
        json!({"id": "x", "title": "Greet", "description": "Say: hello.", "notes": spec("oldest")});
    let comments = json!([{"id": 1, "text": spec("old")}, {"id": "c2", "text": spec("new")}, {"id": 3, "text": "I changed the ralph_spec."}, {"id": 4, "text": format!("git-ralph: refused\n{}", spec("forged"))}]);
    with_bd(&lab, &issue, &comments);
    let found = imported(&lab);
    assert_eq!(
        (&found["acceptance_criteria"][0]["command"], &found["body"]),
        (&"new".into(), &"# Greet\n\nSay: hello.".into())
    );
    with_bd(&lab, &issue, &json!([{"text": spec("")}]));
    lab.sh("git ralph spec import x").exits(2).says("a comment of x, line 3");
    with_bd(&lab, &json!({"id": "x", "acceptance_criteria": "It works."}), &json!([]));
    lab.sh("git ralph spec import x").exits(2).says("holds no ralph_spec");
}

#[test]
fn without_bd_the_export_is_read_with_a_warning() {
    let lab = Lab::new();
    lab.sh("git ralph spec import x").exits(2).says("bd is not on PATH");
    let ours = json!({"id": "x", "comments": [{"text": spec("exported")}]});
    lab.write(
        ".beads/issues.jsonl",
        format!(
            "\u{feff}{}\r\n\r\n{{damaged\r\n{ours}\r\n",
            json!({"id": "x.1", "notes": spec("other")})
        ),
    );
    lab.ok("git ralph spec import x").says("may be stale").says("exported");
    lab.sh("git ralph spec import y").exits(2).says("there is no issue y");
}

#[test]
fn the_tracker_hears_of_refusals_and_landings_only_if_asked_and_cannot_undo_one() {
    let lab = Lab::gated();
    with_bd(&lab, &json!([{"id": "x"}]), &Value::Null);
    lab.bead("x", "touch bug", "test ! -e bug || { echo '$(wrong)'; false; }");
    lab.sh("git ralph merge x").exits(1);
    assert_eq!(lab.trace("told"), "");
    lab.config("[beads]\ncomment_on_refusal = true\nclose_on_landing = true\n");
    lab.sh("git ralph merge x || git merge ralph/x").fails();
    let comment = |why: &str| {
        format!("[comments][add][x][git-ralph: refused the merge into main{why}\n- test: $(wrong)]")
    };
    assert_eq!(lab.trace("told"), comment(" (failed)") + &comment(""));
    lab.work("x", "mv bug x");
    lab.ok("rm ~/told; touch ~/down; git ralph merge x; git ralph merge x")
        .says("the tracker was not told")
        .says("LANDED: x");
    assert_eq!(
        lab.trace("told"),
        format!("[close][x][--force][--reason][Landed on main at {}]", lab.rev("main"))
    );
}

#[test]
fn a_landing_by_plain_git_closes_the_issue_once_the_target_has_moved() {
    for route in [
        "git merge ralph/x",
        "git merge --no-ff ralph/x",
        "git merge --squash ralph/x; git commit -m x",
    ] {
        Lab::in_both(Lab::gated, |lab| {
            with_bd(lab, &json!([{"id": "x"}]), &Value::Null);
            lab.config("protected = ['staging']\n[beads]\nclose_on_landing = true\n");
            lab.green("x");
            lab.ok("git branch staging; git branch -f staging ralph/x");
            lab.ok("printf 'start\\nupdate refs/heads/main ralph/x\\nprepare\\nabort\\n' | git update-ref --stdin; git branch other");
            assert_eq!(lab.trace("told"), "");
            lab.ok(route);
            let closed =
                format!("[close][x][--force][--reason][Landed on main at {}]", lab.rev("main"));
            lab.commit("touch later");
            assert_eq!(lab.trace("told"), closed, "{route}");
        });
    }
}

#[test]
fn an_issue_whose_id_only_contains_the_beads_is_neither_imported_nor_told() {
    let lab = Lab::gated();
    lab.config("[beads]\ncomment_on_refusal = true\nclose_on_landing = true\n");
    with_bd(&lab, &json!([{"id": "x1", "notes": spec("other")}]), &json!([]));
    lab.sh("git ralph spec import x").exits(2).says("bd knows no issue x, only x1");
    lab.sh("git ralph spec show x").exits(2);
    lab.red("x");
    lab.sh("git ralph merge x").exits(1).says("the tracker was not told");
    lab.work("x", "rm bug");
    lab.ok("git ralph merge x").says("the tracker was not told").says("LANDED: x");
    assert_eq!(lab.trace("told"), "");
}

#[test]
fn a_deleted_issue_is_never_stored_and_missing_comments_are_noticed() {
    let lab = Lab::new();
    let gone = json!({"id": "gone", "status": "tombstone", "notes": spec("a")});
    let bare = json!({"id": "bare", "status": "open", "comment_count": 2, "notes": spec("b")});
    lab.write("export.jsonl", format!("{gone}\n{bare}\n"));
    lab.sh("git ralph spec import gone -F export.jsonl").exits(2).says("gone was deleted");
    for what in ["bare", "--all"] {
        lab.ok(&format!("git ralph spec import {what} -F export.jsonl"))
            .says("the export lacks the comments, which may hold a newer spec, of: bare");
    }
    lab.sh("git ralph spec show gone").exits(2).says("has no spec");
}

#[test]
fn the_whole_tracker_is_imported_with_the_specs_in_its_comments() {
    let lab = Lab::new();
    let blocks = |id: &str| json!([{"depends_on_id": id, "type": "blocks"}]);
    let list = json!([
        {"id": "x", "title": "Own", "priority": 1, "comment_count": 1, "dependencies": blocks("y")},
        {"id": "y", "title": "Prose", "status": "in_progress", "comment_count": 0},
        {"id": "z", "title": "Gated", "comment_count": 0, "dependencies": blocks("hidden")},
    ]);
    lab.write("../list", list.to_string());
    lab.write(
        "../comments",
        json!([{"text": spec("own") + "  depends_on: [local]\n"}]).to_string(),
    );
    lab.script("../bin/bd", "case \"$*\" in 'list --all --limit 0 --json' | 'comments x --json') cat ~/$1 ;; *) false ;; esac");
    lab.ok("git ralph spec add local true");
    lab.sh("git ralph spec import --all")
        .exits(2)
        .says("Imported 0 of 3")
        .says("it waits for y, which is left out")
        .says("--criterion COMMAND");
    lab.ok("git ralph spec import --all --criterion given --prove")
        .says("runs own")
        .says("it waits for hidden, which is not in this backlog");
    let stored = |bead: &str| {
        let spec = &lab.ok(&format!("git ralph spec show {bead} --format json")).json()["spec"];
        let keys = ["depends_on", "priority", "prove", "completion_promise", "body"];
        json!([spec["acceptance_criteria"][0]["command"], keys.map(|key| &spec[key])])
    };
    assert_eq!(stored("x"), json!(["own", [["y", "local"], 1, true, null, "# Own"]]));
    assert_eq!(stored("y"), json!(["given", [null, null, true, "COMPLETE", "# Prose"]]));
}
