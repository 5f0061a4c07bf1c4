//! What is fixed when a loop starts.

use std::path::PathBuf;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::iterate::plan::Plans;
use crate::model::StoredSpec;
use crate::spec::Spec;

/// Copies of the task and its criteria, so that the agent cannot change what it is judged by.
#[derive(Clone, Serialize, Deserialize)]
pub struct FrozenInputs {
    pub task: String,
    /// The file that the task was read from, if it can be read again.
    pub task_file: Option<PathBuf>,
    pub template: String,
    pub promise: Option<String>,
    pub spec: Spec,
    /// The bead's stored spec at the start; `None` if it had none.
    pub spec_text: Option<String>,
    pub plans: Plans,
    pub archon: Option<Address>,
    /// For the `Task:` line of a commit.
    pub task_id: String,
    /// Ignored files, such as `.env`, that we put in the worktree. They stay out of our commits
    /// even if the agent drops the rule that ignores them.
    pub copied: Vec<String>,
}

impl FrozenInputs {
    pub fn pinned(&self) -> StoredSpec {
        let text = self.spec_text.clone().unwrap_or_default();
        StoredSpec { text, spec: self.spec.clone(), warnings: Vec::new() }
    }
}

/// The files that `setup` changed in the bead's worktree, and that git does not ignore.
#[derive(Default, Serialize, Deserialize)]
pub struct MadeBySetup {
    /// The digest of each as `setup` left it; `None` for one that it deleted.
    pub files: HashMap<String, Option<String>>,
}

/// Where in Archon the loop is mirrored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub url: Option<String>,
    pub project_id: String,
    pub task_id: Option<String>,
    pub document_id: Option<String>,
    pub harness: bool,
}
