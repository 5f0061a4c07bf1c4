//! The id of a git object.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A full object id, SHA-1 or SHA-256.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct Oid(String);

impl Oid {
    /// `None` for anything but a full id, and for git's all-zero "no object".
    pub fn parse(text: &str) -> Option<Self> {
        let full = matches!(text.len(), 40 | 64) && text.bytes().all(|b| b.is_ascii_hexdigit());
        (full && text.bytes().any(|b| b != b'0')).then(|| Self(text.to_ascii_lowercase()))
    }

    /// An id that gix has read, and so needs no check.
    pub fn from_library(id: &impl ToString) -> Self {
        Self(id.to_string())
    }

    #[cfg(test)]
    pub fn sample(digit: char) -> Self {
        Self(digit.to_string().repeat(40))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        self.0.get(..10).unwrap_or(&self.0)
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
