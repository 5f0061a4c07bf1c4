//! The beads tracker and backlog files.

mod changes;
mod formats;
mod import;
mod tracker;
