//! `--all`, and the order in which loops take their turns.

use serde_json::json;

use super::{HOLD, PROMISE, finish};
use crate::lab::Lab;

/// Does the bead's work, and notes its turn and the files that it found.
const WORK: &str = "echo $RALPH_BEAD >> ~/turns; ls > ~/saw-$RALPH_BEAD; touch $RALPH_BEAD";
const BLOCKS: &str = "echo 'Which database?'; echo '<promise>BLOCKED</promise>'; exit";

impl Lab {
    /// Each bead comes with further lines of its spec, and needs a file of its name.
    fn backlog(beads: &[(&str, &str)], agent: &str) -> Self {
        let lab = Self::gated();
        for (bead, keys) in beads {
            lab.task_with(
                bead,
                &format!("{keys}\nacceptance_criteria:\n- command: test -e {bead}"),
            );
        }
        lab.agent(&format!("{agent}\n{WORK}; {PROMISE}"));
        lab
    }

    fn turns(&self) -> String {
        self.trace("turns").split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn each_bead_forks_when_its_turn_comes_by_prerequisites_and_priority() {
    let beads = [("a", "depends_on: c"), ("b", "priority: 3"), ("c", ""), ("d", "priority: 1")];
    let lab = Lab::backlog(&beads, "git branch --list 'ralph/*' >> ~/branches");
    lab.ok("git ralph loop start --all -j1 --merge --squash --cleanup");
    assert_eq!(lab.turns(), "d c a b");
    assert_eq!(lab.trace("saw-a"), "base.txt\nc\nd\nnotes.txt\n");
    assert_eq!(lab.trace("branches").lines().count(), 4, "each agent sees only its own branch");
    assert_eq!(lab.out("git log --format=%s -4"), "Finish b\nFinish a\nFinish c\nFinish d");
    assert_eq!(lab.out("git branch --list 'ralph/*'"), "");
    lab.ok("git ralph loop start --all --merge").says("No bead is planned or open");
    lab.ok("git ralph clean").never_says("finished loop");
    lab.ok("git ralph clean --keep-logs 0").says("4 finished loops");
    lab.ok("git ralph loop status").says("There are no loops");
    lab.ok("git ralph status").never_says("Planned");
}

#[test]
fn named_beads_keep_the_order_and_start_from_the_newest_target() {
    let lab = Lab::backlog(&[("a", ""), ("b", "depends_on: [a, typo]"), ("c", "")], "");
    let alone = lab.sh("git ralph loop start b --merge").exits(4).says("b waits for a to land");
    alone.says("`typo`").ends_with("NOT_LANDED: b waiting");
    assert_eq!(lab.out("git branch --list 'ralph/*'"), "");
    lab.ok("git ralph loop start b a c -j1 --merge");
    assert_eq!(lab.turns(), "a b c");
    assert_eq!(lab.trace("saw-c"), "a\nb\nbase.txt\nnotes.txt\n");
}

#[test]
fn a_bead_that_stops_holds_back_only_its_dependents_and_resume_remembers_the_options() {
    let beads = [("a", ""), ("b", "depends_on: a"), ("c", "depends_on: b"), ("d", "")];
    let lab =
        Lab::backlog(&beads, &format!("[ $RALPH_BEAD != a -o -e ~/answered ] || {{ {BLOCKS}; }}"));
    let start = "git config --unset ralph.agent; git ralph loop start --all --agent agent";
    let run = lab.sh(&format!("{start} --merge --squash --cleanup --format json")).exits(4).json();
    let waiting = json!({"bead": "c", "reason": "waiting", "message": "c waits for b to land"});
    assert_eq!((lab.turns().as_str(), &run["not_started"][1]), ("d", &waiting));
    lab.ok("git ralph clean --keep-logs 0; touch ~/answered; git ralph loop resume --all");
    assert_eq!(lab.turns(), "d a b c");
    assert_eq!(lab.loop_of("a")["current_iteration"], 2);
    assert_eq!(lab.out("git rev-list --count main; git branch --list 'ralph/*'"), "5");
}

#[test]
fn without_merge_dependents_wait_and_finished_work_is_not_done_twice() {
    let lab = Lab::backlog(&[("a", ""), ("b", "depends_on: a")], "");
    lab.sh("git ralph loop start --all")
        .exits(4)
        .ends_with("[loop] a: complete\n[loop] b: waiting");
    lab.ok("git ralph loop start --all --merge");
    assert_eq!(lab.turns(), "a b");
}

#[test]
fn open_beads_are_taken_too_but_not_a_persons_unsaved_work() {
    let beads = [("a", ""), ("early", "depends_on: a"), ("dirty", ""), ("by-hand", "")];
    let lab = Lab::backlog(&beads, "");
    lab.work("early", "touch begun");
    lab.work("by-hand", "touch by-hand");
    lab.ok("RALPH_SKIP=test git merge ralph/by-hand; git ralph start bare");
    lab.ok("git ralph start dirty; touch .worktrees/ralph-dirty/draft");
    let run = lab.ok("git ralph loop start --all --merge");
    run.says("skipped dirty: its worktree has uncommitted").says("skipped bare: it has no spec");
    assert_eq!(lab.turns(), "a early");
    assert!(lab.trace("saw-early").starts_with("a\n"), "the prerequisite was merged in first");
    assert_eq!(lab.out("git -C .worktrees/ralph-dirty status --porcelain"), "?? draft");
}

#[test]
fn bad_input_stops_the_run_before_anything_is_made() {
    for (keys, arguments, cause) in [
        ("depends_on: b", "--all", "a -> b -> a"),
        ("depends_on: b", "a b", "a -> b -> a"),
        ("depends_on: a", "--all", "a -> a"),
        ("depends_on: typo", "--all", "a depends on `typo`"),
        ("", "--all --reviewer missing-critic", "the reviewer `missing-critic`"),
        ("", "--all --merge --push", "no remote"),
        ("", "--all --agent missing-agent", "missing-agent"),
        ("", "a --all", "cannot be used with"),
        ("", "a --prompt Fix the parser", "neither a branch nor a spec for the, parser"),
        ("", "new --prompt Go \u{2014}merge", "typographic dash"),
    ] {
        let lab = Lab::backlog(&[("a", keys), ("b", "depends_on: a"), ("c", "")], "");
        let before = lab.snapshot();
        lab.sh(&format!("git ralph loop start {arguments}")).exits(2).says(cause);
        assert_eq!((lab.snapshot(), lab.calls()), (before, String::new()));
        lab.ok("test ! -e .git/ralph/loops -a ! -e .worktrees");
    }
    let lab = Lab::backlog(&[], "");
    lab.ok("git ralph loop start x y -j1 --prompt Go --completion-promise DONE");
    assert_eq!(lab.turns(), "x y");
}

#[test]
fn the_budget_bounds_the_whole_run_over_its_resumptions() {
    let reply = r#"{"result": "<promise>DONE</promise>", "total_cost_usd": 1}"#;
    let agent = format!("[ $RALPH_ITERATION = 1 ] || {{ {WORK}; }}; echo '{reply}'; exit");
    let lab = Lab::backlog(&[("a", ""), ("b", ""), ("c", "")], &agent);
    for command in ["start --all -j1 --merge --budget 3", "resume --all"] {
        let run =
            lab.sh(&format!("git ralph loop {command}")).exits(5).says("$3.00 of its --budget");
        run.ends_with("NOT_LANDED: b max_cost_reached\nNOT_LANDED: c max_cost_reached");
        assert_eq!(lab.calls(), "1 2 1");
    }
    lab.ok("git ralph loop resume --all --budget 6");
    assert_eq!(lab.turns(), "a b c");
}

#[test]
fn setup_runs_before_the_agent_and_what_it_writes_is_not_the_beads_work() {
    let lab = Lab::backlog(&[("a", "")], "test -e node_modules/tool || exit; echo mine >> edited");
    lab.write(".gitignore", "node_modules/\n");
    lab.config("setup = 'mkdir -p node_modules; touch node_modules/tool stray; test -e edited || touch edited'");
    lab.ok("git ralph loop start --all --merge").says("does not ignore");
    assert_eq!((lab.calls(), lab.out("ls")), ("1".into(), "a\nbase.txt\nedited\nnotes.txt".into()));
}

#[test]
fn a_kill_in_setup_commits_nothing_of_it_and_a_second_run_is_refused() {
    let lab = Lab::backlog(&[("a", "")], "");
    lab.config(&format!("setup = 'touch half; {HOLD}'"));
    let run = lab.run_until_reached("start --all --merge");
    lab.sh("git ralph loop resume --all").exits(2).says("another `loop` command");
    lab.kill(run);
    lab.ok("git ralph loop resume --all; test -e a -a ! -e half");
}

#[test]
fn ctrl_c_starts_no_further_bead() {
    let lab = Lab::backlog(&[("a", ""), ("b", "")], HOLD);
    let run = lab.run_until_reached("start --all -j1 --merge");
    lab.ok(&format!("kill -INT {}", run.id()));
    finish(run).exits(130).ends_with("NOT_LANDED: a interrupted\nNOT_LANDED: b interrupted");
    assert_eq!(lab.out("git branch --list 'ralph/b'"), "");
}

#[test]
fn a_prerequisite_that_a_person_lands_meanwhile_frees_its_dependents() {
    let lab = Lab::backlog(&[("a", ""), ("b", "depends_on: a"), ("c", "")], HOLD);
    lab.ok("git ralph start a; touch .worktrees/ralph-a/a");
    let run = lab.run_until_reached("start --all --merge");
    lab.work("a", "");
    lab.ok("git ralph merge a; touch ~/go");
    finish(run).exits(0);
    assert_eq!(lab.turns(), "c b");
}

#[test]
fn a_red_target_stops_a_loop_until_the_bead_that_fixes_it_has_landed() {
    let fixes = "[ $RALPH_BEAD$RALPH_ITERATION != fix2 ] || rm bug";
    let lab = Lab::backlog(&[("a", ""), ("b", "depends_on: a")], fixes);
    lab.config("[[criteria]]\ncommand = 'test ! -e bug'");
    lab.commit("touch bug");
    let run = lab
        .sh("git ralph loop start --all --merge")
        .exits(1)
        .says("a: target_red after 1 iteration: main fails in the same way");
    run.ends_with("NOT_LANDED: a target_red\nNOT_LANDED: b waiting");
    lab.task("fix", "test ! -e bug");
    lab.ok("git ralph loop resume --all -j1");
    assert_eq!(lab.turns(), "a fix fix b");
}

#[test]
fn a_bead_that_adds_a_failure_to_a_red_target_goes_on() {
    let lab = Lab::backlog(&[("a", "")], "touch bug-new; [ $RALPH_ITERATION = 1 ] || rm bug-new");
    lab.config("[[criteria]]\ncommand = 'echo bug*; test ! -e bug'");
    lab.commit("touch bug");
    lab.sh("git ralph loop start a").exits(1);
    assert_eq!(
        (lab.calls(), lab.loop_of("a")["status"].clone()),
        ("1 2".into(), json!("target_red"))
    );
}

#[test]
fn a_bead_answers_only_to_those_that_landed_after_it_forked() {
    // `new` replaces the file of `old`. `slow` forks before both, and at first breaks `new`.
    let agent = "case $RALPH_BEAD$RALPH_ITERATION in
        new1) rm old;;
        slow1) until [ -e ~/repo/new -o ! -e ~/calls ]; do sleep 0.05; done; touch harm;;
        slow2) rm harm;;
        old1) until [ -e ~/prompt-slow-1 -o ! -e ~/calls ]; do sleep 0.05; done;;
        esac";
    let lab = Lab::backlog(&[("old", ""), ("slow", "")], agent);
    lab.task_with(
        "new",
        "depends_on: old\nacceptance_criteria:\n- command: test -e new -a ! -e harm",
    );
    (lab.sh("git ralph loop start --all --merge").exits(1))
        .says("check of old fails on the target too")
        .says("old has landed, but the target now fails check");
    assert_eq!(lab.turns(), "old new slow slow");
    let prompt = lab.trace("prompt-slow-2");
    assert!(prompt.contains("## check of new") && !prompt.contains("of old"), "{prompt}");
}

#[test]
fn an_agent_that_changes_nothing_lands_nothing_and_frees_no_dependent() {
    let lab = Lab::backlog(&[("b", "depends_on: a")], &format!("{PROMISE}; exit"));
    lab.task("a", "true");
    let run = lab.sh("git ralph loop start --all --merge --squash").exits(5);
    run.never_says("Loop Complete").ends_with("NOT_LANDED: a stalled\nNOT_LANDED: b waiting");
    assert!(lab.prompt(2).contains("nothing to land"));
}

#[test]
fn a_kill_of_the_whole_group_leaves_no_worktree_half_made() {
    let lab = Lab::backlog(&[("a", "")], "test -e slow || exit");
    lab.commit("echo 'slow filter=slow' > .gitattributes; echo x > slow");
    lab.script("../bin/smudge", &format!("{HOLD}; cat"));
    lab.ok("git config filter.slow.smudge smudge");
    let mut run = lab.run_until_reached("start --all --merge --cleanup");
    lab.ok(&format!("kill -KILL -- -{}; touch ~/go", run.id()));
    run.wait().unwrap();
    lab.ok("git ralph loop resume --all; test -e a -a -e slow").says("removed ralph/a");
}

#[test]
fn a_pushed_bead_that_the_target_here_lacks_has_landed_and_its_dependents_wait_for_the_pull() {
    for flags in ["--squash", "--squash --cleanup", ""] {
        let lab = Lab::backlog(&[("a", ""), ("b", "depends_on: a")], "");
        lab.remote();
        lab.ok("git clone -q ~/origin.git ~/mate; cd ~/mate; touch theirs; git add .; git commit -qm theirs; git push -q");
        lab.ok("echo mine > theirs");
        for command in [&format!("start --all --merge --push {flags}"), "resume --all"] {
            let run = lab.sh(&format!("git ralph loop {command}")).exits(4);
            run.says("b waits for a, which landed on the remote; catch up with `git pull`");
            assert_eq!(lab.turns(), "a");
        }
        let before = lab.rev("main");
        lab.ok("git ralph merge --squash a").says("already landed").says("pull");
        assert_eq!(lab.rev("main"), before);
        lab.ok("rm theirs; git pull -q; git ralph loop resume --all");
        assert_eq!(lab.turns(), "a b");
        assert!(lab.trace("saw-b").starts_with("a\n"));
    }
}

#[test]
fn a_new_run_judges_a_complete_loop_by_the_spec_as_it_is_now() {
    let lab = Lab::backlog(&[("a", "")], "[ ! -e a ] || touch more");
    lab.ok("git ralph loop start --all; git ralph spec add a 'test -e more'");
    lab.ok("git ralph loop start --all --merge; test -e more").never_says("SPEC_CHANGED");
}

#[test]
fn a_new_run_lands_and_pushes_only_if_it_is_asked_to() {
    for earlier in ["--all", "a"] {
        let lab = Lab::backlog(&[("a", "")], "");
        lab.remote();
        lab.script("../origin.git/hooks/pre-receive", "test -e ~/allowed");
        lab.sh(&format!("git ralph loop start {earlier} --merge --push --cleanup")).exits(2);
        let before = lab.rev("main");
        lab.ok("touch ~/allowed; git ralph loop start --all").ends_with("[loop] a: complete");
        lab.ok("git ralph loop resume --all");
        assert_eq!(lab.rev("main"), before);
        lab.lands("a", "git ralph loop start --all --merge");
        assert_eq!((lab.rev("origin/main"), lab.turns()), (before, "a".into()));
    }
}

#[test]
fn an_open_bead_with_no_task_text_is_skipped_and_its_dependents_wait() {
    let lab = Lab::backlog(&[("a", ""), ("b", "depends_on: by-hand")], "");
    lab.work("by-hand", "touch begun");
    lab.ok("git ralph spec add by-hand 'test -e by-hand'");
    let run = lab.sh("git ralph loop start --all --merge").exits(4);
    run.says("skipped by-hand: its spec has no task text").ends_with("NOT_LANDED: b waiting");
    assert_eq!(lab.turns(), "a");
    lab.ok("git ralph loop start --all --merge --prompt Go");
    assert_eq!(lab.turns(), "a by-hand b");
}
