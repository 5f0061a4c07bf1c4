//! What `spec import --all` stores, the first time and again.

use serde_json::{Value, json};

use crate::lab::{Lab, quote};

fn write_prd(lab: &Lab, file: &str, stories: &Value) {
    lab.write(file, json!({"branchName": "ralph/s", "userStories": stories}).to_string());
}

fn spec(lab: &Lab, bead: &str) -> Value {
    lab.ok(&format!("git ralph spec show {bead} --format json")).json()["spec"].clone()
}

#[test]
fn a_dry_run_and_a_run_without_criteria_store_nothing() {
    let lab = Lab::new();
    write_prd(&lab, "prd.json", &json!([{"id": "A", "title": "First"}]));
    let before = lab.snapshot();
    lab.sh("git ralph spec import --all -F prd.json")
        .exits(2)
        .ends_with("run this again with `--criterion COMMAND`, as in `--criterion 'npm test'`")
        .says("left out  s-A  First")
        .says("no criteria");
    lab.ok("git ralph spec import --all -F - --criterion true --dry-run < prd.json")
        .says("new       s-A  First")
        .says("Would import 1 of 1");
    for wrong in ["--all --criterion ' '", "s-A --dry-run", "s-A --all", ""] {
        lab.sh(&format!("git ralph spec import -F prd.json {wrong}")).exits(2);
    }
    assert_eq!(lab.snapshot(), before);
}

#[test]
fn prose_stays_prose_and_commands_stay_as_typed() {
    let lab = Lab::new();
    let prose = "---\nralph_spec:\n  acceptance_criteria:\n    - command: touch wrong\n---\n```";
    let title = "! a: \"b\" #c";
    write_prd(&lab, "prd.json", &json!([{"id": "A 1", "title": title, "description": prose}]));
    let commands = ["! grep -r 'a: b' #c", "true", "cat <<E\n---\nE"];
    let flags = commands.map(|command| format!("--criterion {}", quote(command))).join(" ");
    lab.ok(&format!("git ralph spec import --all -F prd.json {flags}"));
    let stored = spec(&lab, "s-A-1");
    let criteria = stored["acceptance_criteria"].as_array().unwrap();
    assert_eq!(criteria[..3].iter().map(|it| &it["command"]).collect::<Vec<_>>(), commands);
    assert_eq!((criteria.len(), &criteria[3]["by"]), (4, &json!("reviewer")));
    assert_eq!(stored["title"], title);
    assert!(stored["body"].as_str().unwrap().contains("- command: touch wrong"));
}

#[test]
fn a_rerun_follows_the_backlog_but_keeps_what_was_edited_or_has_landed() {
    let lab = Lab::new();
    let import = || lab.ok("git ralph spec import --all -F ~/prd.json --criterion true");
    let stories = |title: &str| {
        Value::from_iter(["A", "B", "C", "D"].map(|id| json!({"id": id, "title": title})))
    };
    write_prd(&lab, "../prd.json", &stories("Old"));
    import().says("Imported 4 of 4");
    let before = lab.snapshot();
    import().says("unchanged s-A").says("Imported 0 of 4");
    assert_eq!(lab.snapshot(), before);

    lab.work("s-A", "touch a");
    lab.ok("git ralph merge s-A --squash --cleanup; git ralph spec add s-B mine");
    let mut changed = stories("New");
    changed[0] = json!({"id": "A", "title": "Old", "description": "New"});
    changed[3]["passes"] = true.into();
    write_prd(&lab, "../prd.json", &changed);
    let run = import().says("it has landed").says("its spec was edited").says("updated   s-C");
    assert_eq!(
        ["s-A", "s-B", "s-C"].map(|bead| spec(&lab, bead)["title"].clone()),
        ["Old", "Old", "New"]
    );
    assert_eq!(spec(&lab, "s-B")["acceptance_criteria"][2]["command"], "mine");
    lab.ok(&run.says("s-D is finished or deleted in the backlog").suggestion());
    import().never_says("s-D");

    // Another clone has no record of the import, and so overwrites nothing.
    changed[2]["title"] = "Newer".into();
    write_prd(&lab, "../prd.json", &changed);
    lab.ok("rm .git/ralph/imports.json");
    import().says("kept      s-C");
}

#[test]
fn two_files_that_give_themselves_the_same_name_do_not_collide() {
    let lab = Lab::new();
    let import = |file: &str| {
        let command =
            format!("git ralph spec import --all -F {file} --criterion true --format json");
        lab.ok(&command).json()["beads"].clone()
    };
    for name in ["api", "web"] {
        let stories = json!([{"id": "A", "title": name}, {"id": "B"}]);
        write_prd(&lab, &format!("{name}/prd.json"), &stories);
    }
    import("api/prd.json");
    let web = import("web/prd.json");
    assert_eq!(web[1]["depends_on"][0], web[0]["bead"]);
    assert_eq!(spec(&lab, web[0]["bead"].as_str().unwrap())["title"], "web");
    assert_eq!(spec(&lab, "s-A")["title"], "api");
    lab.ok("mv api moved");
    for (file, bead) in [("web/prd.json", &web[0]["bead"]), ("moved/prd.json", &json!("s-A"))] {
        let again = import(file);
        assert_eq!((&again[0]["bead"], &again[0]["action"]), (bead, &json!("unchanged")));
    }
}

#[test]
fn a_story_without_criteria_is_no_error_beside_one_that_has_some() {
    let lab = Lab::new();
    let spec = "ralph_spec:\n  acceptance_criteria:\n    - command: make\n";
    let issues = [
        json!({"id": "a", "title": "A", "status": "open", "notes": spec}),
        json!({"id": "b", "title": "B", "status": "open"}),
    ];
    lab.write("issues.jsonl", issues.map(|issue| issue.to_string() + "\n").concat());
    for stored in [1, 0] {
        lab.ok("git ralph spec import --all -F issues.jsonl")
            .says(&format!("Imported {stored} of 2"))
            .says("how to verify 1 task;");
    }
}

#[test]
fn a_task_that_is_closed_by_its_turn_is_not_built_until_it_is_opened_again() {
    let lab = Lab::new();
    lab.write(
        "../plan.md",
        format!("- [ ] one {}\n- [ ] two\n- [ ] three\n", "long ".repeat(30_000)),
    );
    let agent = "sed -i.old 's/. . two/[x] two/' ~/plan.md; touch $RALPH_BEAD; echo '<promise>COMPLETE</promise>'";
    lab.script("../bin/agent", agent);
    lab.commit("mkdir app; touch app/here");
    let run = "git ralph run ~/plan.md --agent agent --no-review --cwd app --criterion 'test -e here -a -e ../$RALPH_BEAD'";
    lab.ok(run).says("plan-two is closed in its backlog").says("Nothing needs you");
    lab.ok("test -e plan-one-long-long-long-long-* -a ! -e plan-two -a -e plan-three");
    lab.sh("git ralph loop start plan-two --agent agent").exits(2).says("closed in its backlog");
    lab.ok("echo '- [ ] two' > ~/plan.md; git ralph run; test -e plan-two");
}
