//! Child processes: their groups, timeouts and output.

mod capture;
mod group;
mod interrupt;
mod pool;
mod program;
mod prompting;
mod supervised;

pub use capture::Capture;
pub use interrupt::{
    allow_clean_up, catch_signals, check_interrupt, check_overdue, despite_interrupt,
    end_with_parent, is_alive, output_of, sleep, stoppable_by,
};
pub use pool::{MAX_PARALLEL, in_parallel};
pub use program::{is_known, missing_program, program_of};
pub use prompting::prompting;
pub use supervised::{Exit, Supervised, shell};
