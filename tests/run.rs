//! Criteria as processes: no hang, no orphan, no way back into the repository.

use crate::lab::{Lab, Run, eventually};

/// Leaves a child whose id is in `~/pid`, and never ends.
const HANGS: &str = "test -e ~/go && exit; sleep 600 & echo $! > ~/p; mv ~/p ~/pid; wait";

/// Starts a process that leaves its group and its parent, ignores TERM and keeps the output open. Its id
/// goes to `~/FILE`. Only Linux can find one that also clears its environment.
fn daemon(file: &str) -> String {
    let clear = if cfg!(target_os = "linux") { "env -i" } else { "" };
    format!("(set -m; trap '' TERM; {clear} sleep 600 & echo $! > ~/{file})")
}

#[test]
fn stdin_is_empty_and_leftover_children_are_ended() {
    let lab = Lab::new();
    lab.bead(
        "x",
        "touch x",
        "test -z \"$(cat)\"; (trap '' TERM; exec sleep 600) & echo $! > ~/pid",
    );
    lab.ok("echo input | git ralph verify x").passes(1);
    lab.expect_ended("pid");
}

#[test]
fn a_timeout_ends_a_command_that_ignores_term() {
    let lab = Lab::new();
    lab.work("x", "touch x");
    lab.criteria("x", "- command: trap '' TERM; sleep 600 & echo $! > ~/pid; wait\n  timeout: 2s");
    lab.sh("git ralph verify x").exits(1).says("timeout after 2s");
    lab.expect_ended("pid");
}

#[test]
fn a_daemon_serves_the_later_criteria_and_ends_with_the_run_unless_setup_started_it() {
    let lab = Lab::new();
    lab.config(&format!("setup = \"{}\"", daemon("service")));
    lab.work("x", "touch x");
    lab.criteria(
        "x",
        &format!("- command: |\n    {}\n- command: kill -0 $(cat ~/pid)", daemon("pid")),
    );
    for flag in ["", "--in-place"] {
        lab.ok(&format!("git ralph verify x {flag}")).passes(2);
        assert!(!lab.is_running("pid"));
    }
    lab.ok("kill -KILL $(cat ~/service)");
}

#[test]
fn a_daemon_ends_when_we_are_killed() {
    let lab = Lab::new();
    lab.bead("x", "touch x", &format!("{}; {HANGS}", daemon("daemon")));
    let mut child = lab.spawn("exec git-ralph verify x");
    eventually("the criterion runs", || lab.home.join("pid").exists());
    child.kill().unwrap();
    child.wait().unwrap();
    lab.expect_ended("daemon");
    lab.expect_ended("pid");
}

/// bash 3.2 is not at hand, so a script stands in for it that ignores what that one ignores.
#[test]
fn a_check_that_the_shell_would_ignore_is_refused_with_the_remedy() {
    let lab = Lab::new();
    lab.script(
        "../old/bash",
        r#"exec /bin/bash -ec "$(printf %s "$5" | sed 's/ ]]$/ ]] || true/')""#,
    );
    lab.bead("bare", "touch b", "[[ -e missing ]]\ntrue");
    lab.bead("mended", "touch m", "[[ -e missing ]] || exit 1\ntrue");
    lab.sh("PATH=~/old:$PATH git ralph merge bare")
        .exits(2)
        .says("[[ -e missing ]]")
        .says("|| exit 1");
    lab.sh("PATH=~/old:$PATH git ralph merge mended").exits(1);
}

#[test]
fn a_signal_ends_the_children_and_records_no_pass() {
    for (command, kill, code) in [
        ("git-ralph merge x", "kill -INT -- -", Some(130)),
        ("git-ralph verify x", "kill -TERM ", Some(130)),
        ("git ralph verify x", "kill -TERM ", None),
        ("git merge ralph/x", "kill -TERM ", None),
        ("git-ralph merge x", "kill -KILL -- -", None),
    ] {
        let lab = Lab::gated();
        lab.bead("x", "touch x", HANGS);
        let before = lab.snapshot();
        let child = lab.spawn(&format!("exec {command}"));
        eventually("the criterion runs", || lab.home.join("pid").exists());
        lab.ok(&format!("{kill}{}", child.id()));
        let run = Run::of(command, &child.wait_with_output().unwrap()).fails();
        assert!(code.is_none_or(|code| code == run.code), "{run:?}");
        lab.expect_ended("pid");
        assert_eq!(lab.snapshot(), before);
        lab.lands("x", "touch ~/go; git ralph merge x").never_says("Cached").passes(1);
    }
}

#[test]
fn term_ends_a_git_that_takes_long_in_any_phase() {
    for (command, phase) in [
        ("verify x", "for-each-ref"),
        ("verify x", "merge-tree"),
        ("verify x", "read-tree"),
        ("merge --all", "rev-list"),
        ("merge x", "status"),
        ("merge x", "read-tree"),
    ] {
        let lab = Lab::new();
        lab.green("x");
        lab.commit("touch later");
        let before = lab.snapshot();
        let hang = "echo $$ > ~/p; mv ~/p ~/pid; exec sleep 600";
        lab.script(
            "../slow/git",
            &format!("case \" $* \" in *' {phase} '*) {hang};; esac; exec ~/bin/git \"$@\""),
        );
        let child = lab.spawn(&format!("PATH=~/slow:$PATH; exec git-ralph {command}"));
        eventually("git hangs", || lab.home.join("pid").exists());
        lab.ok(&format!("kill -TERM {}", child.id()));
        lab.expect_ended("pid");
        Run::of(phase, &child.wait_with_output().unwrap()).exits(130);
        assert_eq!((lab.snapshot(), lab.runs()), (before, 0));
        lab.lands("x", "git ralph merge x").passes(1);
    }
}

#[test]
fn a_landing_that_has_begun_to_move_the_target_is_finished_and_reported() {
    let lab = Lab::new();
    lab.green("x");
    lab.script(".git/hooks/post-merge", "kill -TERM $(cat ~/pid); sleep 1");
    lab.lands("x", "echo $$ > ~/pid; exec git-ralph merge --all --cleanup").says("LANDED: x");
    lab.ok("git ralph merge x --format json").says(r#""already_landed": true"#);
}

#[test]
fn a_criterion_that_uses_git_elsewhere_leaves_the_real_repository_alone() {
    Lab::in_both(Lab::gated, |lab| {
        let script = "env > ~/env; cd \"$(mktemp -d ~/scratch.XXXX)\"; git init -q; touch stray; git add .; git commit -qm stray";
        lab.bead("x", "touch x", script);
        lab.lands("x", "git ralph install --hooks pre-merge-commit; git -c user.name=Someone merge --no-ff ralph/x").passes(1);
        assert_eq!(lab.out("git config core.bare; git log --all --format=%s --grep stray; git status --porcelain"), "false");
        assert!(lab.trace("env").contains("HOME="));
        for name in [
            "GIT_DIR",
            "GIT_INDEX_FILE",
            "GITHEAD_",
            "GIT_AUTHOR_",
            "GIT_REFLOG_ACTION",
            "GIT_CONFIG_PARAMETERS",
            "GIT_EDITOR",
        ] {
            assert!(!lab.trace("env").contains(name), "{name} leaked");
        }
    });
}

#[test]
fn every_variable_that_git_calls_local_is_removed() {
    let lab = Lab::new();
    lab.bead("x", "touch x", "env > ~/env");
    let names = lab.out("git rev-parse --local-env-vars");
    lab.ok("export GIT_DIR=$PWD/.git GIT_WORK_TREE=$PWD GIT_COMMON_DIR=$PWD/.git GIT_OBJECT_DIRECTORY=$PWD/.git/objects GIT_CONFIG_COUNT=0
            for name in $(git rev-parse --local-env-vars); do export $name=\"${!name}\"; done; git-ralph verify x").passes(1);
    assert!(lab.trace("env").contains("HOME="));
    assert!(
        names.lines().all(|name| !lab.trace("env").contains(&format!("{name}="))),
        "{}",
        lab.trace("env")
    );
}

#[test]
fn a_huge_log_keeps_its_head_and_its_tail() {
    let lab = Lab::new();
    lab.bead(
        "x",
        "touch x",
        "echo the-head; head -c 30000000 /dev/urandom; echo; echo the-tail; false",
    );
    let run = lab.sh("git ralph verify x --format json").exits(1);
    let result = &run.json()["beads"][0]["verdict"]["criteria"][0];
    let log = std::fs::read(result["log"].as_str().unwrap()).unwrap();
    assert!(
        log.starts_with(b"the-head\n")
            && log.ends_with(b"the-tail\n")
            && log.len() < 4 * 1024 * 1024 + 100
    );
    assert!(run.stdout.len() < 64 * 1024 && result["output"] == "the-tail");
}

#[test]
fn a_command_may_clean_up_when_we_are_killed_and_is_ended_if_it_does_not() {
    let lab = Lab::new();
    let command =
        "trap 'echo yes > ~/asked' TERM; echo $$ > ~/pid; while true; do sleep 0.05 || true; done";
    // Without us, writing to its output would end it.
    lab.bead("a", "touch a", &format!("exec 2>/dev/null; {command}"));
    let mut verify = lab.spawn("exec git-ralph verify a");
    eventually("the command runs", || !lab.trace("pid").is_empty());
    verify.kill().unwrap();
    verify.wait().unwrap();
    lab.expect_ended("pid");
    assert_eq!(lab.trace("asked"), "yes\n");
}
