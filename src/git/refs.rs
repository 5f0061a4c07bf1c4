//! Refs, branches and reflogs.

use std::fs;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Repo;
use crate::error::Result;
use crate::model::{BranchName, Oid};

/// A local or remote-tracking branch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Branch {
    pub name: BranchName,
    pub remote: Option<String>,
    pub tip: Oid,
}

impl Branch {
    pub fn reference(&self) -> String {
        match &self.remote {
            Some(remote) => format!("refs/remotes/{remote}/{}", self.name),
            None => format!("refs/heads/{}", self.name),
        }
    }

    /// Whether a name that the user typed is this branch's.
    pub fn is_called(&self, name: &str) -> bool {
        name == self.label() || name == self.reference()
    }

    /// As the user would type it.
    pub fn label(&self) -> String {
        self.remote
            .as_ref()
            .map_or_else(|| self.name.to_string(), |remote| format!("{remote}/{}", self.name))
    }
}

impl Repo {
    /// Whether git accepts this as the name of a branch.
    pub fn is_branch_name(name: &str) -> bool {
        !name.starts_with('-')
            && !matches!(name, "HEAD" | "@")
            && gix::refs::FullName::try_from(format!("refs/heads/{name}")).is_ok()
    }

    /// The value of a full ref name, or of `HEAD` and its like.
    pub fn resolve(&self, reference: &str) -> Result<Option<Oid>> {
        let direct = self.with_gix(|gix| {
            if self.is_reftable() {
                return None;
            }
            match gix.try_find_reference(reference).ok()? {
                // gix also tries the name under `refs/heads/` and so on.
                Some(found) if found.name().as_bstr() != reference => Some(None),
                Some(found) => {
                    // One step, as from `HEAD` to its branch. git follows any longer chain.
                    let found = found.follow().unwrap_or(Ok(found)).ok()?;
                    Some(Some(Oid::from_library(&found.try_id()?)))
                }
                None => Some(None),
            }
        });
        direct.map_or_else(|| self.rev_parse(reference), Ok)
    }

    fn rev_parse(&self, revision: &str) -> Result<Option<Oid>> {
        let found = self
            .git()
            .args(["rev-parse", "--verify", "-q", "--end-of-options", revision])
            .optional()?;
        Ok(found.as_deref().and_then(Oid::parse))
    }

    /// The commit that any revision names.
    pub fn commit_named(&self, revision: &str) -> Result<Option<Oid>> {
        self.rev_parse(&format!("{revision}^{{commit}}"))
    }

    /// Where a symbolic ref points.
    pub fn symbolic(&self, reference: &str) -> Result<Option<String>> {
        let direct = self.with_gix(|gix| {
            let found = (!self.is_reftable()).then(|| gix.try_find_reference(reference).ok())??;
            Some(found.and_then(|found| Some(found.target().try_name()?.as_bstr().to_string())))
        });
        direct.map_or_else(|| self.git().args(["symbolic-ref", "-q", reference]).optional(), Ok)
    }

    pub fn current_branch(&self) -> Result<Option<BranchName>> {
        Ok(self.symbolic("HEAD")?.and_then(|name| Some(name.strip_prefix("refs/heads/")?.into())))
    }

    pub fn local_branch(&self, name: &str) -> Result<Option<Branch>> {
        self.branch(name, None)
    }

    pub fn branch(&self, name: &str, remote: Option<&str>) -> Result<Option<Branch>> {
        if !Self::is_branch_name(name) {
            return Ok(None);
        }
        let home = remote.map_or_else(|| "heads".into(), |remote| format!("remotes/{remote}"));
        let tip = self.resolve(&format!("refs/{home}/{name}"))?;
        Ok(tip.map(|tip| Branch { name: name.into(), remote: remote.map(str::to_owned), tip }))
    }

    pub fn remotes(&self) -> Vec<&str> {
        self.config.subsections("remote", "url")
    }

    /// In the order of their full names, so local branches come first.
    pub fn branches(&self) -> Result<Vec<Branch>> {
        let listing = self
            .git()
            .args([
                "for-each-ref",
                "--format=%(objectname) %(refname) %(symref)",
                "refs/heads",
                "refs/remotes",
            ])
            .text()?;
        let remotes = self.remotes();
        let parse = |line: &str| {
            // A symbolic ref has a third field, and is only another name.
            let (tip, reference) = line.strip_suffix(' ')?.split_once(' ')?;
            let tip = Oid::parse(tip)?;
            if let Some(name) = reference.strip_prefix("refs/heads/") {
                return Some(Branch { name: name.into(), remote: None, tip });
            }
            let rest = reference.strip_prefix("refs/remotes/")?;
            let known = remotes
                .iter()
                .find_map(|remote| Some((*remote, rest.strip_prefix(remote)?.strip_prefix('/')?)));
            let (remote, name) = known.or_else(|| rest.split_once('/'))?;
            Some(Branch { name: name.into(), remote: Some(remote.to_owned()), tip })
        };
        Ok(listing.lines().filter_map(parse).collect())
    }

    /// The remote-tracking branch that a local branch follows, or else its namesake on `origin`.
    pub fn upstream(&self, name: &str) -> Result<Option<Branch>> {
        let remote =
            self.config.get(&format!("branch.{name}.remote")).filter(|remote| *remote != ".");
        let theirs = remote.and_then(|_| {
            self.config.get(&format!("branch.{name}.merge"))?.strip_prefix("refs/heads/")
        });
        let remote = remote.unwrap_or("origin");
        // `branch.NAME.remote` may also be a URL.
        if !Self::is_branch_name(remote) {
            return Ok(None);
        }
        self.branch(theirs.unwrap_or(name), Some(remote))
    }

    /// Moves a ref only if it still holds `old` (or does not exist, for `None`).
    pub fn update_ref(
        &self,
        reference: &str,
        new: &Oid,
        old: Option<&Oid>,
        reason: &str,
    ) -> Result<()> {
        let old = old.map_or("", Oid::as_str);
        self.git().args(["update-ref", "-m", reason, reference, new.as_str(), old]).run()
    }

    /// Like `git branch NAME FROM`, with a reflog even where git would keep none.
    pub fn create_branch(&self, name: &str, tip: &Oid, from: &str, lock: &File) -> Result<()> {
        self.git()
            .args(["update-ref", "--create-reflog", "-m", &format!("branch: Created from {from}")])
            .args([&format!("refs/heads/{name}"), tip.as_str(), ""])
            .holding(lock)?
            .run()
    }

    /// Deletes a local branch only if it has not moved.
    pub fn delete_branch(&self, branch: &Branch, lock: &File) -> Result<()> {
        self.git()
            .args(["update-ref", "-d", &branch.reference(), branch.tip.as_str()])
            .holding(lock)?
            .run()?;
        // Most branches have no section to remove.
        self.git()
            .args(["config", "--remove-section", &format!("branch.{}", branch.name)])
            .holding(lock)?
            .output()
            .map(drop)
    }

    /// A value that changes whenever a branch or a note does, found without reading every ref:
    /// git updates a ref by renaming a file, which touches its directory. `None` if the last
    /// change is so recent that the next could get the same time stamp.
    pub fn refs_stamp(&self) -> Option<Vec<(u64, i64, i64)>> {
        fn visit(dir: &Path, found: &mut Vec<fs::Metadata>) {
            found.extend(fs::metadata(dir));
            for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    visit(&entry.path(), found);
                }
            }
        }
        let mut found = Vec::new();
        for file in ["packed-refs", "shallow", "reftable/tables.list"] {
            found.extend(fs::metadata(self.common_dir.join(file)));
        }
        for dir in ["refs/heads", "refs/remotes", "refs/notes"] {
            visit(&self.common_dir.join(dir), &mut found);
        }
        let now = SystemTime::now();
        let settled = |meta: &fs::Metadata| {
            let tick = Duration::from_millis(if meta.mtime_nsec() == 0 { 2000 } else { 20 });
            meta.modified().is_ok_and(|time| time + tick < now)
        };
        found
            .iter()
            .map(|meta| settled(meta).then(|| (meta.ino(), meta.mtime(), meta.mtime_nsec())))
            .collect()
    }
}
