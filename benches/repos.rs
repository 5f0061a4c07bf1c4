//! Generated repositories.

use std::path::PathBuf;

use crate::sandbox::Sandbox;

pub const TINY: usize = 10;
pub const LARGE: usize = 50_000;

fn data(text: &str) -> String {
    format!("data {}\n{text}\n", text.len())
}

/// A commit in the language of `git fast-import`.
pub fn commit(
    reference: &str,
    number: usize,
    from: Option<&str>,
    files: impl Iterator<Item = (String, String)>,
) -> String {
    let from = from.map(|from| format!("from {from}\n")).unwrap_or_default();
    let header = format!(
        "commit {reference}\ncommitter Bench <bench@example.invalid> {} +0000\n{}{from}",
        1_600_000_000 + number,
        data("change")
    );
    files.fold(header, |all, (path, content)| {
        all + &format!("M 100644 inline {path}\n") + &data(&content)
    })
}

impl Sandbox {
    /// A checked-out repository with this many files and commits on `main`.
    pub fn repo(&self, name: &str, files: usize, commits: usize) -> PathBuf {
        let mut stream = commit(
            "refs/heads/main",
            0,
            None,
            (0..files).map(|n| (format!("d{}/f{n}.txt", n / 100), format!("file {n}\n"))),
        );
        for n in 1..commits {
            stream += &commit(
                "refs/heads/main",
                n,
                None,
                std::iter::once(("counter".to_owned(), n.to_string())),
            );
        }
        self.feed(&self.home, &format!("rm -rf {name}; git init -q {name}; cd {name}; git fast-import --quiet; git reset -q --hard"), &stream);
        // Files as new as the index would make git read each of them at every look.
        self.sh(&self.home.join(name), "sleep 1; git status -s");
        self.home.join(name)
    }

    /// Branches `ralph/b0` and so on, each adding one file to `main`, and `specs` specs.
    pub fn beads(&self, repo: &std::path::Path, branches: usize, specs: usize, command: &str) {
        let branch = |n: usize| {
            commit(
                &format!("refs/heads/ralph/b{n}"),
                200_000 + n,
                Some("refs/heads/main^0"),
                std::iter::once((format!("bead{n}"), "work".to_owned())),
            )
        };
        self.feed(repo, "git fast-import --quiet", &(0..branches).map(branch).collect::<String>());
        self.specs(repo, specs, command);
    }

    /// Specs for the beads `b0` and so on.
    pub fn specs(&self, repo: &std::path::Path, specs: usize, command: &str) {
        let blobs = (0..specs).fold(String::new(), |all, n| {
            all + &format!("blob\nmark :{}\n{}", n + 1, data(&format!("b{n}")))
        });
        let marks = self.feed(
            repo,
            "git fast-import --quiet --export-marks=.git/marks; cut -d' ' -f2 .git/marks",
            &blobs,
        );
        let spec =
            format!("---\nralph_spec:\n  acceptance_criteria:\n    - command: {command:?}\n---\n");
        let notes = marks.lines().map(|id| (format!("{}/{}", &id[..2], &id[2..]), spec.clone()));
        self.feed(repo, "git fast-import --quiet", &commit("refs/notes/ralph", 0, None, notes));
    }
}
