//! What we keep under `ralph/` in the common git directory.
//!
//! `contents` lists all of it. Every record carries a format version, every write is atomic, and every
//! lock dies with its process. `upgrade` and `relocate` read what earlier releases stored.

mod beads;
mod contents;
mod digest;
mod files;
mod history;
mod lock;
mod relocate;
mod upgrade;

pub use beads::{Approval, BeadRecord, FailedCriterion, Held, Landing, LastVerdict, Wording};
#[cfg(test)]
pub use contents::table;
pub use contents::{Guarded, Record, Stored};
pub use digest::{digest, digest_bytes};
pub use files::{Store, write_atomically};
pub use lock::Lock;
