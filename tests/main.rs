//! End-to-end tests: the built binary and real git, in temporary repositories.
//! They are grouped by the names of the folders in `src/`.

mod http;
mod lab;
mod suite;

mod backlog;
mod cli;
mod compatibility;
mod forge;
mod gate;
mod git;
mod layout;
mod loops;
mod report;
mod results;
mod run;
mod setup;
mod spec;
mod store;
