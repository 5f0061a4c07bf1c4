//! `depends_on`: the order of landing, waiting, and planned beads.

use serde_json::{Value, json};

use crate::lab::{COUNTED, Lab};

impl Lab {
    /// A spec alone. `keys` are further lines inside `ralph_spec`.
    fn plan(&self, bead: &str, keys: &str) {
        self.spec(bead, &format!("{keys}\nacceptance_criteria:\n- command: {COUNTED}"));
    }

    fn after(&self, bead: &str, prerequisites: &str) {
        self.work(bead, &format!("echo work > {bead}.txt"));
        self.plan(bead, &format!("depends_on: [{prerequisites}]"));
    }

    /// Each planned bead, with what it waits for.
    fn planned(&self, place: &str) -> Value {
        let status = self.ok(&format!("cd {place}; git ralph status --format json")).json();
        let planned = status["planned"].as_array().unwrap().iter();
        planned.map(|it| (it["bead"].as_str().unwrap(), it["waits_for"].clone())).collect()
    }
}

#[test]
fn beads_land_after_their_prerequisites_and_by_priority_in_one_run() {
    let lab = Lab::gated();
    lab.after("c", "b");
    lab.after("b", "ralph/a");
    lab.green("a");
    lab.work("urgent", "touch urgent");
    lab.plan("urgent", "priority: 0");
    lab.ok("git ralph verify c; git ralph status").says("c waits for b.");
    let alone = lab.sh("git ralph merge c b").exits(2).says("b waits for a to land");
    alone.ends_with("NOT_LANDED: c waiting\nNOT_LANDED: b waiting");
    lab.runs();
    lab.ok("git ralph merge --all --squash");
    assert_eq!(lab.out("git log -4 --reverse --format=%s"), "Land urgent\nLand a\nLand b\nLand c");
    assert_eq!(lab.runs(), 1);
}

#[test]
fn a_prerequisite_that_stays_out_holds_back_only_its_dependents() {
    for (work, reason) in [("touch bug", "failed"), ("echo theirs > base.txt", "conflict")] {
        let lab = Lab::new();
        lab.bead("a", work, "test ! -e bug");
        lab.after("b", "a");
        lab.after("c", "b");
        lab.green("d");
        // It passes only together with its prerequisite.
        lab.work("e", "touch e");
        lab.spec("e", "depends_on: d\nacceptance_criteria:\n- command: test -e d.txt");
        lab.commit("echo ours > base.txt");
        let run = lab.sh("git ralph merge e c b a d").fails();
        run.says(&format!("NOT_LANDED: c waiting\nNOT_LANDED: b waiting\nNOT_LANDED: a {reason}"));
        assert_eq!(lab.out("ls"), "base.txt\nd.txt\ne\nnotes.txt");
    }
}

#[test]
fn a_cycle_waits_and_an_unknown_name_only_warns() {
    let lab = Lab::new();
    lab.after("a", "b");
    lab.after("b", "a");
    lab.after("c", "typo");
    lab.ok("git ralph status").says("a -> b -> a").says("`typo`, which is not a known bead");
    let run = lab.sh("git ralph merge a b c").exits(2).says("a -> b -> a").says("`typo`");
    run.says("NOT_LANDED: a waiting\nNOT_LANDED: b waiting\nLANDED: c");
}

#[test]
fn plain_git_keeps_the_order_too() {
    let lab = Lab::gated();
    lab.remote();
    lab.green("a");
    lab.after("b", "a");
    for route in ["git merge ralph/b", "git reset --hard ralph/b", "git push origin ralph/b:main"] {
        lab.sh(route).fails().says("b waits for a to land");
        assert_eq!(lab.rev("main"), lab.rev("origin/main"));
        lab.ok("git reset -q --hard");
    }
    lab.ok("git push -q origin ralph/b; git ralph merge --squash --cleanup a");
    lab.lands("b", "git merge ralph/b && git push -q");
}

#[test]
fn a_prerequisite_is_met_however_its_work_reached_the_target() {
    const DELETE: &str = "git worktree remove .worktrees/ralph-a; git branch -D ralph/a";
    for (route, is_met) in [
        ("git ralph merge --rebase --cleanup a".to_owned(), true),
        ("git merge ralph/a".into(), true),
        (format!("git merge ralph/a; {DELETE}"), true),
        ("git cherry-pick main..ralph/a".into(), true),
        (
            "git merge --squash ralph/a; git commit -qm all; echo x > two; git commit -qam x"
                .into(),
            true,
        ),
        (
            format!("git ralph verify a; git merge --squash ralph/a; git commit -qm all; {DELETE}"),
            true,
        ),
        ("git cherry-pick ralph/a^".into(), false),
        ("git ralph merge --squash a; git revert HEAD".into(), false),
        ("git ralph merge a; git reset --hard HEAD^".into(), false),
        ("git -C .worktrees/ralph-a reset --hard main".into(), false),
        (DELETE.into(), false),
        (format!("{DELETE}; git ralph start a"), false),
    ] {
        let lab = Lab::new();
        lab.green("a");
        lab.work("a", "echo two > two");
        lab.commit("touch other");
        lab.plan("b", "depends_on: a");
        lab.ok(&route);
        let waits_for = if is_met { json!([]) } else { json!(["a"]) };
        assert_eq!(lab.planned(".")["b"], waits_for, "{route}");
    }
}

#[test]
fn planned_beads_show_in_status_and_stay_out_of_the_gate() {
    let lab = Lab::new();
    lab.plan("api", "depends_on: [schema]");
    lab.plan("schema", "");
    let status = lab.ok("git ralph status").says("  schema is ready\n  api waits for schema\n");
    status.says("Next: git ralph run");
    assert_eq!(lab.ok("git ralph status --format json").json()["beads"], json!([]));
    lab.ok("git ralph verify --all; git ralph merge --all").never_says("schema");
}

#[test]
fn landings_travel_with_sync_and_count_only_while_the_target_holds_them() {
    let lab = Lab::new();
    lab.remote();
    lab.ok("git clone -q ~/origin.git ~/other");
    for bead in ["a", "b"] {
        lab.green(bead);
    }
    lab.plan("c", "depends_on: [a, b]");
    lab.ok("git ralph merge --squash --cleanup a; git push -q; git ralph sync");
    lab.ok("cd ~/other; git ralph sync -y");
    assert_eq!(lab.planned("~/other"), json!({"a": [], "b": [], "c": ["a", "b"]}));
    lab.ok("cd ~/other; git pull -q; touch theirs; git add .; git commit -qm theirs; git push -q");
    assert_eq!(lab.planned("~/other"), json!({"b": [], "c": ["b"]}));
    // The pull rewrites this landing.
    lab.ok(
        "git ralph merge --squash --cleanup b; git ralph sync; git pull -q --rebase; git push -q",
    );
    lab.ok("git ralph sync; cd ~/other; git pull -q; git ralph sync -y");
    assert_eq!(lab.planned("~/other"), json!({"c": []}));
    let published = || lab.out("git ls-remote origin refs/notes/ralph-landings");
    let before = published();
    lab.ok("git ralph sync; cd ~/other; git ralph sync; test ! -e .git/ralph/landings");
    assert_eq!(published(), before);
    lab.ok("cd ~/other; git revert HEAD~2");
    assert_eq!(lab.planned("~/other"), json!({"c": ["a"]}));
    lab.ok("git -C ~/other ralph status").says("a landed, but main has since reverted it");
}

#[test]
fn cleanup_of_all_also_removes_beads_that_landed_earlier() {
    let lab = Lab::new();
    for bead in ["merged", "squashed", "dirty", "reverted"] {
        lab.green(bead);
    }
    lab.ok("git ralph merge merged dirty; git ralph merge --squash squashed reverted");
    lab.ok("git revert HEAD; touch .worktrees/ralph-dirty/draft; git ralph start empty");
    lab.ok("git ralph merge --all --cleanup").says("kept ralph/dirty");
    let left = lab.out("git branch --list 'ralph/*' --format='%(refname:short)'");
    assert_eq!(left, "ralph/dirty\nralph/empty\nralph/reverted");
}

#[test]
fn landed_beads_are_verified_on_the_target_as_it_is_now() {
    let lab = Lab::new();
    lab.ok("git ralph verify --landed").says("no landed bead");
    lab.bead("a", "touch a", "test -e a");
    lab.work("b", "touch b");
    lab.criteria("b", "- command: test -e b\n- command: test $RALPH_BASE != $RALPH_COMMIT\n- look");
    lab.red("open");
    lab.ok("git ralph approve b manual -y; git ralph merge --squash --cleanup a b");
    lab.ok("git ralph verify --landed --no-cache").passes(2);
    lab.commit("mv a moved");
    let run = lab.sh("git ralph verify --landed --format json").exits(1);
    run.never_says("\"open\"").says("test -e a");
    lab.ok("git ralph verify --landed --no-cache b").passes(1);
    lab.sh("git ralph verify --landed open").exits(2).says("does not hold the work of open");
    lab.criteria("a", "- command: test -e moved");
    lab.ok("git ralph verify --landed a").passes(1);
}
