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
        let spec = Spec::parse(&text)?;
        let mut warnings = spec.warnings.clone();
        if let Some((named, bead)) =
            spec.bead_id.as_deref().zip(bead).filter(|(named, bead)| id_of(named) != **bead)
        {
            warnings.push(format!("its bead_id is {}, not {bead}", crate::text::one_line(named)));
        }
        let owner =
            bead.map_or_else(|| "the spec".to_owned(), |bead| format!("the spec of {bead}"));
        Ok(Self {
            text,
            spec,
            warnings: warnings.into_iter().map(|warning| format!("{owner}: {warning}")).collect(),
        })
    }
}
