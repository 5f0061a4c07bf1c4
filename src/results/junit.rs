//! `JUnit` XML. The cases are counted, since writers disagree on what the totals mean.

use std::collections::HashMap;
use std::mem::replace;

use anyhow::{Result, ensure};
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::lines::{file_of, first_text};
use super::rust;
use super::tally::{self, MAX_FAILURES};
use crate::model::{TestFailure, TestResults};
use crate::text;

/// Real reports nest a handful of suites.
const MAX_DEPTH: usize = 100;

#[derive(Default)]
struct Element {
    tag: String,
    attributes: HashMap<String, String>,
    text: String,
    children: Vec<Self>,
}

impl Element {
    fn of(start: &BytesStart<'_>) -> Result<Self> {
        let mut element = Self { tag: start.local_name().into_inner().into(), ..Self::default() };
        for attribute in start.attributes() {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            element.attributes.insert(attribute.key.into_inner().into(), value.into());
        }
        Ok(element)
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.get(name).map(String::as_str)
    }
}

/// The error completes the sentence "the file ...".
pub fn read(bytes: &[u8]) -> Result<TestResults, String> {
    let xml = text::decode_lossy(bytes);
    // Runners copy colour codes into their reports, though XML forbids them.
    let xml = if xml.contains('\u{1b}') { text::plain(xml.as_bytes()) } else { xml };
    let root = parse(&xml).map_err(|error| format!("is not valid XML: {error}"))?;
    if !matches!(root.tag.as_str(), "testsuites" | "testsuite") {
        return Err("is not a JUnit report".into());
    }
    let mut results = TestResults::default();
    count(&[&root], &mut results);
    Ok(results)
}

fn parse(xml: &str) -> Result<Element> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut current, mut parents) = (Element::default(), Vec::new());
    loop {
        ensure!(parents.len() <= MAX_DEPTH, "it nests elements more than {MAX_DEPTH} deep");
        match reader.read_event()? {
            Event::Start(start) => parents.push(replace(&mut current, Element::of(&start)?)),
            Event::End(_) => {
                let closed = replace(&mut current, parents.pop().unwrap_or_default());
                current.children.push(closed);
            }
            Event::Text(text) => current.text += &text,
            Event::CData(text) => current.text += &text,
            Event::GeneralRef(name) => current.text += &unescape(&format!("&{};", &*name))?,
            Event::Eof => break,
            _ => {}
        }
    }
    ensure!(parents.is_empty(), "<{}> is never closed", current.tag);
    ensure!(current.children.len() == 1, "it must have exactly one root element");
    Ok(current.children.remove(0))
}

/// Adds the cases at and below `path[0]`. The rest of `path` is its ancestors, nearest first.
fn count(path: &[&Element], results: &mut TestResults) {
    let child = |tag| path[0].children.iter().find(|child| child.tag == tag);
    if path[0].tag == "testcase" {
        results.total += 1;
        if let Some(fault) = child("failure").or_else(|| child("error")) {
            results.failed += 1;
            results
                .failures
                .extend((results.failures.len() < MAX_FAILURES).then(|| failure(path, fault)));
        } else if child("skipped").is_some() {
            results.skipped += 1;
        } else {
            results.passed += 1;
        }
    }
    path[0].children.iter().for_each(|child| count(&[&[child], path].concat(), results));
}

fn failure(path: &[&Element], fault: &Element) -> TestFailure {
    let lines: Vec<&str> = fault.text.lines().collect();
    let panic = rust::panic_in(&lines);
    let stated: Vec<&str> = fault.attribute("message").unwrap_or_default().lines().collect();
    let message =
        [panic.map_or("", |(_, message)| message), first_text(&stated), first_text(&lines)];
    let is_own = |file: &&str| !file.contains("node_modules") && !file.contains("site-packages");
    let traced = || {
        let words = lines.iter().flat_map(|line| line.split([' ', '(']));
        words.filter_map(file_of).find(is_own)
    };
    let file = path.iter().find_map(|node| node.attribute("file")).or_else(traced);
    tally::failure(&full_name(path, file), file, first_text(&message), &lines)
}

/// The case's name, prefixed by its class or suites to tell it from others of that name.
fn full_name(path: &[&Element], file: Option<&str>) -> String {
    let name = path[0].attribute("name").unwrap_or("unnamed");
    let mut parts: Vec<&str> = match path[0].attribute("classname") {
        // Node gives every case this class.
        None | Some("test") => {
            let suites = path.iter().filter(|node| node.tag == "testsuite");
            suites.filter_map(|suite| suite.attribute("name")).collect()
        }
        Some(class) => vec![class],
    };
    parts.retain(|part| !name.starts_with(part) && Some(*part) != file);
    parts.reverse();
    parts.push(name);
    parts.join("::")
}
