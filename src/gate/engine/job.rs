//! What the engine is asked to judge.

use crate::gate::bead::subject::Subject;
use crate::model::{BeadId, Oid};
use crate::spec::Config;

pub const BEAD_VARIABLE: &str = "RALPH_BEAD";

#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Options {
    pub no_cache: bool,
    /// Also drop what `setup` made and what `keep` keeps.
    pub fresh: bool,
    pub fail_fast: bool,
    /// Run nothing: answer from the cache, or fail with `not_verified`.
    pub cached_only: bool,
    /// Take a cached pass even if a criterion that only warns failed in it. Plain git must be quick.
    pub accepts_warnings: bool,
    /// Show what holds a bead, and pass: for an agent, which cannot clear that, and for a pull request, which
    /// is the review.
    pub lists_holds: bool,
}

impl Options {
    /// Whether the results of earlier runs may be used.
    pub fn may_recall(self) -> bool {
        !self.no_cache && !self.fresh
    }
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub commit: &'a Oid,
    pub base: Option<&'a Oid>,
    /// The branch that `base` is on.
    pub branch: &'a str,
    pub config: &'a Config,
    /// With none, only the repository-wide criteria run.
    pub subjects: &'a [Subject],
    pub options: Options,
}

impl Job<'_> {
    pub fn beads(&self) -> Vec<BeadId> {
        self.subjects.iter().map(|subject| subject.bead.clone()).collect()
    }

    /// What a command that runs for `bead` is told about the job.
    pub fn variables(&self, bead: &str) -> Vec<(&'static str, String)> {
        vec![
            (BEAD_VARIABLE, bead.to_owned()),
            ("RALPH_BASE", self.base.map(Oid::to_string).unwrap_or_default()),
            ("RALPH_COMMIT", self.commit.to_string()),
        ]
    }

    /// The same for `setup`, which runs once for all beads.
    pub fn setup_variables(&self) -> Vec<(&'static str, String)> {
        self.variables(&self.beads().join(" "))
    }
}
