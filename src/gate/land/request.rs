//! What a merge is asked to do.

use std::collections::HashMap;

use super::combine::Strategy;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::engine::Options;
use crate::model::{BeadId, Oid, StoredSpec};

/// Says why a bead at a tip is not to be taken along with all the others.
pub type Hold = fn(&Gate, &BeadId, &Oid) -> Result<Option<&'static str>>;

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
    pub hold: Option<Hold>,
}
