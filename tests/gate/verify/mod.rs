//! Asking for a verdict with `verify`.

mod formats;
mod verdicts;
