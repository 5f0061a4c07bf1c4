//! The sealed folder in which criteria run.

mod contents;
mod location;
mod sealing;
mod stale;
mod submodules;
