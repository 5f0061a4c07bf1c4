//! What describes the command line: completions, man pages and the README.

mod manual;
mod readme;
