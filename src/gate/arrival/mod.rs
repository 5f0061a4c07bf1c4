//! Which beads an update brings, and with which commits.

pub mod arriving;
pub mod candidate;
pub mod lookup;
mod memo;
mod ownership;
pub mod prerequisites;
pub mod protect;
mod reverts;
pub mod rewritten;
mod shared_landings;
pub mod sharing;
pub mod standing;
pub mod survey;
