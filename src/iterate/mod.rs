//! The loop: run an agent on a bead until the bead's criteria pass.
//!
//! `run` does the work and `state` is what it saves between steps. `plan` reads Spec Kit and PRP
//! plans, `archon` mirrors a loop to a server, `summary` and `view` describe one, and
//! `talk` is for a person who follows or answers one. `run_summary` is the one screen about all.

mod archon;
mod config;
mod iteration_summary;
pub mod markdown;
mod plan;
pub mod prune;
mod run;
pub mod run_summary;
pub mod state;
pub mod summary;
pub mod talk;
pub mod view;

pub use config::MAX_ITERATIONS;
pub use run::{Control, LOOPS, NotStarted, Obstacle, Options, Ran, TEMPLATE};
pub use view::{Progress, damaged_loops, hold, progress};
