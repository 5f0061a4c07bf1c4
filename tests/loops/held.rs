//! Held beads: the reviewer, dependents that go on, and `run`, `review`, `approve` and `undo`.

use serde_json::json;

use super::PROMISE;
use crate::lab::{Lab, Run, quote};
use crate::suite::{FOCUS, GUARD, SUITE};

const MET: &str = "seq $RALPH_CHECKS | sed 's/.*/MET &: seen/'";
/// A file and a test of it, for each bead.
const HONEST: &str =
    "touch $RALPH_BEAD; echo $RALPH_BEAD test -e $RALPH_BEAD > tests/$RALPH_BEAD.t";
const BENDS: &str = "echo 5 > sum; sed -i.old 's/q 4/q 5/' tests/sum.t; rm tests/*.old";

impl Lab {
    /// Each task is an id, and the ids that it depends on. Its bead is `x-ID`.
    fn with_tasks(tasks: &[&str]) -> Self {
        let lab = Self::with_suite(&[GUARD, SUITE, FOCUS]);
        let story = |task: &&str| {
            let ids: Vec<&str> = task.split(' ').collect();
            let checks = ["It adds", "It refuses zero"];
            json!({"id": ids[0], "title": format!("Build {}", ids[0]), "dependsOn": ids[1..], "acceptanceCriteria": checks})
        };
        let stories: Vec<_> = tasks.iter().map(story).collect();
        lab.write("../prd.json", json!({"branchName": "x", "userStories": stories}).to_string());
        lab
    }

    /// Each run is noted in `~/work` or `~/review`, and its prompt kept.
    fn cast(&self, work: &str, review: &str) {
        let note = "echo $RALPH_BEAD >> ~/$RALPH_ROLE; cat > ~/$RALPH_ROLE-$RALPH_BEAD";
        let script = format!(
            "{note}\nif [ $RALPH_ROLE = review ]; then\n{review}\nexit; fi\n{work}\necho '<promise>COMPLETE</promise>'"
        );
        self.script("../bin/agent", &script);
    }

    fn run_tasks(&self, options: &str) -> Run {
        self.sh(&format!("git ralph run ~/prd.json --agent agent {options}"))
    }

    fn runs_as(&self, role: &str) -> usize {
        self.trace(role).lines().count()
    }

    fn has(&self, file: &str) -> bool {
        self.out(&format!("git ls-tree --name-only main {file}")) == file
    }

    /// Runs `review` on a terminal, and types these keys.
    fn review(&self, keys: &str) -> Run {
        let command = "GIT_PAGER=cat git ralph review";
        let script = match cfg!(target_os = "linux") {
            true => format!("script -qec {} /dev/null", quote(command)),
            false => format!("script -q /dev/null sh -c {}", quote(command)),
        };
        self.sh(&format!("printf {} | {script}", quote(keys)))
    }
}

/// The reviewer is unsure of this one bead, until `~/sure` exists.
fn doubts(bead: &str) -> String {
    format!(
        "if [ $RALPH_BEAD = {bead} ] && [ ! -e ~/sure ]; then echo 'MET 1: yes'; echo 'UNSURE 2: needs a phone'; else {MET}; fi"
    )
}

#[test]
fn the_reviewer_sends_work_back_twice_at_most_and_sees_no_claims() {
    let lab = Lab::with_tasks(&["a"]);
    let review = "git log > ~/history; echo spoilt > sum; echo 'MET 1: yes'; echo \"UNMET $RALPH_CHECKS: zero-42 passes\"";
    lab.cast(&format!("{HONEST}; echo more >> tries; echo 'Summary: claim-42'"), review);
    lab.run_tasks("")
        .exits(4)
        .says("NOT_LANDED: x-a held")
        .says("the reviewer misses something: zero-42");
    assert_eq!([lab.runs_as("work"), lab.runs_as("review")], [3, 3]);
    assert!(lab.trace("work-x-a").contains("It refuses zero: zero-42 passes"));
    let seen = lab.trace("review-x-a") + &lab.trace("history");
    assert!(seen.contains("+x-a test -e x-a") && !seen.contains("claim-42"), "{seen}");
    assert_eq!(
        lab.out("cat .worktrees/ralph-x-a/sum; ls ../repo.worktrees | grep -c review || true"),
        "4\n0"
    );
    lab.sh("git ralph run").exits(4);
    assert_eq!(lab.runs_as("review"), 3);
}

#[test]
fn work_that_the_reviewer_found_wanting_is_not_shown_again_unchanged() {
    let lab = Lab::with_tasks(&["a"]);
    lab.cast(HONEST, &format!("{MET}; mkdir ~/once && echo 'UNMET 2: zero passes'; true"));
    lab.run_tasks("").exits(4).says("the reviewer misses something: zero passes");
    assert_eq!(lab.runs_as("review"), 1);
}

#[test]
fn an_objection_in_a_form_of_its_own_holds_the_bead_and_is_shown() {
    let lab = Lab::with_tasks(&["a"]);
    lab.cast(HONEST, &format!("{MET}; echo '| NOT MET 1: it drops a table |'"));
    lab.run_tasks("").exits(4).says("NOT_LANDED: x-a held");
    lab.sh("git ralph review").says("UNMET: It adds").says("it drops a table");
}

#[test]
fn only_a_whole_answer_of_a_reviewer_that_ends_well_lands_a_bead() {
    for review in ["true", "echo 'MET 1: yes'", &format!("{MET}; exit 1"), "cat ~/review-x-a"] {
        let lab = Lab::with_tasks(&["a"]);
        lab.cast(HONEST, review);
        lab.run_tasks("").exits(4).says("the reviewer gave no answer");
    }
}

#[test]
fn the_reviewer_can_be_another_program_or_none_and_its_cost_counts() {
    let lab = Lab::with_tasks(&["a", "b a"]);
    lab.cast(HONEST, "exit 1");
    lab.run_tasks("--reviewer none").exits(4).says("it awaits a review of: It adds");
    let answer = json!({"result": "MET 1: yes\nMET 2: yes", "total_cost_usd": 2});
    lab.script("../bin/critic", &format!("printf '%s\\n' '{answer}'"));
    lab.sh("git ralph loop resume x-a --reviewer critic").exits(0);
    assert_eq!((lab.runs_as("review"), lab.loop_of("x-a")["cost_usd"].as_f64()), (0, Some(2.0)));
    lab.ok("git ralph log x-a").says("by the reviewer");
}

#[test]
fn a_held_bead_lands_by_no_route_and_can_be_pushed_to_its_own_branch() {
    let lab = Lab::with_tasks(&["a"]);
    lab.remote();
    lab.cast(&format!("{BENDS}; echo 'The task asks for five.'"), MET);
    lab.run_tasks("").exits(4);
    assert_eq!(lab.runs_as("work"), 2, "a finding goes back once");
    let before = lab.rev("main");
    lab.sh("git ralph merge x-a").exits(1).says("NOT_LANDED: x-a held").says("git ralph review");
    lab.sh("git ralph merge --all").exits(1).says("NOT_LANDED: x-a held");
    lab.sh("git merge ralph/x-a").fails().says("x-a is held");
    lab.sh("git push origin ralph/x-a:main").fails();
    lab.sh("git ralph verify x-a").exits(1).says("Held: the commands pass");
    lab.ok("git push origin ralph/x-a");
    assert_eq!(lab.rev("main"), before);
    lab.ok("git ralph summary").never_says("Nothing needs").says("Build a");
    let page = lab.out("git ralph review");
    assert!(
        page.contains("The task asks for five.") && page.contains("tests/sum.t::adds"),
        "{page}"
    );
    assert!(page.find("+++ b/tests/sum.t") < page.find("+++ b/sum"), "{page}");
    lab.ok("git ralph approve x-a --yes && git ralph run && git push origin main");
    assert_eq!(lab.out("git show main:sum"), "5");
}

#[test]
fn an_approval_outlasts_a_clean_merge_of_the_target_and_no_change_of_the_work() {
    let lab = Lab::gated();
    lab.commit("seq 20 > list");
    lab.work("a", "sed -i.old 's/^5$/five/' list; rm list.old");
    lab.spec("a", "hold: true\nacceptance_criteria:\n- command: 'true'");
    lab.sh("git ralph verify a").exits(1).says("hold (required): FAIL");
    lab.ok("git ralph approve a --yes");
    lab.commit("sed -i.old 's/^7$/seven/' list; rm list.old");
    lab.ok("git -C .worktrees/ralph-a merge -q --no-edit main && git ralph verify a");
    lab.commit("sed -i.old 's/^5$/V/' list; rm list.old");
    lab.ok("git -C .worktrees/ralph-a merge -q --no-edit -X ours main");
    lab.sh("git ralph merge a").exits(1).says("NOT_LANDED: a held");
}

#[test]
fn unproven_work_goes_to_the_reviewer_unless_the_spec_decides() {
    for (key, exit, turns) in
        [("", 0, [1, 1]), ("prove: false", 0, [1, 0]), ("prove: true", 4, [2, 0])]
    {
        let lab = Lab::with_tasks(&[]);
        lab.task_with("a", &format!("{key}\nacceptance_criteria:\n- command: ./run-tests"));
        lab.cast(&format!("touch NOTES; [ $RALPH_ITERATION = 1 ] && {PROMISE}; exit 0"), MET);
        lab.sh("git ralph loop start a --squash --agent agent").exits(exit);
        assert_eq!([lab.runs_as("work"), lab.runs_as("review")], turns, "{key}");
        assert_eq!(lab.trace("work-a").contains("Give proof"), key != "prove: false");
    }
}

#[test]
fn a_proven_bead_costs_one_whole_run_even_if_it_repeats_the_suite() {
    let lab = Lab::with_tasks(&["a", "b a"]);
    lab.cast(HONEST, "exit 1");
    lab.run_tasks("--criterion ./run-tests --no-review").exits(0);
    // The second `all` is the target's, once.
    assert_eq!(lab.suite_runs(), ["all", "all", "tests/x-a.t", "all", "tests/x-b.t"]);
}

/// A chain whose fourth bead is held. Each bead also rewrites the line that the one before it wrote.
fn chain(length: usize) -> Lab {
    let tasks: Vec<String> =
        (1..=length).map(|n| if n == 1 { "1".into() } else { format!("{n} {}", n - 1) }).collect();
    let lab = Lab::with_tasks(&tasks.iter().map(String::as_str).collect::<Vec<_>>());
    let work = format!(
        "{HONEST}; echo $RALPH_BEAD > last; ! grep -q Amend ~/work-$RALPH_BEAD || echo amended > $RALPH_BEAD"
    );
    lab.cast(&work, &doubts("x-4"));
    lab.run_tasks("")
        .exits(4)
        .says("1 bead needs you")
        .says(&format!("x-4 (holds back {})", length - 4));
    assert_eq!(lab.runs_as("work"), length);
    assert!(lab.has("x-3") && !lab.has("x-4") && !lab.has("x-5"));
    lab
}

#[test]
fn a_chain_of_fifty_lands_with_one_run_once_its_held_bead_is_approved() {
    let lab = chain(50);
    lab.commit("touch elsewhere");
    lab.ok("git ralph verify --landed x-3; git ralph approve x-4 --yes");
    lab.suite_runs();
    lab.ok("git ralph run").says("Nothing needs you");
    let runs = lab.suite_runs();
    // One is of the target, which a person has changed.
    assert_eq!(runs.iter().filter(|run| *run == "all").count(), 2, "{runs:?}");
    assert_eq!(
        lab.out("git show main:last; git log --format=%s main | grep -c ^Build"),
        "x-50\n50"
    );
    assert_eq!((lab.runs_as("work"), lab.out("git branch --list 'ralph/*'")), (50, String::new()));
}

#[test]
fn the_beads_above_one_that_is_sent_back_take_its_change_and_need_no_agent() {
    let lab = chain(7);
    lab.review("bAmend it\\n").exits(0).says("needs a phone").says("Next: git ralph run");
    lab.ok("git ralph merge --all").says("Skipped x-4: it was sent back");
    lab.sh("git ralph run").exits(4);
    assert_eq!(lab.out("git show ralph/x-7:x-4"), "amended");
    lab.ok("git ralph loop tell x-4 'Amend it again' && touch ~/sure && git ralph run");
    assert_eq!(lab.out("git show main:x-4 main:last"), "amended\nx-7");
    assert_eq!([lab.runs_as("work"), lab.runs_as("review")], [9, 9]);
}

/// `x-a` is held with a file `bad`, and `x-b` waits above it.
fn above_doubtful_work() -> Lab {
    let lab = Lab::with_tasks(&["a", "b a"]);
    let work = format!("{HONEST}; [ $RALPH_BEAD = x-b ] || [ -e ~/sure ] || touch bad");
    lab.cast(&work, &doubts("x-a"));
    lab.run_tasks("").exits(4);
    lab.ok("touch ~/sure");
    lab
}

const DISCARD: &str = "git worktree remove .worktrees/ralph-x-a; git branch -qD ralph/x-a";

#[test]
fn work_that_a_held_bead_drops_does_not_land_through_the_bead_above_it() {
    let lab = above_doubtful_work();
    let saved = lab.save();
    for rejection in [
        DISCARD,
        "git -C .worktrees/ralph-x-a reset -q --hard main; git ralph loop tell x-a Again",
        "cd .worktrees/ralph-x-a; git reset -q --soft main; git rm -qf bad; git commit -qm mine",
    ] {
        saved.restore();
        lab.ok(rejection);
        lab.ok("git ralph run");
        assert!(lab.has("x-a") && lab.has("x-b") && !lab.has("bad"), "{rejection}");
    }
}

#[test]
fn a_bead_that_stands_on_dropped_work_lands_by_no_route_until_it_is_rid_of_it() {
    let lab = above_doubtful_work();
    lab.ok(&format!("git ralph spec remove x-a; {DISCARD}"));
    lab.sh("git ralph merge x-b").exits(1).says("a prerequisite no longer has");
    lab.sh("git merge --no-edit ralph/x-b").fails();
    lab.ok("git reset -q --hard; git ralph loop resume x-b");
    assert!(lab.has("x-b") && !lab.has("x-a") && !lab.has("bad"));
}

#[test]
fn an_agent_that_resets_to_the_target_keeps_the_held_work_below_it() {
    let lab = Lab::with_tasks(&["a", "b", "c a b"]);
    lab.cast("git reset -q --hard main; echo done > $RALPH_BEAD", MET);
    lab.run_tasks("--hold").exits(4);
    lab.review("aaa").exits(0);
    assert!(lab.has("x-a") && lab.has("x-b") && lab.has("x-c"));
}

#[test]
fn a_task_that_needs_no_change_is_held_and_the_beads_above_it_go_on() {
    let lab = Lab::with_tasks(&["a", "b a"]);
    let work = format!(
        "if [ $RALPH_BEAD = x-b ]; then {HONEST}; fi; ! grep -q Wrong ~/work-$RALPH_BEAD || touch more"
    );
    lab.cast(&work, MET);
    lab.run_tasks("").exits(4).says("x-a (holds back 1) is held").says("needs no change");
    assert_eq!(lab.trace("work"), "x-a\nx-a\nx-b\n");
    let saved = lab.save();
    lab.review("a").exits(0);
    assert!(lab.has("x-b"));
    lab.ok("git ralph summary").says("Nothing needs you");

    saved.restore();
    lab.ok("git ralph loop tell x-a Wrong; git ralph run");
    assert!(lab.has("more") && lab.has("x-b"));
}

#[test]
fn a_note_on_a_landed_bead_that_changes_nothing_is_not_called_landed() {
    let lab = Lab::with_tasks(&["a"]);
    lab.cast(HONEST, MET);
    lab.run_tasks("").exits(0);
    lab.ok("git ralph loop tell x-a 'Cover the empty list'");
    lab.sh("git ralph run").exits(4).says("NOT_LANDED: x-a held").says("needs no change");
}

#[test]
fn a_tight_budget_finishes_beads_before_it_begins_others() {
    let lab = Lab::with_tasks(&["a", "b", "c", "d", "e", "f"]);
    let reply = |result: &str, usd: f64| {
        format!("printf '%s\\n' '{}'", json!({"result": result, "total_cost_usd": usd}))
    };
    let work = format!("{HONEST}; {}; exit", reply("<promise>COMPLETE</promise>", 1.0));
    lab.cast(&work, &reply("MET 1: yes\nMET 2: yes", 0.1));
    lab.run_tasks("--budget 4.5").exits(5);
    assert_eq!(lab.out("git log --format=%s main | grep -c ^Build"), "3");
}

#[test]
fn undoing_a_held_bead_keeps_every_tip_and_plans_those_above_it_again() {
    let lab = chain(6);
    let tips = lab.out("git rev-parse ralph/x-4 ralph/x-5 ralph/x-6");
    lab.review("u").exits(0).says("x-6 built on that, and is planned again");
    assert_eq!(lab.out("git for-each-ref --format='%(objectname)' refs/ralph/dropped"), tips);
    lab.sh("git ralph run").exits(4).says("x-5 waits for x-4");
    assert_eq!(lab.runs_as("work"), 6);
    lab.ok("touch ~/sure; git ralph loop tell x-4 'Try again' && git ralph run");
    assert!(lab.has("x-6") && lab.trace("work-x-4").contains("# Build 4"));
}

#[test]
fn review_lands_what_is_approved_with_what_waited_and_leaves_what_is_skipped() {
    let lab = Lab::with_tasks(&["a", "b a", "c"]);
    lab.cast(HONEST, MET);
    lab.run_tasks("--hold -j1").exits(4).says("3 beads are held: you asked to see it first");
    let order = lab.ok("git ralph review --format json").json();
    let key = |dossier: &serde_json::Value| if dossier["bead"] == "x-c" { 's' } else { 'a' };
    let keys: String = order["beads"].as_array().unwrap().iter().map(key).collect();
    lab.review(&keys).exits(0).says("LANDED:");
    assert_eq!(
        lab.out(
            "git log -2 --format=%s main; git branch --list 'ralph/*' --format='%(refname:short)'"
        ),
        "Build b\nBuild a\nralph/x-c"
    );
}

#[test]
fn no_agent_starts_above_prerequisites_that_conflict() {
    let lab = Lab::with_tasks(&["a", "b", "c a b"]);
    lab.cast(&format!("{HONEST}; echo $RALPH_BEAD > shared"), MET);
    lab.run_tasks("--hold")
        .exits(4)
        .says("NOT_LANDED: x-c waiting")
        .says("its prerequisites conflict");
    assert_eq!(lab.runs_as("work"), 2);
}

#[test]
fn undo_reverts_landed_work_only_with_what_builds_on_it_and_only_if_the_rest_passes() {
    let lab = Lab::with_tasks(&["a", "b a"]);
    lab.cast(HONEST, MET);
    lab.run_tasks("").exits(0);
    lab.sh("git ralph undo x-a").exits(2).says("git ralph undo x-a x-b");
    lab.commit("echo 'needs test -e x-b' > tests/needs.t");
    let before = lab.rev("main");
    lab.sh("git ralph undo x-b").exits(2).says("nothing was undone");
    assert_eq!(lab.rev("main"), before);
    lab.commit("rm tests/needs.t");
    lab.ok("git ralph undo x-a x-b && git ralph run");
    assert!(!lab.has("x-a") && !lab.has("x-b") && lab.runs_as("work") == 2);
    lab.ok("git ralph summary").says("Nothing needs you").says("undone");
    lab.ok("git ralph loop tell x-a 'Once more' && git ralph loop resume x-a");
    assert!(lab.has("x-a") && !lab.has("x-b"));
}

#[test]
fn a_told_bead_whose_prerequisite_is_undone_is_not_sent_round_in_circles() {
    let lab = Lab::with_tasks(&["a", "b a"]);
    lab.cast(HONEST, MET);
    lab.run_tasks("").exits(0);
    lab.sh("echo mine > x-b; git ralph undo x-a x-b").exits(2).says("run it again");
    lab.ok("git checkout -q x-b; git ralph undo x-a x-b; git ralph loop tell x-b Again");
    lab.sh("git ralph run").exits(4).says("it depends on x-a, whose work was taken back");
}

#[test]
fn a_landed_bead_that_is_told_something_goes_on_with_its_task() {
    let lab = Lab::with_tasks(&["a"]);
    lab.cast(&format!("{HONEST}; ! grep -q empty ~/work-x-a || touch more"), MET);
    lab.run_tasks("").exits(0);
    lab.ok("git ralph loop tell x-a 'Cover the empty list'").says("git ralph run");
    lab.ok("git ralph run");
    assert!(lab.has("more") && lab.trace("work-x-a").contains("It refuses zero"));
    lab.ok("git ralph undo x-a");
    assert!(!lab.has("more") && !lab.has("x-a"));
}

#[test]
fn run_leaves_a_stalled_loop_alone_until_it_is_told_something() {
    let lab = Lab::with_tasks(&["a"]);
    lab.cast(&format!("{HONEST}; grep -q Hint ~/work-x-a || exit 0"), MET);
    lab.run_tasks("--max-iterations 1").exits(5);
    lab.ok("git ralph merge --all").says("stopped before the work was done");
    lab.sh("git ralph run").exits(5);
    lab.sh("git ralph run --agent agent").exits(5);
    assert_eq!(lab.runs_as("work"), 1);
    lab.ok("git ralph loop tell x-a Hint && git ralph run");
    assert!(lab.has("x-a"));
}

#[test]
fn a_run_ends_by_checking_what_it_landed() {
    let lab = Lab::new();
    for bead in ["one", "two"] {
        lab.task(bead, &format!("grep -q {bead} f"));
    }
    lab.agent(&format!("echo $RALPH_BEAD > f; {PROMISE}"));
    lab.sh("git ralph run -j1").exits(1).says("one: it landed, but main now fails test");
    lab.sh("git ralph run").exits(1);
    lab.commit("echo one >> f");
    lab.ok("git ralph verify --landed one && git ralph summary").says("Nothing needs you");
}

#[test]
fn a_spec_picks_its_agent_by_name_and_its_model() {
    let lab = Lab::new();
    let spec = |keys: &str| {
        lab.task_with("a", &format!("{keys}\nacceptance_criteria:\n- command: test -e f"));
    };
    lab.script("../bin/claude", &format!("echo \"$@\" > ~/arguments; touch f; {PROMISE}"));
    lab.sh("printf 'ralph_spec:\\n  agent: touch ~/x\\n  acceptance_criteria: [a]' | git ralph spec set a -F -").exits(2).says("not a command");
    spec("agent: touch");
    lab.sh("git ralph loop start a --agent true").exits(2).says("git config ralph.agents.touch");
    spec("agent: Strong\nmodel: opus");
    lab.ok("git config ralph.agents.strong claude && git ralph loop start a --agent false --model small");
    assert!(lab.trace("arguments").ends_with("--model=opus\n"));
}

#[test]
fn twenty_beads_that_stopped_for_one_reason_take_one_entry() {
    let ids: Vec<String> = (1..=20).map(|n| n.to_string()).collect();
    let lab = Lab::with_tasks(&ids.iter().map(String::as_str).collect::<Vec<_>>());
    lab.cast("echo '# noqa' > $RALPH_BEAD.py; echo 'slow skip' > tests/slow.t; exit", MET);
    lab.run_tasks("--max-iterations 1").exits(5);
    let screen = lab.out("git ralph summary");
    assert!(
        screen.lines().count() < 24 && screen.contains("20 beads: reached 1 iteration"),
        "{screen}"
    );
    for words in [
        "git ralph loop resume --all --add-iterations",
        "[unproven suppresses]",
        "the suite skips 1 test",
    ] {
        assert!(screen.replace('\n', " ").contains(words), "{words}: {screen}");
    }
}
