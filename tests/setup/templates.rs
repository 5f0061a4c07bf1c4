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

/// Plays the workflow's own steps in a fresh clone.
/// `event` makes the commit that GitHub would check out and sets its variables; `gh` is a stand-in.
fn workflow(lab: &Lab, event: &str) -> Run {
    let yaml: serde_yaml::Value = serde_yaml::from_str(
        &std::fs::read_to_string(format!("{TEMPLATES}/github-actions.yml")).unwrap(),
    )
    .unwrap();
    let steps = yaml["jobs"]["gate"]["steps"]
        .as_sequence()
        .unwrap()
        .iter()
        .filter_map(|step| step["run"].as_str());
    let script: String = steps.filter(|script| !script.contains("cargo install")).collect();
    lab.sh(&format!(
        "set -o pipefail; rm -rf ~/ci; git clone -q ~/repo ~/ci; cd ~/ci; git switch -q --detach; git branch -qD main
         GITHUB_ENV=~/env GITHUB_STEP_SUMMARY=~/summary.md RUNNER_TEMP=~ QUEUE= QUEUE_BASE=\n{event}\n{script}"
    ))
}

/// Queues the branches, each merged with `option` on the one before, and plays the workflow for the last.
/// `then` runs in between.
fn queue(lab: &Lab, option: &str, branches: &[&str], then: &str) -> Run {
    lab.script("../bin/gh", &format!("echo {} | cut -d' ' -f$3", branches.join(" ")));
    let enter = |(at, branch): (usize, &&str)| {
        format!(
            "QUEUE_BASE=$(git rev-parse HEAD); entry=gh-readonly-queue/main/pr-{}-$QUEUE_BASE
             git merge -q --no-commit {option} origin/{branch}; git commit -qm entry
             git update-ref refs/remotes/origin/$entry HEAD; QUEUE=refs/heads/$entry\n",
            at + 1
        )
    };
    let entries: String = branches.iter().enumerate().map(enter).collect();
    workflow(
        lab,
        &format!(
            "TARGET=refs/heads/main BRANCH= TIP=\n{entries}git switch -qc $entry origin/$entry\n{then}"
        ),
    )
}

#[test]
fn in_a_queue_the_beads_ahead_must_pass_on_the_last_entrys_tree() {
    let lab = Lab::new();
    lab.green("first");
    lab.bead("harmless", "touch other", "true");
    lab.bead("breaks", "touch bug", "true");
    lab.ok("git switch -qc plain; echo > bug; git add .; git commit -qm plain; git switch -q main");
    queue(&lab, "--squash", &["ralph/first", "ralph/harmless"], "").exits(0).passes(2);
    for option in ["--squash", "--no-ff"] {
        for branches in [
            &["ralph/first", "ralph/harmless", "ralph/breaks"][..],
            &["ralph/first", "plain"],
            &["plain", "ralph/first"],
        ] {
            queue(&lab, option, branches, "").exits(1).says("VERIFICATION FAILED").says("first");
        }
    }
    let leave = "git branch -rD $(git branch -r --points-at HEAD^ --list '*queue*')";
    queue(&lab, "--squash", &["ralph/first", "ralph/harmless"], leave)
        .exits(1)
        .says("has left the queue");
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
    let queue = |branch: &str| queue(&lab, "--squash", &[branch], "");
    for event in [&pull as &dyn Fn(&str) -> Run, &queue] {
        event("ralph/green").exits(0).says("VERIFICATION PASSED");
        event("ralph/red").exits(1).says("VERIFICATION FAILED");
        event("plain").exits(0).never_says("VERIFICATION");
    }
    pull("ralph/red");
    assert!(
        lab.trace("summary.md").contains("red") && lab.trace("ralph.xml").contains("<testsuites")
    );
    lab.config(&format!("[[criteria]]\ncommand = '{NO_BUG}'\n"));
    pull("plain").exits(1).says("Repository-wide");
}

#[test]
fn the_workflow_judges_each_bead_of_a_pull_request_of_ours_and_lists_its_holds() {
    let lab = Lab::new();
    lab.ok(&format!("git ralph spec add first '{NO_BUG}'"));
    lab.criteria("second", "- command: test -e second\n- check: It looks right");
    let commit =
        |bead: &str| format!("touch {bead}; git add .; git commit -qm Work -m 'Bead: {bead}'");
    lab.ok(&format!("git switch -qc ralph-pr/first; {}; {}", commit("first"), commit("second")));
    let both = |code: i32, words: &str| {
        lab.ok("git switch -q main");
        let event = "TARGET=main BRANCH=ralph-pr/first TIP=$(git rev-parse origin/ralph-pr/first); git merge -q --no-ff $TIP";
        workflow(&lab, event).exits(code).says(words);
        let gh = "gh() { [ $5 = commits ] && git log --format=%b origin/main..origin/ralph-pr/first || echo ralph-pr/first; }";
        queue(&lab, "--squash", &["ralph-pr/first"], gh).exits(code).says(words);
        lab.ok("git switch -q ralph-pr/first");
    };
    both(0, "It looks right");
    lab.ok(&commit("unpublished"));
    both(0, "spec is not published");
    lab.commit("touch bug");
    both(1, "VERIFICATION FAILED");
}
