//! Whether a bead has landed is asked of the target each time.

use crate::lab::Lab;

#[test]
fn a_bead_that_a_reset_took_away_is_shown_and_lands_again_only_when_named() {
    for how in ["", "--squash --cleanup"] {
        let lab = Lab::new();
        lab.green("x");
        lab.ok(&format!("git ralph merge x {how}; git reset -q --hard HEAD~1"));
        lab.ok("git ralph status").says("x landed, but main no longer holds it");
        lab.ok("git ralph merge --all; test ! -e x.txt");
        let summary = lab.ok("git ralph summary --format json").json();
        assert_eq!(summary["beads"][0]["outcome"], "taken_back");
        lab.ok(summary["needs_you"][0]["command"].as_str().unwrap());
        lab.ok("test -e x.txt; git ralph summary").says("Nothing needs you");
    }
}

#[test]
fn a_dropped_bead_that_now_fails_is_not_told_to_merge_again() {
    let lab = Lab::new();
    lab.bead("x", "touch x", "test ! -e rival");
    lab.ok("git ralph merge x; git reset -q --hard HEAD~1");
    lab.commit("touch rival");
    lab.sh("git ralph merge x").exits(1).never_says("git ralph merge x`");
    lab.ok("git ralph summary").says("it now fails test").says("git ralph log x --output");
}

#[test]
fn dropped_work_that_comes_back_under_another_bead_is_judged() {
    for how in ["--cleanup", "--squash", "--no-ff --cleanup", "--squash --cleanup"] {
        let lab = Lab::gated();
        lab.bead("first", "touch first", "test ! -e rival");
        lab.ok(&format!("git ralph merge first {how}"));
        lab.green("second");
        lab.ok("git reset -q --hard HEAD~1");
        lab.commit("touch rival");
        lab.sh("git ralph merge second").exits(1).says("first");
        lab.sh("git merge --no-edit ralph/second").fails();
        lab.ok("git -C .worktrees/ralph-second rebase -q main");
        lab.sh("git ralph merge second").exits(1);
        lab.ok("test ! -e first");
    }
}

#[test]
fn a_dropped_commit_makes_no_sibling_bring_another() {
    for dropped in ["git ralph merge --no-ff first", "git commit -q --allow-empty -m mine"] {
        let lab = Lab::new();
        lab.green("first");
        lab.ok(dropped);
        lab.red("red");
        lab.green("green");
        lab.ok("git reset -q --hard HEAD~1");
        lab.lands("green", "git ralph merge green");
    }
}

#[test]
fn a_bead_that_was_squashed_without_the_gate_has_landed_but_not_one_that_another_bead_copied() {
    let lab = Lab::new();
    lab.green("x");
    lab.bead("twin", "echo work > y.txt", "false");
    lab.green("y");
    lab.ok("git ralph verify x; git ralph merge y; git merge -q --squash ralph/x; git commit -qm 'Add x (#1)'");
    lab.commit("git mv x.txt moved.txt");
    let open = || lab.ok("git ralph status --format json").json();
    assert_eq!(open()["beads"].as_array().unwrap().len(), 1);
    assert_eq!(open()["beads"][0]["bead"], "twin");
    lab.ok("git worktree remove .worktrees/ralph-x; git branch -D ralph/x");
    assert_eq!(open()["planned"], serde_json::json!([]));
}

#[test]
fn an_empty_bead_that_fails_blocks_nobody() {
    let lab = Lab::new();
    lab.ok("git ralph start empty; git ralph spec add empty false; ! git ralph verify empty");
    lab.green("x");
    lab.ok("git ralph status").never_says("blocked by");
}

#[test]
fn a_failed_landing_leaves_what_the_user_staged() {
    for command in ["git merge --no-ff --no-commit ralph/x", "git checkout ralph/x -- x.txt"] {
        let lab = Lab::new();
        lab.bead("x", "touch x.txt", &format!("git -C ~/repo {}", &command[4..]));
        lab.sh("git ralph merge x").exits(2).says("staged changes");
        assert_eq!(lab.out("git diff --cached --name-only"), "x.txt");
    }
}

#[test]
fn an_old_journal_takes_nothing_back_once_the_user_has_worked_there() {
    let lab = Lab::new();
    lab.bead("x", "printf 'one\\ndebug\\n' > new.txt", "true");
    lab.green("y");
    lab.script(".git/hooks/post-merge", "rm $0; kill -KILL $(cat ~/pid)");
    lab.sh("echo $$ > ~/pid; exec git-ralph merge x").fails();
    lab.ok("git reset -q HEAD~1; echo one > new.txt; git ralph merge y");
    assert_eq!(lab.out("cat new.txt"), "one");
}

#[test]
fn red_beads_whose_commands_have_one_text_are_found_in_one_round() {
    let lab = Lab::new();
    lab.config("[[criteria]]\ntype = 'test'\ncommand = 'echo >> ~/suite'\n");
    for number in 0..6 {
        let file = if number % 2 == 0 { "txt" } else { "wrong" };
        lab.bead(
            &format!("b{number}"),
            &format!("touch b{number}.{file}"),
            "test -e $RALPH_BEAD.txt",
        );
    }
    assert_eq!(lab.sh("git ralph merge --all").exits(1).stdout.matches("\nLANDED:").count(), 3);
    assert_eq!(lab.trace("suite").lines().count(), 2);
}

#[test]
fn a_target_may_have_an_equals_sign_in_its_name() {
    let lab = Lab::new();
    lab.ok("git switch -qc release/v=2; git config ralph.target release/v=2");
    lab.green("x");
    lab.ok("git ralph merge x; test -e x.txt");
}

#[test]
fn reverted_work_that_comes_back_under_another_bead_is_judged() {
    for how in ["", "--squash --cleanup"] {
        for again in ["cherry-pick $(cat ~/tip)", "cherry-pick main~2", "revert --no-edit main~1"] {
            let lab = Lab::gated();
            lab.bead("first", "echo 1 > first", "test ! -e rival");
            lab.ok("git rev-parse ralph/first > ~/tip");
            lab.ok(&format!("git ralph merge first {how}; git revert --no-edit HEAD"));
            lab.commit("touch rival");
            lab.green("second");
            lab.ok(&format!("git -C .worktrees/ralph-second {again}"));
            lab.sh("git ralph merge second").exits(1).says("first");
            lab.sh("git merge --no-edit ralph/second").fails();
            lab.ok("git reset -q --hard; test ! -e first");
            lab.commit("rm rival");
            lab.ok("git ralph merge second; test -e first");
            lab.ok("git ralph summary").says("Nothing needs you");
        }
    }
}

#[test]
fn of_a_stack_that_was_taken_back_only_the_bead_whose_work_returns_is_judged() {
    for how in ["--rebase", "--ff-only"] {
        for take_back in ["reset -q --hard HEAD~2", "revert --no-edit HEAD HEAD~1"] {
            let lab = Lab::gated();
            if how == "--rebase" {
                lab.ok("git ralph start lower");
                lab.commit("touch meanwhile");
            }
            lab.bead("lower", "echo 1 > lower", "test -e lower");
            lab.ok("git branch ralph/upper ralph/lower");
            lab.bead("upper", "echo 2 > upper", "test -e upper && test ! -e rival");
            lab.ok("git rev-parse ralph/lower > ~/lower");
            lab.ok(&format!("git ralph merge upper {how} --cleanup; git rev-parse main > ~/upper"));
            lab.ok(&format!("git {take_back}"));
            lab.commit("touch rival");

            lab.green("again");
            lab.ok("git -C .worktrees/ralph-again cherry-pick $(cat ~/lower)");
            lab.ok("git ralph merge again; test -e lower").never_says("upper");
            lab.green("more");
            lab.ok("git -C .worktrees/ralph-more cherry-pick $(cat ~/upper)");
            lab.sh("git ralph merge more").exits(1).says("blocked by upper");
        }
    }
}

#[test]
fn a_commit_stays_the_lower_beads_when_a_dropped_landing_had_only_carried_it() {
    let lab = Lab::new();
    lab.green("lower");
    lab.ok("git branch ralph/upper ralph/lower");
    lab.bead("upper", "touch upper", "test -e upper");
    lab.ok("git ralph merge lower --squash; git ralph merge upper --cleanup");
    lab.ok("git reset -q --hard HEAD~2");
    lab.lands("lower", "git ralph merge lower").never_says("upper");
}

#[test]
fn a_damaged_record_does_not_let_dropped_work_return_unjudged() {
    for dropped in ["git reset -q --hard HEAD~1", "git revert --no-edit HEAD"] {
        let lab = Lab::new();
        lab.bead("first", "touch first", "test ! -e rival");
        lab.ok("git ralph merge first --squash --cleanup; git tag landed");
        lab.ok(&format!(
            "{dropped}; for record in .git/ralph/beads/*; do echo '{{' > $record; done"
        ));
        lab.commit("touch rival");
        lab.green("other");
        lab.lands("other", "git ralph merge other");
        lab.bead("second", "git cherry-pick landed; touch second", "true");
        lab.sh("git ralph merge second").exits(2).says("the record of first");
        lab.ok("test ! -e first");
    }
}

#[test]
fn a_landing_that_was_amended_on_the_target_is_still_held() {
    let lab = Lab::new();
    lab.green("x");
    lab.ok("git ralph merge x --squash");
    lab.ok("for word in better best; do echo $word > x.txt; git commit -qa --amend -m $word; done");
    lab.ok("git ralph status").never_says("no longer holds");
    lab.ok("git ralph merge x; grep -q best x.txt");
    lab.ok("git reset -q --hard HEAD~1; git ralph status").says("no longer holds");
}
