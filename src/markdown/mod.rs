//! Markdown: reading the lines of a task list, and writing other people's text so that it stays text.

mod read;
mod write;

pub use read::{Kind, item, scan};
pub use write::{code, escape, fence, inert, inline};
