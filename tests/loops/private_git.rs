//! The loop takes files from an agent, and nothing else.

use super::{FINISHED, HOLD, PLACE, PROMISE, finish};
use crate::lab::{Lab, eventually};

#[test]
fn whatever_git_an_agent_runs_stays_in_its_own_repository() {
    for options in ["", "--object-format=sha256", "--ref-format=reftable"] {
        if Lab::empty().sh(&format!("git init -q {options}")).code != 0 {
            continue;
        }
        let lab = Lab::init(options);
        lab.ok(&format!("git init -q --bare {options} ~/origin.git"));
        lab.ok("git remote add origin ~/origin.git; git push -qu origin main");
        lab.ok("git ralph install; git tag v1; git branch mine; git config my.setting 'a \"b\"'");
        lab.ok("echo private > draft; git add draft; git stash -q");
        let mistakes = r#"set -e
            test -z "$(git stash list)$(git remote)"; ! git stash pop; ! git push; ! git branch -D mine
            test "$(git describe --tags) $(git config my.setting)" = 'v1 a "b"'
            echo work > work; git add -A; git commit -qm 'my own'; git stash -q; git tag v2
            git config user.name Other; git switch -qc elsewhere; git branch -f main; git gc -q
            git ralph status; git ralph spec show a; git ralph verify --in-place a || touch ~/was-red
            git switch -q --detach; echo more >> work"#;
        lab.night(mistakes, "--push").exits(0);
        assert_eq!(lab.landed_files(), "finished work");
        assert_eq!(
            lab.out("cat work; git tag; git log --format=%an | sort -u"),
            "work\nmore\nv1\nTest"
        );
        lab.ok("test -e ~/was-red; git stash show -p | grep -q private; git rev-parse mine");
        assert_eq!(lab.out(&format!("cd {PLACE}; git status -sb")), "## ralph/a");
    }
}

#[test]
fn an_agent_may_replace_its_repository() {
    let lab = Lab::new();
    lab.night("rm .git; git init -q; echo work > work; git add -A; git commit -qm new", "")
        .exits(0);
    assert_eq!(lab.landed_files(), "finished work");
}

#[test]
fn a_reset_to_the_target_erases_nothing_that_landed_meanwhile() {
    let lab = Lab::new();
    lab.task("a", FINISHED);
    lab.agent(&format!(
        "{HOLD}; touch finished; git add -A; git reset -q --soft main; git commit -qm all; {PROMISE}"
    ));
    let child = lab.run_until_reached("start a --merge --squash");
    lab.commit("touch meanwhile");
    lab.ok("touch ~/go");
    finish(child).exits(0);
    assert_eq!(lab.landed_files(), "finished meanwhile");
}

#[test]
fn a_merge_in_progress_may_be_finished_or_given_up() {
    let resolve = "echo both > base.txt";
    for second in [
        format!("git status | grep -q 'both modified' && {resolve}"),
        format!("{resolve}; git add -A; git commit -q --no-edit"),
        "git merge --abort; touch gave-up".to_owned(),
        "git reset -q --hard; touch gave-up".to_owned(),
    ] {
        let lab = Lab::new();
        lab.work("a", "echo ours > base.txt");
        lab.commit("echo theirs > base.txt; touch target");
        let agent = format!("case $RALPH_ITERATION in 2) {second};; 3) {resolve};; esac");
        lab.night(&agent, "--squash").exits(0);
        assert_eq!(lab.out("cat base.txt; ls target"), "both\ntarget", "{second}");
    }
}

#[test]
fn an_agent_cannot_act_as_the_user() {
    let lab = Lab::gated();
    lab.remote();
    lab.green("other");
    lab.commit("touch unpushed");
    let attempts = [
        "git ralph approve a test --yes",
        "git ralph spec add a true",
        "git ralph spec remove other",
        "git ralph merge other",
        "git ralph start third",
        "git ralph loop tell a stop",
        "git ralph loop cancel a",
        "git ralph uninstall",
        "git commit --allow-empty -m stray",
        "RALPH_SKIP=stuck git merge ralph/other",
        "git update-ref -d refs/heads/ralph/other",
        "git notes --ref ralph add -m note",
        "git tag mine",
        "RALPH_SKIP=stuck git push",
    ];
    lab.task("a", FINISHED);
    lab.agent(
        "cd ~/repo; git for-each-ref > ~/before; git ralph status >/dev/null || exit
         while read -r line; do sh -c \"$line\" </dev/null 2>&1 | grep -c 'an agent may not'; done < ~/attempts > ~/refused
         git for-each-ref > ~/after
         git init -q ~/own; cd ~/own; git commit -q --allow-empty -m own; git ralph install; git ralph start x > ~/own-bead",
    );
    lab.write("../attempts", attempts.join("\n") + "\n");
    lab.sh("git ralph loop start a --max-iterations 1").exits(5);
    assert_eq!(lab.trace("refused"), "1\n".repeat(attempts.len()));
    assert_eq!(lab.trace("before"), lab.trace("after"));
    assert!(lab.trace("own-bead").contains("ralph/x"));
}

#[test]
fn a_person_in_a_lent_worktree_reaches_the_real_repository() {
    let lab = Lab::looping(&format!("{HOLD}; touch finished; {PROMISE}"));
    let child = lab.run_until_reached("start a");
    lab.ok(&format!("cd {PLACE}; git ralph loop tell a 'Use SQLite'; touch ~/go"));
    finish(child).exits(0);
    assert!(lab.prompt(2).contains("Use SQLite"));
}

#[test]
fn after_a_kill_any_command_gives_the_worktree_its_git_back() {
    for damage in ["git commit -qam mine", "rm .git", "rm .git; git init -q"] {
        let lab = Lab::looping(&format!(
            "[ -e ~/reached ] || {{ echo work > base.txt; {damage}; }}; {HOLD}; touch finished; {PROMISE}"
        ));
        lab.kill(lab.run_until_reached("start a --merge"));
        lab.ok("git ralph status");
        assert_eq!(lab.out(&format!("cd {PLACE}; git status -sb")), "## ralph/a\n M base.txt");
        lab.ok("git ralph loop resume a; grep -q work base.txt");
    }
}

#[test]
fn no_process_outlives_the_agents_run() {
    let lab = Lab::new();
    lab.task("a", "! kill -0 $(cat ~/server)");
    let server = "python3 -c 'import os, time; os.setsid(); time.sleep(600)'";
    lab.agent(&format!(
        "({server} </dev/null >/dev/null 2>&1 & echo $! > ~/server); touch work; {PROMISE}"
    ));
    lab.ok("git ralph loop start a --max-iterations 1");

    lab.agent(&format!("({server} </dev/null >/dev/null 2>&1 & echo $! > ~/server); {HOLD}"));
    lab.kill(lab.run_until_reached("start a"));
    eventually("the server has ended", || !lab.is_running("server"));
}

#[test]
#[ignore = "needs git-lfs and git-crypt, which scripts/test installs"]
fn filters_work_in_the_private_git() {
    let lab = Lab::new();
    lab.add_tools(&["git-lfs", "git-crypt"]);
    lab.ok("git lfs install --skip-repo; git-crypt init");
    lab.commit("printf '*.bin filter=lfs\\n*.secret filter=git-crypt\\n' > .gitattributes; echo old > a.bin; echo old > a.secret");
    let agent = "set -e; test -z \"$(git status -s)\"; rm a.bin a.secret; git checkout -q .; grep -q old a.bin; grep -q old a.secret
        echo new | tee a.bin a.secret; head -c 6000000 /dev/zero > big.bin; git add -A; git commit -qm mine";
    lab.night(agent, "").exits(0);
    assert_eq!(lab.out("cat a.bin a.secret; wc -c < big.bin | xargs"), "new\nnew\n6000000");
    lab.ok("git show main:big.bin | grep -q git-lfs; git show main:a.secret | grep -qa GITCRYPT");
}

#[test]
fn a_submodule_moves_only_to_a_commit_that_its_remote_has() {
    let lab = Lab::new();
    lab.ok("git config --global protocol.file.allow always; git init -q ~/lib; cd ~/lib; git commit -q --allow-empty -m one");
    lab.commit("git submodule add -q ~/lib lib");
    lab.ok("git -C ~/lib commit -q --allow-empty -m two");
    let agent = "git submodule -q update --init; (cd lib; git commit -q --allow-empty -m private)";
    lab.night(agent, "--cleanup").exits(0).says("not committing lib");
    assert_eq!(lab.rev("main:lib"), lab.out("git -C ~/lib rev-parse main~1"));
    assert_eq!(lab.out(&format!("git -C {PLACE}/lib log -1 --format=%s")), "private");

    lab.night("git -C lib checkout -q origin/main", "").exits(0);
    assert_eq!(lab.rev("main:lib"), lab.out("git -C ~/lib rev-parse main"));
}

#[test]
fn a_conflict_that_the_agent_made_and_left_goes_back_to_it() {
    let lab = Lab::new();
    let clash =
        "echo 2 > base.txt; git stash -q; echo 3 > base.txt; git commit -qam own; git stash pop";
    lab.night(
        &format!("if [ $RALPH_ITERATION = 1 ]; then {clash}; else echo 4 > base.txt; fi"),
        "",
    )
    .exits(0);
    assert_eq!(lab.out("git show main:base.txt"), "4");
}

#[test]
fn work_that_the_agent_left_in_its_stash_is_kept() {
    let lab = Lab::new();
    lab.night("echo precious > draft; git stash -uq", "").exits(0).says("the agent left a stash");
    lab.sh("git --git-dir .git/ralph/trash/*-a.git stash show -up").says("+precious");
}
