//! What users write: a bead's spec, and the repository's `.ralph.toml`. Nothing here does I/O.

mod append;
mod bead;
mod config;
mod criterion;
mod fields;
mod globs;
mod keys;
mod locate;
mod node;
#[cfg(test)]
pub mod schema;
mod source;
#[cfg(test)]
mod tests;
mod upgrade;
mod yaml;

pub use append::{NewCriterion, append, with_keys};
pub use bead::{Spec, is_plain_name};
pub use config::{CONFIG_FILE, Config, PushPolicy};
pub use criterion::{By, Criterion, CriterionKind, Severity, millis, parse_duration};
pub use globs::Globs;
pub use locate::{close_document, is_attempted, is_present};
pub use source::{MAX_BYTES, Problem, decode, is_mentioned};
pub use yaml::json_line_of;
