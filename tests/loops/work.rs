//! What an agent does to its worktree, its branch and its criteria.

use serde_json::json;

use super::{BUSY, FINISHED, PLACE, PROMISE};
use crate::lab::Lab;

#[test]
fn editing_the_spec_changes_nothing_and_is_reported() {
    let lab = Lab::looping(&format!(
        "(cd ~/repo; unset RALPH_ROLE; git ralph spec remove a; git ralph spec add a false)\n{BUSY}; [ $RALPH_ITERATION = 2 ] && touch finished; {PROMISE}"
    ));
    lab.ok("git ralph loop start a --merge").says("SPEC_CHANGED: a\nLANDED: a");
    assert_eq!(lab.calls(), "1 2");
    lab.ok(FINISHED);
}

#[test]
fn a_change_to_a_protected_path_fails_until_it_is_undone() {
    for edit in ["", "git switch -qc side; trap 'git commit -qam weaken' EXIT;"] {
        let lab = Lab::looping(&format!(
            "case $RALPH_ITERATION in 1) {BUSY};; 2) {edit} echo weak > base.txt; touch finished;; 3) {BUSY};; *) echo base > base.txt;; esac; {PROMISE}"
        ));
        lab.task_with(
            "a",
            &format!("protect: [base.txt]\nacceptance_criteria:\n- command: {FINISHED}"),
        );
        lab.ok("git ralph loop start a");
        assert_eq!(lab.calls(), "1 2 3 4");
        assert!(lab.prompt(4).contains("changes protected paths: base.txt"));
    }
}

#[test]
fn the_loop_outlives_git_clean_and_edits_to_its_config() {
    let lab = Lab::new();
    lab.configure(&json!({}));
    lab.agent(&format!(
        "git clean -qfdx; git -C ~/repo clean -qfdx; {BUSY}; [ $RALPH_ITERATION = 2 ] && touch finished; {PROMISE}"
    ));
    lab.sh("git ralph loop start --max-iterations 1").exits(5);
    lab.ok("test ! -e .ralph; git ralph loop resume --add-iterations 1");
    assert!(lab.prompt(2).contains("Finish the job."));
}

#[test]
fn an_agents_own_commits_are_progress_and_empty_ones_are_not() {
    let lab = Lab::looping(
        "[ $RALPH_ITERATION -gt 4 ] || touch step-$RALPH_ITERATION; git add -A; git commit -q --allow-empty -m own",
    );
    lab.sh("git ralph loop start a").exits(5).says("Stalled");
    assert_eq!(lab.calls(), "1 2 3 4 5 6 7");
    assert_eq!(lab.loop_of("a")["iterations"][3]["files_changed"], json!(["step-4"]));
}

#[test]
fn old_dirt_is_kept_and_is_no_progress() {
    let lab = Lab::looping("");
    lab.ok(&format!("git ralph start a; echo mine > {PLACE}/draft"));
    lab.sh("git ralph loop start a").exits(5).says("Stalled");
    assert_eq!(lab.calls(), "1 2 3");
    assert_eq!(lab.out("git show ralph/a:draft"), "mine");
}

#[test]
fn work_that_left_the_branch_is_committed_on_it() {
    for leave in [
        "git switch -q --detach",
        "git switch -qc other",
        "git switch -qc new; touch own; git add own; git commit -qm own",
        "git checkout -q --orphan lost",
    ] {
        let lab = Lab::looping(&format!(
            "if [ $RALPH_ITERATION = 1 ]; then {BUSY}; else {leave}; touch finished; fi; {PROMISE}"
        ));
        lab.ok("git branch other; git ralph loop start a --max-iterations 2");
        lab.ok(&format!("cd {PLACE}; test -e steps -a -e finished -a -e base.txt"));
        assert_eq!(lab.out(&format!("git -C {PLACE} status -sb")), "## ralph/a", "{leave}");
        assert_eq!(lab.rev("other"), lab.rev("main"));
    }
}

#[test]
fn a_file_that_is_ignored_does_not_count_since_the_commit_is_judged() {
    let lab = Lab::looping(&format!("echo finished > .gitignore; touch finished; {PROMISE}"));
    lab.sh("git ralph loop start a --max-iterations 1").exits(5).says("(0/1 criteria)");
}

#[test]
fn a_setup_that_the_agent_broke_goes_back_to_it() {
    let lab = Lab::looping(&format!(
        "touch finished broken; [ $RALPH_ITERATION = 2 ] && rm broken; {PROMISE}"
    ));
    lab.config("setup = \"test ! -e broken || { echo no such package; false; }\"");
    lab.ok("git ralph loop start a");
    assert!(lab.prompt(2).contains("```\nno such package\n```"));
}

#[test]
fn a_file_that_was_copied_in_is_never_committed() {
    let lab = Lab::looping(&format!("test -e .env && rm .gitignore && touch finished; {PROMISE}"));
    lab.ok("echo .env > .gitignore; echo secret > .env");
    lab.config("copy = [\".env\"]");
    lab.ok("git ralph loop start a");
    assert_eq!(lab.out("git diff --name-only main ralph/a"), ".gitignore\nfinished");
}

#[test]
fn a_worktree_that_lost_its_git_file_never_commits_in_the_checkout_around_it() {
    let lab = Lab::looping(&format!("touch finished; rm .git; git add -A; {PROMISE}"));
    lab.ok("touch private; git ralph loop start a; git cat-file -e ralph/a:finished");
    assert_eq!(lab.out("git status -s"), "?? private");
    lab.assert_complete("a");
}

#[test]
fn a_repository_inside_the_worktree_goes_back_to_the_agent() {
    for commit in ["", "git -C app add .; git -C app commit -qm scaffold"] {
        let lab = Lab::looping(&format!(
            "if [ -e app ]; then rm -rf app/.git; else git init -q app; touch app/x finished; {commit}\nfi; {PROMISE}"
        ));
        lab.ok("git ralph loop start a --merge; test -f app/x");
        assert!(lab.prompt(2).contains("a git repository of its own"));
    }
}

#[test]
fn a_link_from_a_keep_path_out_of_the_worktree_is_not_committed() {
    for own_commit in ["", "git add -A; git commit -qm mine"] {
        let lab = Lab::looping(&format!(
            "ln -s ~/repo/node_modules node_modules; ln -s ../../gone .venv; ln -s /usr/bin elsewhere
            mkdir in by; touch in/file; ln -s ../in by/target; ln -s ../elsewhere in/target
            touch finished; {own_commit}
            {PROMISE}"
        ));
        lab.commit("echo node_modules/ > .gitignore; mkdir node_modules; touch node_modules/mine");
        lab.ok("git ralph loop start a --merge").says("not committing").says("LANDED: a");
        assert_eq!(lab.out("git ls-files -s | grep ^120000 | cut -f2"), "by/target\nelsewhere");
        lab.ok(&format!("test -e node_modules/mine -a -L {PLACE}/node_modules"));
    }
}

#[test]
fn a_worktree_that_a_person_has_moved_off_its_branch_is_left_alone() {
    let lab = Lab::looping(BUSY);
    lab.sh("git ralph loop start a --max-iterations 1").exits(5);
    lab.ok(&format!("cd {PLACE}; git switch -q --detach; touch mine"));
    let run =
        lab.sh("git ralph loop resume a --add-iterations 1").exits(2).says("has left ralph/a");
    assert_eq!(lab.out(&format!("git -C {PLACE} status -s")), "?? mine");
    lab.ok(run.stderr.split('`').find(|part| part.contains(" switch ")).unwrap());
    lab.sh("git ralph loop resume a").exits(5);
}

#[test]
fn an_agent_starts_with_what_cargo_built_for_the_gate_and_gives_nothing_back() {
    let lab = Lab::looping(&format!(
        "cat target/debug/deps/* > ~/found; echo spoilt > target/debug/deps/*; touch finished; {PROMISE}"
    ));
    let library = "target/debug/deps/libdep-0123456789abcdef.rlib";
    lab.commit("touch Cargo.toml; echo /target > .gitignore");
    lab.bead("first", "touch f", &format!("mkdir -p target/debug/deps; echo built > {library}"));
    lab.ok("git ralph merge first; sleep 0.05; git ralph loop start a");
    assert_eq!(lab.out(&format!("cat ~/found .worktrees/ralph-gate-1/{library}")), "built\nbuilt");
}

#[test]
fn several_loops_in_a_pipe_print_a_line_for_each_event() {
    let lab = Lab::looping(&format!("touch finished $RALPH_BEAD; {PROMISE}"));
    lab.task("b", "test -e b");
    let run = lab
        .ok("git ralph loop start a b --merge")
        .says("[loop] a: iteration 1, all pass")
        .says("[loop] b: landed as");
    assert_eq!(run.stdout.lines().count(), 6, "{run:?}");
}

#[test]
fn a_setup_that_fails_on_the_target_too_costs_one_iteration() {
    let lab = Lab::looping(&format!("touch finished; {PROMISE}"));
    lab.config("setup = 'exit 3'");
    lab.sh("git ralph loop start a")
        .exits(1)
        .says("main fails in the same way without this bead: setup");
    assert_eq!(lab.calls(), "1");
}
