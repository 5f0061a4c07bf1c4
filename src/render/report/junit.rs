//! `verify --format junit`: a suite for each bead and a case for each criterion. Only what blocks
//! a landing is a failure, so that CI agrees with the exit code.

use quick_xml::escape::escape;

use super::Judged;
use crate::error::Failure;
use crate::model::{CriterionResult, Status, seconds};
use crate::spec::Severity;
use crate::text;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Passed,
    Failure,
    Error,
    Skipped,
}

struct Case {
    kind: Kind,
    millis: u64,
    xml: String,
}

pub fn document(judged: &[Judged<'_>]) -> String {
    let cases = |(name, outcome): &Judged<'_>| match outcome {
        Ok(verdict) => verdict.criteria.iter().map(|result| of_result(name, result)).collect(),
        Err(failure) => vec![of_failure(name, failure)],
    };
    let suites: Vec<Vec<Case>> = judged.iter().map(cases).collect();
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"git-ralph\" {}>\n",
        totals(&suites.iter().flatten())
    );
    for ((name, _), cases) in judged.iter().zip(&suites) {
        xml += &format!("  <testsuite name=\"{}\" {}>\n", attribute(name), totals(&cases.iter()));
        xml.extend(cases.iter().map(|case| case.xml.as_str()));
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn totals<'a>(cases: &(impl Iterator<Item = &'a Case> + Clone)) -> String {
    let of = |kind| cases.clone().filter(|case| case.kind == kind).count();
    format!(
        "tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" time=\"{}\"",
        cases.clone().count(),
        of(Kind::Failure),
        of(Kind::Error),
        of(Kind::Skipped),
        seconds(cases.clone().map(|case| case.millis).sum()),
    )
}

fn attribute(text: &str) -> String {
    escape(text::one_line(text)).into_owned()
}

fn element(name: &str, message: Option<&str>, body: &str) -> String {
    let message =
        message.map(|text| format!(" message=\"{}\"", attribute(text))).unwrap_or_default();
    format!("      <{name}{message}>{}</{name}>\n", escape(text::plain(body.as_bytes())))
}

fn case(kind: Kind, class: &str, name: &str, millis: u64, inside: &str) -> Case {
    let xml = format!(
        "    <testcase classname=\"{}\" name=\"{}\" time=\"{}\">\n{inside}    </testcase>\n",
        attribute(class),
        attribute(name),
        seconds(millis),
    );
    Case { kind, millis, xml }
}

fn of_failure(name: &str, failure: &Failure) -> Case {
    let body: Vec<&str> = failure.detail.iter().chain(&failure.hint).map(String::as_str).collect();
    let error = element("error", Some(&failure.message), &body.join("\n"));
    case(Kind::Error, name, &failure.code.to_string(), 0, &error)
}

fn of_result(suite: &str, result: &CriterionResult) -> Case {
    let tests =
        result.failing_tests().iter().map(|test| format!("{}\n{}", test.name, test.excerpt));
    let mut details = tests.collect::<Vec<_>>().join("\n\n");
    if details.is_empty() {
        details.clone_from(&result.excerpt);
    }
    let (kind, mut inside) = match (result.status, result.severity) {
        (Status::Passed, _) => (Kind::Passed, String::new()),
        (Status::Skipped, _) => {
            (Kind::Skipped, element("skipped", Some("not run, because of --fail-fast"), ""))
        }
        (Status::Failed, Severity::Required) => {
            (Kind::Failure, element("failure", Some(&result.output), &details))
        }
        (Status::Failed, severity) => {
            let message = format!("failed, but is {severity}: {}", result.output);
            (Kind::Skipped, element("skipped", Some(&message), &details))
        }
    };
    if !result.warnings.is_empty() {
        inside += &element("system-err", None, &result.warnings.join("\n"));
    }
    let class = match &result.bead {
        Some(bead) if !result.repository_wide => bead.to_string(),
        bead => format!("{}.repository", bead.as_deref().unwrap_or(suite)),
    };
    case(kind, &class, &result.name, result.duration_ms, &inside)
}
