//! The beads tracker: importing specs from it, and telling it of landings.

mod bd;
pub mod import;
mod issue;
pub mod tell;
