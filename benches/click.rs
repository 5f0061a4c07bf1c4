//! Twelve real pull requests of pallets/click (BSD-3-Clause), with its real test suite.

use std::time::Instant;

use crate::sandbox::{Sandbox, at_most};

const SOURCE_VARIABLE: &str = "RALPH_BENCH_CLICK";
const BASE: &str = "9ab346f6";
/// Merges whose changes to `src` and `tests` each apply to `BASE`, oldest first.
const PULL_REQUESTS: &str = "c4802104 679a7a0e 16fc00e2 94c191ca 8a4ce842 b67832c2 \
                             b551fe85 7df2f823 9c4dfdae 8b44edff 150d1071 e1fd5946";
/// These bring their tests without their code.
const BROKEN: &str = "8a4ce842|9c4dfdae";
const PYTEST: &str =
    "PYTHONPATH=src ~/venv/bin/pytest -q -p no:cacheprovider --junitxml=report.xml";

pub fn pull_requests(sandbox: &Sandbox) {
    let Ok(source) = std::env::var(SOURCE_VARIABLE) else {
        return println!(
            "Skipped: set {SOURCE_VARIABLE} to the full path of a clone of pallets/click."
        );
    };
    sandbox.install_peers();
    sandbox.feed(&sandbox.home, "git clone -q --bare \"$(cat)\" click.git", &source);
    sandbox.sh(
        &sandbox.home,
        &format!("git clone -q click.git package; git -C package checkout -q {BASE}"),
    );
    // With this process's environment, which says where packages come from.
    let install = "python3 -m venv venv && venv/bin/pip install -q pytest==9.0.2 ./package";
    let installed =
        std::process::Command::new("sh").args(["-c", install]).current_dir(&sandbox.home).status();
    assert!(installed.is_ok_and(|status| status.success()), "cannot install pytest and click");

    let enqueue = "for n in $(seq 12); do mergetrain enqueue --task t$n --branch ralph/b$n --worktree ../agent$n --auto; done";
    let contenders = [
        ("git ralph merge --all --push", "", "git ralph merge --all --push".to_owned()),
        // Two of them change what old tests expect, and would be held.
        (
            "the same with the test guard",
            "[tests]\\npaths = [\"tests/\"]\\nrewritten = \"recommended\"\\n",
            "git ralph merge --all --push".to_owned(),
        ),
        (
            "git ralph merge --push, one by one",
            "",
            "for n in $(seq 12); do git ralph merge --push b$n; done".to_owned(),
        ),
        ("mergetrain", "", format!("{enqueue}; mergetrain daemon --once")),
    ];
    let times = contenders.map(|(name, guard, script)| {
        let repo = prepare(sandbox, guard);
        let started = Instant::now();
        sandbox.sh(&repo, &format!("set +e; {script}; true"));
        let time = started.elapsed().as_secs_f64();
        let landed = "git fetch -q; git log --format=%s origin/main | grep -c '^pull request'";
        assert_eq!(sandbox.sh(&repo, landed), "10", "{name}");
        println!("{time:9.1} s   {name}");
        time
    });
    let [ours, _, one_by_one, train] = times;
    at_most("git ralph merge --all / mergetrain", ours / train, 0.5);
    at_most("git ralph merge --all / one by one", ours / one_by_one, 0.5);
}

/// A new repository and remote, with a bead and a worktree for each pull request.
fn prepare(sandbox: &Sandbox, guard: &str) -> std::path::PathBuf {
    sandbox.sh(&sandbox.home, &format!(
        "rm -rf click .cache; mkdir click; git init -q click/repo; cd click/repo
         git --git-dir ~/click.git archive {BASE} | tar x
         printf '{guard}[[criteria]]\\ntype = \"test\"\\ncommand = \"{PYTEST}\"\\njunit = \"report.xml\"\\n' > .ralph.toml
         echo \"focus = '{PYTEST} \\\"\\$@\\\"'\" >> .ralph.toml
         git add .; git commit -qm base; printf 'report.xml\\n__pycache__/\\n' >> .git/info/exclude"
    ));
    let repo = sandbox.home.join("click/repo");
    sandbox.mergetrain(&repo, PYTEST);
    sandbox.sh(
        &repo,
        &format!(
            "n=0; for merge in {PULL_REQUESTS}; do
           n=$((n + 1)); case $merge in {BROKEN}) paths=tests;; *) paths='src tests';; esac
           git worktree add -q -b ralph/b$n ../agent$n
           git --git-dir ~/click.git diff $merge^ $merge -- $paths | git -C ../agent$n apply --index
           git -C ../agent$n commit -qm \"pull request $n\"; git ralph spec add b$n true
         done"
        ),
    );
    repo
}
