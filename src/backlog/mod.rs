//! The beads tracker and backlog files: importing from them, and telling the tracker of landings.

mod backlog_md;
mod bd;
mod beads;
mod checklist;
mod checklist_order;
mod draft;
pub mod forge;
pub mod import;
pub mod imports;
mod issue;
mod json;
pub mod plan;
mod prd;
pub mod read;
mod spec_kit;
mod spec_kit_order;
mod task;
mod task_master;
pub mod tell;
pub mod withdrawal;

pub use draft::Defaults;
pub use task::{Backlog, Contents, State};
