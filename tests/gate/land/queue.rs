//! Merges that wait for their turn, and share its runs.

use std::process::Child;

use crate::lab::{Lab, Run, eventually};

/// Holds the first merge's run until `~/open` exists.
const DOOR: &str =
    "[ $RALPH_BEAD != first ] || { touch ~/inside; until test -e ~/open; do sleep 0.02; done; }";
/// Stops the first process that reaches it once `~/armed` exists.
const TRAP: &str = "if [ -e ~/armed ] && mkdir ~/trapped 2>/dev/null; then until test -e ~/release; do sleep 0.02; done; fi";

impl Lab {
    /// A suite that counts its runs, and a merge of the bead `first` that has the turn.
    fn with_a_merge_under_way(self, suite: &str) -> (Self, Child) {
        self.config(&format!(
            "[[criteria]]\ntype = 'test'\ncommand = 'echo run >> ~/runs; {suite}'\n"
        ));
        self.bead("first", "touch first", DOOR);
        let first = self.spawn("exec git-ralph merge first");
        eventually("the first merge verifies", || self.home.join("inside").exists());
        (self, first)
    }

    /// Starts a merge, and returns once it waits.
    fn queue(&self, script: &str) -> Child {
        let waiting = || self.out("ls .git/ralph/queue").lines().count();
        let before = waiting();
        let child = self.spawn(script);
        eventually("the merge waits", || waiting() > before);
        child
    }

    fn queue_bead(&self, bead: &str, work: &str, flags: &str) -> Child {
        self.bead(bead, &format!("touch {bead}; {work}"), &format!("test -e {bead}"));
        self.queue(&format!("echo $$ > ~/pid-{bead}; exec git-ralph merge {flags} {bead}"))
    }
}

fn ended(child: Child) -> Run {
    Run::of("a merge", &child.wait_with_output().unwrap())
}

#[test]
fn sixteen_waiting_merges_share_one_run_and_each_gets_its_own_answer() {
    let (lab, first) = Lab::gated().with_a_merge_under_way("true");
    let merges: Vec<Child> = (10..26).map(|n| lab.queue_bead(&format!("b{n}"), "", "")).collect();
    lab.ok("touch ~/open");
    ended(first).exits(0);
    for (n, merge) in (10..).zip(merges) {
        let run =
            ended(merge).exits(0).passes(2).ends_with(&format!("LANDED: b{n} {}", lab.rev("main")));
        assert_eq!(run.stdout.matches("LANDED").count(), 1);
    }
    assert_eq!(lab.runs(), 2);
    assert_eq!(lab.out("ls .git/ralph/queue; ls .git/ralph/locks | sed -n /queue/p"), "");
}

#[test]
fn a_red_bead_among_those_that_wait_fails_only_its_own_caller() {
    let (lab, first) = Lab::gated().with_a_merge_under_way("test ! -e bug");
    let [good, bad] =
        [("good", ""), ("bad", "touch bug")].map(|(bead, work)| lab.queue_bead(bead, work, ""));
    lab.bead("other", "touch other", "true");
    let json = lab.queue("exec git-ralph merge other nope --cleanup --format json");
    lab.ok("touch ~/open");
    ended(first).exits(0);
    ended(good).exits(0).never_says("VERIFICATION FAILED");
    ended(bad).exits(1).says("test (required): FAIL").ends_with("NOT_LANDED: bad failed");
    let report = ended(json).exits(2).json();
    assert_eq!(report["verdict"]["beads"], serde_json::json!(["other"]));
    assert_eq!(
        lab.out("git branch --list 'ralph/[go]*' --format='%(refname:short)'"),
        "ralph/good"
    );
}

#[test]
fn requests_share_a_run_only_with_the_same_options_identity_and_environment() {
    for (script, runs) in [
        ("cd .worktrees/ralph-b; SHLVL=7 TERM=vt100 exec git-ralph merge b", 2),
        ("FEATURE=on exec git-ralph merge b", 3),
        ("git config user.name Other; exec git-ralph merge b", 3),
        ("exec git-ralph merge --squash b", 3),
    ] {
        let (lab, first) = Lab::gated().with_a_merge_under_way("true");
        let a = lab.queue_bead("a", "", "");
        lab.bead("b", "touch b", "true");
        let b = lab.queue(script);
        lab.ok("touch ~/open");
        [first, a, b].into_iter().for_each(|merge| _ = ended(merge).exits(0));
        assert_eq!(lab.runs(), runs, "{script}");
    }
}

/// The beads `a`, `b` and `c` wait behind the first merge, and the trap is set for their turn.
fn three_waiting(lab: Lab, suite: &str) -> (Lab, [(&'static str, Child); 3]) {
    let (lab, first) = lab.with_a_merge_under_way(suite);
    let merges = ["a", "b", "c"].map(|bead| (bead, lab.queue_bead(bead, "", "--no-ff")));
    lab.ok("kill -STOP $(cat ~/pid-?); touch ~/open");
    ended(first).exits(0);
    lab.ok("touch ~/armed; kill -CONT $(cat ~/pid-a)");
    eventually("a has the turn, and is trapped", || lab.home.join("trapped").exists());
    lab.ok("kill -CONT $(cat ~/pid-[bc])");
    (lab, merges)
}

#[test]
fn a_caller_that_is_gone_or_cancelled_is_dropped_even_from_a_run_under_way() {
    for signal in ["KILL", "TERM"] {
        let (lab, [(_, a), (_, b), (_, c)]) = three_waiting(Lab::gated(), TRAP);
        lab.ok(&format!("kill -{signal} {}", b.id()));
        ended(b).fails();
        lab.ok("touch ~/release");
        ended(a).exits(0);
        ended(c).exits(0);
        lab.ok("test -e a -a -e c -a ! -e b");
    }
}

#[test]
fn a_caller_that_is_cancelled_while_earlier_work_is_judged_for_a_push_is_dropped() {
    let lab = Lab::gated();
    lab.remote();
    lab.bead("old", "touch old", TRAP);
    lab.lands("old", "git ralph merge old");
    lab.ok("git clone -q ~/origin.git ~/mate; cd ~/mate; touch theirs; git add .; git commit -qm theirs; git push -q");
    let (lab, first) = lab.with_a_merge_under_way("true");
    let [a, b] = ["a", "b"].map(|bead| lab.queue_bead(bead, "", "--push"));
    lab.ok("kill -STOP $(cat ~/pid-?); touch ~/open");
    ended(first).exits(0);
    lab.ok("touch ~/armed; kill -CONT $(cat ~/pid-a)");
    eventually("a has the turn, and is trapped", || lab.home.join("trapped").exists());
    lab.ok("kill -TERM $(cat ~/pid-b); kill -CONT $(cat ~/pid-b)");
    ended(b).fails().ends_with("NOT_LANDED: b error");
    lab.ok("touch ~/release");
    ended(a).exits(0);
    lab.ok("test -e a -a ! -e b");
    assert_eq!(lab.rev("origin/main"), lab.rev("main"));
}

#[test]
fn a_holder_killed_at_any_stage_strands_nobody_and_nothing_lands_twice() {
    for (place, condition) in [
        ("suite", ""),
        ("reference-transaction", "[ $1 = prepared ] && grep -q refs/heads/main"),
        ("reference-transaction", "[ $1 = committed ] && grep -q refs/heads/main"),
        ("post-merge", "true"),
    ] {
        let lab = Lab::new();
        lab.script(&format!(".git/hooks/{place}"), &format!("if {condition}; then {TRAP}; fi"));
        let (lab, [(_, a), others @ ..]) =
            three_waiting(lab, if place == "suite" { TRAP } else { "true" });
        lab.ok(&format!("kill -KILL {}; touch ~/release", a.id()));
        ended(a).fails();
        for (bead, merge) in others {
            ended(merge).exits(0).says(&format!("LANDED: {bead} "));
        }
        lab.ok("git ralph merge --no-ff a; test -e a -a -e b -a -e c");
        assert_eq!(lab.out("git rev-list --count --merges main; git status --porcelain"), "3");
        assert_eq!(
            lab.ok("git ralph log").stdout.matches("LANDED").count(),
            4,
            "{place} {condition}"
        );
    }
}

#[test]
fn a_merge_from_a_hook_of_the_merge_that_has_the_turn_is_refused_at_once() {
    for (hook, script) in [
        ("post-merge", "git ralph merge a"),
        ("pre-push", "git ralph merge --push a"),
        ("reference-transaction", "git switch -q --detach; git ralph merge --into main a"),
    ] {
        let lab = Lab::new();
        lab.remote();
        lab.green("a");
        lab.green("b");
        let when = if hook == "post-merge" { "true" } else { "grep -q refs/heads/main" };
        let inner = "git ralph merge --into main b > ~/inner 2>&1";
        lab.script(
            &format!(".git/hooks/{hook}"),
            &format!("{when} && mkdir ~/once && {inner}; true"),
        );
        lab.lands("a", script);
        let said = lab.trace("inner");
        assert!(said.contains("a hook of a merge into main started this one"), "{hook}: {said}");
        assert!(said.contains("NOT_LANDED: b error"), "{said}");
    }
}

#[test]
fn two_callers_clean_up_one_bead_without_a_warning() {
    let (lab, first) = Lab::gated().with_a_merge_under_way("true");
    let a = lab.queue_bead("a", "", "--cleanup");
    let again = lab.queue("exec git-ralph merge --cleanup a");
    lab.ok("touch ~/open");
    [first, a, again].into_iter().for_each(|merge| _ = ended(merge).exits(0).never_says("kept"));
    assert_eq!(lab.out("git branch --list ralph/a"), "");
}
