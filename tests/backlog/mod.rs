//! The beads tracker and backlog files.

mod formats;
mod import;
mod tracker;
