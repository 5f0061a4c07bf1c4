//! `git ralph summary`, as one screen of text or as Markdown.

mod markdown;
mod text;
mod words;

pub use markdown::document;
pub use text::screen;
