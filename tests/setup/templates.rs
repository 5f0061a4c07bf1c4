//! The scripts that users copy: the stop hook, and the steps of the GitHub Actions workflow.

use crate::lab::{Lab, NO_BUG, Run};

const TEMPLATES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/templates");

#[test]
fn the_stop_hook_sends_an_agent_back_until_its_bead_is_committed_and_green() {
    let lab = Lab::new();
    lab.red("x");
    let stop = |dir: &str, again: bool| {
        lab.sh(&format!(
            "cd {dir}; echo '{{\"stop_hook_active\": {again}}}' | sh '{TEMPLATES}/stop-hook.sh'"
        ))
    };
    let bead = ".worktrees/ralph-x";
    assert!(stop(bead, false).exits(2).stderr.contains("FAILED_CRITERIA"));
    stop(bead, true).exits(0);
    stop(".", false).exits(0);
    let in_loop = format!("{bead}; export RALPH_ITERATION=1");
    assert!(stop(&in_loop, false).exits(2).stderr.contains("FAILED_CRITERIA"));
    lab.ok("rm .worktrees/ralph-x/bug");
    stop(&in_loop, false).exits(0);
    stop(bead, false).exits(2).says("Commit your work");
    lab.work("x", "");
    stop(bead, false).exits(0);
}

/// Plays the workflow's own steps in a fresh clone for each of two shards, and returns the worse.
/// `event` makes the commit that GitHub would check out and sets its variables; `gh` is a stand-in.
fn workflow(lab: &Lab, event: &str) -> Run {
    let yaml: serde_yaml::Value = serde_yaml::from_str(
        &std::fs::read_to_string(format!("{TEMPLATES}/github-actions.yml")).unwrap(),
    )
    .unwrap();
    let steps = yaml["jobs"]["verify"]["steps"]
        .as_sequence()
        .unwrap()
        .iter()
        .filter_map(|step| step["run"].as_str());
    let script: String = steps.filter(|script| !script.contains("cargo install")).collect();
    let shard = |k: usize| {
        lab.sh(&format!(
            "set -o pipefail; rm -rf ~/ci; git clone -q ~/repo ~/ci; cd ~/ci; git switch -q --detach; git branch -qD main
             GITHUB_ENV=~/env GITHUB_STEP_SUMMARY=~/summary{k}.md RUNNER_TEMP=~ SHARD={k}/2 QUEUE= QUEUE_BASE=\n{event}\n{script}"
        ))
    };
    [shard(1), shard(2)].into_iter().max_by_key(|run| (run.code, run.stdout.len())).unwrap()
}

#[test]
fn the_workflow_judges_just_the_beads_of_a_pull_request_or_a_queue_entry() {
    let lab = Lab::new();
    lab.red("red");
    lab.green("green");
    lab.ok("git switch -qc plain; touch bug; git add .; git commit -qm plain; git switch -q main");
    let pull = |branch: &str| {
        workflow(
            &lab,
            &format!(
                "TARGET=main BRANCH={branch} TIP=$(git rev-parse origin/{branch}); git merge -q --no-ff $TIP"
            ),
        )
    };
    let queue = |branch: &str| {
        lab.script("../bin/gh", &format!("test \"$3\" = 12 && echo {branch}"));
        workflow(
            &lab,
            &format!(
                "TARGET=refs/heads/main BRANCH= TIP= QUEUE=refs/heads/gh-readonly-queue/main/pr-12-abc QUEUE_BASE=$(git rev-parse HEAD); git merge -q --squash origin/{branch}; git commit -qm squashed"
            ),
        )
    };
    for event in [&pull as &dyn Fn(&str) -> Run, &queue] {
        event("ralph/green").exits(0).says("VERIFICATION PASSED");
        event("ralph/red").exits(1).says("VERIFICATION FAILED");
        event("plain").exits(0).never_says("VERIFICATION");
    }
    pull("ralph/red");
    assert!(
        (lab.trace("summary1.md") + &lab.trace("summary2.md")).contains("red")
            && lab.trace("ralph.xml").contains("<testsuites")
    );
    lab.config(&format!("[[criteria]]\ncommand = '{NO_BUG}'\n"));
    pull("plain").exits(1).says("Repository-wide");
}
