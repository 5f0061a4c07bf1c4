//! Reading and writing single objects.

use std::path::Path;
use std::sync::Arc;

use gix::objs::{CommitRef, Kind, TreeRefIter};

use super::repo::{Listing, Repo};
use crate::error::{Code, Result};
use crate::model::Oid;

pub struct Commit {
    pub tree: Oid,
    pub parents: Vec<Oid>,
    /// The committer's time, in seconds.
    pub time: i64,
    pub author_time: i64,
    pub message: String,
    /// The author, their date and the subject: what a rebase leaves as it is.
    pub authored: String,
}

pub struct Entry {
    pub oid: Oid,
    pub is_tree: bool,
    pub is_submodule: bool,
}

fn unreadable(oid: &Oid) -> anyhow::Error {
    Code::GitFailed.because(format!("object {oid} is damaged")).hint("run `git fsck`").into()
}

impl Repo {
    pub(super) fn hash_kind(&self) -> gix::hash::Kind {
        match self.config.get("extensions.objectformat") {
            Some("sha256") => gix::hash::Kind::Sha256,
            _ => gix::hash::Kind::Sha1,
        }
    }

    fn stored(&self, oid: &Oid, kind: Kind) -> Option<Vec<u8>> {
        self.with_gix(|gix| {
            let object =
                gix.find_object(gix::ObjectId::from_hex(oid.as_str().as_bytes()).ok()?).ok()?;
            (object.kind == kind).then(|| object.detach().data)
        })
    }

    /// git is the fallback because only it fetches what a partial clone lacks.
    fn object(&self, oid: &Oid, kind: Kind) -> Result<Vec<u8>> {
        // One command reads the target's commit many times over.
        const REMEMBERED: usize = 16;
        let recent = || self.recent.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some((.., data)) =
            recent().iter().find(|(known, as_kind, _)| known == oid && *as_kind == kind)
        {
            return Ok(data.clone());
        }
        let data = match self.stored(oid, kind) {
            Some(data) => data,
            None => self.git().args(["cat-file", &kind.to_string(), oid.as_str()]).bytes()?,
        };
        let mut recent = recent();
        recent.truncate(REMEMBERED - 1);
        recent.push_front((oid.clone(), kind, data.clone()));
        Ok(data)
    }

    pub fn has_commit(&self, oid: &Oid) -> bool {
        self.object(oid, Kind::Commit).is_ok()
    }

    pub fn blob(&self, oid: &Oid) -> Result<Vec<u8>> {
        self.object(oid, Kind::Blob)
    }

    pub fn commit(&self, oid: &Oid) -> Result<Commit> {
        let data = self.object(oid, Kind::Commit)?;
        let commit = CommitRef::from_bytes(&data, self.hash_kind()).map_err(|_| unreadable(oid))?;
        Ok(Commit {
            tree: Oid::from_library(&commit.tree),
            parents: commit.parents.iter().map(|parent| Oid::from_library(&parent)).collect(),
            time: commit.time().map_or(0, |time| time.seconds),
            author_time: commit.author().map_or(0, |author| author.seconds()),
            message: commit.message.to_string(),
            authored: format!("{} {}", commit.author, commit.message_summary()),
        })
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        Ok(self.commit(commit)?.tree)
    }

    /// The object at a slash-separated path.
    pub fn lookup(&self, tree: &Oid, path: &str) -> Result<Option<Entry>> {
        let (name, rest) = path.split_once('/').unwrap_or((path, ""));
        let Some(&(id, mode)) = self.listing(tree)?.get(name.as_bytes()) else {
            return Ok(None);
        };
        let oid = Oid::from_library(&id);
        match (rest, mode.is_tree()) {
            ("", is_tree) => Ok(Some(Entry { oid, is_tree, is_submodule: mode.is_commit() })),
            (_, true) => self.lookup(&oid, rest),
            (_, false) => Ok(None),
        }
    }

    /// The names at the top of a tree, in no order.
    pub fn names_in(&self, tree: &Oid) -> Result<Vec<String>> {
        Ok(self.listing(tree)?.keys().map(|name| String::from_utf8_lossy(name).into()).collect())
    }

    /// A survey asks the same trees of notes about every branch, so they are kept.
    fn listing(&self, tree: &Oid) -> Result<Arc<Listing>> {
        const REMEMBERED: usize = 2048;
        let trees = || self.trees.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(known) = trees().get(tree) {
            return Ok(Arc::clone(known));
        }
        let mut listing = Listing::new();
        for entry in TreeRefIter::from_bytes(&self.object(tree, Kind::Tree)?, self.hash_kind()) {
            let entry = entry.map_err(|_| unreadable(tree))?;
            listing.insert(entry.filename.to_vec(), (entry.oid.to_owned(), entry.mode));
        }
        let listing = Arc::new(listing);
        let mut trees = trees();
        if trees.len() == REMEMBERED {
            trees.clear();
        }
        trees.insert(tree.clone(), Arc::clone(&listing));
        Ok(listing)
    }

    /// The content of a file as committed.
    pub fn file_at(&self, commit: &Oid, path: &str) -> Result<Option<Vec<u8>>> {
        match self.lookup(&self.tree_of(commit)?, path)? {
            Some(entry) if !entry.is_tree => self.blob(&entry.oid).map(Some),
            _ => Ok(None),
        }
    }

    /// Every file of a tree as (path, mode and id).
    pub fn files(&self, tree: &Oid) -> Result<Vec<(String, String)>> {
        let lines =
            self.git().args(["ls-tree", "-r", "-z", "--full-tree", tree.as_str()]).fields()?;
        let split = |line: &String| {
            line.split_once('\t').map(|(id, path)| (path.to_owned(), id.to_owned()))
        };
        Ok(lines.iter().filter_map(split).collect())
    }

    /// Whether every file in the tree, at any depth, has one of these names.
    pub fn has_only(&self, tree: &Oid, names: &[&str]) -> Result<bool> {
        for entry in TreeRefIter::from_bytes(&self.object(tree, Kind::Tree)?, self.hash_kind()) {
            let entry = entry.map_err(|_| unreadable(tree))?;
            let is_allowed = match entry.mode.is_tree() {
                true => self.has_only(&Oid::from_library(&entry.oid), names)?,
                false => names.iter().any(|name| entry.filename == name),
            };
            if !is_allowed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether a file of the tree that `counts` may have this text. Submodules are searched too, and
    /// one that is not checked out here may have anything. `without` is a tree that is known not to.
    pub fn tree_contains(
        &self,
        tree: &Oid,
        text: &str,
        counts: fn(&Path) -> bool,
        without: Option<&Oid>,
    ) -> Result<bool> {
        /// Past this many paths, git is quicker at reading all files than at matching each name.
        const MAX_NAMED: usize = 200;
        let is_unsearchable = |(path, id): &(String, String)| {
            id.starts_with("160000")
                && self.work_dir.as_ref().is_none_or(|dir| !dir.join(path).join(".git").exists())
        };
        let has_submodules = self.lookup(tree, ".gitmodules")?.is_some();
        if has_submodules && self.files(tree)?.iter().any(is_unsearchable) {
            return Ok(true);
        }
        // Which submodules git searches depends on the checkout, so no earlier search stands for them.
        let without = without.filter(|_| !has_submodules);
        let paths = match without.and_then(|without| self.changed_paths(without, tree).ok()) {
            Some(changed) if changed.is_empty() => return Ok(false),
            Some(changed) if changed.len() <= MAX_NAMED => changed,
            _ => Vec::new(),
        };
        // With a pathspec that excludes by wildcard, git would skip the submodules.
        let grep = ["grep", "-l", "-z", "-F", "--recurse-submodules", "-e", text, tree.as_str()];
        let git = self.git().env("GIT_LITERAL_PATHSPECS", "1");
        let found = git.args(grep).arg("--").args(paths).accepting(&[0, 1])?.stdout;
        let found = String::from_utf8_lossy(&found);
        Ok(found
            .split('\0')
            .filter_map(|line| line.split_once(':'))
            .any(|(_, it)| counts(Path::new(it))))
    }

    /// The commit that an object is, or that a tag leads to. `None` for a tree or a blob, and an
    /// error for an object that cannot be read.
    pub fn peel_to_commit(&self, object: &Oid) -> Result<Option<Oid>> {
        if self.stored(object, Kind::Commit).is_some() {
            return Ok(Some(object.clone()));
        }
        let tag = self.stored(object, Kind::Tag).unwrap_or_default();
        let tag = String::from_utf8_lossy(&tag);
        if let Some(inner) =
            tag.lines().next().and_then(|line| Oid::parse(line.strip_prefix("object ")?))
        {
            return self.peel_to_commit(&inner);
        }
        let peeled = self.git().args(["rev-parse", "--verify", &format!("{object}^{{}}")]).oid()?;
        let kind = self.git().args(["cat-file", "-t", peeled.as_str()]).text()?;
        Ok((kind == "commit").then_some(peeled))
    }

    /// The id that a blob with this content has, stored or not.
    pub fn blob_id(&self, content: &[u8]) -> Result<Oid> {
        let id = gix::objs::compute_hash(self.hash_kind(), Kind::Blob, content)
            .map_err(|error| Code::GitFailed.because(format!("cannot hash a blob: {error}")))?;
        Ok(Oid::from_library(&id))
    }

    pub fn write_blob(&self, content: &[u8]) -> Result<Oid> {
        self.git().args(["hash-object", "-w", "--no-filters", "--stdin"]).input(content).oid()
    }

    /// Stores many blobs with one call of git.
    pub fn write_blobs<'a>(&self, contents: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let mut paths = Vec::new();
        for (index, content) in contents.enumerate() {
            let path = std::path::absolute(scratch.path().join(index.to_string()))?;
            std::fs::write(&path, content)?;
            paths.extend([path.as_os_str().as_encoded_bytes(), b"\n"].concat());
        }
        self.git().args(["hash-object", "-w", "--no-filters", "--stdin-paths"]).input(paths).run()
    }
}
