//! Diffs for someone to read.

use super::{Git, Repo};
use crate::error::Result;
use crate::model::Oid;

impl Repo {
    /// The diff of two commits, with the files in `first` at the top.
    pub fn patch(
        &self,
        [from, to]: [&Oid; 2],
        first: &[String],
        has_colour: bool,
    ) -> Result<Vec<u8>> {
        let order = tempfile::NamedTempFile::new()?;
        let literal = |path: &String| path.replace(['*', '?', '[', '\\', '\n'], "?") + "\n";
        std::fs::write(&order, first.iter().map(literal).collect::<String>())?;
        self.git()
            .args(["diff", "--no-ext-diff", "--no-textconv", "--no-relative", "--stat", "-p", "-M"])
            .arg(if has_colour { "--color=always" } else { "--color=never" })
            .arg("-O")
            .arg(order.path())
            .args([from.as_str(), to.as_str(), "--"])
            .bytes()
    }

    /// For each pair of commits: by how many the lines grew that hold any of `words`. Markdown is left out.
    pub fn growth_of_each(&self, pairs: &[[&Oid; 2]], words: &[&str]) -> Result<Vec<i64>> {
        let input: String =
            pairs.iter().flat_map(|[from, to]| [to.as_str(), " ", from.as_str(), "\n"]).collect();
        let patches = self
            .git()
            .args(["diff-tree", "--stdin", "--always", "-r", "-U0", "--no-renames"])
            .arg(format!(
                "-G{}",
                words
                    .iter()
                    .map(|word| regex_lite::escape(word).replace("\\#", "#").replace("\\-", "-"))
                    .collect::<Vec<_>>()
                    .join("|")
            ))
            .args(["--", ":(top,exclude)*.md"])
            .input(input)
            .bytes()?;
        let mut growth = Vec::new();
        for line in String::from_utf8_lossy(&patches).lines() {
            match (line.as_bytes().first(), growth.last_mut()) {
                _ if Oid::parse(line).is_some() => growth.push(0),
                (Some(sign @ (b'+' | b'-')), Some(sum))
                    if words.iter().any(|word| line.contains(word)) =>
                {
                    *sum += if *sign == b'+' { 1 } else { -1 };
                }
                _ => {}
            }
        }
        anyhow::ensure!(growth.len() == pairs.len(), "git did not list every change");
        Ok(growth)
    }

    /// Whether the user wants a diff in colour, on a terminal.
    pub fn colours_diffs(&self) -> bool {
        let answer = self.git().args(["config", "--get-colorbool", "color.diff", "true"]).text();
        answer.is_ok_and(|answer| answer == "true")
    }

    /// The user's pager, as a shell command.
    pub fn pager() -> Result<String> {
        Git::inherited().args(["var", "GIT_PAGER"]).text()
    }
}
