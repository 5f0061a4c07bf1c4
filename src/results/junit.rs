//! `JUnit` XML. The cases are counted, since writers disagree on what the totals mean.

use roxmltree::{Document, Node};

use super::lines::{file_of, first_text};
use super::model::{MAX_FAILURES, TestFailure, TestResults};
use super::rust;
use crate::text;

/// The parser recurses, and real reports nest a handful of suites.
const MAX_DEPTH: usize = 100;

/// The error completes the sentence "the file ...".
pub fn read(bytes: &[u8]) -> Result<TestResults, String> {
    let xml = text::decode_lossy(bytes);
    // Runners copy colour codes into their reports, though XML forbids them.
    let xml = if xml.contains('\u{1b}') { text::plain(xml.as_bytes()) } else { xml };
    if is_too_deep(&xml) {
        return Err(format!("nests elements more than {MAX_DEPTH} deep"));
    }
    let document =
        Document::parse(xml.trim_start()).map_err(|error| format!("is not valid XML: {error}"))?;
    if !matches!(document.root_element().tag_name().name(), "testsuites" | "testsuite") {
        return Err("is not a JUnit report".into());
    }
    let (mut counts, mut failures) = (TestResults::default(), Vec::new());
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let child = |name| case.children().find(|node| node.has_tag_name(name));
        counts =
            counts.plus(&match (child("skipped"), child("failure").or_else(|| child("error"))) {
                (_, Some(fault)) => {
                    failures.extend((failures.len() < MAX_FAILURES).then(|| failure(case, fault)));
                    TestResults::of(0, 1, 0)
                }
                (Some(_), None) => TestResults::of(0, 0, 1),
                (None, None) => TestResults::of(1, 0, 0),
            });
    }
    Ok(TestResults { failures, ..counts })
}

fn is_too_deep(xml: &str) -> bool {
    use quick_xml::events::Event;
    let mut reader = quick_xml::Reader::from_str(xml);
    let mut depth = 0_usize;
    while depth <= MAX_DEPTH {
        match reader.read_event() {
            Ok(Event::Start(_)) => depth += 1,
            Ok(Event::End(_)) => depth = depth.saturating_sub(1),
            Ok(Event::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
    }
    true
}

fn failure(case: Node<'_, '_>, fault: Node<'_, '_>) -> TestFailure {
    let lines: Vec<&str> = fault.text().unwrap_or_default().lines().collect();
    let panic = rust::panic_in(&lines);
    let stated: Vec<&str> = fault.attribute("message").unwrap_or_default().lines().collect();
    let message =
        [panic.map_or("", |(_, message)| message), first_text(&stated), first_text(&lines)];
    let is_own = |file: &&str| !file.contains("node_modules") && !file.contains("site-packages");
    let traced = || {
        let words = lines.iter().flat_map(|line| line.split([' ', '(']));
        words.filter_map(file_of).find(is_own)
    };
    let file = case.ancestors().find_map(|node| node.attribute("file")).or_else(traced);
    TestFailure::new(&full_name(case, file), file, first_text(&message), &lines)
}

/// With the class or the suites that tell it from a namesake in the same file.
fn full_name(case: Node<'_, '_>, file: Option<&str>) -> String {
    let name = case.attribute("name").unwrap_or("unnamed");
    let mut parts: Vec<&str> = match case.attribute("classname") {
        // Node gives every case this class.
        None | Some("test") => {
            let suites = case.ancestors().filter(|node| node.has_tag_name("testsuite"));
            suites.filter_map(|suite| suite.attribute("name")).collect()
        }
        Some(class) => vec![class],
    };
    parts.retain(|part| !name.starts_with(part) && Some(*part) != file);
    parts.reverse();
    parts.push(name);
    parts.join("::")
}
