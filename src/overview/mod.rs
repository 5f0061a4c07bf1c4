//! Where each bead stands, and what it needs next. It runs no criteria.
//!
//! `facts` gathers all that is known of a bead, and `next` turns that into its next step. `status`,
//! `summary` and `loop_view` are views of the two, and decide nothing themselves.

mod conflicts;
pub mod facts;
pub mod held;
pub mod log;
pub mod loop_view;
pub mod next;
pub mod open;
mod relations;
pub mod status;
pub mod summary;
