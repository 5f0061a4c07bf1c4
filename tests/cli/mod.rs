//! The command line as a whole: diagnostics, completions, man pages and the README.

mod diagnostics;
mod docs;
mod manual;
mod readme;
mod screens;
