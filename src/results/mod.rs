//! Which tests a command ran, from its `JUnit` file or from its runner's summary.

mod go;
mod javascript;
mod junit;
mod lines;
mod model;
mod pytest;
mod rust;
mod watch;

pub use model::{Reading, TestFailure, TestResults};
pub use watch::Watch;
