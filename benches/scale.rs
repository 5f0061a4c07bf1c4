//! How CPU time grows with size, and what the hooks add to everyday commands.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::repos::{LARGE, TINY, commit};
use crate::sandbox::{Sandbox, at_most};

/// Puts the refs and our records back as they were at the first call.
const RESET: &str = "if [ -e .git/start ]; then git update-ref refs/heads/main $(cat .git/start); git reset -q --hard; cd .git
        if ! diff -rq ralph/landings saved/landings >/dev/null 2>&1; then rm -rf ralph; cp -a saved ralph; fi; rm -rf ralph/cache; cd ..
    else git rev-parse main > .git/start; mkdir -p .git/ralph/landings; cp -a .git/ralph .git/saved; fi";

/// One file for bead or branch `n`, a hundred to a folder.
fn work(kind: &str, n: usize) -> impl Iterator<Item = (String, String)> {
    std::iter::once((format!("{kind}{}/{n}", n / 100), n.to_string()))
}

/// Times each command in a small repository and in one that is ten times the size.
fn tenfold(sandbox: &Sandbox, what: &str, [small, large]: &[PathBuf; 2], commands: &[&str]) {
    let prepare = format!("export RALPH_SKIP=reset; {RESET}; unset RALPH_SKIP");
    for command in commands {
        let [small, large] = sandbox.cpu(3, &prepare, [(small, command), (large, command)]);
        at_most(&format!("{what}, `{command}`: {large:.0} / {small:.0} ms"), large / small, 15.0);
    }
}

fn move_main(sandbox: &Sandbox, repo: &Path) {
    sandbox.sh(repo, "git reset -q --hard; touch later; git add later; git commit -qm later");
}

pub fn stack(sandbox: &Sandbox) {
    let repos = [20, 200].map(|size| {
        let repo = sandbox.repo(&format!("stack{size}"), TINY, 1);
        let script = format!(
            "for n in $(seq {} -1 0); do git switch -qc ralph/b$n; echo $n > bead$n; git add .; git commit -qm b$n; done; git switch -q main",
            size - 1
        );
        sandbox.sh(&repo, &script);
        sandbox.specs(&repo, size, "true");
        move_main(sandbox, &repo);
        sandbox.sh(&repo, "git ralph install; git ralph verify b0");
        repo
    });
    let commands = [
        "git ralph status",
        "git ralph verify b0",
        "git ralph merge b0",
        "git ralph merge --all",
        "git merge --no-edit ralph/b0",
    ];
    tenfold(sandbox, "a stack of 200 / 20", &repos, &commands);
}

pub fn batches(sandbox: &Sandbox) {
    let with_red = [20, 200].map(|size| {
        let repo = sandbox.repo(&format!("red{size}"), TINY, 1);
        sandbox.beads(&repo, size, size, "case $RALPH_BEAD in *5) false;; esac");
        move_main(sandbox, &repo);
        sandbox.sh(&repo, "git ralph verify b0");
        repo
    });
    let command = "git ralph merge --all || test -e bead19";
    tenfold(sandbox, "200 / 20 beads, one in ten red", &with_red, &[command]);

    // Cleaning up leaves nothing to reset, so each size is timed once.
    let [small, large] = [20, 200].map(|size| {
        let repo = sandbox.repo(&format!("cleanup{size}"), TINY, 1);
        sandbox.beads(&repo, size, size, "true");
        sandbox.sh(&repo, &format!("for n in $(seq 0 {}); do git ralph start b$n; done", size - 1));
        sandbox.cpu(1, ":", [(&repo, "git ralph merge --all --cleanup")])[0]
    });
    let what =
        format!("200 / 20 beads, `git ralph merge --all --cleanup`: {large:.0} / {small:.0} ms");
    at_most(&what, large / small, 15.0);
}

pub fn branches(sandbox: &Sandbox) {
    let make = |size: usize, prefix: &str| {
        let repo = sandbox.repo(&format!("branches{size}"), TINY, 1);
        let branch = |n| {
            commit(&format!("refs/heads/{prefix}{n}"), n, Some("refs/heads/main^0"), work("w", n))
        };
        sandbox.feed(&repo, "git fast-import --quiet", &(10..size).map(branch).collect::<String>());
        sandbox.beads(&repo, 10, size, "true");
        move_main(sandbox, &repo);
        sandbox.sh(&repo, "git ralph verify b0");
        repo
    };
    let repos = [1000, 10_000].map(|size| make(size, "topic/t"));
    let commands = ["git ralph status", "git ralph merge --all"];
    tenfold(sandbox, "10,000 / 1,000 branches, 10 of them beads", &repos, &commands);
    let repos = [1000, 10_000].map(|size| make(size, "ralph/b"));
    tenfold(sandbox, "10,000 / 1,000 open beads", &repos, &commands[..1]);
}

/// Squashes the beads from `b1` on into `main`, and writes the records that their landings would
/// leave. Landing them for real would take the benchmark's whole time.
fn with_landed(sandbox: &Sandbox, size: usize) -> PathBuf {
    let repo = sandbox.repo(&format!("landed{size}"), TINY, 1);
    let mut stream = String::new();
    for n in 1..=size {
        let main = if n == 1 { "refs/heads/main^0" } else { "refs/heads/main" };
        stream += &commit(&format!("refs/heads/ralph/b{n}"), 2 * n, Some(main), work("w", n));
        stream += &commit("refs/heads/main", 2 * n + 1, (n == 1).then_some(main), work("w", n));
    }
    sandbox.feed(&repo, "git fast-import --quiet", &stream);
    let main = sandbox.sh(&repo, "git rev-list --reverse main");
    let tips = sandbox.sh(
        &repo,
        "git for-each-ref --sort=committerdate --format='%(objectname)' refs/heads/ralph",
    );
    let (main, store) = (main.lines().collect::<Vec<_>>(), repo.join(".git/ralph"));
    for folder in ["beads", "landings"] {
        fs::create_dir_all(store.join(folder)).unwrap();
    }
    for (n, tip) in (1..).zip(tips.lines()) {
        let landing = serde_json::json!({
            "format_version": 1, "tip": tip, "target": "main", "base": main[n - 1], "commit": main[n],
        });
        let record =
            serde_json::json!({"format_version": 1, "bead": format!("b{n}"), "landing": landing});
        let name = Sha256::digest(format!("\"b{n}\""))[..20]
            .iter()
            .fold(String::new(), |hex, it| hex + &format!("{it:02x}"));
        fs::write(store.join(format!("beads/{name}.json")), record.to_string()).unwrap();
        fs::write(store.join(format!("landings/{tip}.json")), landing.to_string()).unwrap();
    }
    sandbox.beads(&repo, 1, size + 1, "true");
    move_main(sandbox, &repo);
    sandbox.sh(&repo, "git ralph install; git ralph verify b0");
    let open = sandbox.sh(&repo, r#"git ralph status --format json | grep -c '"bead":'"#);
    assert_eq!(open, "1", "the records were not read as landings");
    repo
}

pub fn landed(sandbox: &Sandbox) {
    let repos = [1000, 10_000].map(|size| with_landed(sandbox, size));
    let commands = ["git ralph doctor", "git ralph status", "git ralph merge --all"];
    tenfold(sandbox, "10,000 / 1,000 landed beads", &repos, &commands);
}

pub fn everyday(sandbox: &Sandbox) {
    let idle = "cd .git/hooks; for hook in pre-merge-commit pre-push reference-transaction; do printf '#!/bin/sh\\nexit 0\\n' > $hook; chmod +x $hook; done";
    let [idle, ours] = [("idle", idle), ("ours", "git ralph install")].map(|(name, hooks)| {
        let repo = sandbox.repo(name, TINY, 100);
        sandbox.beads(&repo, 20, 20, "true");
        sandbox.sh(
            &repo,
            r#"git clone -q --bare --single-branch . "$PWD.git"; git remote add origin "$PWD.git"; git fetch -q
               for n in $(seq 0 99); do git tag -am $n v$n main~$n; done
               git switch -qc topic main~; for n in $(seq 50); do touch t$n; git add .; git commit -qm t$n; done
               git tag topic-tip; git tag main-tip main; git switch -q main"#,
        );
        sandbox.sh(&repo, hooks);
        repo
    });
    let plain = "git -c core.hooksPath=/dev/null";
    let create = |place: &str| {
        format!(
            "seq 1000 | sed 's|.*|update refs/heads/many/& main|' | {plain} -C {place} update-ref --stdin"
        )
    };
    let delete = |place: &str, refs: &str| {
        format!(
            "git -C {place} for-each-ref --format='delete %(refname)' {refs} | {plain} -C {place} update-ref --stdin"
        )
    };
    let remote = "$PWD.git";
    let forget = [
        delete(".", "refs/heads/many refs/remotes/origin/many"),
        delete(remote, "refs/heads/many refs/tags"),
    ]
    .join("; ");
    let start = format!(
        "{forget}; {plain} checkout -qB topic topic-tip; {plain} checkout -qB main main-tip"
    );
    for (what, prepare, command) in [
        ("pushing 100 tags", String::new(), "git push -q origin 'refs/tags/v*'"),
        ("gc with 1,000 loose branches", create("."), "git gc -q"),
        ("fetching 1,000 refs", create(remote), "git fetch -q"),
        ("deleting 1,000 branches", create("."), "git branch -qD $(seq -f many/%g 1000)"),
        ("rebasing 50 commits", String::new(), "git rebase -q main topic"),
        ("cherry-picking 50 commits onto main", String::new(), "git cherry-pick main..topic"),
    ] {
        let prepare = format!("{start}; {prepare}");
        let [idle, ours] = sandbox.cpu(3, &prepare, [(&idle, command), (&ours, command)]);
        at_most(
            &format!("{what}, ours / hooks that only exit: {ours:.0} / {idle:.0} ms"),
            ours / idle,
            2.0,
        );
    }
}

pub fn landing(sandbox: &Sandbox) {
    const ROUNDS: usize = 9;
    let [ours, plain] = ["repo", "plain"].map(|name| sandbox.repo(name, LARGE, 1));
    for repo in [&ours, &plain] {
        sandbox.specs(repo, ROUNDS, "true");
        sandbox.sh(
            repo,
            r#"git worktree add -q --detach "$PWD-agent"; sleep 1; git -C "$PWD-agent" status -s"#,
        );
    }
    sandbox.sh(&ours, "git ralph install");
    let prepare = r#"(cd "$PWD-agent"; git switch -qc ralph/b$ROUND main; touch bead$ROUND; git add bead$ROUND; git commit -qm work); sleep 1"#;
    let scripts =
        [(&*ours, "git ralph merge b$ROUND"), (&*plain, "git merge -q --ff-only ralph/b$ROUND")];
    let [ours, plain] = sandbox.cpu(ROUNDS, prepare, scripts);
    at_most(
        &format!(
            "50,000 files, `git ralph merge` / `git merge --ff-only`: {ours:.0} / {plain:.0} ms"
        ),
        ours / plain,
        3.0,
    );
}
