//! Plain git under our hooks loses nothing of the user's, and no error lets a bead through.

use crate::lab::{COUNTED, Lab, Run, eventually};

/// Starts `merge` on a green bead, and runs `meanwhile` while the hook verifies it.
fn during(lab: &Lab, merge: &str, meanwhile: &str) -> Run {
    let wait = "touch ~/started; until test -e ~/go; do sleep 0.02; done";
    lab.bead("x", "touch x", &format!("{COUNTED}; {wait}"));
    let child = lab.spawn(merge);
    eventually("the hook is verifying", || lab.home.join("started").exists());
    lab.ok(&format!("{meanwhile}\ntouch ~/go"));
    Run::of(merge, &child.wait_with_output().unwrap())
}

#[test]
fn a_merge_is_refused_cleanly_if_head_or_the_index_changed_while_it_was_verified() {
    for (meanwhile, runs) in [
        ("echo mine > mine; git add mine; git commit -qm mine", 2),
        ("echo mine > mine; git add mine", 1),
        ("git switch -qc other", 1),
    ] {
        let lab = Lab::gated();
        let snapshot = "(git status -sb; git rev-parse HEAD main)";
        during(&lab, "git merge ralph/x", &format!("{meanwhile}; {snapshot} > ~/before"))
            .fails()
            .says("HEAD or the index changed");
        assert_eq!(lab.ok(snapshot).stdout, lab.trace("before"));
        lab.ok("git switch -q main; git merge ralph/x; test -e x");
        assert_eq!(lab.runs(), runs, "{meanwhile}");
    }
}

#[test]
fn an_index_that_was_only_refreshed_does_not_stop_a_merge() {
    let lab = Lab::gated();
    during(&lab, "git merge ralph/x", "touch -t 202001010000 base.txt; git status")
        .exits(0)
        .passes(1);
    lab.holds("x");
    assert_eq!(lab.out("git status --porcelain; ls x"), "x");
}

#[test]
fn the_way_out_of_a_refusal_keeps_what_was_staged_during_the_run() {
    for route in [
        "git cherry-pick ralph/x",
        "git format-patch -1 --stdout ralph/x | git am",
        "git rebase ralph/x",
        "git merge --no-ff -s ours ralph/x",
    ] {
        let lab = Lab::gated();
        let stage = "cd ~/repo; echo mine > mine; git add mine; false";
        // `-s ours` passes as it was foreseen, and fails as it turns out.
        let unless = if route.contains("ours") { "test -e x ||" } else { "" };
        lab.bead("x", "touch x", &format!("{unless} {{ {stage}; }}"));
        lab.commit("touch other");
        let before = lab.rev("main");
        let refused = lab.sh(route).fails().says("VERIFICATION FAILED");
        lab.ok(&refused.suggestion());
        assert_eq!(
            lab.out("git status -sb; git rev-parse HEAD"),
            format!("## main\nA  mine\n{before}"),
            "{refused:?}"
        );
    }
}

#[test]
fn our_merge_waits_for_a_plain_merge_that_is_verifying() {
    let lab = Lab::gated();
    lab.green("y");
    let ours = "(git ralph merge y; touch ~/done) > ~/ours 2>&1 & until grep -qs waiting ~/ours; do sleep 0.02; done";
    during(&lab, "git merge ralph/x", ours).exits(0).passes(1);
    eventually("our merge has ended", || lab.home.join("done").exists());
    assert_eq!(lab.out("git status --porcelain; ls x y.txt"), "x\ny.txt");
}

#[test]
fn undoing_a_reset_is_not_gated_and_records_nothing() {
    for landing in ["merge x", "merge x --no-ff", "merge x --rebase"] {
        let lab = Lab::gated();
        lab.bead("x", "touch one", &format!("{COUNTED}; test -e one"));
        lab.commit("touch earlier");
        let start = lab.rev("main");
        lab.ok(&format!("git ralph {landing}"));
        lab.work("x", "touch bug");
        lab.commit("git mv one two; touch mine");
        let before = lab.snapshot();
        lab.runs();
        for (reset, undo) in [
            ("reset", "reset HEAD@{1}"),
            ("reset --hard", "reset --hard ORIG_HEAD"),
            ("reset --hard", "merge --ff-only HEAD@{1}"),
            ("branch bak; git reset --hard", "merge bak; git branch -d bak"),
            ("reset --soft", "update-ref HEAD main@{1}"),
        ] {
            lab.ok(&format!("git {reset} {start}; git {undo}"));
            assert_eq!(lab.snapshot(), before, "{landing}: {undo}");
        }
        assert_eq!(lab.runs(), 0);
        assert_eq!(lab.ok("git ralph log").stdout.matches("LANDED").count(), 1);
    }
}

#[test]
fn a_bead_that_came_by_override_is_judged_when_it_returns_and_its_files_stay() {
    for bypass in ["RALPH_SKIP=now git", "git -c core.hooksPath=/dev/null"] {
        for undo in ["reset", "reset --hard"] {
            let lab = Lab::gated();
            lab.red("x");
            lab.ok(&format!("{bypass} merge ralph/x"));
            lab.commit("echo mine > mine");
            lab.sh(&format!("git reset -q HEAD~2; git {undo} HEAD@{{1}}"))
                .fails()
                .says("VERIFICATION FAILED");
            assert_eq!(lab.out("git rev-list --count main; cat mine x.txt"), "1\nmine\nwork");
        }
    }
}

#[test]
fn a_refusal_leaves_the_files_that_git_did_not_write() {
    for route in [
        "git archive ralph/x | tar x; git reset ralph/x",
        "git checkout ralph/x -- .; sleep 0.2; git checkout -B main ralph/x",
        "git checkout ralph/x -- .; git update-ref HEAD ralph/x",
    ] {
        let lab = Lab::gated();
        lab.red("x");
        lab.sh(route).fails().says("VERIFICATION FAILED");
        assert_eq!(lab.out("git rev-list --count main; cat x.txt"), "1\nwork", "{route}");
    }
}

#[test]
fn a_landing_by_plain_git_is_recorded_only_once_git_has_made_it() {
    let update = |end: &str| {
        format!(
            "printf 'start\\nupdate refs/heads/main %s\\nprepare\\n{end}\\n' $(git rev-parse ralph/x) | git update-ref --stdin"
        )
    };
    // A hook manager may call us only before the update.
    for hook in [None, Some("[ $1 != prepared ] || git-ralph hook reference-transaction $1")] {
        let lab = Lab::gated();
        if let Some(hook) = hook {
            lab.script(".git/hooks/reference-transaction", hook);
        }
        lab.green("x");
        lab.ok(&format!("git switch -q --detach; {}; git ralph log", update("abort")))
            .never_says("LANDED");
        let log = lab.ok(&format!("{}; git ralph log", update("commit")));
        assert_eq!(log.stdout.matches("LANDED").count(), 1, "{log:?}");
    }
}

#[test]
fn a_hook_refuses_input_that_it_cannot_read_or_resolve() {
    let lab = Lab::gated();
    let (missing, zero) = ("1".repeat(40), "0".repeat(40));
    for (hook, input) in [
        ("pre-push origin", format!("refs/heads/x {missing} refs/heads/main {zero}")),
        ("pre-push origin", format!("refs/heads/x nonsense refs/heads/main {zero}")),
        ("pre-push origin", "refs/heads/main".to_owned()),
        ("reference-transaction prepared", format!("{zero} {missing} refs/heads/main")),
        ("reference-transaction prepared", format!("{missing} refs/heads/main")),
    ] {
        lab.sh(&format!("echo {input} | git-ralph hook {hook}")).exits(2).says("hint:");
    }
}

#[test]
fn a_red_bead_is_refused_whichever_of_our_git_calls_fails() {
    for route in ["merge ralph/x", "update-ref HEAD ralph/x", "push origin ralph/x:main"] {
        let lab = Lab::gated();
        lab.remote();
        lab.red("x");
        let before = lab.rev("main");
        lab.script("../broken/git", "echo >> ~/calls; [ $(wc -l < ~/calls) -ne $FAIL_AT ] || exit 128; exec ~/bin/git \"$@\"");
        // git puts its own folder first on a hook's `PATH`.
        lab.ok("for hook in .git/hooks/{pre-push,reference-transaction}; do sed 's|^hook=|PATH=~/broken:$PATH; hook=|' $hook > ~/hook; cat ~/hook > $hook; done");
        for fail_at in 1.. {
            lab.sh(&format!(": > ~/calls; FAIL_AT={fail_at} git {route}")).fails();
            assert_eq!(lab.out("git rev-parse main origin/main | uniq"), before, "call {fail_at}");
            if lab.trace("calls").len() < fail_at {
                assert!(fail_at > 8, "only {fail_at} calls were seen");
                break;
            }
        }
    }
}
