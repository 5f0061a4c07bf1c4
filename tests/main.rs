//! End-to-end tests: the built binary and real git, in temporary repositories.

mod lab;

mod loops;
mod merge;
mod processes;
mod reports;
mod specs;
mod verify;
mod worktrees;
