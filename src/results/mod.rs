//! Which tests a command ran, from its `JUnit` file or from its runner's summary.

mod go;
mod javascript;
mod junit;
mod lines;
mod pytest;
mod rust;
mod tally;
mod watch;

pub use watch::Watch;
