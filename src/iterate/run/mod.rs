//! Running loops. `control` and `backlog` choose them, `opening` checks and creates each, `scheduler`
//! gives them their turns, and `driver` takes one loop through its steps.

mod agent_run;
mod assess;
mod backlog;
mod baseline;
mod budget;
mod commit;
mod companions;
mod context;
mod control;
mod driver;
mod finish;
mod iteration;
mod opening;
mod options;
mod pause;
mod preflight;
mod preparation;
mod progress;
mod prompt;
mod scheduler;
mod setup;
mod task;

pub use backlog::BacklogRun;
pub use control::Control;
pub use finish::LOOPS;
pub use options::Options;
pub use prompt::TEMPLATE;
pub use scheduler::{NotStarted, Obstacle, Ran};
