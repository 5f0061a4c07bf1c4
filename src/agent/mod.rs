//! Running a coding agent: the command that starts it, and what its output means.
//!
//! `call` runs an agent, and `reader` hands each line of its output to the program's `Adapter`.
//! That fills a `Transcript`, which `reply` sums up. `confine` and `role` keep an agent from acting as
//! the user.

mod adapter;
mod aider;
pub mod answers;
mod call;
mod claude;
mod codex;
pub mod confine;
mod copilot;
mod gemini;
mod limit;
mod opencode;
mod permissions;
mod pi;
mod presets;
mod qwen;
mod reader;
mod reply;
pub mod role;
mod tags;
mod transcript;

pub use adapter::Adapter;
pub use call::{Call, needs_confinement, places_of, runner};
pub use limit::Trouble;
pub use permissions::Permissions;
pub use presets::{PRESETS, one_program, preset, preset_names};
pub use reader::activity_in;
pub use reply::{Output, Reply};
pub use tags::BLOCKED;
pub use transcript::{Activity, ActivityKind, Tokens};
