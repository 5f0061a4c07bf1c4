//! What a loop is judged by. It changes only when `resume` takes up an edit by the user.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::loops::integrations::Integrations;
use crate::model::StoredSpec;
use crate::spec::Spec;
use crate::store::{Record, Stored};

/// Copies of the task and its criteria, so that the agent cannot change what it is judged by.
#[derive(Clone, Serialize, Deserialize)]
pub struct FrozenInputs {
    pub task: String,
    /// The file that the task was read from, if it can be read again.
    pub task_file: Option<PathBuf>,
    pub template: String,
    /// `None` stands for the built-in one.
    #[serde(default)]
    pub review_template: Option<String>,
    pub promise: Option<String>,
    pub spec: Spec,
    /// The bead's stored spec at the start; `None` if it had none.
    pub spec_text: Option<String>,
    #[serde(flatten)]
    pub integrations: Integrations,
    /// For the `Task:` line of a commit.
    pub task_id: String,
    /// Ignored files, such as `.env`, that we put in the worktree. They stay out of our commits
    /// even if the agent drops the rule that ignores them.
    pub copied: Vec<String>,
}

impl Stored for FrozenInputs {
    const RECORD: Record = Record::LoopInputs;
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

impl Stored for MadeBySetup {
    const RECORD: Record = Record::MadeBySetup;
}
