//! A sealed folder that holds exactly one tree.

mod checkouts;
pub mod clean;
pub mod commit_hooks;
pub mod contents;
pub mod copied;
pub mod environment;
mod escapes;
pub mod isolation;
pub mod keep;
pub mod location;
mod packages;
pub mod shell;
pub mod slot;
pub mod trash;
mod untracked;
pub mod warm;
