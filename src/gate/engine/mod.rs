//! From one tree and some criteria to a verdict.
//!
//! `steps` plans a run and `keys` names its steps. `cache` finds the outcomes that are known,
//! `place` runs the rest, `outcomes` tracks which is which, and `results` turns them into what the
//! user sees. `criteria` drives those, and `judge` decides on a suite that was `empty`, adds the test
//! `guard`, the `checks`, the `proof` and the other `holds`, and records the verdict.

mod cache;
mod cases;
mod checks;
mod criteria;
mod empty;
mod files;
pub mod guard;
pub mod holds;
mod job;
pub mod judge;
mod keys;
pub mod narrow;
mod outcomes;
mod place;
mod proof;
mod results;
pub mod stack;
mod steps;

pub use criteria::in_worktree;
pub use job::{Job, Options};
