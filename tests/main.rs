//! End-to-end tests: the built binary and real git, in temporary repositories.

mod lab;

mod merge;
mod processes;
mod specs;
mod verify;
mod worktrees;
