//! Notes trees, read and written byte for byte.
//!
//! `git notes add` rewrites white space and loses parallel writes, so we edit the tree ourselves
//! and move the ref only if nobody else did.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Authorship, Repo};
use crate::error::Result;
use crate::model::Oid;

/// A folder in the notes tree that keeps annotated blobs reachable, since `git notes prune`
/// drops the notes of objects that are gone. git leaves it alone: its name is not hexadecimal.
const ANCHORS: &str = "beads";

/// One state of a notes ref.
#[derive(Clone, Default)]
pub struct Notes {
    pub commit: Option<Oid>,
    tree: Option<Oid>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct NoteEdit {
    pub object: Oid,
    /// `None` removes the note and its anchor.
    pub note: Option<Oid>,
    /// Whether `object` is a blob that the tree must keep alive.
    pub anchored: bool,
}

fn fanned_out(object: &Oid) -> String {
    let (head, rest) = object.as_str().split_at(2);
    format!("{head}/{rest}")
}

impl Repo {
    pub fn notes(&self, reference: &str) -> Result<Notes> {
        self.notes_at(self.resolve(reference)?)
    }

    pub fn notes_at(&self, commit: Option<Oid>) -> Result<Notes> {
        let tree = commit.as_ref().map(|commit| self.tree_of(commit)).transpose()?;
        Ok(Notes { commit, tree })
    }

    /// The blob of the note on `object`.
    pub fn note(&self, notes: &Notes, object: &Oid) -> Result<Option<Oid>> {
        Ok(self.find_note(notes, object)?.map(|(_, blob)| blob))
    }

    /// The path and blob of a note, at whatever depth git has fanned the tree out to.
    fn find_note(&self, notes: &Notes, object: &Oid) -> Result<Option<(String, Oid)>> {
        let mut tree = notes.tree.clone();
        let mut path = String::new();
        let mut rest = object.as_str();
        while let Some(level) = tree.filter(|_| rest.len() > 2) {
            if let Some(entry) = self.lookup(&level, rest)?.filter(|entry| !entry.is_tree) {
                return Ok(Some((path + rest, entry.oid)));
            }
            let head;
            (head, rest) = rest.split_at(2);
            tree = self.lookup(&level, head)?.filter(|entry| entry.is_tree).map(|entry| entry.oid);
            path = format!("{path}{head}/");
        }
        Ok(None)
    }

    pub fn is_anchored(&self, notes: &Notes, object: &Oid) -> Result<bool> {
        let Some(tree) = &notes.tree else { return Ok(false) };
        Ok(self.lookup(tree, &format!("{ANCHORS}/{}", fanned_out(object)))?.is_some())
    }

    /// Every annotated object, with the blob of its note.
    pub fn all_notes(&self, notes: &Notes) -> Result<BTreeMap<Oid, Oid>> {
        let files =
            notes.tree.as_ref().map(|tree| self.files(tree)).transpose()?.unwrap_or_default();
        let parse = |(path, id): &(String, String)| {
            Some((Oid::parse(&path.replace('/', ""))?, Oid::parse(id.rsplit(' ').next()?)?))
        };
        Ok(files.iter().filter_map(parse).collect())
    }

    /// A commit on top of `notes` and `also`, with the tree of `notes` edited. No ref moves.
    pub fn edit_notes(
        &self,
        notes: &Notes,
        edits: &[NoteEdit],
        also: Option<&Oid>,
        message: &str,
    ) -> Result<Oid> {
        let mut updates = String::new();
        for edit in edits {
            let zero = "0".repeat(edit.object.as_str().len());
            let anchor = format!("{ANCHORS}/{}", fanned_out(&edit.object));
            let path = self
                .find_note(notes, &edit.object)?
                .map_or_else(|| fanned_out(&edit.object), |(path, _)| path);
            updates += &match &edit.note {
                Some(note) if edit.anchored => {
                    format!("100644 {note}\t{path}\n100644 {}\t{anchor}\n", edit.object)
                }
                Some(note) => format!("100644 {note}\t{path}\n"),
                None => format!("0 {zero}\t{path}\n0 {zero}\t{anchor}\n"),
            };
        }
        let scratch = tempfile::tempdir()?;
        let git = || {
            self.git()
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
                .config("core.sparseCheckout=false")
                .config("core.splitIndex=false")
        };
        if let Some(tree) = &notes.tree {
            git().args(["read-tree", tree.as_str()]).run()?;
        }
        git().args(["update-index", "--index-info"]).input(updates).run()?;
        let tree = git().arg("write-tree").oid()?;
        let parents: Vec<Oid> = notes.commit.iter().chain(also).cloned().collect();
        // Like `git notes`, never signed; unlike it, fine without an identity.
        let as_user = self.committer(&tree, &parents).args(["-m", message]);
        as_user.oid().or_else(|_| self.commit_tree(&tree, &parents, message, Authorship::Scratch))
    }
}
