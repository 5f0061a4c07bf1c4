//! What a person has told a loop's agent. It is a file of its own, since another process writes it.

use serde::{Deserialize, Serialize};

use crate::store::{Record, Stored};

#[derive(Default, Serialize, Deserialize)]
pub struct Guidance {
    /// Oldest first.
    pub notes: Vec<Note>,
}

impl Stored for Guidance {
    const RECORD: Record = Record::Guidance;
}

#[derive(Serialize, Deserialize)]
pub struct Note {
    pub text: String,
    /// Why the agent was blocked at the time. It will not remember having asked.
    pub question: Option<String>,
}
