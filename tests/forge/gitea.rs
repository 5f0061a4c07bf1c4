//! Against a real Gitea whose `main` is protected.

use std::collections::HashSet;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::RUN;
use super::gitea_server::{GITEA, Project, User};
use crate::http;
use crate::lab::{Lab, eventually};

#[test]
#[ignore = "needs Gitea"]
fn a_chain_shares_a_pull_request_and_any_merge_lands_its_beads() {
    let lab = Lab::for_team(&["a", "b a", "c", "d", "e d"]);
    let project = Project::of(&lab);
    let main = lab.rev("main");
    lab.team(RUN)
        .exits(0)
        .says("PROPOSED: x-b http")
        .says("3 pull requests are open")
        .says("waits for a review and a merge");
    assert_eq!(lab.commits_of("ralph-pr/x-a"), "Build a,Build b");
    assert_eq!(lab.commits_of("ralph-pr/x-c"), "Build c");
    let pull = project.pull("x-a");
    assert_eq!((&pull["title"], &pull["draft"]), (&json!("Build a (and 1 more)"), &json!(false)));
    assert!(pull["body"].as_str().unwrap().contains("| It adds | The reviewer: met."), "{pull}");
    assert_eq!(lab.worked(), "x-a x-b x-c x-d x-e");
    lab.ok("git ralph merge --all").says("Skipped x-c: it is on http");

    for (name, method) in [("x-a", "merge"), ("x-c", "squash"), ("x-d", "rebase")] {
        project.merge(name, method);
    }
    lab.team("git ralph run").exits(0).says("Total: 5 of 5 beads landed").says("Nothing needs you");
    assert_eq!((lab.rev("main"), lab.worked()), (main, String::new()));
    assert_eq!(lab.out("git branch --list 'ralph*'; ls .git/ralph/pulls"), "");
    lab.ok("git pull -q; git ralph undo x-e; test -e x-d -a ! -e x-e");
    lab.ok(&format!("! grep -r {} .git/ralph ~/env-of-agent", GITEA.token(User::Writer)));
}

#[test]
#[ignore = "needs Gitea"]
fn a_failed_check_and_a_writers_request_go_to_the_agent_and_other_commits_stay() {
    let lab = Lab::for_team(&["a", "b a"]);
    let project = Project::of(&lab);
    lab.team(RUN).exits(0);
    lab.worked();
    let review = |user, words: &str| {
        let comments = json!([{"path": "x-b", "new_position": 1, "body": format!("{words} here")}]);
        project.call_as(
            user,
            "POST /pulls/1/reviews",
            json!({"event": "REQUEST_CHANGES", "body": words, "comments": comments}),
        );
    };
    review(User::Stranger, "mine-a-coin");
    lab.colleague("ralph-pr/x-a", "touch theirs");
    eventually("Gitea has seen the push", || project.gate("x-a").is_null());
    lab.team("git ralph run").exits(0);
    assert_eq!((lab.worked(), project.gate("x-a")), (String::new(), json!("success")));

    review(User::Owner, "rename-it");
    let head = lab.rev("origin/ralph-pr/x-a");
    project.call(
        &format!("POST /statuses/{head}"),
        json!({"state": "failure", "context": "lint", "description": "line-too-long"}),
    );
    lab.write("../x-b.sh", "test -e theirs && touch saw-theirs");
    lab.team("git ralph run").exits(0).says("goes back to x-b");
    let prompt = lab.trace("prompt-x-b");
    assert!(
        ["rename-it here", "line-too-long"].iter().all(|it| prompt.contains(it))
            && !prompt.contains("coin"),
        "{prompt}"
    );
    assert_eq!(lab.commits_of("ralph-pr/x-a"), "Build a,Build b,theirs,Build b");
    assert_eq!(lab.out("git diff --name-only origin/ralph-pr/x-a^!"), "saw-theirs\nx-b");
    lab.team("git ralph run").exits(0).says("waits for a review and a merge");
    assert_eq!((lab.worked(), project.pull("x-a")["draft"].clone()), ("x-b".into(), json!(false)));
}

#[test]
#[ignore = "needs Gitea"]
fn held_work_is_a_draft_until_a_person_says_otherwise_and_closing_undoes_it() {
    let lab = Lab::for_team(&["a", "b a"]);
    let project = Project::of(&lab);
    lab.ok("touch ~/doubt-x-a");
    lab.team(RUN).exits(4).says("waits for a review of what is held");
    let pull = project.pull("x-a");
    let body = pull["body"].as_str().unwrap();
    assert!(
        pull["draft"] == true && body.starts_with("## Held") && !body.contains("@team"),
        "{pull}"
    );
    assert_eq!(project.gate("x-a"), "success");
    lab.sh("git ralph merge x-a").exits(1).says("NOT_LANDED: x-a held");

    project.call("PATCH /pulls/1", json!({"title": "Our own title"}));
    lab.team("git ralph loop tell x-a Again; git ralph run").exits(4);
    let pull = project.pull("x-a");
    assert_eq!((&pull["title"], &pull["draft"]), (&json!("Our own title"), &json!(false)));
    assert_eq!(lab.commits_of("ralph-pr/x-a"), "Build a,Build b,Build a");

    project.call("PATCH /pulls/1", json!({"state": "closed"}));
    lab.team("git ralph run")
        .exits(0)
        .says("is closed, so x-a is undone")
        .says("refs/ralph/dropped/x-b");
    lab.team("rm ~/doubt-x-a; git ralph loop tell x-a Anew; git ralph run").exits(0);
    assert_eq!(lab.commits_of("ralph-pr/x-a-2"), "Build a");
}

#[test]
#[ignore = "needs Gitea"]
fn issues_go_to_main_with_two_runs_and_a_merge() {
    let lab = Lab::for_team(&[]);
    let project = Project::of(&lab);
    let label = |name: &str| {
        project.call("POST /labels", json!({"name": name, "color": "#000000"}))["id"].clone()
    };
    let [night, many] = ["night", "Many"].map(label);
    let open = |title: &str, body: &str, labels: Value| {
        project.call("POST /issues", json!({"title": title, "body": body, "labels": labels}))
    };
    let spec = "```yaml\r\nralph_spec:\r\n  acceptance_criteria:\r\n  - command: touch ~/ran\r\n```\r\n- [ ] It rounds";
    open("Second", spec, json!([night]));
    open("First, fixes #3", "Closes #3", json!([night]));
    open("Other", "", json!([]));
    open("Blocked", "", json!([night]));
    let name = project.name.split_once('/').unwrap().1;
    for (issue, blocker) in [(1, 2), (4, 3)] {
        project.call(
            &format!("POST /issues/{issue}/dependencies"),
            json!({"index": blocker, "owner": "owner", "repo": name}),
        );
    }
    lab.team("git ralph spec import --all --issues unknown").exits(0).never_says("issue-");
    lab.team("git ralph run --issues night --pr")
        .exits(0)
        .says("it waits for #3, which lacks the label");
    assert!(
        project.pull("issue-2")["body"]
            .as_str()
            .unwrap()
            .contains("| It rounds | The reviewer: met.")
    );
    project.merge("issue-2", "squash");
    lab.team("git ralph run").exits(0).says("Total: 2 of 2 beads landed");
    lab.ok("git cat-file -e origin/main:issue-1; test ! -e ~/ran");
    eventually("both are closed", || {
        [1, 2].iter().all(|it| project.get(&format!("/issues/{it}"))["state"] == "closed")
    });
    assert_eq!(project.get("/issues/3")["state"], "open");

    (0..120).for_each(|at| drop(open(&format!("Task {at}"), "", json!([many]))));
    let report = lab
        .team("git ralph spec import --all --issues many --dry-run --format json")
        .exits(0)
        .json();
    assert_eq!(report["beads"].as_array().unwrap().len(), 120);
}

#[test]
#[ignore = "needs Gitea"]
fn what_cannot_work_is_refused_before_any_agent_and_a_fork_can() {
    let lab = Lab::for_team(&["a", "b"]);
    let project = Project::of(&lab);
    let with = |user| format!("GITEA_TOKEN={} {RUN}", GITEA.token(user));
    lab.sh(RUN).exits(2).says("set GITEA_TOKEN");
    lab.sh(&format!("GITEA_TOKEN=wrong {RUN}")).exits(2).says("wrong or has expired");
    lab.sh(&with(User::Weak)).exits(2).says("write:repository");
    lab.sh(&with(User::Stranger)).exits(2).says("may not write");
    lab.team(&format!("git -c ralph.forge=lab {}", &RUN[4..]))
        .exits(2)
        .says("git config ralph.forge gitea");
    let as_stranger = GITEA.remote(User::Stranger, &project.name);
    let read_only = GITEA.remote(User::Weak, &project.name);
    lab.team(&format!("git -c remote.origin.pushurl={read_only} {}", &RUN[4..]))
        .exits(2)
        .says("git may not push");
    assert_eq!(lab.worked(), "");

    lab.sh("git ralph run --push -j1").fails().says("use --pr").says("x-b has not started");
    assert_eq!(lab.worked(), "x-a");

    let fork = project.call_as(User::Stranger, "POST /forks", json!({}));
    let fork = GITEA.remote(User::Stranger, fork["full_name"].as_str().unwrap());
    lab.ok(&format!("git remote set-url origin {fork}; git remote add upstream {as_stranger}"));
    lab.sh(&with(User::Stranger)).exits(0).says("2 pull requests are open");
    assert_eq!(
        (lab.worked(), project.pull("x-b")["head"]["repo"]["owner"]["login"].clone()),
        ("x-b".into(), json!("stranger"))
    );
}

#[test]
#[ignore = "needs Gitea"]
fn a_kill_before_or_after_any_request_makes_no_second_pull_request() {
    let lab = Lab::for_team(&["a", "b a"]);
    let project = Project::of(&lab);
    let pid = lab.home.join("pid");
    let seen = Mutex::new(HashSet::new());
    let proxy = http::serve(move |request| {
        let kills = |when: &str| {
            let is_new = seen
                .lock()
                .unwrap()
                .insert(format!("{when} {} {} {}", request.method, request.path, request.body));
            let pid = std::fs::read_to_string(&pid).unwrap();
            is_new
                && std::process::Command::new("kill")
                    .args(["-9", pid.trim()])
                    .status()
                    .unwrap()
                    .success()
        };
        if kills("before") {
            return None;
        }
        request.send_to(&GITEA.url).filter(|_| request.method == "GET" || !kills("after"))
    });
    lab.ok(&format!("git config ralph.forgeUrl {proxy}"));
    let finish = || {
        let run = || lab.team(&format!("echo $$ > ~/pid; exec git-{}", &RUN[4..]));
        let (kills, last) =
            (0..60).map(|_| run()).enumerate().find(|(_, run)| run.code != -1).unwrap();
        last.exits(0);
        kills
    };
    assert!(finish() > 12);
    assert_eq!((project.pulls().len(), project.gate("x-a")), (1, json!("success")));
    assert_eq!(
        (lab.commits_of("ralph-pr/x-a"), lab.worked()),
        ("Build a,Build b".into(), "x-a x-b".into())
    );
    project.merge("x-a", "fast-forward-only");
    finish();
    lab.ok("git ralph summary").says("Total: 2 of 2 beads landed");
}
