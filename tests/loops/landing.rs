//! Loops side by side, whose beads land through the gate.

use super::{FINISHED, PROMISE};
use crate::lab::Lab;

#[test]
fn loops_run_side_by_side_and_a_conflict_goes_back_to_its_agent() {
    let lab = Lab::gated();
    // No agent goes on until all three run at the same time.
    let meet = ["a", "b", "c"].map(|bead| wait_for(&format!("~/prompt-{bead}-1"))).join("; ");
    lab.agent(&format!(
        "{meet}\nkept=$(grep -v '^[<=>]' notes.txt; echo $RALPH_BEAD); echo \"$kept\" | sort -u > notes.txt; {PROMISE}"
    ));
    for bead in ["a", "b", "c"] {
        lab.task(bead, &format!("grep -x {bead} notes.txt"));
    }
    let run = lab.ok("git ralph loop start a b c --jobs 3 --merge");
    let last: Vec<&str> = run.stdout.lines().rev().take(3).map(|line| &line[..9]).collect();
    assert_eq!(last, ["LANDED: c", "LANDED: b", "LANDED: a"]);
    assert_eq!(lab.out("cat notes.txt; git status --porcelain"), "a\nb\nc\nnotes");
    assert_eq!(lab.out("grep -l '# Merge conflicts' ~/prompt-*-2 | wc -l").trim(), "2");
}

#[test]
fn a_clash_goes_back_to_its_agent_with_the_other_beads_work() {
    let lab = Lab::gated();
    lab.config("[[criteria]]\nname = \"apart\"\ncommand = \"test ! -e a -o ! -e b -o -e glue\"");
    lab.agent(&format!("touch $RALPH_BEAD; [ -e a -a -e b ] && touch glue; {PROMISE}"));
    lab.task("a", "test -e a");
    lab.task("b", "test -e b");
    // With a commit of its own, it stays where it forked.
    lab.work("a", "touch early");
    lab.ok("git ralph loop start b a --jobs 1 --merge; test -e glue");
    assert_eq!(lab.calls(), "1 1 2");
    assert!(lab.prompt(2).contains("## apart (required)"));
}

#[test]
fn a_target_that_moves_just_before_the_landing_sends_the_bead_back() {
    let lab = Lab::looping(&format!("touch finished; rm -f bug; {PROMISE}"));
    let push_bug =
        "[ -e ~/moved ] || (touch ~/moved; cd ~/repo; touch bug; git add bug; git commit -qm bug)";
    lab.task("a", &format!("{push_bug}; test ! -e bug -a -e finished"));
    lab.ok("git ralph loop start a --merge; test ! -e bug").says("goes back to the agent");
    assert_eq!(lab.calls(), "1 2");
}

#[test]
fn an_unresolved_conflict_is_never_committed_or_landed() {
    for content in [r"echo %s", r"printf '\0%s'"] {
        let write = |side: &str| format!("{} > notes.txt", content.replace("%s", side));
        let lab = Lab::looping(PROMISE);
        lab.work("a", &format!("touch finished; {}", write("ours")));
        lab.commit(&write("theirs"));
        let (main, tip) = (lab.rev("main"), lab.rev("ralph/a"));
        lab.sh("git ralph loop start a --merge").exits(5).ends_with("NOT_LANDED: a stalled");
        assert_eq!((lab.rev("main"), lab.rev("ralph/a")), (main, tip));
        lab.agent(&format!("echo both > notes.txt; {PROMISE}"));
        lab.ok("git ralph loop resume a; grep both notes.txt");
        lab.holds("a");
    }
}

#[test]
fn a_landing_that_the_agent_cannot_help_is_left_to_the_user() {
    let lab = Lab::looping(&format!("touch finished; echo new > notes.txt; {PROMISE}"));
    let run = lab.sh("echo mine > notes.txt; git ralph loop start a --merge").exits(2);
    run.says("would overwrite local changes").ends_with("NOT_LANDED: a error");
    lab.ok(&format!("grep mine notes.txt; git stash -q; git ralph loop resume a; {FINISHED}"));
    assert_eq!(lab.calls(), "1");
}

#[test]
fn one_beads_limit_does_not_keep_another_from_landing() {
    let lab = Lab::looping(&format!("touch finished; {PROMISE}"));
    lab.task("b", "false");
    let run = lab.sh("git ralph loop start b a --merge --max-iterations 1").exits(5);
    run.ends_with(&format!("NOT_LANDED: b max_iterations_reached\nLANDED: a {}", lab.rev("main")));
}

#[test]
fn a_bead_may_not_break_the_criteria_of_one_that_landed_beside_it() {
    // `b` is judged green before `a` lands, or after.
    for jobs in [1, 2] {
        let lab = Lab::gated();
        lab.agent(&format!(
            "touch $RALPH_BEAD; [ $RALPH_ITERATION = 3 ] && touch glue\n\
             [ {jobs}$RALPH_BEAD != 2a ] || {}; {PROMISE}",
            wait_for("~/judged")
        ));
        lab.task("a", "test ! -e b -o -e glue");
        lab.task("b", &format!("touch ~/judged; {}", wait_for("~/repo/a")));
        let start = format!("git ralph loop start a b --jobs {jobs} --merge --max-iterations 2");
        lab.sh(&start).exits(5).says("LANDED: a").says("NOT_LANDED: b");
        assert!(lab.trace("prompt-b-2").contains("## test of a (required)"));
        lab.ok("git ralph loop resume b --add-iterations 1; test -e glue -a -e b");
    }
}

/// It also ends once the lab is gone.
fn wait_for(file: &str) -> String {
    format!("until [ -e {file} -o ! -e ~/calls ]; do sleep 0.05; done")
}

#[test]
fn merging_all_leaves_a_bead_whose_loop_awaits_a_person() {
    for (agent, safety, why) in [
        ("touch finished a b", 1, "paused for a review"),
        ("touch finished; echo '<promise>BLOCKED</promise>'", 9, "its agent is blocked"),
    ] {
        let lab = Lab::looping(agent);
        lab.configure(&serde_json::json!({"safety": {"max_files_per_iteration": safety}}));
        lab.sh("git ralph loop start").fails();
        lab.ok("git ralph status").says("review").says("Next: git ralph loop ");
        lab.ok("git ralph merge --all").says(why).never_says("LANDED");
        lab.lands("a", "git ralph merge a").says("(required): PASS");
    }
}

#[test]
fn a_tag_in_a_denial_is_no_signal() {
    let lab = Lab::looping(
        "touch finished; echo 'I will not output <promise>DONE</promise> yet, and there is no need for `<promise>BLOCKED</promise>`.'",
    );
    lab.sh("git ralph loop start a --max-iterations 1").exits(5);
    assert_eq!(lab.loop_of("a")["status"], "max_iterations_reached");
}

#[test]
fn work_that_an_agent_resets_away_stays_in_the_branchs_history() {
    let lab = Lab::looping("git reset -q --hard main; touch finished");
    lab.sh("git ralph start a; echo mine > .worktrees/ralph-a/draft; git ralph loop start a --max-iterations 1").exits(5);
    assert_ne!(lab.out("git log ralph/a --oneline -- draft"), "");
}

#[test]
fn a_landing_reports_a_criterion_that_an_earlier_loop_saw_fail() {
    let lab = Lab::looping(&format!("touch other; {PROMISE}"));
    lab.sh("git ralph loop start a --max-iterations 1").exits(5);
    lab.task("a", "true");
    lab.ok("git ralph loop start a --merge").says("SPEC_CHANGED: a test\nLANDED: a");
}

#[test]
fn sixteen_loops_share_their_landings() {
    let lab = Lab::gated();
    // No run ends before all sixteen loops have begun theirs.
    lab.config("[[criteria]]\ncommand = 'echo run >> ~/runs; until [ $(wc -l < ~/runs) -ge 16 ]; do sleep 0.1; done'");
    lab.agent(&format!("touch $RALPH_BEAD; {PROMISE}"));
    (1..=16).for_each(|n| lab.task(&format!("b{n}"), &format!("test -e b{n}")));
    let run = lab.ok("git ralph loop start $(seq -f b%g 16) --jobs 16 --merge");
    assert_eq!(run.stdout.matches("\nLANDED: ").count(), 16);
    let runs = lab.runs();
    assert!(runs <= 20, "{runs} runs");
}
