//! Getting whatever is in the bead's worktree onto its branch.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::bail;

use super::driver::Loop;
use super::state::Conflict;
use crate::error::{Code, Result, contain};
use crate::git::Oid;
use crate::git::work::{Bench, Change};
use crate::spec::Globs;
use crate::store::digest_bytes;
use crate::text::{self, quote};

const SUBJECT: usize = 72;
const LISTED: usize = 30;

/// Every line of someone else's text has something of ours in front, so none reads as a trailer.
pub fn message(kind: &str, summary: &str, changes: &[Change], trailers: &str) -> String {
    let line =
        |change: &Change| format!("- {:?} {}\n", change.action, text::one_line(&change.path));
    let mut body: String = changes.iter().take(LISTED).map(line).collect();
    if changes.len() > LISTED {
        body += &format!("- and {} more\n", changes.len() - LISTED);
    }
    let subject = text::cut(summary, SUBJECT);
    if subject != summary {
        body = format!("- {summary}\n{body}");
    }
    format!("{kind}: {subject}\n\n{body}\n{trailers}")
}

fn has_markers(content: &[u8]) -> bool {
    let mut lines = content.split(|byte| *byte == b'\n');
    lines.any(|line| line.starts_with(b"<<<<<<< "))
        && lines.any(|line| line.starts_with(b">>>>>>> "))
}

/// Whether `path` is a link that leads out of `root`, or would in another checkout.
fn leads_out(root: &Path, path: &Path) -> bool {
    let link = root.join(path);
    let Ok(to) = link.read_link() else { return false };
    let depth =
        path.with_file_name("").join(to).components().try_fold(0_usize, |depth, part| match part {
            Component::Normal(_) => Some(depth + 1),
            Component::CurDir => Some(depth),
            Component::ParentDir => depth.checked_sub(1),
            Component::RootDir | Component::Prefix(_) => None,
        });
    // It may also leave by way of another link.
    let real = link.canonicalize().ok().zip(root.canonicalize().ok());
    depth.is_none() || real.is_some_and(|(end, root)| !end.starts_with(root))
}

impl Loop<'_> {
    pub fn bench(&self) -> Bench<'_> {
        Bench { path: &self.state.worktree, branch: &self.state.branch, lock: &self.lock.file }
    }

    pub fn tip(&self) -> Result<Oid> {
        let (name, seen) = (&self.state.branch, self.state.tip.as_ref());
        let Some(branch) = self.gate.repo.local_branch(name)? else {
            let at = seen.map_or("COMMIT", Oid::short);
            bail!(
                Code::BeadNotFound
                    .because(format!("the branch {name} is gone"))
                    .hint(format!("put it back with `git branch {} {at}`", quote(name)))
            );
        };
        Ok(branch.tip)
    }

    /// Without this, git's own complaint would name neither the cause nor the remedy.
    pub fn require_worktree(&self) -> Result<()> {
        let (path, bead) = (&self.state.worktree, quote(&self.state.bead));
        if path.join(".git").exists() {
            return Ok(());
        }
        let (lost, remedy) = match path.exists() {
            true => ("has lost its `.git` file", "run `git worktree repair`, then"),
            false => ("is gone", "it is made again from the branch by"),
        };
        bail!(
            Code::WorktreeNotFound
                .because(format!("the worktree {} {lost}", path.display()))
                .hint(format!("{remedy} `git ralph loop resume {bead}`"))
        )
    }

    pub fn trailers(&self, iteration: u32) -> String {
        let (state, task) = (&self.state, text::one_line(&self.terms.task_id));
        let of = state.limits.max_iterations;
        format!("Loop: {}\nTask: {task}\nIteration: {iteration}/{of}\n", state.bead)
    }

    /// Commits all edits, and returns how the branch then differs from `since`. While a conflict
    /// is open it commits nothing, and the edits stay where they are.
    pub fn commit_work(
        &mut self,
        since: &Oid,
        message: impl FnOnce(&[Change]) -> String,
    ) -> Result<Vec<Change>> {
        self.require_worktree()?;
        let unmerged = self.bench().unmerged()?;
        self.review_conflicts(&unmerged);
        if !self.state.conflicts.is_empty() {
            return Ok(Vec::new());
        }
        self.nested = self.bench().nested_repositories()?;
        let (bench, tip) = (self.bench(), self.tip()?);
        let on_branch = bench.is_on_branch()?;
        if !on_branch {
            self.note(&format!("the worktree had left {}; bringing its work back", bench.branch));
            bench.detach()?;
        }
        if !self.gate.repo.is_ancestor(since, &tip)? {
            let kept = format!("refs/ralph/dropped/{since}");
            self.gate.repo.update_ref(
                &kept,
                since,
                self.gate.repo.resolve(&kept)?.as_ref(),
                "loop",
            )?;
            self.warn(&format!(
                "the agent rewrote {}; its earlier commits are kept at {kept}",
                bench.branch
            ));
        }
        let mut changes = bench.stage(since, &self.terms.copied, &self.nested)?;
        let links = self.borrowed_links(&changes)?;
        if !links.is_empty() {
            self.warn(&format!(
                "not committing {}: a link at a `keep` path must not lead out of the worktree",
                text::some_of(&links)
            ));
            changes = bench.unstage(since, &links)?;
        }
        let staged =
            if on_branch && tip == *since { !changes.is_empty() } else { bench.has_staged()? };
        if staged || bench.is_merging()? {
            bench.commit(&message(&changes))?;
        }
        if on_branch {
            return Ok(changes);
        }
        bench.reattach(&tip)?;
        self.gate.repo.changes(since, &self.tip()?)
    }

    /// The changes that are links from a `keep` path out of the worktree, as when an agent borrows
    /// the main checkout's `node_modules`. The ignore pattern `node_modules/` covers no link.
    fn borrowed_links(&self, changes: &[Change]) -> Result<Vec<String>> {
        let root = &self.state.worktree;
        let mut links: Vec<String> = changes
            .iter()
            .filter(|change| leads_out(root, Path::new(&change.path)))
            .map(|change| change.path.clone())
            .collect();
        if links.is_empty() {
            return Ok(links);
        }
        let target = self.gate.receiver(&self.state.target)?;
        let keep = Globs::new(&self.gate.config_at(target.base.as_ref(), &target.name)?.keep)?;
        // A link that came with a merge of the target is not the agent's.
        let on_target = |path: &str| self.gate.repo.file_at(target.base.as_ref()?, path).ok()?;
        links.retain(|path| keep.matches(path) && on_target(path) != self.content(path));
        Ok(links)
    }

    /// Commits what no iteration made, so that none gets the credit and no merge overwrites it.
    pub fn checkpoint(&mut self) -> Result<()> {
        // Until the open conflicts of a merge are recorded, nothing tells them from settled ones.
        if self.state.conflicts.is_empty() {
            self.record_conflicts()?;
        }
        let trailers = format!("Loop: {}\n", self.state.bead);
        let message = |changes: &[Change]| {
            message(
                "Ralph checkpoint",
                "keep the changes found in the worktree",
                changes,
                &trailers,
            )
        };
        self.commit_work(&self.tip()?, message).map(drop)
    }

    /// Merges a target that has moved, so that the agent sees what the gate judged. An agent in
    /// a sandbox could not do this itself.
    pub fn catch_up(&mut self) -> Result<()> {
        if !self.state.findings.as_ref().is_some_and(|findings| findings.behind) {
            return Ok(());
        }
        self.checkpoint()?;
        let target = self.gate.receiver(&self.state.target)?;
        if let Some(base) = target.base.filter(|_| self.state.conflicts.is_empty()) {
            self.note(&format!("merging {}, which has moved", target.name));
            if let Err(failure) = contain(self.bench().merge(&base, &target.name))? {
                self.warn(&text::one_line(&failure.detail.unwrap_or(failure.message)));
            }
            self.record_conflicts()?;
        }
        Ok(())
    }

    /// Removes the lock of a git that was killed along with the agent. One that was taken before
    /// or after the agent's run is someone else's.
    pub fn free_index(&self) -> Result<()> {
        const HEARTBEATS: Duration = Duration::from_secs(2);
        let lock = self.bench().index_lock()?;
        let taken = lock.metadata().and_then(|file| file.modified()).ok();
        if let Some((taken, (began, alive))) = taken.zip(self.folder.agent_run())
            && (began..alive + HEARTBEATS).contains(&taken)
        {
            self.note("removing the index.lock that the agent's git left behind");
            std::fs::remove_file(lock)?;
        }
        Ok(())
    }

    fn content(&self, path: &str) -> Option<Vec<u8>> {
        let path = self.state.worktree.join(path);
        let link = std::fs::read_link(&path).ok();
        link.map(|to| to.into_os_string().into_encoded_bytes()).or_else(|| std::fs::read(path).ok())
    }

    fn conflict(&self, path: &Path) -> Conflict {
        let path = path.to_string_lossy().into_owned();
        Conflict { digest: self.content(&path).as_deref().map(digest_bytes), path }
    }

    fn record_conflicts(&mut self) -> Result<()> {
        let unmerged = self.bench().unmerged()?;
        self.state.conflicts = unmerged.iter().map(|path| self.conflict(path)).collect();
        Ok(())
    }

    /// Keeps the conflicts that are still open, and adds any that the agent's own git left.
    fn review_conflicts(&mut self, unmerged: &[PathBuf]) {
        let marked = |path: &str| self.content(path).is_some_and(|content| has_markers(&content));
        let now: Vec<Conflict> = unmerged.iter().map(|path| self.conflict(path)).collect();
        // A binary or deleted file has no markers: it is open until it is staged or changed.
        let untouched = |known: &Conflict| {
            now.iter().any(|other| (&other.path, &other.digest) == (&known.path, &known.digest))
        };
        let mut open = self.state.conflicts.clone();
        open.retain(|known| marked(&known.path) || untouched(known));
        for conflict in now {
            if marked(&conflict.path) && open.iter().all(|known| known.path != conflict.path) {
                open.push(conflict);
            }
        }
        self.state.conflicts = open;
    }
}
