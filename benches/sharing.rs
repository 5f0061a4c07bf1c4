//! What each bead of a backlog pays for `setup` and its first build, against a cold start.

use std::env;

use crate::sandbox::Sandbox;

/// Each makes a small project with real dependencies. The last part is what an agent runs there.
const PROJECTS: [(&str, &str, &str); 4] = [
    (
        "pip",
        "echo requests > requirements.txt; echo 'def test_a(): import requests' > test_a.py",
        ".venv/bin/pytest",
    ),
    (
        "uv",
        "uv init -q --bare; uv add -q --no-sync --no-cache requests pytest; echo 'def test_a(): import requests' > test_a.py",
        "uv run pytest",
    ),
    (
        "pnpm",
        r#"echo '{"scripts": {"test": "node --test"}}' > package.json; pnpm add --lockfile-only express typescript eslint
           echo 'require("node:test")("a", () => require("express") && null)' > a.test.js"#,
        "pnpm test",
    ),
    (
        "Cargo",
        "cargo init -q --lib --name shop; cargo add -q regex serde_json; cargo fetch -q",
        "cargo test",
    ),
];

/// Cold is the first run in a gate worktree. A bead's time ends once its agent has run the tests.
pub fn setup(sandbox: &Sandbox) {
    // The toolchains are the user's, and so is the way to their registries. Their caches are new.
    let home = env::var("HOME").unwrap();
    let mut toolchains = format!("export CARGO_HOME={home}/.cargo RUSTUP_HOME={home}/.rustup\n");
    for (name, value) in env::vars()
        .filter(|(name, _)| name != "HOME" && !name.starts_with("CARGO_PKG") && !name.contains('%'))
    {
        let value = shlex::try_quote(&value).unwrap();
        toolchains +=
            &format!("export {name}={value}{}\n", if name == "PATH" { ":$PATH" } else { "" });
    }
    toolchains += "PATH=~/bin:$PATH\n";
    let tools = "npm install -s -g --prefix ~ pnpm@10; python3 -m venv ~/uv; ~/uv/bin/pip install -q uv; ln -s ~/uv/bin/uv ~/bin";
    sandbox.sh(&sandbox.home, &format!("{toolchains}{tools}"));
    for (name, project, tests) in PROJECTS {
        let script = format!(
            r#"{toolchains}git init -q sharing-{name}; cd sharing-{name}
            printf '%s\n' .venv node_modules target __pycache__ > .gitignore
            {{ {project}; }} >&2
            git add -A; git commit -qm start
            began=$EPOCHREALTIME; git ralph init > ~/init; cold=$EPOCHREALTIME; grep -q 'is green' ~/init
            git add -A; git commit -qm gate; git ralph spec add a true >&2
            next=$EPOCHREALTIME
            git ralph loop start a --prompt Go --agent 'env {tests} >&2 && echo $EPOCHREALTIME > ~/done-{name}; echo "<promise>BLOCKED</promise>"' >&2 || true
            echo $began $cold $next $(cat ~/done-{name})"#
        );
        let times = sandbox.sh(&sandbox.home, &script);
        let times: Vec<f64> = times.split_whitespace().map(|time| time.parse().unwrap()).collect();
        let [cold, bead] = [times[1] - times[0], times[3] - times[2]];
        println!("{name:6} cold {cold:5.1} s, a bead {bead:5.1} s: {:.2}", bead / cold);
    }
}
