//! Every route onto a protected branch: a red bead is refused on it, and a green one lands.

use crate::lab::{COUNTED, Lab};

/// What a refusal leaves.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    /// Index, files and HEAD are as they were.
    Untouched,
    /// The refusal names the one command that makes them so.
    OneCommand,
    /// The command itself discards local edits, so there are none to keep.
    Clean,
}

struct Route {
    name: &'static str,
    /// Whether `main` gains a commit of its own first.
    diverged: bool,
    script: &'static str,
    then: Then,
}

const fn route(name: &'static str, diverged: bool, script: &'static str, then: Then) -> Route {
    Route { name, diverged, script, then }
}

use Then::{Clean, OneCommand, Untouched};

/// Bead `x` has two commits, and if it is red the first holds the bug.
const MERGES: &[Route] = &[
    route("fast-forward", false, "git merge ralph/x", Untouched),
    route("--ff-only", false, "git merge --ff-only ralph/x", Untouched),
    route("true merge", true, "git merge ralph/x", Untouched),
    route("--no-ff", false, "git merge --no-ff ralph/x", Untouched),
    route("--no-verify", true, "git merge --no-verify ralph/x", Untouched),
    route("--autostash", true, "git merge --autostash ralph/x", Untouched),
    route("--no-commit", true, "git merge --no-commit ralph/x; git commit -m done", Untouched),
    route("--squash", true, "git merge --squash ralph/x; git commit -m done", Untouched),
    route("octopus", true, "git merge ralph/x side", Untouched),
    route("fast-forwarding pull", false, "git pull . ralph/x", Untouched),
    route("merging pull", true, "git pull --no-rebase . ralph/x", Untouched),
    route("by sha", false, "git merge $(git rev-parse ralph/x)", Untouched),
    route("in part", true, "git merge ralph/x~1", Untouched),
    route("by tag", true, "git tag -am v1 v1 ralph/x; git merge v1", Untouched),
    route("through a copy", false, "git merge copy", Untouched),
    route("through a part", true, "git merge part", Untouched),
    route("through a merge", true, "git merge carrier", Untouched),
];

const OTHERS: &[Route] = &[
    route("cherry-pick", true, "git cherry-pick ralph/x~1", OneCommand),
    route("cherry-pick --ff", false, "git cherry-pick --ff ralph/x~1", Untouched),
    route("am", true, "git format-patch -1 --stdout ralph/x~1 | git am", OneCommand),
    route("rebase", true, "git rebase --autostash ralph/x", OneCommand),
    route("fast-forwarding rebase", false, "git rebase --autostash ralph/x", OneCommand),
    route("reset --hard", false, "git reset --hard ralph/x", Clean),
    route("reset --keep", false, "git reset --keep ralph/x", Untouched),
    route("reset --mixed", false, "git reset ralph/x", Untouched),
    route("reset --soft", false, "git reset --soft ralph/x", Untouched),
    route("checkout -B", true, "git checkout -B main ralph/x", Untouched),
    route("update-ref", true, "git update-ref refs/heads/main ralph/x", Untouched),
    route("update-ref HEAD", false, "git update-ref HEAD ralph/x", Untouched),
    route(
        "a hand-made merge",
        true,
        "git update-ref HEAD $(git commit-tree -p HEAD -p ralph/x -m m ralph/x^{tree})",
        Untouched,
    ),
];

/// These need `main` not to be checked out.
const FROM_ELSEWHERE: &[Route] = &[
    route("branch -f", true, "git branch -f main ralph/x", Untouched),
    route("fetch", false, "git fetch . ralph/x:main", Untouched),
    route("local push", false, "git push --no-verify . ralph/x:main", Untouched),
    route("checkout -B", true, "git checkout -B main ralph/x", Untouched),
];

/// What all routes have in common.
fn stage(lab: &Lab, red: bool) {
    lab.bead("x", if red { "touch one bug" } else { "touch one" }, "true");
    lab.work("x", "echo changed > base.txt");
    // Uncached, to show that one git command verifies once all the same.
    lab.criteria("x", &format!("- command: {COUNTED}\n  cache: false"));
    lab.ok("git branch copy ralph/x; git branch part ralph/x~1
            git switch -qc side; touch side; git add side; git commit -qm side
            git switch -qc carrier; git merge -q ralph/x; git switch -q main");
}

fn prepare(lab: &Lab, route: &Route, elsewhere: bool) {
    if route.script.contains("git commit -m") {
        lab.criteria("x", &format!("- command: {COUNTED}"));
    }
    if route.diverged {
        lab.commit("touch other");
    }
    if elsewhere {
        lab.ok("git switch -q side");
    }
    if route.then != Clean {
        lab.ok("echo mine >> notes.txt; touch untracked");
    }
}

fn play(routes: &[Route], elsewhere: bool, make: fn() -> Lab) {
    let lab = make();
    stage(&lab, true);
    let with_red = lab.save();
    for route in routes {
        with_red.restore();
        prepare(&lab, route, elsewhere);
        let before = lab.snapshot();
        let refused =
            lab.sh(route.script).fails().says("git-ralph refused").never_says("RALPH_SKIP");
        if route.then == OneCommand {
            lab.ok(&refused.suggestion());
        }
        assert_eq!(lab.snapshot(), before, "{}: {refused:?}", route.name);
    }

    let lab = make();
    stage(&lab, false);
    let with_green = lab.save();
    for route in routes {
        with_green.restore();
        prepare(&lab, route, elsewhere);
        let landed = lab.ok(route.script);
        lab.ok("git cat-file -e main:one");
        assert_eq!(lab.runs(), 1, "{}: {landed:?}", route.name);
    }
}

fn linked() -> Lab {
    Lab::gated().linked()
}

#[test]
fn merges_from_the_main_worktree() {
    play(MERGES, false, Lab::gated);
}

#[test]
fn merges_from_a_linked_worktree() {
    play(MERGES, false, linked);
}

#[test]
fn other_routes_from_the_main_worktree() {
    play(OTHERS, false, Lab::gated);
    play(FROM_ELSEWHERE, true, Lab::gated);
}

#[test]
fn other_routes_from_a_linked_worktree() {
    play(OTHERS, false, linked);
    play(FROM_ELSEWHERE, true, linked);
}

#[test]
fn a_conflicted_merge_is_judged_as_resolved_and_backing_out_keeps_local_edits() {
    for (merge, commit) in [
        ("merge", "commit -m m"),
        ("merge", "commit -nam m"),
        ("merge --squash", "commit -m m"),
        ("merge --squash", "commit -am m"),
        ("cherry-pick", "commit -am m"),
    ] {
        let lab = Lab::gated();
        lab.bead("x", "echo theirs > base.txt; touch bug", COUNTED);
        lab.commit("echo ours > base.txt");
        lab.ok("echo mine >> notes.txt");
        let before = lab.snapshot();
        let resolve =
            format!("git {merge} ralph/x | grep CONFLICT; echo both > base.txt; git add base.txt");
        let refused = lab.sh(&format!("{resolve}; git {commit}")).fails().says("git-ralph refused");
        lab.ok(&format!("grep both base.txt; {}", refused.suggestion()));
        assert_eq!(lab.snapshot(), before, "{refused:?}");
        lab.ok(&format!("{resolve}; git rm -qf bug; git {commit}")).passes(1);
        assert_eq!(
            lab.out("git show main:base.txt; git rev-list --count --first-parent main"),
            "both\n3"
        );
    }
}

#[test]
fn a_merge_whose_result_was_not_foreseen_is_judged_as_it_is() {
    let lab = Lab::gated();
    lab.bead("x", "touch feature", "test -e feature");
    let refused = lab.sh("git merge -s ours ralph/x").fails();
    lab.sh("git commit --no-edit").fails().says("git-ralph refused the update of main");
    lab.ok(&refused.suggestion());
    lab.sh("git merge --no-ff --no-commit ralph/x; git rm -qf feature; git commit -nm m").fails();
    assert_eq!(lab.out("git rev-list --count main"), "1");
}

#[test]
fn a_late_refusal_of_a_fast_forward_puts_the_files_back() {
    let lab = Lab::gated();
    lab.red("x");
    // A hook manager that filters out `ORIG_HEAD` leaves only the late refusal.
    lab.ok("sed \"s/ | \\*' ORIG_HEAD'//\" .git/hooks/reference-transaction > ~/hook; cat ~/hook > .git/hooks/reference-transaction");
    lab.ok("echo mine >> notes.txt; touch staged; git add staged");
    let before = lab.snapshot();
    lab.sh("git merge ralph/x").fails().says("are put back");
    assert_eq!(lab.snapshot(), before);
}

#[test]
fn a_stack_is_judged_from_the_top_down_but_never_from_the_bottom_up() {
    let lab = Lab::gated();
    lab.green("lower");
    lab.ok("git ralph start upper --from ralph/lower");
    lab.bead("upper", "touch upper", "false");
    lab.work("lower", "touch more");
    lab.ok("git -C .worktrees/ralph-upper rebase -q ralph/lower; git merge ralph/lower")
        .never_says("upper");
    lab.holds("lower");

    lab.red("base");
    lab.ok("git ralph start top --from ralph/base");
    lab.bead("top", "touch top", "true");
    lab.work("base", "touch ahead");
    lab.sh("git merge ralph/top").fails().says("Criteria of base");
    lab.sh("git ralph merge top").exits(1);
}

#[test]
fn merging_a_shared_branch_never_judges_the_beads_forked_from_it() {
    let lab = Lab::gated();
    lab.remote();
    lab.ok("git switch -qc develop");
    lab.commit("touch d1");
    lab.ok("git branch ralph/idle; git switch -qc ralph/plain; touch bug; git add bug; git commit -qm bug; git switch -q develop; git ralph start x --from develop");
    lab.red("x");
    lab.commit("touch d2");
    lab.ok("git -C .worktrees/ralph-x merge -q develop; git push -q --no-verify origin develop ralph/x ralph/plain");
    lab.commit("touch d3");
    lab.ok("git push -q origin develop; git switch -q main; git merge develop")
        .never_says("[verify]");
    lab.ok("git clone -q ~/origin.git ~/clone; cd ~/clone; git ralph install; git merge origin/develop").never_says("[verify]");
    lab.sh("cd ~/clone; git merge origin/ralph/x~1").fails().says("x has no spec");
}

#[test]
fn a_bead_is_known_by_its_commits_even_without_a_reflog() {
    let lab = Lab::gated();
    lab.red("x");
    lab.work("x", "touch more");
    lab.ok("git branch copy ralph/x; git branch part ralph/x~1; rm -r .git/logs");
    for name in ["copy", "part"] {
        lab.sh(&format!("git merge {name}")).fails().says("VERIFICATION FAILED");
    }
}

#[test]
fn further_protected_branches_are_gated_from_their_creation() {
    let lab = Lab::gated();
    lab.config("protected = ['release/*']\n");
    lab.red("x");
    lab.sh("git branch release/1 ralph/x").fails().says("VERIFICATION FAILED");
    lab.ok("git switch -qc release/1");
    lab.sh("git merge ralph/x").fails().says("VERIFICATION FAILED");
    lab.sh("git ralph merge x").exits(1).says("VERIFICATION FAILED");
    lab.ok("git switch -q main; echo 'protected = [' > .ralph.toml; git commit -qam typo");
    lab.sh("git branch -f release/1 ralph/x").fails().says("VERIFICATION FAILED");
}

#[test]
fn a_deleted_target_cannot_come_back_as_a_red_bead() {
    let lab = Lab::gated();
    lab.red("x");
    lab.ok("git switch -qc parked; git branch -D main");
    lab.sh("git branch main ralph/x").fails().says("VERIFICATION FAILED");
    lab.ok("git branch main parked");
    assert_eq!(lab.rev("main"), lab.rev("parked"));
}

#[test]
fn repository_wide_criteria_hold_for_any_merge_but_not_for_plain_commits() {
    let lab = Lab::gated();
    lab.config(&format!("[[criteria]]\ncommand = '{COUNTED}'\n"));
    lab.ok("git switch -qc plain; touch bug; git add bug; git commit -qm bug; git switch -q main");
    for merge in ["merge", "merge --no-ff", "merge --squash", "ralph merge"] {
        lab.sh(&format!("git {merge} plain")).fails().says("VERIFICATION FAILED");
    }
    lab.runs();
    lab.commit("touch bug");
    assert_eq!(lab.runs(), 0);
}

#[test]
fn the_override_covers_one_command_and_is_recorded_once() {
    let lab = Lab::gated();
    lab.remote();
    lab.red("x");
    lab.sh("RALPH_SKIP= git merge ralph/x").fails();
    lab.sh("RALPH_SKIP=please git ralph merge x").exits(1);
    lab.ok("RALPH_SKIP='the site is down' git merge --no-ff ralph/x");
    assert_eq!(lab.ok("git ralph log x").stdout.matches("the site is down").count(), 1);
    lab.sh("git push").fails();
    lab.ok("RALPH_SKIP='ship it' git push; git ralph log").says("ship it");
}

#[test]
fn the_routes_that_no_hook_sees_are_caught_at_the_push() {
    for route in [
        "git -c core.hooksPath=/dev/null merge ralph/x",
        "git switch -qc parked; git branch -C ralph/x main",
    ] {
        let lab = Lab::gated();
        lab.remote();
        lab.red("x");
        lab.ok(route);
        lab.sh("git push origin main").fails().says("VERIFICATION FAILED");
    }
}
