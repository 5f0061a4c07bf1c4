//! `install`, `uninstall` and `doctor`, beside other people's hooks.

use crate::lab::{BINARY, Lab};

const LISTING: &str = "cd .git; ls; cd hooks; ls -l | grep -v '^total' | awk '{print $1, $5, $9, $11}'; cat p* r* 2>/dev/null | cksum";

#[test]
fn an_earlier_hook_runs_once_with_the_same_input_can_refuse_and_comes_back() {
    let hook =
        ". \"$(dirname \"$0\")/helper.sh\"; note \"$(basename \"$0\") $1\"; test ! -e ~/veto";
    for place in [".git/hooks/pre-push", "scripts/linked"] {
        let lab = Lab::new();
        lab.remote();
        lab.green("x");
        lab.script(place, hook);
        lab.ok("echo 'note() { echo \"$1\"; cat; } >> ~/calls' > .git/hooks/helper.sh; test -e .git/hooks/pre-push || ln -s ../../scripts/linked .git/hooks/pre-push");
        lab.ok("git push -n origin ralph/x main:other; git push; mv ~/calls ~/expected");
        let before = lab.out(LISTING);
        lab.ok("git ralph install; git ralph install").says("runs first");
        lab.ok("git push -n origin ralph/x main:other; git push; cmp ~/calls ~/expected")
            .says("VERIFICATION PASSED");
        lab.sh("touch ~/veto; git push origin ralph/x").fails();
        lab.ok("git ralph uninstall").says("Restored");
        assert_eq!(lab.out(LISTING), before);
    }
}

#[test]
fn an_earlier_binary_or_transaction_hook_is_kept_too() {
    let lab = Lab::new();
    lab.green("x");
    lab.red("red");
    lab.script(".git/hooks/reference-transaction", "{ echo \"$1\"; cat; } >> ~/calls");
    lab.ok("cp \"$(type -P false)\" .git/hooks/pre-merge-commit; git tag a; git tag -d a; mv ~/calls ~/expected");
    lab.ok("git ralph install; git tag a; git tag -d a; cmp ~/calls ~/expected");
    lab.sh("git merge ralph/red").fails().says("VERIFICATION FAILED");
    lab.sh("git merge --no-ff ralph/x").fails().says("VERIFICATION PASSED");
    lab.ok("git merge --abort");
    lab.sh("git ralph merge --no-ff x").exits(1).says("NOT_LANDED: x hook");
    lab.ok("git ralph uninstall; cmp \"$(type -P false)\" .git/hooks/pre-merge-commit");
}

#[test]
fn the_recorded_path_serves_a_bare_path_and_a_missing_program_refuses_with_the_remedy() {
    let lab = Lab::new();
    lab.remote();
    lab.red("x");
    lab.green("ff");
    lab.ok(&format!("mkdir ~/\"it's here\"; cp '{BINARY}' ~/\"it's here/git-ralph\"; rm ~/bin/git-ralph; ~/\"it's here/git-ralph\" install"));
    lab.sh("git merge ralph/x").fails().says("VERIFICATION FAILED");
    lab.ok("rm -r ~/\"it's here\"");
    lab.sh("git push origin ralph/x").fails().says("program is missing").says("git ralph install");
    lab.sh("git merge --no-ff ralph/x").fails().says("this merge is refused");
    lab.ok("git merge --abort; git merge ralph/ff").says("this merge is not verified");
    lab.ok("git commit -q --allow-empty -m plain; git reset -q HEAD~1").never_says("git-ralph");
    lab.sh(&format!("'{BINARY}' doctor")).exits(1).says("cannot find the git-ralph program");
}

#[test]
fn doctor_notices_every_way_in_which_the_gate_goes_off() {
    Lab::new().sh("git ralph doctor").exits(1).says("The gate is off");
    for (sabotage, cause) in [
        ("git config core.hooksPath ~/elsewhere", "core.hooksPath is"),
        ("chmod -x .git/hooks/pre-push", "not executable"),
        ("echo 'exit 0' > .git/hooks/reference-transaction", "does not call git-ralph"),
    ] {
        let lab = Lab::gated();
        lab.red("x");
        lab.ok("git ralph doctor").says("The gate is on");
        let off = lab.sh(&format!("{sabotage}; git ralph doctor")).exits(1).says(cause);
        lab.ok(&format!("{}; git ralph doctor", off.suggestion()));
        lab.sh("git merge ralph/x").fails().says("VERIFICATION FAILED");
    }
    let lab = Lab::gated();
    lab.sh("git config ralph.target gone; git ralph doctor")
        .exits(1)
        .says("gone does not exist")
        .says("The gate is off");
}

#[test]
fn a_relative_hooks_path_serves_every_worktree_until_uninstall() {
    let lab = Lab::new();
    lab.remote();
    lab.red("early");
    lab.ok("git config core.hooksPath .hooks; git ralph install; test -z \"$(git status --porcelain)\"");
    lab.red("late");
    lab.ok("git ralph doctor");
    for bead in ["early", "late"] {
        lab.sh(&format!("git -C .worktrees/ralph-{bead} push origin HEAD:main"))
            .fails()
            .says("git-ralph refused");
    }
    assert_eq!(lab.out("git config core.hooksPath"), ".hooks");
    lab.ok("git ralph uninstall");
    assert_eq!(lab.out("git -C .worktrees/ralph-late config core.hooksPath"), ".hooks");
}

#[test]
fn doctor_looks_into_each_worktree() {
    let lab = Lab::gated();
    lab.green("x");
    lab.ok("git config extensions.worktreeConfig true; git -C .worktrees/ralph-x config --worktree core.hooksPath ~/own");
    let off = lab.sh("git ralph doctor").exits(1).says("off in").says("ralph-x");
    lab.ok(&format!("{}; git ralph doctor", off.suggestion()));
}

#[test]
fn a_hook_that_is_not_ours_to_edit_gets_lines_that_really_work() {
    for setting in [
        "git config core.hooksPath \"$PWD/team\"",
        "mv team ~; git config --global core.hooksPath ~/team",
    ] {
        let lab = Lab::new();
        lab.remote();
        lab.red("x");
        for hook in ["pre-merge-commit", "pre-push", "reference-transaction"] {
            lab.script(&format!("team/{hook}"), "cat >> ~/input; true");
        }
        let asked = lab.sh(&format!("{setting}; git ralph install --format json")).exits(1).json();
        for change in asked["changes"].as_array().unwrap() {
            let body = format!("{}cat >> ~/input; true", change["lines"].as_str().unwrap());
            lab.script(change["path"].as_str().unwrap(), &body);
        }
        lab.ok("git ralph install; git ralph doctor");
        lab.sh("git merge ralph/x").fails().says("VERIFICATION FAILED");
        lab.sh("git push origin ralph/x").fails().says("VERIFICATION FAILED");
        lab.ok("git push origin main:other; grep 'refs/heads/main .* refs/heads/other' ~/input");
        lab.ok("git ralph uninstall").says("still calls git-ralph");
    }
}

#[test]
fn a_choice_of_hooks_is_kept_to() {
    let lab = Lab::gated();
    lab.red("x");
    lab.ok("git ralph install --hooks pre-merge-commit,pre-push; test ! -e .git/hooks/reference-transaction");
    lab.ok("git ralph doctor").says("left out at install");
    let before = lab.snapshot();
    let refused = lab.sh("git merge --no-ff ralph/x").fails().says("VERIFICATION FAILED");
    lab.ok(&refused.suggestion());
    assert_eq!(lab.snapshot(), before);
}

#[test]
fn shared_hooks_work_in_a_clone_and_are_the_ones_that_this_project_commits() {
    let lab = Lab::new();
    lab.commit("git ralph install --shared");
    lab.ok(&format!("diff -r .githooks '{}/.githooks'", env!("CARGO_MANIFEST_DIR")));
    lab.ok(&format!(
        "cp '{}/.ralph.toml' .; git add .; git commit -qm config; git ralph doctor",
        env!("CARGO_MANIFEST_DIR")
    ));
    lab.ok("git clone -q . ~/clone; cd ~/clone; git config core.hooksPath .githooks; git switch -qc ralph/x; git commit -q --allow-empty -m x; git switch -q main");
    lab.sh("cd ~/clone; git merge ralph/x").fails().says("x has no spec");
}
