//! The config as people save it, and input that is refused before the first iteration.

use serde_json::json;

use super::{BUSY, FINISHED, PROMISE};
use crate::lab::Lab;

#[track_caller]
fn refuses(lab: &Lab, script: &str, cause: &str) {
    let before = lab.snapshot();
    lab.sh(script).exits(2).says(cause);
    assert_eq!((lab.snapshot(), lab.calls()), (before, String::new()), "{script}");
}

#[test]
fn bad_arguments_are_refused_with_nothing_changed() {
    let lab = Lab::looping(BUSY);
    lab.task("tool", "no-such-runner --all");
    lab.ok("git ralph spec add mute true; echo '{{ tsak }}' > ~/typo.md; echo '{% if' > ~/cut.md");
    lab.script("local.sh", "true");
    for (arguments, cause) in [
        ("start", "no bead is named"),
        ("start a --agent ''", "command is empty"),
        ("start a --agent 'X=1 no-such-agent --flag'", "`no-such-agent` is not a command"),
        ("start a --agent ./local.sh", "absolute path"),
        ("start a tool", "needs `no-such-runner`"),
        ("start a mute", "there is no prompt"),
        ("start a --prompt-file gone.md", "gone.md is missing"),
        ("start a --template ~/typo.md", "template cannot be used"),
        ("start a --template ~/cut.md", "template cannot be used"),
        ("start a --completion-promise BLOCKED", "cannot be BLOCKED"),
        ("start a --max-iterations 0", "--max-iterations"),
        ("start a --max-time soon", "give a time"),
        ("start a --max-cost NaN", "give an amount"),
        ("start main --prompt x", "protected branch"),
        ("resume a", "a has no loop"),
        ("cancel", "no loop to cancel"),
    ] {
        refuses(&lab, &format!("git ralph loop {arguments}"), cause);
    }
    refuses(&lab, "git config --unset ralph.agent; git ralph loop start a", "there is no agent");
}

#[test]
fn a_bead_in_the_main_worktree_is_refused() {
    let lab = Lab::looping(BUSY);
    lab.ok("git switch -qc ralph/a; touch private");
    refuses(&lab, "git ralph loop start a", "git switch main");
}

#[test]
fn a_bad_config_is_refused_with_its_cause() {
    let lab = Lab::new();
    lab.agent(BUSY);
    lab.write("loose.md", "- [ ] T001 Not committed");
    for (keys, cause) in [
        (json!({"loop_id": ""}), "`loop_id` must name the bead"),
        (json!({"loop_id": "../x"}), "cannot be a bead"),
        (json!({"max_iterations": -1}), "`max_iterations` must be a whole number"),
        (json!({"validation": "npm test"}), "`validation` must be an object"),
        (json!({"validation": {"tests": "true"}}), "did you mean `test`?"),
        (json!({"validation": {"test": "# later"}}), "`command` is empty"),
        (json!({"validation": {"build": "no-such-tool"}}), "not on PATH"),
        (json!({"prompt_file": "gone.md"}), "there is no prompt"),
        (json!({"integration": {"prp": true}}), "`integration.plan_path` must name"),
        (json!({"integration": {"speckit": true, "checklist_path": "loose.md"}}), "not committed"),
        (json!({"integration": {"prp": true, "plan_path": "notes.txt"}}), "has no headings"),
        (json!({"archon_project_id": "p"}), "not the URL of a server"),
    ] {
        lab.configure(&keys);
        refuses(&lab, "ARCHON_URL=nonsense git ralph loop start", cause);
    }
    lab.write(".ralph/config.json", "{\n\"loop_id\": \"a\"\n\"mode\": 1}");
    refuses(&lab, "git ralph loop start", "line 3");
    lab.write(".ralph/config.json", " ".repeat(2 << 20));
    refuses(&lab, "git ralph loop start", "limit of 1 MiB");
}

#[test]
fn the_configs_build_and_test_are_required_and_its_lint_is_not() {
    let lab = Lab::new();
    lab.agent(&format!("touch f$RALPH_ITERATION; {PROMISE}"));
    let validation = json!({"build": "test -e f2", "test": "test -e f1", "lint": "false", "commands": ["test -e f3"]});
    lab.configure(&json!({"validation": validation, "archon_task_id": "t-7", "mode": "manual"}));
    lab.write(".ralph/other-tool.log", "theirs");
    let before = lab.out("cat .ralph/*.*");
    lab.ok("mkdir deep; cd deep; git ralph loop start").says("- Lint: ⚠️");
    assert_eq!(lab.calls(), "1 2 3");
    assert_eq!(lab.out("cat .ralph/*.*"), before);
    lab.ok("git log ralph/a").says("Task: t-7").says("Ralph complete: The job");
    lab.ok("git ralph merge a").says("LANDED: a");
    lab.holds("a");
}

#[test]
fn a_changed_config_applies_to_the_next_loop_and_a_written_spec_is_kept() {
    let lab = Lab::new();
    lab.agent(&format!("touch finished; {PROMISE}"));
    lab.configure(&json!({"max_iterations": 1, "validation": {"test": "false"}}));
    lab.sh("git ralph loop start").exits(5);
    lab.configure(&json!({"max_iterations": 1}));
    lab.ok("git ralph loop start").never_says("SPEC_CHANGED");
    lab.task("a", "test -e more");
    lab.sh("git ralph loop start").exits(5).says("(1/2 criteria)");
    lab.ok("git ralph spec show a").says("test -e more").never_says(FINISHED);
}

#[test]
fn a_config_is_read_however_it_was_saved() {
    let text = "\u{feff}{\r\n\"Loop_ID\": \"a\", \"maxIterations\": \"2\", \"archon_project_id\": \"\",\r\n\"integration\": {\"prp\": {\"enabled\": false}}, \"validation\": {\"Test\": \"false\", \"lint\": null}}\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let lab = Lab::new();
        lab.agent(&format!("{BUSY}; echo '<promise>COMPLETE</promise>'"));
        lab.configure(&json!({}));
        lab.write(".ralph/config.json", bytes);
        lab.sh("git ralph loop start").exits(5).says("The promise does not count yet");
        assert_eq!(lab.calls(), "1 2");
    }
}
