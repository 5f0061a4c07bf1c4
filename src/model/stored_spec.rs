//! A spec together with the text that it was read from.

use super::names::{BeadId, id_of};
use crate::error::Result;
use crate::spec::{self, Problem, Spec};

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct StoredSpec {
    pub text: String,
    pub spec: Spec,
    pub warnings: Vec<String>,
}

impl StoredSpec {
    /// Reads a spec for `bead`, or for none.
    pub fn parse(bytes: &[u8], bead: Option<&BeadId>) -> Result<Self, Problem> {
        let text = spec::decode(bytes)?;
        Ok(Self::new(Spec::parse(&text)?, text, bead))
    }

    /// Reads a spec that we have stored: in a bead's own note, or with its landing.
    pub fn reopen(bytes: &[u8], bead: &BeadId) -> Result<Self, Problem> {
        let text = spec::decode(bytes)?;
        Ok(Self::new(Spec::parse_stored(&text)?, text, Some(bead)))
    }

    fn new(spec: Spec, text: String, bead: Option<&BeadId>) -> Self {
        let mut warnings = spec.warnings.clone();
        if let Some((named, bead)) =
            spec.bead_id.as_deref().zip(bead).filter(|(named, bead)| id_of(named) != **bead)
        {
            warnings.push(format!("its bead_id is {}, not {bead}", crate::text::one_line(named)));
        }
        let owner =
            bead.map_or_else(|| "the spec".to_owned(), |bead| format!("the spec of {bead}"));
        Self {
            text,
            spec,
            warnings: warnings.into_iter().map(|warning| format!("{owner}: {warning}")).collect(),
        }
    }
}
