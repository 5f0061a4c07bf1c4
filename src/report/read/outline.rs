//! Markdown as a tree of titled nodes. A heading with bullets, a bullet with sub-bullets and a
//! table row with its cells all take one shape, so readers need not care which a file uses.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::words::{key_of, split_field};

/// Deeper lists are flattened, so that walking the tree cannot overflow the stack.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Heading(HeadingLevel),
    Paragraph,
    Item,
    /// Its text is its first cell, and each cell is a child that reads `Header: cell`.
    Row,
    /// A code block or a quotation: someone else's words, which hold no structure of the file's.
    Verbatim,
}

pub struct Node {
    pub kind: Kind,
    /// Without emphasis or links. Code spans keep their backticks.
    pub text: String,
    /// For text in the form `Key: value`, the key as `key_of` gives it.
    pub key: String,
    pub ticked: Option<bool>,
    pub span: Range<usize>,
    pub children: Vec<Node>,
}

impl Node {
    fn new(kind: Kind, span: Range<usize>) -> Self {
        let (text, key, children) = Default::default();
        Self { kind, text, key, ticked: None, span, children }
    }

    fn set_text(&mut self, text: &str) {
        self.text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        self.key = split_field(&self.text).map(|(key, _)| key_of(key)).unwrap_or_default();
    }

    pub fn is_heading(&self) -> bool {
        matches!(self.kind, Kind::Heading(_))
    }

    /// What follows the key.
    pub fn value(&self) -> &str {
        split_field(&self.text)
            .filter(|_| !self.key.is_empty())
            .map_or(&self.text, |(_, rest)| rest)
    }

    /// This node and all below it, in the file's order.
    pub fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.children.iter().rev());
            Some(node)
        })
    }
}

/// Undoes what keeps a whole file from being read as Markdown: a fence or a margin around it,
/// colour codes, and headings with no space after the hashes.
pub fn tidy(text: &str) -> String {
    let text = if text.contains('\u{1b}') { &crate::text::plain(text.as_bytes()) } else { text };
    let text = text.replace('\u{a0}', " ").replace(['\u{200b}', '\u{feff}'], "");
    let mut lines: Vec<&str> =
        text.trim_end().lines().skip_while(|line| line.trim().is_empty()).collect();
    if let [first, .., last] = lines[..]
        && first.starts_with("```")
        && matches!(first.trim_matches(['`', ' ']), "" | "md" | "markdown")
        && last.starts_with("```")
    {
        lines = lines[1..lines.len() - 1].to_vec();
    }
    let indent = |line: &&str| line.find(|c| c != ' ' && c != '\t');
    let margin = lines.iter().filter_map(indent).min().unwrap_or(0);
    let mut tidy = String::with_capacity(text.len());
    for line in lines.iter().map(|line| line.get(margin..).unwrap_or_default()) {
        let (hashes, rest) = line.split_at(line.len() - line.trim_start_matches('#').len());
        let cramped = hashes.len() > 1 && !rest.starts_with(' ');
        tidy.extend([hashes, if cramped { " " } else { "" }, rest, "\n"]);
    }
    tidy
}

pub fn parse(text: &str) -> Node {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let mut builder = Builder::default();
    for (event, span) in Parser::new_ext(text, options).into_offset_iter() {
        builder.take(event, span);
    }
    builder.close_while(|_| true);
    Node { children: builder.top, ..Node::new(Kind::Paragraph, 0..text.len()) }
}

#[derive(Default)]
struct Builder {
    top: Vec<Node>,
    /// The headings and items that can still gain children.
    open: Vec<Node>,
    /// The inline text since the last block.
    text: String,
    items: usize,
    verbatim: usize,
    struck: usize,
    headers: Vec<String>,
    cells: Vec<String>,
}

impl Builder {
    fn take(&mut self, event: Event<'_>, span: Range<usize>) {
        match event {
            Event::Start(Tag::Strikethrough) => self.struck += 1,
            Event::End(TagEnd::Strikethrough) => self.struck -= 1,
            _ if self.struck > 0 => {}
            Event::Text(text) | Event::Html(text) => self.text += &text,
            Event::Code(code) if code.contains('`') => self.text += &code,
            Event::Code(code) => self.text.extend(["`", &code, "`"]),
            Event::InlineHtml(tag) if tag.starts_with("<br") => self.text.push(' '),
            // `Vec<String>` in prose is a type, not a tag.
            Event::InlineHtml(tag) if !is_markup(&tag) => self.text += &tag,
            Event::SoftBreak | Event::HardBreak => self.text.push('\n'),
            Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_)) => {
                if self.verbatim == 0 {
                    self.flush(span);
                }
                self.verbatim += 1;
            }
            Event::End(TagEnd::CodeBlock | TagEnd::BlockQuote(_)) => {
                self.verbatim -= 1;
                if self.verbatim == 0 {
                    let text = std::mem::take(&mut self.text).trim_end().to_owned();
                    self.add(Node { text, ..Node::new(Kind::Verbatim, span) });
                }
            }
            Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::Heading(_))
                if self.verbatim > 0 =>
            {
                self.text.push('\n');
            }
            _ if self.verbatim > 0 => {}
            event => self.take_block(&event, span),
        }
    }

    fn take_block(&mut self, event: &Event<'_>, span: Range<usize>) {
        match event {
            Event::End(TagEnd::Heading(level)) if self.items == 0 => {
                self.close_while(|node| matches!(node.kind, Kind::Heading(open) if open >= *level));
                let mut heading = Node::new(Kind::Heading(*level), span);
                heading.set_text(&std::mem::take(&mut self.text));
                self.open.push(heading);
            }
            Event::End(TagEnd::HtmlBlock) => {
                self.text = without_tags(&self.text);
                self.flush(span);
            }
            Event::Start(Tag::Table(_) | Tag::HtmlBlock | Tag::Heading { .. })
            | Event::End(TagEnd::Paragraph | TagEnd::Heading(_)) => self.flush(span),
            Event::Start(Tag::Item) => {
                self.flush(span.clone());
                self.items += 1;
                if self.items <= MAX_DEPTH {
                    self.open.push(Node::new(Kind::Item, span));
                }
            }
            Event::End(TagEnd::Item) => {
                self.flush(span);
                if self.items <= MAX_DEPTH {
                    self.close();
                }
                self.items -= 1;
            }
            Event::TaskListMarker(ticked) => {
                self.open.last_mut().into_iter().for_each(|item| item.ticked = Some(*ticked));
            }
            Event::End(TagEnd::TableCell) => self.cells.push(std::mem::take(&mut self.text)),
            Event::End(TagEnd::TableHead) => self.headers = std::mem::take(&mut self.cells),
            Event::End(TagEnd::TableRow) => {
                let mut row = Node::new(Kind::Row, span.clone());
                row.set_text(self.cells.first().map_or("", String::as_str));
                for (header, cell) in self.headers.iter().zip(self.cells.drain(..)) {
                    let mut field = Node::new(Kind::Item, span.clone());
                    let header = Some(key_of(header)).filter(|key| !key.is_empty());
                    field.set_text(&format!("{}: {cell}", header.as_deref().unwrap_or("id")));
                    row.children.push(field);
                }
                self.add(row);
            }
            _ => {}
        }
    }

    /// Ends a run of text. A line that starts with a key or a task stands alone, bullet or not.
    fn flush(&mut self, span: Range<usize>) {
        let text = std::mem::take(&mut self.text);
        let mut parts: Vec<String> = Vec::new();
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            match parts.last_mut().filter(|_| split_field(line).is_none() && !opens_with_task(line))
            {
                Some(part) => part.extend([" ", line]),
                None => parts.push(line.to_owned()),
            }
        }
        for part in parts {
            match self.open.last_mut() {
                Some(item) if item.kind == Kind::Item && item.text.is_empty() => {
                    item.set_text(&part);
                }
                _ => {
                    let mut paragraph = Node::new(Kind::Paragraph, span.clone());
                    paragraph.set_text(&part);
                    self.add(paragraph);
                }
            }
        }
    }

    fn add(&mut self, node: Node) {
        match self.open.last_mut() {
            Some(parent) => {
                parent.span.end = parent.span.end.max(node.span.end);
                parent.children.push(node);
            }
            None => self.top.push(node),
        }
    }

    fn close(&mut self) {
        if let Some(node) = self.open.pop() {
            self.add(node);
        }
    }

    fn close_while(&mut self, is_done: impl Fn(&Node) -> bool) {
        while self.open.last().is_some_and(&is_done) {
            self.close();
        }
    }
}

/// As in `Task 03 — declined`.
fn opens_with_task(line: &str) -> bool {
    let mut words = line.split(' ');
    words.next().is_some_and(|word| word.eq_ignore_ascii_case("task"))
        && matches!(words.nth(1), Some("—" | "–" | "-"))
}

fn is_markup(tag: &str) -> bool {
    let name = tag.trim_matches(['<', '/', '>']).split(' ').next().unwrap_or_default();
    name.starts_with('!')
        || ["a", "b", "i", "em", "strong", "code", "span", "summary", "details"].contains(&name)
}

fn without_tags(html: &str) -> String {
    let mut text = String::new();
    let mut rest = html;
    while let Some((before, tag)) = rest.split_once('<') {
        text += before;
        let end = if tag.starts_with("!--") { "-->" } else { ">" };
        rest = tag.split_once(end).map_or("", |(_, after)| after);
    }
    text + rest
}
