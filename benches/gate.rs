//! The cost of the gate itself, around a criterion that only exits.

use crate::repos::{LARGE, TINY};
use crate::sandbox::{Contender, Sandbox, at_least, at_most, median};

pub fn verify(sandbox: &Sandbox) {
    sandbox.install_peers();
    let crowded = sandbox.repo("crowded", TINY, 100_000);
    sandbox.beads(&crowded, 1000, 10_000, "true");
    for files in [TINY, LARGE] {
        println!("{files} files");
        let repo = sandbox.repo("repo", files, 1);
        sandbox.hook_managers(&repo);
        sandbox.beads(&repo, 2, 2, "true");
        // Beads that are behind the target, so that what is judged is a real merge.
        sandbox.sh(&repo, "git commit -q --allow-empty -m later; git ralph verify b0; sleep 1");
        let run = |name, commands| Contender { name, dir: &repo, prepare: "", commands };
        let [git, ours, prek, lefthook] = sandbox.race(
            41,
            [
                run("git rev-parse HEAD", &["git rev-parse HEAD"]),
                run("git ralph verify, cached", &["git ralph verify b0"]),
                run("prek", &["git -c core.hooksPath=.git/prek hook run pre-merge-commit"]),
                run(
                    "lefthook",
                    &["git -c core.hooksPath=.git/lefthook-hooks hook run pre-merge-commit"],
                ),
            ],
        );
        at_most("cached verify / git rev-parse", ours / git, 6.0);
        at_least("fastest hook manager / cached verify", prek.min(lefthook) / ours, 3.0);
        if files == TINY {
            let crowd = Contender {
                dir: &crowded,
                ..run(
                    "the same with 10,000 specs, 1,000 branches, 100,000 commits",
                    &["git ralph verify b0"],
                )
            };
            let [tiny, crowd] = sandbox
                .race(41, [run("git ralph verify, cached", &["git ralph verify b0"]), crowd]);
            at_most("crowded / tiny", crowd / tiny, 2.0);
            let touched =
                "git update-ref refs/heads/other $(git commit-tree -m $ROUND main^{tree})";
            sandbox.race(
                9,
                [Contender {
                    dir: &crowded,
                    prepare: touched,
                    ..run("crowded, right after any branch has moved", &["git ralph verify b0"])
                }],
            );
            continue;
        }
        sandbox.sh(&repo, "for side in a:0 b:1; do git branch side-${side%:*} ralph/b${side#*:}; git ralph spec add side-${side%:*} true; done
                           git worktree add -q --detach ../plain; sleep 1; git -C ../plain status -s");
        let plain = sandbox.home.join("plain");
        let steps: &[&str] =
            &["git checkout -q --detach side-{side}", "git clean -qffd", "git status -s -uno"];
        let [ours, plain] = sandbox.race(
            21,
            [
                run(
                    "git ralph verify, uncached, warm worktree",
                    &["git ralph verify --no-cache side-{side}"],
                ),
                Contender { dir: &plain, ..run("checkout --detach, clean, status", steps) },
            ],
        );
        at_most("uncached verify / plain git steps", ours / plain, 1.0);
        at_most("uncached verify / lefthook", ours / lefthook, 1.0);
    }
}

pub fn merge(sandbox: &Sandbox) {
    const ROUNDS: usize = 5;
    sandbox.install_peers();
    let (ours, theirs) = (sandbox.repo("repo", LARGE, 1), sandbox.repo("train", LARGE, 1));
    sandbox.mergetrain(&theirs, "true");
    for repo in [&ours, &theirs] {
        sandbox.beads(repo, ROUNDS + 2, ROUNDS + 2, "true");
    }
    sandbox.sh(&ours, "git ralph install; git worktree add -q --detach ../agent");
    sandbox.sh(&theirs, "git worktree add -q --detach ../train-agent");
    let landed = "git fetch -q; test $ROUND = 0 || git cat-file -e origin/main:bead$((ROUND - 1)); git -C ../train-agent switch -q ralph/b$ROUND";
    let train: &[&str] = &[
        "mergetrain enqueue --task t{} --branch ralph/b{} --worktree ../train-agent --auto",
        "mergetrain daemon --once",
    ];
    let [ours, theirs] = sandbox.race(
        ROUNDS,
        [
            Contender {
                name: "git ralph merge, 50,000 files",
                dir: &ours,
                prepare: "git -C ../agent switch -q ralph/b$ROUND",
                commands: &["git ralph merge b{}"],
            },
            Contender { name: "mergetrain", dir: &theirs, prepare: landed, commands: train },
        ],
    );
    at_least("mergetrain / git ralph merge", theirs / ours, 5.0);
}

pub fn batch(sandbox: &Sandbox) {
    sandbox.install_peers();
    let suite = |bad: &str| format!("echo >> {}/runs; test ! -e bead{bad}", sandbox.home.display());
    let count = |repo: &std::path::Path, script: &str| {
        sandbox
            .sh(repo, &format!(": > ~/runs; ({script}) >/dev/null || true; wc -l < ~/runs"))
            .parse::<f64>()
            .unwrap()
    };
    let ours = |bad: &str| {
        let repo = sandbox.repo("repo", TINY, 1);
        sandbox.beads(&repo, 16, 16, &suite(bad));
        let runs = count(&repo, "git ralph merge --all");
        assert_eq!(sandbox.sh(&repo, "ls bead* | wc -l"), if bad == "none" { "16" } else { "15" });
        runs
    };
    at_most("suite runs for 16 green beads", ours("none"), 1.0);
    at_most(
        "suite runs with one bad bead, the worst of its 16 places",
        (0..16).map(|bad| ours(&bad.to_string())).fold(0.0, f64::max),
        7.0,
    );
    let repo = sandbox.repo("train", TINY, 1);
    sandbox.mergetrain(&repo, &suite("9"));
    sandbox.beads(&repo, 16, 16, "true");
    sandbox.sh(&repo, "for n in $(seq 0 15); do git worktree add -q ../train-$n ralph/b$n; mergetrain enqueue --task t$n --branch ralph/b$n --worktree ../train-$n --auto; done");
    println!(
        "         mergetrain, with the bad bead tenth: {} runs",
        count(&repo, "mergetrain daemon --once")
    );
}

pub fn hooks(sandbox: &Sandbox) {
    for files in [TINY, LARGE] {
        println!("{files} files");
        let repo = sandbox.repo("repo", files, 1);
        sandbox.beads(&repo, 20, 20, "true");
        sandbox.sh(&repo, "git ralph install; mkdir .git/idle; cd .git/idle; printf '#!/bin/sh\\nexit 0\\n' > reference-transaction; chmod +x *");
        let commit = |name, commands| Contender { name, dir: &repo, prepare: "", commands };
        let [_, idle, ours] = sandbox.laps(
            201,
            [
                commit(
                    "git commit on main, no hooks",
                    &["git -c core.hooksPath=.git/none commit -q --allow-empty -m c"],
                ),
                commit(
                    "with a hook that only exits",
                    &["git -c core.hooksPath=.git/idle commit -q --allow-empty -m c"],
                ),
                commit("with ours", &["git commit -q --allow-empty -m c"]),
            ],
        );
        // Round by round, since a large commit's time drifts by more than the hook takes.
        let mut extra: Vec<f64> = ours.iter().zip(&idle).map(|(ours, idle)| ours - idle).collect();
        at_most("milliseconds over a hook that only exits", median(&mut extra), 8.0);
    }
}
