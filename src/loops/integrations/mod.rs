//! Other tools' files and servers: `.ralph/config.json`, Spec Kit and PRP plans, and Archon.
//!
//! The rest of `loops/` knows only the three types below. `LoopConfig` sets a loop up, `Integrations`
//! adds to how it is judged, and `Mirrors` hears of its start, of each iteration and of its end.

mod archon;
mod config;
mod configured;
mod frozen;
mod mirrors;
mod outside;
mod plan;

pub use archon::Recovered;
pub use config::{FILE as CONFIG_FILE, LoopConfig};
pub use frozen::{Integrations, take_results};
pub use mirrors::{Mirrors, locate, recover, task_status};
pub use outside::{DONE_ELSEWHERE, Outside};
pub use plan::{PlanProgress, Tally};
