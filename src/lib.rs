//! A merge gate: a bead lands only if the exact tree that lands passed its criteria.
//!
//! The supported interface is the `git ralph` command line; this library is its implementation.

mod agent;
mod backlog;
mod cli;
mod context;
mod error;
mod forge;
mod gate;
mod git;
mod http;
mod loops;
mod markdown;
mod model;
mod notify;
mod overview;
mod project;
mod render;
mod report;
mod results;
mod run;
mod setup;
mod spec;
mod store;
mod text;

/// Runs `git ralph` with the arguments of this process.
#[must_use]
pub fn main() -> std::process::ExitCode {
    cli::main()
}
