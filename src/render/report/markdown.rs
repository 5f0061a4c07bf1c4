//! A Markdown document, put together block by block.

use std::fmt::Display;

use crate::markdown::inline;
use crate::render::indented;

/// A document under construction. Every method escapes the text that it is given.
pub struct Page(String);

impl Page {
    pub fn new(title: &str) -> Self {
        Self(format!("# {}\n", inline(title)))
    }

    fn gap(&mut self) {
        if !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    pub fn heading(&mut self, level: usize, title: &str) -> &mut Self {
        self.gap();
        self.0 += &format!("{} {}\n\n", "#".repeat(level), inline(title));
        self
    }

    /// The heading of an issue, whose tag readers look for as it stands.
    pub fn issue(&mut self, severity: impl Display, title: &str) -> &mut Self {
        self.gap();
        self.0 += &format!("### [Severity: {severity}] {}\n\n", inline(title));
        self
    }

    pub fn paragraph(&mut self, text: &str) -> &mut Self {
        self.gap();
        self.0 += &format!("{}\n\n", inline(text));
        self
    }

    pub fn bullet(&mut self, depth: usize, text: &str) -> &mut Self {
        self.0 += &format!("{}- {}\n", "  ".repeat(depth), inline(text));
        self
    }

    pub fn checkbox(&mut self, ticked: bool, text: &str) -> &mut Self {
        self.0 += &format!("  - [{}] {}\n", if ticked { 'x' } else { ' ' }, inline(text));
        self
    }

    pub fn field(&mut self, key: &str, value: &str) -> &mut Self {
        self.fields(0, &[(key, value)])
    }

    /// Several on one line.
    pub fn fields(&mut self, depth: usize, fields: &[(&str, &str)]) -> &mut Self {
        let fields: Vec<String> =
            fields.iter().map(|(key, value)| format!("**{key}:** {}", inline(value))).collect();
        self.0 += &format!("{}- {}\n", "  ".repeat(depth), fields.join(" | ").trim_end());
        self
    }

    /// A field with a code block, unless that would be empty. It is indented, since a text can
    /// close a fence but not a margin.
    pub fn verbatim(&mut self, key: &str, text: &str) -> &mut Self {
        if !text.trim().is_empty() {
            self.field(key, "").0 += &format!("\n{}\n", indented(text, 6));
        }
        self
    }

    pub fn table(&mut self, headers: &[&str]) -> &mut Self {
        self.gap();
        self.row(headers).0 += &format!("|{}\n", " --- |".repeat(headers.len()));
        self
    }

    pub fn row(&mut self, cells: &[&str]) -> &mut Self {
        let cells: Vec<String> = cells.iter().map(|cell| inline(cell)).collect();
        self.0 += &format!("| {} |\n", cells.join(" | "));
        self
    }

    /// Says so if nothing has been written under the last heading.
    pub fn or_none(&mut self) -> &mut Self {
        if self.0.trim_end().rsplit('\n').next().is_some_and(|line| line.starts_with('#')) {
            self.paragraph("None");
        }
        self
    }

    pub fn finish(&self) -> String {
        self.0.trim_end().to_owned() + "\n"
    }
}

/// A count that may be unknown.
pub fn number(count: Option<impl Display>) -> String {
    count.map_or_else(|| "unknown".into(), |count| count.to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    fn structure(text: &str) -> Vec<String> {
        let mut page = Page::new(text);
        page.paragraph(text).bullet(0, text).verbatim("Key", text).field("Key", text);
        page.heading(2, text).table(&["a", "b"]).row(&[text, "end"]);
        let page = page.finish();
        let options =
            Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
        let shape = |event| match event {
            Event::Start(Tag::Heading { level, .. }) => Some(level.to_string()),
            Event::Text(text) => (&*text == "end").then(|| text.to_string()),
            Event::Code(_) | Event::End(_) => None,
            other => Some(format!("{other:?}")),
        };
        Parser::new_ext(&page, options).filter_map(shape).collect()
    }

    proptest! {
        #[test]
        fn no_text_changes_the_structure_of_a_page(text in "[-#|`*_<>\\[\\]()\\\\\n\r !1.a~=+:]{0,24}x") {
            prop_assert_eq!(structure(&text), structure("x"));
        }
    }
}
