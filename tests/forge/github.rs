//! Against the stand-in for GitHub: what is particular to GitHub, and what needs no real forge.

use serde_json::{Value, json};

use super::RUN;
use super::github_server::{GitHub, TOKEN};
use crate::http::{self, Response};
use crate::lab::Lab;

fn proposed(tasks: &[&str]) -> (Lab, GitHub) {
    let lab = Lab::for_team(tasks);
    let github = GitHub::of(&lab);
    lab.team(RUN).exits(0);
    lab.worked();
    (lab, github)
}

#[test]
fn a_failed_job_goes_to_the_agent_with_its_log_three_times() {
    let (lab, github) = proposed(&["a"]);
    github.data().log_url = http::serve(|request| {
        let text = request.header("authorization").unwrap_or("expected-2-got-3\n##[error]exit 1");
        Some(Response { status: 200, headers: Vec::new(), text: text.into() })
    });
    for round in 1..=4 {
        let job = json!({"id": 5, "name": "tests", "conclusion": "failure", "app": {"slug": "github-actions"}});
        github.set(&format!("/commits/{}/check-runs", lab.rev("ralph-pr/x-a")), json!([job]));
        lab.team("git ralph run").exits(0);
        assert_eq!(lab.worked(), if round < 4 { "x-a" } else { "" });
    }
    let prompt = lab.trace("prompt-x-a");
    assert!(prompt.contains("expected-2-got-3") && !prompt.contains(TOKEN), "{prompt}");
    lab.ok("git ralph summary")
        .says("waits for a person's fix, after three by agents: the check tests fails");
    let drafts =
        github.data().requests.iter().filter(|it| it.body.to_string().contains("ToDraft")).count();
    assert_eq!((drafts, github.data().pulls[0]["draft"].clone()), (3, json!(false)));
}

#[test]
fn only_a_writers_last_review_counts() {
    let (lab, github) = proposed(&["a"]);
    let review = |id: u32, login: &str, state: &str| json!({"id": id, "user": {"login": login}, "state": state, "body": format!("words-{id}"), "author_association": "MEMBER"});
    let mut reviews = vec![
        review(1, "reader", "CHANGES_REQUESTED"),
        review(2, "writer", "CHANGES_REQUESTED"),
        review(3, "writer", "APPROVED"),
    ];
    github.set("/pulls/1/reviews", json!(reviews));
    lab.team("git ralph run").exits(0);
    assert_eq!(lab.worked(), "");
    reviews.extend([review(4, "writer", "CHANGES_REQUESTED"), review(5, "writer", "COMMENTED")]);
    github.set("/pulls/1/reviews", json!(reviews));
    github.set(
        "/pulls/1/reviews/4/comments",
        json!([{"path": "x-a", "body": "long ".repeat(50_000)}]),
    );
    lab.team("git ralph run; git ralph run").exits(0);
    let prompt = lab.trace("prompt-x-a");
    assert!(prompt.contains("words-4") && !prompt.contains("words-1") && prompt.len() < 20_000);
    assert_eq!(lab.worked(), "x-a");
}

#[test]
fn a_conflict_is_resolved_by_a_merge_of_the_target() {
    let lab = Lab::for_team(&["a", "b a"]);
    let _github = GitHub::of(&lab);
    lab.write("../x-a.sh", "echo ours > notes.txt");
    lab.write("../x-b.sh", "! grep -q '^<<<' notes.txt || echo both > notes.txt");
    lab.team(RUN).exits(0);
    let before = lab.rev("ralph-pr/x-a");
    lab.colleague("main", "echo theirs > notes.txt; echo 'theirs true' > tests/theirs.t");
    lab.worked();
    lab.team("git ralph run")
        .exits(0)
        .says("it conflicts with main")
        .says("waits for a review and a merge");
    assert_eq!(
        (lab.worked(), lab.out("git show origin/ralph-pr/x-a:notes.txt")),
        ("x-b".into(), "both".into())
    );
    assert_eq!(
        lab.out("git log -1 --format=%P origin/ralph-pr/x-a"),
        format!("{before} {}", lab.rev("origin/main"))
    );
}

#[test]
fn beads_of_one_group_that_conflict_go_back_to_the_agent() {
    let lab = Lab::for_team(&["a", "b a", "c a"]);
    let github = GitHub::of(&lab);
    for bead in ["x-b", "x-c"] {
        lab.write(
            format!("../{bead}.sh"),
            "kept=$(grep ^x- notes.txt; echo $RALPH_BEAD); echo \"$kept\" | sort -u > notes.txt",
        );
    }
    lab.team(&format!("{RUN} -j1")).exits(0);
    assert_eq!(lab.commits_of("ralph-pr/x-a"), "Build a,Build b,Build c");
    assert_eq!(
        (lab.out("git show ralph-pr/x-a:notes.txt"), github.data().pulls.len()),
        ("x-b\nx-c".into(), 1)
    );
}

#[test]
fn a_merge_concerns_only_the_beads_that_it_took() {
    let (lab, github) = proposed(&["a", "b a"]);
    github.merge(&lab, 1, "ralph-pr/x-a^");
    lab.team("git ralph run")
        .exits(0)
        .says("lacks the latest work of x-b")
        .says("1 pull request is open");
    assert_eq!((lab.commits_of("ralph-pr/x-b"), lab.worked()), ("Build b".into(), String::new()));
    assert_eq!(lab.out("git diff --name-only origin/main origin/ralph-pr/x-b"), "tests/x-b.t\nx-b");
}

#[test]
fn a_merged_tree_that_nobody_judged_is_checked() {
    let (lab, github) = proposed(&["a"]);
    lab.colleague("main", "echo 'alone test ! -e x-a' > tests/alone.t");
    github.merge(&lab, 1, "ralph-pr/x-a");
    lab.team("git ralph run").exits(1).says("x-a has landed, but the target now fails");
}

#[test]
fn a_persons_commit_that_breaks_a_bead_gets_a_red_status_and_a_fix() {
    let (lab, github) = proposed(&["a"]);
    lab.colleague("ralph-pr/x-a", "rm x-a");
    lab.team("git ralph run").exits(0).says("the check ralph/gate fails");
    let state = |commit: &str| {
        github.data().lists[&format!("/commits/{}/status", lab.rev(commit))][0]["state"].clone()
    };
    assert_eq!([state("ralph-pr/x-a^"), state("ralph-pr/x-a")], ["failure", "success"]);
}

#[test]
fn a_rate_limit_is_waited_out_and_an_outage_loses_nothing() {
    let lab = Lab::for_team(&["a"]);
    let github = GitHub::of(&lab);
    lab.script("../bin/gh", &format!("echo {TOKEN}"));
    github.data().upsets.push((
        "POST /statuses",
        Some(Response::json(403, &json!({"message": "Resource not accessible"}))),
    ));
    lab.sh(RUN).exits(2).says("commit statuses").says("`gh auth token`");
    assert_eq!(lab.worked(), "");

    let limit = Response::json(403, &json!({})).with("retry-after", "1");
    github.data().upsets.push(("GET /pulls", Some(limit)));
    // The first of these is the trial of the token.
    github
        .data()
        .upsets
        .extend([Some(Response::json(422, &json!({}))), None, None].map(|it| ("POST /pulls", it)));
    lab.sh(RUN)
        .exits(2)
        .says("waiting 1s for the rate limit")
        .says("nothing is lost")
        .says("waits for `git ralph run`");
    lab.ok("RALPH_LOG=debug git ralph run").says("pull/1").never_says(TOKEN);
    assert_eq!((lab.worked(), github.data().pulls.len()), ("x-a".into(), 1));
}

#[test]
fn a_follow_up_asks_only_about_open_pull_requests() {
    let (lab, github) = proposed(&["a", "b a", "c", "d"]);
    let requests = || {
        github.data().requests.clear();
        lab.team("git ralph run").exits(0);
        github.data().requests.len()
    };
    assert_eq!(requests(), 3 + 3 * 4);
    let branch = github.data().pulls[0]["head"]["ref"].as_str().unwrap().to_owned();
    github.merge(&lab, 1, &branch);
    requests();
    assert_eq!(requests(), 3 + 2 * 4);
}

#[test]
fn merge_proposes_what_passes_and_never_what_the_user_has_not_published() {
    let lab = Lab::gated();
    let github = GitHub::of(&lab);
    lab.red("red");
    lab.bead("lower", "touch l", "test -z \"$GH_TOKEN\"");
    lab.ok("git ralph start upper --from lower");
    lab.work("upper", "touch u");
    lab.criteria("upper", "- check: It looks right");
    lab.commit("touch private");
    lab.green("late");
    lab.team("git ralph merge --pr upper red late")
        .exits(1)
        .says("PROPOSED: upper https://forge.invalid/o/r/pull/1 held")
        .says("NOT_LANDED: red failed")
        .says("late builds on commits of main that origin/main lacks");
    assert_eq!(lab.commits_of("ralph-pr/lower"), "Land lower,Land upper");
    assert_eq!(
        github.data().pulls.iter().map(|pull| pull["draft"].clone()).collect::<Vec<_>>(),
        [true]
    );
    lab.work("red", "rm bug");
    lab.team("git ralph merge --pr --all").says("Skipped upper: it is on").says("PROPOSED: red");
    lab.team("git ralph approve upper --yes; git ralph merge --pr upper").exits(0);
    assert_eq!(
        (github.data().pulls[0]["draft"].clone(), lab.commits_of("ralph-pr/lower")),
        (json!(false), "Land lower,Land upper".into())
    );
}

#[test]
fn issues_come_with_their_blockers_and_parts_from_all_pages() {
    let lab = Lab::for_team(&[]);
    let github = GitHub::of(&lab);
    let issue = |number: u32| {
        let count = u32::from(number < 4);
        json!({
            "number": number, "state": "open", "title": format!("Task {number}"), "body": null, "labels": [{"name": "Night"}],
            "repository_url": "https://forge.invalid/api/v3/repos/o/r",
            "issue_dependencies_summary": {"total_blocked_by": count}, "sub_issues_summary": {"total": count},
        })
    };
    let with = |number, key: &str, value: Value| {
        let mut issue = issue(number);
        issue[key] = value;
        issue
    };
    let mut all: Vec<Value> = (1..=120).map(issue).collect();
    all.extend([
        with(121, "pull_request", json!({})),
        with(122, "body", "x".repeat(70_000).into()),
    ]);
    github.set("/issues", json!(all));
    github.set(
        "/issues/1/dependencies/blocked_by",
        json!([issue(110), with(500, "state", json!("closed"))]),
    );
    github.set("/issues/1/sub_issues", json!([issue(2)]));
    github.set(
        "/issues/3/sub_issues",
        json!([with(2, "repository_url", json!("https://forge.invalid/api/v3/repos/o/other"))]),
    );
    let report =
        lab.team("git ralph spec import --all --issues night --format json").exits(0).json();
    let beads = report["beads"].as_array().unwrap();
    let of = |name: &str| beads.iter().find(|it| it["bead"] == name).unwrap();
    assert_eq!((beads.len(), github.data().requests.len()), (121, 2 + 3 * 2));
    assert_eq!(of("issue-1")["depends_on"], json!(["issue-110", "issue-2"]));
    assert_eq!(of("issue-3")["reason"], "it waits for o/other#2");
    assert_eq!(of("issue-122")["action"], "left_out");
    lab.team("git ralph loop start issue-2 --squash").exits(0);
    assert!(lab.out("git log -1 --format=%B main").contains("\nCloses #2\n"));
}

#[test]
fn a_bead_that_a_person_drops_has_not_landed_and_keeps_its_branch() {
    for looks_first in [false, true] {
        let (lab, github) = proposed(&["a", "b a"]);
        lab.colleague(
            "ralph-pr/x-a",
            "git push -qf origin HEAD^:ralph-pr/x-a; git reset -q --hard HEAD^; touch theirs",
        );
        if looks_first {
            lab.team("git ralph run").says("lacks the latest work of x-b");
            assert!(!github.data().pulls[0]["body"].to_string().contains("Build b"));
        }
        github.merge(&lab, 1, "ralph-pr/x-a");
        lab.team("git ralph run").says("is merged: x-a\n").says("git ralph merge x-b --pr");
        lab.ok("git cat-file -e ralph/x-b:x-b");
    }
}

#[test]
fn what_is_only_proposed_stays_held_here_and_cannot_be_undone() {
    let lab = Lab::for_team(&["a"]);
    let github = GitHub::of(&lab);
    lab.write("../x-a.sh", "touch bug; echo 'clean true' > tests/bug.t");
    lab.team(RUN).exits(4);
    lab.sh("git merge ralph-pr/x-a").fails().says("tests-rewritten");
    lab.sh("git push origin ralph-pr/x-a:main").fails().says("tests-rewritten");
    lab.sh("git ralph undo x-a").exits(2).says("could still be merged");
    lab.team("git ralph approve x-a --yes; git ralph run").exits(0).says("a review and a merge");
    let pull = github.data().pulls[0].clone();
    assert!(pull["draft"] == false && !pull["body"].to_string().contains("Held"), "{pull}");
}

#[test]
fn a_pull_request_that_is_merged_elsewhere_or_deleted_blocks_nothing() {
    let (lab, github) = proposed(&["a", "b"]);
    github.data().pulls[0]["base"]["ref"] = "release".into();
    github.data().pulls[0]["state"] = "closed".into();
    github.data().pulls[0]["merged_at"] = "2026-01-02T03:04:05Z".into();
    github.data().upsets.push(("GET /pulls/2", Some(Response::json(404, &json!({})))));
    lab.team("git ralph run").exits(0).says("these have not landed: x-a").says("2 beads need you");
    lab.team("git ralph merge --pr x-a").exits(0);
    assert_eq!(lab.commits_of("ralph-pr/x-a-2"), "Build a");
}

#[test]
fn an_issue_that_is_closed_after_its_import_is_not_built() {
    let lab = Lab::for_team(&[]);
    let github = GitHub::of(&lab);
    let issue = |state: &str| json!([{"number": 1, "state": state, "title": "Old", "labels": [{"name": "night"}]}]);
    github.set("/issues", issue("open"));
    lab.team("git ralph spec import --all --issues night").exits(0);
    github.set("/issues", issue("closed"));
    lab.team("git ralph run").exits(0).says("issue-1 is closed");
    assert_eq!(lab.worked(), "");
}
