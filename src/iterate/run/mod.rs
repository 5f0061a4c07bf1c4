//! Running loops. `control` starts them, and `driver` takes one loop through its steps.

mod agent_run;
mod assess;
mod commit;
mod companions;
mod context;
mod control;
mod driver;
mod finish;
mod iteration;
mod options;
mod pause;
mod preflight;
mod prompt;
mod setup;
mod task;

pub use control::Control;
pub use finish::LOOPS;
pub use options::Options;
pub use prompt::TEMPLATE;
