//! Loops: running an agent on a bead until the bead's criteria pass. docs/design/loops.md has the
//! reasons.
//!
//! `control` turns a command into a `run`, whose beads are named or come from the `backlog`.
//! `opening` checks each bead and makes its loop, and the `scheduler` gives the loops their turns. The
//! `driver` takes one loop through its `steps`, and alone changes its `state`. `pulls` delivers by pull
//! request, `integrations` has all that concerns other tools, and `talk` is for a person who follows or answers a loop.

mod backlog;
mod budget;
mod control;
mod driver;
mod edits;
pub mod integrations;
mod narrator;
mod opening;
mod options;
pub mod parked;
mod preflight;
pub mod prune;
pub mod pulls;
mod resting;
pub mod run;
mod scheduler;
mod setup;
mod source;
pub mod state;
mod steps;
pub mod talk;
mod turn;
mod unfinished;

pub use control::Control;
pub use narrator::Narrator;
pub use options::Options;
pub use scheduler::{NotStarted, Ran};
pub use steps::prompt::TEMPLATE;
pub use steps::review::TEMPLATE as REVIEW_TEMPLATE;
pub use turn::Obstacle;
pub use unfinished::unfinished;
