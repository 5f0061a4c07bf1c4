//! Running a coding agent: the command that starts it, and what its reply means.

mod call;
mod presets;
mod reply;

pub use call::{Call, shell};
pub use presets::{preset, preset_names};
pub use reply::{BLOCKED, Reply};
