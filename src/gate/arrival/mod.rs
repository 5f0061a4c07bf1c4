//! Which beads an update brings, and with which commits.

pub mod absorbed;
pub mod arriving;
pub mod candidate;
mod dropped;
pub mod lookup;
mod memo;
mod ownership;
pub mod protect;
pub mod reverts;
pub mod rewritten;
pub mod survey;
