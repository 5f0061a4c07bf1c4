//! Which beads an update brings.

mod ownership;
mod rewrites;
