//! Why a bead whose commands pass does not land yet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::verdict::{Cause, CriterionResult, SIGN_OFF};
use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hold {
    /// The criterion, as `git ralph approve` takes it.
    pub name: String,
    pub cause: Cause,
    /// In one line.
    pub why: String,
    /// The text of the check, or the tests and files that it is about.
    pub detail: String,
}

impl Hold {
    /// `None` for a result that holds nothing.
    pub fn of(result: &CriterionResult) -> Option<Self> {
        let cause = result.cause.filter(|_| result.holds())?;
        let check =
            text::one_line(if result.excerpt.is_empty() { &result.name } else { &result.excerpt });
        let why = match cause {
            Cause::NeedsReview => format!("it awaits a review of: {check}"),
            Cause::NeedsSignOff if result.output == SIGN_OFF => format!("{SIGN_OFF}: {check}"),
            Cause::NotProven => {
                "it is unproven: no criterion shows that it did its task".to_owned()
            }
            Cause::TestsSilenced | Cause::TestsRewritten | Cause::ChecksChanged => {
                format!("it {}", result.output)
            }
            _ => result.output.clone(),
        };
        Some(Self { name: result.name.clone(), cause, why, detail: result.excerpt.clone() })
    }

    /// The first reason, and how many more there are.
    pub fn in_words(holds: &[Self]) -> String {
        match holds {
            [] => String::new(),
            [only] => only.why.clone(),
            [first, rest @ ..] => format!("{} (and {} more)", first.why, rest.len()),
        }
    }
}
