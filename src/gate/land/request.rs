//! What a merge is asked to do.

use std::collections::HashMap;

use super::combine::Strategy;
use super::upstream::Upstream;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::subject::Subject;
use crate::gate::engine::Options;
use crate::model::{BeadId, BranchName, Observer, Oid, StoredSpec};

/// Says why a bead at a tip is not to be taken along with all the others.
pub type Hold = fn(&Gate, &BeadId, &Oid) -> Result<Option<&'static str>>;

/// What a landing needs to know of loops, which are built on top of it.
#[derive(Clone, Copy)]
pub struct Loops {
    pub hold: Hold,
    /// The landed beads whose criteria the bead of a loop must keep passing.
    pub companions: fn(&Gate, &BeadId) -> Vec<Subject>,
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
    /// Specs to land under in place of the stored ones, by bead.
    pub pinned_specs: HashMap<BeadId, StoredSpec>,
    pub loops: Option<Loops>,
    /// Set to land on the target's upstream first.
    pub push: Option<PublicationCheck>,
}
