//! `merge --push`, with real bare remotes.

use crate::lab::{Lab, Run, eventually};

/// Notes each tree that passes.
const SUITE: &str = "[[criteria]]\ncommand = 'echo run >> ~/runs; test ! -e bug; git rev-parse HEAD^{tree} >> ~/passed'\n";

impl Lab {
    /// A remote that refuses forced pushes, and a teammate's clone of it in `~/mate`.
    fn with_a_team() -> Self {
        let lab = Self::gated();
        lab.config(SUITE);
        lab.remote();
        lab.ok("git -C ~/origin.git config receive.denyNonFastForwards true; git -C ~/origin.git config core.logAllRefUpdates true; git clone -q ~/origin.git ~/mate");
        lab.runs();
        lab
    }

    fn published(&self) -> String {
        self.out("git -C ~/origin.git rev-parse main")
    }
}

/// The teammate pushes a commit that adds this file.
fn mate_pushes(file: &str) -> String {
    format!(
        "(unset GIT_DIR; cd ~/mate; git pull -q; touch {file}; git add .; git commit -qm {file}; git push -q)"
    )
}

#[test]
fn it_builds_on_the_upstream_with_the_unpublished_commits_and_runs_the_users_hook() {
    let lab = Lab::with_a_team();
    lab.script(".git/ralph-kept-hooks/pre-push", "grep refs/heads/main >> ~/hook; true");
    lab.bead("a", "touch a", "test -e a -a -e theirs -a -e mine");
    lab.commit("touch mine");
    lab.ok(&mate_pushes("theirs"));
    lab.lands("a", "git ralph merge --push a").ends_with(&format!("LANDED: a {}", lab.published()));
    assert_eq!([lab.rev("main"), lab.rev("origin/main")], [lab.published(), lab.published()]);
    assert_eq!((lab.runs(), lab.trace("hook").lines().count()), (1, 1));
    assert_eq!(lab.out("test -e theirs; git status --porcelain"), "");
}

#[test]
fn a_bead_that_fails_on_the_upstream_moves_nothing() {
    let lab = Lab::with_a_team();
    lab.bead("a", "touch a", "test ! -e theirs");
    lab.ok(&mate_pushes("theirs"));
    let before = (lab.rev("main"), lab.published());
    lab.sh("git ralph merge --push a").exits(1).ends_with("NOT_LANDED: a failed");
    assert_eq!((lab.rev("main"), lab.published()), before);
}

#[test]
fn after_a_lost_race_it_verifies_again() {
    let lab = Lab::with_a_team();
    lab.bead("a", "touch a", &format!("if mkdir ~/raced; then {}; fi", mate_pushes("theirs")));
    lab.lands("a", "git ralph merge --push a; test -e theirs").says("moved meanwhile");
    assert_eq!((lab.runs(), lab.rev("main")), (2, lab.published()));
}

#[test]
fn a_rejection_lands_nothing_and_shows_the_words_of_the_server_or_the_hook() {
    for hook in ["../origin.git/hooks/pre-receive", ".git/ralph-kept-hooks/pre-push"] {
        let lab = Lab::with_a_team();
        lab.script(hook, "echo 'main is frozen' >&2; exit 1");
        lab.green("a");
        let before = lab.snapshot();
        lab.sh("git ralph merge --push a")
            .exits(2)
            .says("main is frozen")
            .ends_with("NOT_LANDED: a error");
        assert_eq!((lab.snapshot(), lab.rev("main")), (before, lab.published()));
        lab.lands("a", &format!("rm {hook}; git ralph merge --push a"));
    }
}

#[test]
fn a_bead_that_landed_only_here_is_published_unless_the_upstream_has_broken_it() {
    for (file, code) in [("harmless", 0), ("theirs", 2)] {
        let lab = Lab::with_a_team();
        lab.bead("a", "touch a", "test ! -e theirs");
        lab.lands("a", "git ralph uninstall; git ralph merge a");
        lab.ok(&mate_pushes(file));
        lab.sh("git ralph merge --push a").exits(code);
        assert_eq!(lab.rev("main") == lab.published(), code == 0);
        lab.green("b");
        lab.sh("git ralph merge --push b").exits(code);
        assert_eq!(lab.sh("git -C ~/origin.git cat-file -e main:a").code == 0, code == 0);
    }
}

#[test]
fn a_kill_between_the_push_and_the_local_move_is_recovered_from() {
    for retry in ["--push", ""] {
        let lab = Lab::with_a_team();
        lab.green("a");
        lab.script(
            "../origin.git/hooks/post-receive",
            "[ -e ~/pushed ] || { touch ~/pushed; sleep 100; }",
        );
        let (before, merge) =
            (lab.rev("main"), lab.spawn("exec git-ralph merge --push --squash a"));
        eventually("the remote has the commit", || lab.home.join("pushed").exists());
        lab.ok(&format!("kill -KILL {}", merge.id()));
        Run::of("the merge", &merge.wait_with_output().unwrap()).fails();
        assert_eq!(lab.rev("main"), before);
        lab.ok(&format!("git ralph merge {retry} --squash a; test -e a.txt"))
            .says("already landed");
        assert_eq!([lab.rev("main"), lab.rev("main^")], [lab.published(), before]);
        assert_eq!(lab.ok("git ralph log a").stdout.matches("LANDED").count(), 1);
    }
}

#[test]
fn a_checkout_that_cannot_follow_keeps_its_edits_and_the_bead_has_still_landed() {
    let lab = Lab::with_a_team();
    lab.green("a");
    lab.ok(&format!("{}; echo mine > theirs", mate_pushes("theirs")));
    lab.ok("git ralph merge --push a; grep mine theirs").says("could not follow").says("LANDED: a");
    lab.lands("a", "rm theirs; git pull -q");
}

#[test]
fn two_clones_and_a_plain_pusher_race_and_every_bead_lands_once_on_a_tree_that_passed() {
    let lab = Lab::with_a_team();
    let beads = |name: &str| {
        format!(
            "for n in 1 2 3; do
            git switch -qc ralph/{name}$n main; touch {name}$n; git add .; git commit -qm work
            git ralph spec add {name}$n \"test -e {name}$n\"; git switch -q main
        done"
        )
    };
    let land =
        |name: &str| format!("for n in 1 2 3; do git ralph merge --push --squash {name}$n; done");
    lab.ok(&format!(
        "{}; git clone -q ~/origin.git ~/second; cd ~/second; git ralph install; {}",
        beads("x"),
        beads("y")
    ));
    let plain = "cd ~/mate; for n in 1 2 3; do touch p$n; git add .; git commit -qm plain; until git pull -q --rebase && git push -q; do :; done; done";
    let racers =
        [land("x"), format!("cd ~/second; {}", land("y")), plain.into()].map(|it| lab.spawn(&it));
    racers
        .into_iter()
        .for_each(|it| _ = Run::of("a racer", &it.wait_with_output().unwrap()).exits(0));
    let log = lab.out("git -C ~/origin.git log --format='%s %T' --grep '^Land ' main");
    let mut landed: Vec<&str> = log.lines().map(|line| &line[5..7]).collect();
    landed.sort_unstable();
    assert_eq!(landed, ["x1", "x2", "x3", "y1", "y2", "y3"]);
    assert!(log.lines().all(|line| lab.trace("passed").contains(&line[8..])), "{log}");
    assert_eq!(lab.out("git -C ~/origin.git log --format=%s --grep plain main").lines().count(), 3);
}

#[test]
fn a_remote_that_is_missing_hangs_or_asks_for_a_password_is_an_error_with_its_cause() {
    let lab = Lab::gated();
    lab.green("a");
    let refused = |said: &str| {
        lab.sh("git ralph merge --push a").exits(2).says(said).ends_with("NOT_LANDED: a error");
    };
    refused("main has no remote");
    lab.ok("git remote add origin ~/nowhere");
    refused("does not appear to be a git repository");
    // git runs this program in place of ssh, so nothing leaves the machine.
    lab.ok("git remote set-url origin host.invalid:repo; git config core.sshCommand ~/bin/ssh; git config ssh.variant simple");
    lab.script(
        "../bin/ssh",
        "read -r password < /dev/tty || { echo 'no terminal to ask on' >&2; exit 255; }",
    );
    refused("no terminal to ask on");
    lab.script("../bin/ssh", "echo $$ > ~/ssh; exec sleep 100");
    lab.ok("git config ralph.remoteTimeout 2s");
    refused("did not end within 2s");
    lab.expect_ended("ssh");
    lab.sh("git ralph sync").exits(2).says("did not end within 2s");
    lab.ok("git config ralph.remoteTimeout soon");
    refused("which is no duration");
}

#[test]
fn a_bead_that_another_clone_squashed_does_not_land_again_until_it_has_new_work() {
    for is_copy_stale in [false, true] {
        let lab = Lab::with_a_team();
        lab.bead("a", "touch a flag", "test -e a");
        lab.ok("git push -q origin ralph/a; git ralph sync --yes");
        if is_copy_stale {
            lab.work("a", "touch more");
        }
        lab.ok(
            "git ralph merge --push --squash a; git rm -q flag; git commit -qm unflag; git push -q",
        );
        let (before, mate) =
            (lab.published(), |script: &str| lab.ok(&format!("cd ~/mate; {script}")));
        mate("git pull -q; git ralph sync --yes; git ralph status").says("No bead is open");
        mate("git ralph merge --all --push --squash");
        mate("git ralph merge --push --squash a").says("already landed");
        assert_eq!(lab.published(), before);
        if !is_copy_stale {
            mate(
                "git branch ralph/a origin/ralph/a; git ralph merge --cleanup a; git branch -D ralph/a",
            );
        }
        mate("git switch -qc again; touch new; git add .; git commit -qm new; git switch -q main");
        mate("git update-ref refs/remotes/origin/ralph/a again; git branch -D again");
        mate("git ralph merge --squash a; test -e new -a ! -e flag");
    }
}

#[test]
fn a_push_goes_where_git_push_would() {
    let lab = Lab::with_a_team();
    lab.ok("git clone -q --bare . ~/fork.git; git remote add fork ~/fork.git");
    lab.green("x");
    let staged = lab.save();
    for (setting, remote, branch) in [
        ("remote.pushDefault fork", "fork", "main"),
        ("remote.pushDefault origin; git config branch.main.pushRemote fork", "fork", "main"),
        ("remote.origin.push refs/heads/main:refs/heads/next", "origin", "next"),
    ] {
        staged.restore();
        let before = lab.published();
        lab.ok(&format!("git config {setting}; git ralph merge x --push"));
        assert_eq!(
            lab.out(&format!("git -C ~/{remote}.git rev-parse {branch}")),
            lab.rev("ralph/x")
        );
        assert_eq!(lab.published(), before, "{setting}");
    }
}

#[test]
fn the_refusal_of_a_second_push_url_is_shown() {
    let lab = Lab::with_a_team();
    lab.ok("git clone -q --bare . ~/two.git; for url in origin two; do git remote set-url --add --push origin ~/$url.git; done");
    lab.script("../two.git/hooks/pre-receive", "echo guarded branch >&2; exit 1");
    lab.green("x");
    lab.lands("x", "git ralph merge x --push").says("guarded branch");
}

#[test]
fn a_submodule_commit_is_published_first_or_nothing_is() {
    let lab = Lab::with_a_team();
    lab.commit("git config --global protocol.file.allow always; git clone -q --bare . ~/lib.git; git submodule -q add ~/lib.git lib");
    lab.ok("git push -q");
    // Only the bead's own clone of the submodule has the commit.
    lab.bead("x", "git submodule -q update --init; git -C lib switch -q main; git -C lib commit -q --allow-empty -m more", "true");
    let (before, staged) = (lab.published(), lab.save());
    let refused =
        lab.sh("git ralph merge x --push").exits(2).says("the submodule lib lacks its commit");
    assert_eq!(lab.published(), before);
    // A fork that has it is no help to whoever clones the project.
    lab.ok("cd .worktrees/ralph-x/lib; git clone -q --bare . ~/fork.git; git remote set-url origin ~/fork.git");
    lab.sh("git ralph merge x --push").exits(2);
    // The remote then moves on, to a commit that no clone here has.
    lab.ok(&refused.suggestion().replace("BRANCH", "main"));
    lab.ok("cd ~/lib.git; git update-ref refs/heads/main $(git commit-tree -p main -m later main^{tree})");
    lab.lands("x", "git ralph merge x --push");

    staged.restore();
    lab.lands("x", "git config push.recurseSubmodules on-demand; git ralph merge x --push");
    assert_eq!(lab.out("git -C ~/lib.git rev-parse main"), lab.rev("origin/main:lib"));
}
