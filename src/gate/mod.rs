//! Which beads would this update bring in, and does the resulting tree pass?
//!
//! ARCHITECTURE.md says which of these folders may use which.

pub mod arrival;
pub mod bead;
pub mod engine;
pub mod hooks;
pub mod land;
pub mod landed;
pub mod policy;
pub mod verify;
pub mod worktree;
