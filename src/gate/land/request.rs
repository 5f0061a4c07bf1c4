//! What a merge is asked to do.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::combine::Strategy;
use super::upstream::Upstream;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::engine::Options;
use crate::gate::landed::lasting::Companions;
use crate::model::{BeadId, BranchName, Observer, Oid, StoredSpec};

/// Why `--all` is to pass a bead over.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unfinished {
    /// The commit that it is about. A later one may land. `None` stands for any commit.
    pub tip: Option<Oid>,
    pub reason: String,
}

/// How a loop has judged its bead, which is also how that lands.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    /// In place of the stored one.
    pub spec: StoredSpec,
    pub companions: Companions,
}

/// A push that also publishes commits which the target had before.
pub struct Publication<'a> {
    pub target: &'a BranchName,
    pub upstream: &'a Upstream,
    pub commit: &'a Oid,
    /// The beads that have just passed on `commit`.
    pub landing: Vec<BeadId>,
}

/// Judges those earlier commits as the hook of a plain push would. A refusal is an error.
pub type PublicationCheck = fn(&Gate, &Publication<'_>, &dyn Observer) -> Result<()>;

#[derive(Default)]
pub struct Request<'a> {
    /// `None` takes every open bead.
    pub beads: Option<Vec<BeadId>>,
    pub into: Option<&'a str>,
    /// `None` follows `merge.ff`.
    pub strategy: Option<Strategy>,
    pub cleanup: bool,
    pub options: Options,
    pub terms: HashMap<BeadId, Terms>,
    pub unfinished: HashMap<BeadId, Unfinished>,
    /// Set to land on the target's upstream first.
    pub push: Option<PublicationCheck>,
    /// For a pull request's branch: the tip of the branch that it is to be merged into.
    pub proposed_to: Option<Oid>,
}
