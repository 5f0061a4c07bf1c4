//! Child processes: their groups, timeouts and output.

mod capture;
mod command;
mod descendants;
mod group;
mod interrupt;
mod keeper;
mod patience;
mod pool;
mod program;
mod prompting;
mod shell;
mod supervised;
pub mod variables;

pub use capture::Capture;
pub use command::started_by;
pub use interrupt::{
    allow_clean_up, catch_signals, check_interrupt, check_overdue, despite_interrupt,
    end_with_parent, is_alive, output_of, sleep, stoppable_by,
};
pub use keeper::{Keepers, is_keeper, keep, own_program};
pub use patience::{output_within, patience, with_patience};
pub use pool::{MAX_PARALLEL, in_parallel};
pub use program::{is_known, missing_program, program_of};
pub use prompting::prompting;
pub use shell::{ignored_check, shell};
pub use supervised::{Exit, Supervised};
