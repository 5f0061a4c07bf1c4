//! `merge` of one bead.

use crate::lab::unprivileged;
use crate::lab::{COUNTED, Lab, NO_BUG};

#[test]
fn a_red_bead_is_refused_and_lands_once_it_is_green() {
    Lab::in_both(Lab::gated, |lab| {
        lab.red("beads-123");
        let before = lab.snapshot();
        lab.sh("git ralph merge beads-123").exits(1).ends_with("NOT_LANDED: beads-123 failed");
        assert_eq!(lab.snapshot(), before);
        lab.work("beads-123", "rm bug");
        let tip = lab.rev("ralph/beads-123");
        lab.ok("git ralph merge beads-123")
            .ends_with(&format!("VERIFICATION PASSED\nLANDED: beads-123 {tip}"));
        assert_eq!(
            lab.out("git rev-parse main; git status --porcelain; cat beads-123.txt"),
            format!("{tip}\nwork")
        );
        lab.ok("git ralph merge beads-123")
            .says("already landed")
            .ends_with(&format!("LANDED: beads-123 {tip}"));
        assert_eq!(lab.runs(), 2);
    });
}

#[test]
fn each_strategy_lands_the_very_commit_that_it_verified() {
    for (flag, diverged, subjects) in [
        ("", true, "Merge branch 'ralph/x' into main|change|base"),
        ("--no-ff", false, "Merge branch 'ralph/x' into main|base"),
        ("--ff-only", false, "work on x|work on x|base"),
        ("--squash", true, "Land x|change|base"),
        ("--rebase", true, "work on x|work on x|change|base"),
    ] {
        let lab = Lab::gated();
        lab.bead(
            "x",
            "export GIT_AUTHOR_NAME=Agent; touch one",
            "git rev-parse HEAD > ~/judged; test -e one -a -e two",
        );
        lab.work("x", "export GIT_AUTHOR_NAME=Agent; touch two");
        if diverged {
            lab.commit("touch other");
        }
        lab.ok(&format!("git ralph merge x {flag}"));
        assert_eq!(
            lab.out("git log --first-parent --format=%s").replace('\n', "|"),
            subjects,
            "{flag}"
        );
        assert_eq!(lab.trace("judged").trim(), lab.rev("main"));
        assert_eq!(lab.out("git log -1 --format=%an") == "Agent", subjects.starts_with("work"));
        lab.commit("echo later > one");
        lab.ok("git ralph merge x").says("already landed");
    }
}

#[test]
fn a_squashed_bead_stays_landed_after_a_rebasing_pull_and_can_take_more_work() {
    let lab = Lab::gated();
    lab.remote();
    lab.green("x");
    lab.ok("git ralph merge --squash x");
    lab.ok("git clone -q ~/origin.git ~/other; cd ~/other; touch theirs; git add .; git commit -qm theirs; git push -q");
    lab.ok("git pull -q --rebase; git ralph merge x").says("already landed");
    lab.work("x", "echo second > x.txt");
    lab.ok("git ralph merge --squash x; grep -qx second x.txt; git push -q").passes(1);
}

#[test]
fn a_rebase_that_would_drop_a_merges_changes_is_refused() {
    let lab = Lab::new();
    lab.green("x");
    lab.commit("touch other");
    lab.work("x", "git merge -q --no-commit main; touch slipped-in");
    lab.sh("git ralph merge --rebase x").exits(2).says("would drop changes");
}

#[test]
fn bad_input_is_explained_and_changes_nothing() {
    let lab = Lab::gated();
    lab.work("specless", "touch s");
    lab.bead("clashing", "echo theirs > base.txt", "true");
    lab.bead("blocked", "echo theirs > notes.txt", COUNTED);
    lab.bead("over-ignored", "echo theirs > .env", COUNTED);
    lab.green("twin");
    lab.commit("echo ours > base.txt; echo .env > .gitignore");
    lab.ok("git ralph start idle; git ralph spec add idle true; git branch twin; echo mine >> notes.txt; echo secret > .env");
    lab.ok("git branch plain $(git commit-tree -p main -m plain ralph/twin^{tree})");
    let before = lab.snapshot();
    for (args, cause, reason) in [
        ("nope", "there is no branch ralph/nope or nope", "error"),
        ("specless", "specless has no spec", "error"),
        ("plain", "plain has no spec", "error"),
        ("clashing", "conflicts with main in base.txt", "conflict"),
        ("clashing --rebase", "conflicts with main in base.txt", "conflict"),
        ("clashing --ff-only", "cannot be fast-forwarded", "error"),
        ("blocked", "would overwrite local changes", "error"),
        ("over-ignored", "would overwrite local changes", "error"),
        ("idle", "has no commits that main lacks", "error"),
        ("twin", "differ", "error"),
        ("main", "protected branch", "error"),
        ("blocked --into nowhere", "no local branch nowhere", "error"),
    ] {
        let bead = args.split(' ').next().unwrap();
        lab.sh(&format!("git ralph merge {args}"))
            .exits(2)
            .says(cause)
            .says("hint: ")
            .ends_with(&format!("NOT_LANDED: {bead} {reason}"));
    }
    assert_eq!((lab.snapshot(), lab.out("cat .env"), lab.runs()), (before, "secret".into(), 0));
    lab.sh("cd ~; git ralph merge x").exits(2).says("not a git repository");
}

#[test]
fn an_old_git_is_refused() {
    let lab = Lab::new();
    lab.green("x");
    // Only the version is feigned; no git that old is at hand.
    lab.script(
        "../old/git",
        "[ \"$1\" != version ] || exec echo git version 2.37.1; exec ~/bin/git \"$@\"",
    );
    for command in ["merge x", "verify x", "install"] {
        lab.sh(&format!("PATH=~/old:$PATH git-ralph {command}"))
            .exits(2)
            .says("needs 2.38 or later");
    }
}

#[test]
fn the_target_moves_wherever_it_is_checked_out_and_local_edits_stay() {
    let lab = Lab::gated();
    lab.green("x");
    lab.green("y");
    lab.ok("git config branch.main.mergeOptions --squash; echo mine >> notes.txt; touch staged; git add staged");
    lab.ok("cd .worktrees/ralph-x; git ralph merge x");
    assert_eq!(lab.out("cat x.txt; git status --porcelain"), "work\n M notes.txt\nA  staged");
    lab.ok("git switch -qc elsewhere");
    let unclear = lab.sh("git ralph merge y").exits(2).says("--into main");
    assert!(unclear.stdout.ends_with("NOT_LANDED: y error\n"));
    lab.ok("git ralph merge y --into main; git cat-file -e main:y.txt; test ! -e y.txt");
}

#[test]
fn a_target_that_cannot_move_is_not_reported_as_merged() {
    let lab = Lab::gated();
    lab.green("x");
    lab.ok("echo mine >> notes.txt; touch .git/refs/heads/main.lock");
    let before = lab.snapshot();
    lab.sh("git ralph merge --cleanup x")
        .exits(2)
        .says("main.lock")
        .ends_with("NOT_LANDED: x error");
    assert_eq!(lab.snapshot(), before);
    lab.ok(
        "rm .git/refs/heads/main.lock; git commit -qam mine; git rebase -x false HEAD~1 || true",
    );
    lab.sh("git ralph merge x --into main").exits(2).says("middle of a rebase");
}

#[test]
fn only_what_was_verified_lands_when_either_branch_moves_meanwhile() {
    let lab = Lab::gated();
    let meddle = "if mkdir ~/once; then cd ~/repo; touch new; git add new; git commit -qm new; cd .worktrees/ralph-x; touch bug; git add bug; git commit -qm late; fi";
    lab.bead("x", "touch x", &format!("{COUNTED}; {meddle}"));
    lab.ok("git ralph merge x --cleanup").says("verifying again").says("commits that did not land");
    lab.ok("test -e x -a -e new -a ! -e bug; git rev-parse ralph/x");
    assert_eq!(lab.runs(), 2);
}

#[test]
fn cleanup_removes_the_bead_unless_it_holds_unsaved_work() {
    let lab = Lab::new();
    lab.green("tidy");
    lab.green("busy");
    lab.ok("cd .worktrees/ralph-tidy; git ralph merge tidy --squash --cleanup");
    lab.ok("git config status.showUntrackedFiles no; touch .worktrees/ralph-busy/draft; git ralph merge busy --cleanup").says("uncommitted changes (draft)");
    assert_eq!(
        lab.out("ls .worktrees; git branch --format='%(refname:short)'"),
        "ralph-busy\nralph-gate-1\nmain\nralph/busy"
    );
    lab.ok("git ralph merge tidy").says("already landed");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn signing_and_the_post_merge_hook_are_honoured() {
    let lab = Lab::gated();
    lab.green("x");
    lab.script(".git/hooks/post-merge", "git rev-parse HEAD > ~/merged; echo deployed");
    lab.ok("ssh-keygen -q -t ed25519 -N '' -f ~/key; git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgSign true");
    lab.ok("git ralph merge --no-ff x").says("deployed");
    lab.ok("git cat-file commit main").says("BEGIN SSH SIGNATURE");
    assert_eq!(lab.trace("merged").trim(), lab.rev("main"));
}

#[test]
fn the_targets_config_applies_and_no_bead_can_change_it() {
    let lab = Lab::gated();
    lab.config(&format!(
        "protect = ['ci/**']\n[[criteria]]\ntype = 'build'\ncommand = '{NO_BUG}'\n"
    ));
    lab.bead("x", "touch bug; echo > .ralph.toml; mkdir ci; touch ci/job", "true");
    lab.sh("echo > .ralph.toml; git ralph merge x")
        .exits(2)
        .says("uncommitted changes; only what the target has committed applies");
    lab.sh("git checkout .ralph.toml; git ralph merge x")
        .exits(1)
        .says("build (required): FAIL")
        .says("changes protected paths: .ralph.toml, ci/job");
}

#[test]
fn a_specs_protected_paths_hold_against_renames_and_merges_but_not_the_targets_changes() {
    let lab = Lab::new();
    lab.commit("mkdir tests; echo strict > tests/a");
    for bead in ["renames", "reverts", "honest"] {
        lab.work(bead, &format!("touch {bead}"));
        lab.spec(bead, "protect: [tests/]\nacceptance_criteria: [{command: 'true'}]");
    }
    lab.commit("echo stricter > tests/a");
    lab.work("renames", "git merge -q main; git mv tests/a moved");
    lab.ok("git -C .worktrees/ralph-reverts merge -q -s ours main; git -C .worktrees/ralph-honest merge -q main");
    lab.sh("git ralph merge renames").exits(1).says("protected paths: tests/a");
    lab.sh("git ralph merge reverts").exits(1).says("protected paths: tests/a");
    lab.lands("honest", "git ralph merge honest").passes(1);
}

#[test]
fn two_beads_that_pass_alone_do_not_both_land() {
    let lab = Lab::gated();
    for bead in ["a", "b"] {
        lab.bead(bead, &format!("touch {bead}"), "test ! -e a -o ! -e b");
    }
    lab.ok("git ralph verify a b; git ralph merge a").says("LANDED: a");
    lab.holds("a");
    lab.sh("git ralph merge b").exits(1).says("(required): FAIL");
    lab.sh("git merge ralph/b").fails().says("VERIFICATION FAILED");
}

#[test]
fn a_missing_command_refuses_the_bead_even_if_the_target_lacks_it_too() {
    let lab = Lab::new();
    lab.config("[[criteria]]\ncommand = 'no-such-tool'\n");
    lab.green("x");
    lab.sh("git ralph merge x")
        .exits(1)
        .says("command not found")
        .says("main itself is red")
        .ends_with("NOT_LANDED: x target_red");
}

#[test]
fn a_criterion_changed_after_it_failed_is_reported() {
    for land in ["git ralph merge x", "git merge ralph/x"] {
        let lab = Lab::gated();
        lab.red("x");
        lab.sh(land).fails();
        lab.criteria("x", "- {type: test, command: 'true'}");
        lab.ok(land).says("SPEC_CHANGED: x test");
        lab.ok("git ralph log x").says("SPEC_CHANGED");
    }
    let lab = Lab::new();
    lab.red("x");
    lab.sh("git ralph verify x").exits(1);
    lab.work("x", "rm bug");
    lab.lands("x", "git ralph spec add x true; git ralph merge x")
        .never_says("SPEC_CHANGED")
        .passes(2);
}

#[test]
fn a_sign_off_holds_for_one_diff_and_needs_a_person() {
    let lab = Lab::gated();
    lab.work("x", "touch x");
    lab.criteria(
        "x",
        "- It reads well on a phone\n- {type: ui, check: Pretty, severity: optional}",
    );
    lab.sh("git ralph merge x").exits(1).says("A person must sign off").never_says("approve");
    lab.sh("git ralph approve x manual").exits(2).never_says("--yes");
    lab.sh("git ralph approve x nope --yes").exits(2).says("name one of: manual, ui");
    lab.ok("git ralph approve x manual --yes; git ralph verify x");
    lab.ok("git -C .worktrees/ralph-x commit -q --amend -m same-tree; git ralph verify x");
    lab.ok("cd .worktrees/ralph-x; echo more > x; git commit -qam more");
    lab.sh("git merge ralph/x").fails();
    lab.ok("git ralph approve x manual --yes; git merge ralph/x; git ralph log").says("APPROVED");
    lab.holds("x");
}

#[test]
fn cleanup_spares_work_that_status_does_not_show() {
    for hidden in [
        "git worktree add -q --detach .worktrees/nested",
        "git update-index --skip-worktree base.txt; echo mine > base.txt",
    ] {
        let lab = Lab::new();
        lab.green("x");
        lab.ok(&format!("(cd .worktrees/ralph-x; {hidden}); git ralph merge x --cleanup; test -d .worktrees/ralph-x")).says("kept ralph/x");
    }
}

#[test]
fn cleanup_moves_what_git_cannot_give_back_to_the_trash_until_clean_empties_it() {
    let lab = Lab::new();
    lab.commit(
        "printf '.env*\\n*.key\\ndata/\\nnode_modules/\\ntarget/\\n' > .gitignore; mkdir lib
        git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib",
    );
    lab.ok("echo same > .env.copy");
    lab.green("x");
    let saved = ".env data/deep/labels.csv lib/notes target/a.key web/.env.local";
    lab.ok(&format!(
        "cd .worktrees/ralph-x; echo same > .env.copy
        for file in {saved} node_modules/a; do mkdir -p $(dirname $file); echo mine > $file; done"
    ));
    // A worktree that stays after all keeps its files.
    lab.ok("git worktree lock .worktrees/ralph-x; git ralph merge x --cleanup")
        .says("kept ralph/x");
    lab.ok(&format!("(cd .worktrees/ralph-x; ls {saved}); git worktree unlock .worktrees/ralph-x"));
    lab.ok("git ralph merge x --cleanup; test ! -L .worktrees/ralph-x")
        .says("to the trash")
        .says("removed ralph/x");
    let in_trash = "git ralph clean > /dev/null; cd .git/ralph/trash/*-ralph-x; find . -type f | cut -c3- | sort | xargs";
    assert_eq!(lab.out(in_trash), saved);
    lab.ok("git ralph clean --keep-logs 0; rmdir .git/ralph/trash")
        .says("Emptied the trash of 1 bead");
}

#[test]
fn a_landed_bead_is_reported_with_a_commit_of_this_target() {
    let lab = Lab::new();
    lab.green("x");
    lab.ok("git branch develop; git ralph merge x; git ralph merge x --into develop --squash");
    lab.ok("git ralph merge x").ends_with(&format!("LANDED: x {}", lab.rev("main")));
}

#[test]
fn cleanup_removes_a_worktree_with_read_only_folders_or_keeps_it_whole() {
    let mut obstacles = vec![
        "",
        "git worktree lock .",
        "mkdir closed; touch closed/draft; chmod 0 closed",
        "chmod a-w ..",
    ];
    // Only root can give a folder away.
    if !unprivileged().is_empty() {
        obstacles.push("chown 1 cache/mod");
    }
    for obstacle in obstacles {
        let lab = Lab::new();
        lab.commit("echo cache > .gitignore; mkdir src; touch src/f");
        lab.green("x");
        lab.ok(&format!("git ralph merge x; cd .worktrees/ralph-x; mkdir -p cache/mod; touch cache/mod/f; chmod a-w src cache/mod cache; {obstacle}"));
        let listing = || lab.sh("ls -lAR .worktrees/ralph-x; git worktree list; git branch").stdout;
        let before = listing();
        let merge = lab.ok(&format!("{} git ralph merge x --cleanup", unprivileged()));
        if obstacle.is_empty() {
            merge.says("removed ralph/x");
            lab.ok("test ! -e .worktrees/ralph-x");
        } else {
            merge.says("kept ralph/x");
            assert_eq!(listing(), before, "{obstacle}");
        }
        lab.ok("chmod -R u+rwx .worktrees");
    }
}

#[test]
fn a_reverted_bead_is_not_landed_until_the_revert_is_undone() {
    for (flags, revert) in [
        ("--no-ff", "-m 1 HEAD~"),
        ("--no-ff", "HEAD~^2"),
        ("--squash", "--reference HEAD~"),
        ("--squash --cleanup", "HEAD~"),
        ("--rebase", "HEAD~"),
        ("--rebase --cleanup", "HEAD~"),
    ] {
        let lab = Lab::gated();
        lab.commit("seq 20 > list");
        lab.bead("x", "(echo one; seq 2 20) > list; touch new", "true");
        lab.ok("git commit -q --allow-empty -m aside");
        lab.ok(&format!("git ralph merge x {flags}"));
        lab.commit("echo later >> list");
        lab.ok("git ralph merge x; git ralph status").never_says("reverted");
        lab.ok(&format!("git revert --no-edit {revert}"));
        lab.commit("echo again >> list");
        let before = lab.snapshot();
        let refused = lab
            .sh("git ralph merge x --cleanup")
            .exits(2)
            .says("main has since reverted it")
            .ends_with("NOT_LANDED: x error");
        if !flags.contains("--cleanup") {
            lab.ok("git ralph merge --all --cleanup").says("Skipped x: it landed, but main has");
            lab.ok("git ralph status").says("x landed, but main has since reverted it");
        }
        assert_eq!(lab.snapshot(), before);
        lab.ok(&refused.suggestion());
        lab.commit("grep -qx one list; echo more >> list");
        lab.ok("git ralph merge x").says("already landed");
    }
}

#[test]
fn a_revert_is_told_from_other_changes_to_a_beads_files() {
    let pull = "git rebase -q --onto $(git commit-tree -p HEAD~ -m theirs HEAD~^{tree}) HEAD~";
    for (later, reverted) in [
        ("git rm -q x.txt; git commit -qm 'by hand'", true),
        ("git revert -n HEAD; git commit -qm 'in other words'", true),
        (&format!("{pull}; git revert --no-edit HEAD; echo other > x.txt"), true),
        ("git mv x.txt y.txt; git commit -qm move; echo rewritten > y.txt", false),
        ("echo more >> x.txt; git commit -qam more; git revert --no-edit HEAD", false),
        ("git revert --no-edit HEAD; git checkout ralph/x x.txt", false),
    ] {
        let lab = Lab::new();
        lab.green("x");
        lab.ok("git ralph merge x");
        lab.commit(&format!("{later}; echo unrelated >> notes.txt"));
        let expected = if reverted { "has since reverted it" } else { "already landed" };
        lab.sh("git ralph merge x").says(expected);
    }
}

#[test]
fn a_revert_within_a_bead_or_before_its_next_landing_does_not_count() {
    let lab = Lab::new();
    lab.green("x");
    lab.work("x", "git revert --no-edit HEAD; echo better > x.txt");
    lab.ok("git ralph merge --squash x; git commit -q --allow-empty -m later; git ralph merge x");
    lab.ok("git revert --no-edit HEAD~");
    lab.work("x", "git merge -q -s ours main; echo best > x.txt");
    lab.lands("x", "git ralph merge x").passes(1);
    lab.commit("echo later >> x.txt");
    lab.ok("git ralph merge x").says("already landed");
}

#[test]
fn reverting_a_stacked_bead_leaves_the_one_below_landed() {
    for land in ["git ralph merge above", "git merge ralph/above"] {
        let lab = Lab::gated();
        lab.green("below");
        lab.ok("git ralph start above --from below");
        lab.green("above");
        lab.ok(&format!("{land}; git revert --no-edit HEAD; git ralph merge below"))
            .says("below has already landed");
        lab.sh("git ralph merge above").exits(2).says("has since reverted it");
    }
}

#[test]
fn landed_beads_cost_status_no_git_calls_of_their_own() {
    let lab = Lab::new();
    lab.script("../shim/git", "echo >> ~/calls; exec ~/bin/git \"$@\"");
    let calls_after = |beads: &[&str]| {
        for bead in beads {
            lab.green(bead);
            lab.ok(&format!("git ralph merge {bead}"));
            lab.commit(&format!("echo later >> {bead}.txt"));
        }
        lab.out("rm -f ~/calls; PATH=~/shim:$PATH git-ralph status >&2; wc -l < ~/calls")
    };
    assert_eq!(calls_after(&["a"]), calls_after(&["b", "c", "d"]));
}
