//! The sealed folder in which criteria run.

mod contents;
mod sealing;
mod submodules;
