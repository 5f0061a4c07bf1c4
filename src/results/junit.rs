//! `JUnit` XML. The cases are counted, since writers disagree on what the totals mean.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Result, ensure};
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::lines::{file_of, first_text, is_blank, own_frame};
use super::rust;
use super::sources::Classes;
use super::tally::{self, Tally};
use crate::model::{TestCase, TestFailure, TestResults, TestStatus};

/// Real reports nest a handful of suites.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Copy, Default, PartialEq)]
enum Tag {
    Suites,
    Suite,
    Case,
    /// `<failure>` or `<error>`.
    Fault,
    Skipped,
    #[default]
    Other,
}

/// What matters of an element. Only open elements are held, so a large report takes little memory.
#[derive(Default)]
struct Element {
    tag: Tag,
    name: Option<String>,
    class: Option<String>,
    file: Option<String>,
    message: String,
    /// Only of a fault.
    text: String,
    /// What its attributes or a `<skipped>` in it say.
    status: Option<TestStatus>,
    /// Node runs a todo test, and reports its failure although that fails nothing.
    is_todo: bool,
    fault: Option<Box<Self>>,
}

impl Element {
    fn of(start: &BytesStart<'_>) -> Result<Self> {
        let tag = match &*lowercase(start.local_name().into_inner()) {
            "testsuites" => Tag::Suites,
            "testsuite" => Tag::Suite,
            "testcase" => Tag::Case,
            "failure" | "error" => Tag::Fault,
            "skipped" => Tag::Skipped,
            _ => Tag::Other,
        };
        let mut element = Self { tag, ..Self::default() };
        for attribute in start.attributes() {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            match &*lowercase(attribute.key.into_inner()) {
                "name" => element.name = Some(value.into()),
                "classname" => element.class = Some(value.into()),
                "file" if !value.is_empty() => element.file = Some(value.into()),
                "message" => element.message = value.into(),
                "status" | "result" => element.status = element.status.or(stated(&value)),
                "type" => element.is_todo = tag == Tag::Skipped && value == "todo",
                _ => {}
            }
        }
        Ok(element)
    }

    fn outcome(&self) -> TestStatus {
        match self.fault {
            Some(_) if !self.is_todo => TestStatus::Failed,
            _ => self.status.unwrap_or(TestStatus::Passed),
        }
    }

    fn title(&self) -> &str {
        self.name.as_deref().unwrap_or("unnamed")
    }
}

/// Without a copy of a name that is so already: a large report has half a million.
fn lowercase(name: &str) -> Cow<'_, str> {
    match name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        true => name.to_ascii_lowercase().into(),
        false => name.into(),
    }
}

/// `CTest`, `GoogleTest` and others give a case's outcome in an attribute.
fn stated(status: &str) -> Option<TestStatus> {
    match status.to_ascii_lowercase().replace([' ', '_', '-'], "").as_str() {
        "disabled" | "notrun" | "skipped" | "skip" | "suppressed" | "ignored" | "pending"
        | "todo" => Some(TestStatus::Skipped),
        "fail" | "failed" | "failure" | "error" => Some(TestStatus::Failed),
        _ => None,
    }
}

/// Other XML adds nothing, not even a count of zero: Maven keeps some beside its reports.
pub fn read(xml: &str, mut classes: Classes<'_>, tally: &mut Tally) -> Result<()> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut open = Vec::<Element>::new();
    let mut roots = 0;
    loop {
        ensure!(open.len() <= MAX_DEPTH, "it nests elements more than {MAX_DEPTH} deep");
        let fault = open.last_mut().filter(|element| element.tag == Tag::Fault);
        match (reader.read_event()?, fault) {
            (Event::Start(start), _) => {
                let element = Element::of(&start)?;
                if open.is_empty() {
                    roots += 1;
                    ensure!(roots == 1, "it has more than one root element");
                    if !matches!(element.tag, Tag::Suites | Tag::Suite) {
                        return Ok(());
                    }
                    tally.count(&TestResults::default());
                }
                open.push(element);
            }
            (Event::End(_), _) => close(&mut open, &mut classes, tally),
            (Event::Text(text), Some(fault)) => fault.text += &text,
            (Event::CData(text), Some(fault)) => fault.text += &text,
            (Event::GeneralRef(name), Some(fault)) => {
                fault.text += &unescape(&format!("&{};", &*name))?;
            }
            (Event::Eof, _) => break,
            _ => {}
        }
    }
    ensure!(open.is_empty(), "it ends before its elements are closed");
    ensure!(roots == 1, "it has no root element");
    Ok(())
}

fn close(open: &mut Vec<Element>, classes: &mut Classes<'_>, tally: &mut Tally) {
    let Some(closed) = open.pop() else { return };
    match (closed.tag, open.last_mut()) {
        (Tag::Case, _) => {
            let case = case(&closed, open, classes);
            if case.status == TestStatus::Failed && tally.wants_failures() {
                tally.list(failure(&closed, open, case.file.as_deref()));
            }
            tally.count_case(case);
        }
        (Tag::Fault, Some(parent)) if parent.fault.is_none() => parent.fault = Some(closed.into()),
        (Tag::Skipped, Some(parent)) => {
            parent.status = Some(TestStatus::Skipped);
            parent.is_todo |= closed.is_todo;
        }
        _ => {}
    }
}

/// Nothing here may depend on the outcome, or a test would become another by failing.
fn case(element: &Element, around: &[Element], classes: &mut Classes<'_>) -> TestCase {
    let title = element.title();
    let status = element.outcome();
    let is_python = |file| Path::new(file).extension().is_some_and(|extension| extension == "py");
    let found = match element.class.as_deref() {
        None | Some("test") => None,
        // A stated file is the best, but pytest states that of a base class.
        Some(_) if element.file.as_ref().is_some_and(|file| !is_python(file)) => None,
        // pytest names a file that it could not load, or skipped whole, in place of a test.
        Some("") => classes.find(title).map(|(file, _)| (file, "")),
        Some(class) => classes.find(class),
    };
    match found {
        Some((file, "")) => tally::case(title, Some(file), status),
        Some((file, class)) => tally::case([class, title].join("::"), Some(file), status),
        None => {
            let mut outwards = std::iter::once(element).chain(around.iter().rev());
            let file = outwards.find_map(|element| element.file.as_deref());
            tally::case(name_parts(element, around, file).join(" > "), file, status)
        }
    }
}

fn failure(case: &Element, around: &[Element], file: Option<&str>) -> TestFailure {
    let (stated, text) =
        case.fault.as_ref().map_or(("", ""), |fault| (&fault.message, &fault.text));
    let (stated, lines): (Vec<&str>, Vec<&str>) =
        (stated.lines().collect(), text.lines().collect());
    let panic = rust::panic_in(&lines).map_or("", |(_, message)| message);
    // GoogleTest starts its message with the place.
    let is_place = |line: &&str| !line.contains(' ') && file_of(line).is_some();
    let stated = &stated[usize::from(stated.len() > 1 && stated.first().is_some_and(is_place))..];
    let message =
        first_text(&[panic, first_text(stated), first_text(after_own_name(case, &lines))]);
    let of_class = || {
        let class = case.class.as_deref()?.rsplit('.').next()?.split('$').next()?;
        let mut files = lines.iter().flat_map(|line| line.split([' ', '('])).filter_map(file_of);
        files.find(|file| Path::new(file).file_stem().is_some_and(|stem| stem == class))
    };
    let file = file.or_else(of_class).or_else(|| own_frame(&lines));
    tally::failure(&name_parts(case, around, file).join("::"), file, message, &lines)
}

/// `PHPUnit` opens the text of a failure with the test's name, as in `CartTest::testSum with data set #0`.
fn after_own_name<'a>(case: &Element, lines: &'a [&'a str]) -> &'a [&'a str] {
    let method = |name: &'a str| name.split([' ', '#']).next()?.rsplit("::").next();
    let Some(at) = lines.iter().position(|line| !is_blank(line)) else { return lines };
    let first = lines[at].trim();
    let own = case.title().split([' ', '#']).next();
    let is_name = first == case.title() || first.contains("::") && method(first) == own;
    let rest = &lines[at + 1..];
    if is_name && !first_text(rest).is_empty() { rest } else { lines }
}

/// The case's name, after its class or suites to tell it from others of that name.
fn name_parts<'a>(case: &'a Element, around: &'a [Element], file: Option<&str>) -> Vec<&'a str> {
    let title = case.title();
    let mut parts: Vec<&str> = match case.class.as_deref() {
        // Node gives every case this class.
        None | Some("test") => {
            let suites = around.iter().filter(|element| element.tag == Tag::Suite);
            suites.filter_map(|suite| suite.name.as_deref()).collect()
        }
        Some(class) => vec![class],
    };
    parts.retain(|part| !title.starts_with(part) && Some(*part) != file);
    parts.push(title);
    parts
}
