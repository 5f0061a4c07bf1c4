//! The peers: installed from PyPI on first use, and each wired to one command.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sandbox::Sandbox;

const PACKAGES: [&str; 3] = ["prek==0.6.1", "lefthook==2.2.2", "mergetrain==3.7.1"];

impl Sandbox {
    /// Puts the peers on the sandbox's PATH.
    pub fn install_peers(&self) {
        let venv = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("peers");
        if !venv.join("bin/mergetrain").exists() {
            let made = Command::new("python3")
                .args(["-m", "venv"])
                .arg(&venv)
                .status()
                .is_ok_and(|status| status.success());
            let installed = made
                && Command::new(venv.join("bin/pip"))
                    .args(["install", "-q"])
                    .args(PACKAGES)
                    .status()
                    .is_ok_and(|status| status.success());
            assert!(installed, "the peers need python3 with venv, and access to PyPI");
        }
        // lefthook's own binary, without the Python launcher in front of it.
        let script = format!(
            "cd '{}'; ln -sf \"$PWD\"/bin/prek \"$PWD\"/bin/mergetrain ~/bin
             native=$(find \"$PWD\"/lib -type f -name lefthook -ipath \"*$(uname -s)*\" | while read -r f; do \"$f\" version >/dev/null 2>&1 && echo \"$f\"; done | head -n 1)
             ln -sf \"$native\" ~/bin/lefthook",
            venv.display()
        );
        self.sh(&self.home, &script);
    }

    /// Leaves each manager's `pre-merge-commit` hook in `.git/NAME`.
    pub fn hook_managers(&self, repo: &Path) {
        self.sh(
            repo,
            "echo \"repos: [{repo: local, hooks: [{id: c, name: c, entry: 'true', language: system, always_run: true, pass_filenames: false, stages: [pre-merge-commit]}]}]\" > .pre-commit-config.yaml
             echo \"pre-merge-commit: {jobs: [{name: c, run: 'true'}]}\" > lefthook.yml
             git add .; git commit -qm peers
             prek install -t pre-merge-commit; mv .git/hooks .git/prek
             mkdir .git/hooks; lefthook install; mv .git/hooks .git/lefthook-hooks",
        );
    }

    /// Gives the repository an `origin`, and mergetrain one gate.
    pub fn mergetrain(&self, repo: &Path, command: &str) {
        let config = format!(
            "version: 2\nproject: {{name: bench}}\ngates: [{{name: c, run: {command:?}}}]\n"
        );
        self.feed(
            repo,
            "cat > .mergetrain.yaml; echo .mergetrain/ > .gitignore; git add .; git commit -qm train
             rm -rf \"$PWD.git\"; git clone -q --bare . \"$PWD.git\"; git remote add origin \"$PWD.git\"; git fetch -q",
            &config,
        );
    }
}
