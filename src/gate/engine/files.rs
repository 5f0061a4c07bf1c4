//! Questions about the files of the tree under test. Each reads them all, so it waits until asked.

use std::cell::OnceCell;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::job::BEAD_VARIABLE;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::worktree::copied::CopiedFiles;
use crate::model::Oid;
use crate::spec::{CONFIG_FILE, Config, Globs};
use crate::store::{Record, Stored, digest};

/// The last tree that did not name `RALPH_BEAD`. Only what differs from it is searched.
#[derive(Serialize, Deserialize)]
struct Searched {
    tree: Oid,
}

impl Stored for Searched {
    const RECORD: Record = Record::BeadSearch;
}

pub struct TreeFiles<'a> {
    gate: &'a Gate,
    pub tree: Oid,
    pub copied: CopiedFiles,
    files: OnceCell<Vec<(String, String)>>,
    name_the_bead: OnceCell<bool>,
}

impl<'a> TreeFiles<'a> {
    pub fn new(gate: &'a Gate, commit: &Oid, copied: CopiedFiles) -> Result<Self> {
        let (files, name_the_bead) = Default::default();
        Ok(Self { gate, tree: gate.repo.tree_of(commit)?, copied, files, name_the_bead })
    }

    /// Whether a tracked or copied file other than Markdown names `RALPH_BEAD`, so that any command
    /// may read it. A search that fails counts as yes.
    pub fn name_the_bead(&self) -> bool {
        // The config's commands are each checked on their own.
        let counts = |path: &Path| {
            let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
            extension != "md" && extension != "markdown" && path != Path::new(CONFIG_FILE)
        };
        let names_it = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(BEAD_VARIABLE);
        *self.name_the_bead.get_or_init(|| {
            let mut copied = self.copied.sources().filter(|path| counts(path));
            copied.any(|path| std::fs::read(path).map_or(true, names_it))
                || self.tracked_name_the_bead(counts).unwrap_or(true)
        })
    }

    fn tracked_name_the_bead(&self, counts: fn(&Path) -> bool) -> Result<bool> {
        let (Gate { repo, store }, tree) = (self.gate, &self.tree);
        let last = store.recall::<Searched>("").map(|searched| searched.tree);
        let is_named = repo.tree_contains(tree, BEAD_VARIABLE, counts, last.as_ref())?;
        if !is_named {
            store.save("", &Searched { tree: tree.clone() }).ok();
        }
        Ok(is_named)
    }

    /// A digest of the matching files; `None` if there are none.
    pub fn digest(&self, patterns: &[String]) -> Result<Option<String>> {
        if self.files.get().is_none() {
            self.files.set(self.gate.repo.files(&self.tree)?).ok();
        }
        let globs = Globs::new(patterns)?;
        let files = self.files.get().into_iter().flatten();
        let matching: Vec<_> = files.filter(|(path, _)| globs.matches(path)).collect();
        Ok((!matching.is_empty()).then(|| digest(&matching)))
    }

    /// A digest of the files that `setup` reads; `None` if the config does not list them.
    pub fn setup_inputs(&self, config: &Config) -> Result<Option<String>> {
        let inputs = config.setup_inputs.as_ref().filter(|_| config.setup.is_some());
        inputs.map(|inputs| Ok(digest(&self.digest(inputs)?))).transpose()
    }
}
