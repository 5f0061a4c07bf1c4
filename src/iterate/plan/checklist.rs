//! A Spec Kit checklist, which the agent ticks and we only read.

use super::document::{Document, Kind, item};

pub struct Item {
    pub text: String,
    pub ticked: bool,
}

pub fn items(document: &Document) -> Vec<Item> {
    let read = |(kind, line): (Kind, String)| {
        let (mark, text) = item(&line)?.strip_prefix('[')?.split_once(']')?;
        let ticked = match mark.trim() {
            "x" | "X" => true,
            "" => false,
            _ => return None,
        };
        // `- [x](url)` is a link.
        (kind == Kind::Prose && !text.starts_with('('))
            .then(|| Item { text: text.trim().to_owned(), ticked })
    };
    document.scan().into_iter().filter_map(read).collect()
}
