//! What we keep under `ralph/` in the common git directory.
//!
//! Every record carries a format version, every write is atomic, and every lock dies with its
//! process. A record that cannot be worked out again is on the disk before its write returns.

mod beads;
mod files;
mod history;
mod lock;

pub use beads::{Approval, FailedCriterion, Landing, LastVerdict};
pub use files::{Store, digest, digest_bytes, write_atomically};
pub use lock::Lock;
