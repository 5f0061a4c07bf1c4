//! The gate after commits, files or the target itself have been given new names.

use crate::lab::Lab;

/// Gives the unpushed commits of `main` new ids.
const PULL: &str = "git clone -q ~/origin.git ~/mate; (cd ~/mate; touch theirs; git add .; git commit -qm theirs; git push -q); git pull -q --rebase";

#[test]
fn the_copy_of_a_one_commit_bead_is_no_plain_commit() {
    for route in [
        "git checkout -B main",
        "git branch -f main HEAD",
        "git update-ref refs/heads/main HEAD",
        "git switch -q main; git reset --hard $copy",
        "git switch -q main; git format-patch -1 --stdout ralph/x | git am",
    ] {
        let lab = Lab::gated();
        lab.red("x");
        lab.commit("touch later");
        let before = lab.rev("main");
        let run = lab.sh(&format!("git switch -q --detach ralph/x; git rebase -q main; copy=$(git rev-parse HEAD); {route}"));
        let run = run.fails().says("VERIFICATION FAILED");
        assert_eq!(lab.rev("main"), before);
        if route.ends_with("git am") {
            lab.ok(&format!("{}; test ! -e bug", run.suggestion()));
        }
    }
}

#[test]
fn a_pull_with_rebase_does_not_bring_landed_beads_back_to_be_judged() {
    let lab = Lab::gated();
    lab.remote();
    lab.bead("a", "echo a > a", "test -f a");
    lab.ok("git ralph merge a");
    lab.commit("git mv a renamed");
    lab.green("c");
    lab.ok(PULL);
    lab.ok("git reset -q --hard ORIG_HEAD; git pull -q --rebase; git push -q origin main ralph/c")
        .never_says("bead: a");
    lab.ok("git ralph merge c; test ! -e a").says("LANDED: c").never_says("Criteria of a");
    lab.ok("git cat-file -e main:c.txt; git -C ~/origin.git cat-file -e main:renamed");
}

#[test]
fn a_pull_with_rebase_does_not_bring_back_a_bead_whose_lines_have_changed_since() {
    let lab = Lab::gated();
    lab.remote();
    lab.bead("a", "echo old > a", "grep old a");
    lab.ok("git ralph merge a");
    lab.commit("echo new > a");
    lab.green("c");
    lab.ok(PULL);
    lab.ok("git reset -q --hard ORIG_HEAD; git pull -q --rebase; git push -q origin main ralph/c")
        .never_says("bead: a");
    lab.ok("git ralph merge c; grep new a").says("LANDED: c").never_says("Criteria of a");
    lab.ok("git cat-file -e main:c.txt; git -C ~/origin.git show main:a | grep new");
}

#[test]
fn a_bead_does_not_answer_for_the_targets_own_rebased_edit_of_the_config() {
    let lab = Lab::gated();
    let config = |first: &str, last: &str| lab.config(&format!("# {first}\n\n\n\n\n# {last}\n"));
    config("one", "one");
    lab.remote();
    config("two", "one");
    lab.green("x");
    lab.green("y");
    lab.ok(PULL);
    config("two", "two");
    lab.ok("git ralph verify x").passes(1);
    // Once the target has undone the edit, the bead would bring it back.
    config("one", "two");
    lab.sh("git ralph merge y").exits(1).says(".ralph.toml");
}

#[test]
fn beads_that_forked_before_the_target_was_rewritten_are_judged_apart() {
    for rewrite in [PULL, "git commit -q --amend -m reworded"] {
        let lab = Lab::gated();
        lab.remote();
        lab.commit("touch unpushed");
        lab.ok("git ralph start idle; git ralph spec add idle false");
        lab.bead("older", "touch older", "false");
        lab.green("newer");
        lab.ok(rewrite);
        lab.lands("newer", "git ralph merge newer").passes(1);
        lab.sh("git merge ralph/older").fails().says("VERIFICATION FAILED");
    }
}

#[test]
fn work_that_was_moved_from_the_target_to_a_bead_is_that_beads() {
    for removal in ["git reset -q --hard HEAD~", "git rebase -q --onto HEAD~ HEAD main"] {
        let lab = Lab::gated();
        lab.commit("touch misplaced");
        lab.ok("git branch ralph/moved; git ralph spec add moved false");
        lab.ok(removal);
        lab.ok("git ralph start above --from ralph/moved");
        lab.green("above");
        lab.sh("git ralph merge above").exits(1).says("blocked by moved");
    }
}

#[test]
fn protect_follows_a_rename_on_the_target() {
    let lab = Lab::gated();
    lab.commit("mkdir tests; seq 50 > tests/t.sh");
    lab.config("protect = ['acceptance/']\n");
    lab.bead("edits", "echo 'exit 0' >> tests/t.sh", "true");
    lab.green("innocent");
    lab.commit("git mv tests acceptance");
    lab.sh("git ralph merge edits").exits(1).says("acceptance/t.sh");
    lab.sh("git merge ralph/edits").fails().says("acceptance/t.sh");
    lab.lands("innocent", "git ralph merge innocent").passes(1);
}

#[test]
fn the_target_is_followed_from_master_to_main() {
    let mut lab = Lab::init("-b master");
    lab.ok("git clone -q . ~/clone");
    lab.repo = lab.home.join("clone");
    lab.ok("git ralph install");
    lab.red("x");
    lab.sh("git branch -m master main; git merge ralph/x").fails().says("VERIFICATION FAILED");
    lab.ok("git branch -q master origin/master; git reflog expire --expire=now --all; git ralph doctor").says("main is protected");
}

#[test]
fn a_refusal_names_only_the_beads_that_failed() {
    let lab = Lab::gated();
    lab.red("below");
    lab.ok("git ralph start above --from ralph/below");
    lab.bead("above", "touch above", "true");
    lab.sh("git merge ralph/above").fails().says("a required criterion of below failed");
}

#[test]
fn a_reverted_bead_is_judged_again_when_git_cannot_tell_what_it_brings() {
    for (obstacle, edit) in
        [("git config merge.broken.name broken", "s/^9$/nine/"), (":", "s/^1$/uno/")]
    {
        let lab = Lab::gated();
        lab.commit("seq 9 > list; echo 'list merge=broken' > .gitattributes");
        lab.bead("a", "sed -i.old s/^1$/one/ list; rm list.old", "test ! -e later");
        lab.ok("git ralph merge a --squash; git revert --no-edit HEAD");
        lab.commit(&format!("sed -i.old '{edit}' list; rm list.old; touch later"));
        let before = lab.rev("main");
        let merge = "git commit-tree -p main -p ralph/a -m m $(git write-tree)";
        lab.ok(&format!("{obstacle}; git checkout ralph/a -- list"));
        lab.sh(&format!("git update-ref HEAD $({merge})")).fails().says("VERIFICATION FAILED");
        assert_eq!(lab.rev("main"), before);
    }
}
