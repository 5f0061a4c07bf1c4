//! The one line that `report` prints. An orchestrator branches on its first word.

use super::markdown::number;
use crate::render::single_line;
use crate::report::model::{Conclusion, Mark, Report, Source, State};

pub fn line(report: &Report) -> String {
    let tasks = |wanted: &[Mark]| {
        let marks = report.tasks.iter().map(|task| task.status);
        tally(report, Source::Tasks, marks, wanted)
    };
    let short = [Mark::Failed, Mark::Partial];
    match report.result {
        Conclusion::Done => format!(
            "DONE: verification passed — build passed, {} tests passing, {} tasks verified, {} feature criteria met\n",
            number(report.tests.passing),
            tasks(&[Mark::Passed]),
            criteria(report, &[Mark::Passed]),
        ),
        Conclusion::NeedsRevision => format!(
            "NEEDS_REVISION: verification issues — {} failing tests, {} tasks failed, {} criteria not met — see verifier.md Actionable Items\n",
            failing_tests(report),
            tasks(&short),
            criteria(report, &short),
        ),
        Conclusion::Error => error(&reason(report)),
    }
}

pub fn error(reason: &str) -> String {
    format!("ERROR: {}\n", single_line(reason))
}

/// Why the result is not DONE. It never quotes the files.
pub fn reason(report: &Report) -> String {
    let causes = report.files.iter().filter_map(|file| {
        let name = file.source.file_name();
        match (file.state, file.source) {
            (State::Pass | State::Empty, _) => None,
            (State::Fail, Source::Build) => Some("build failed".to_owned()),
            (State::Missing, _) => Some(format!("{name} is missing")),
            (State::Unreadable, _) => Some(format!("{name} has no readable status")),
            (state, _) => Some(format!("{name} says {state}")),
        }
    });
    causes.collect::<Vec<_>>().join(", ")
}

/// Without a stated count, the listed failures are all that is known.
fn failing_tests(report: &Report) -> String {
    let listed = report.tests.failures.len();
    let is_known = listed > 0 || report.file(Source::Tests).state == State::Pass;
    report.tests.failing.map_or_else(|| number(is_known.then_some(listed)), |n| n.to_string())
}

/// How many of the feature's criteria have one of the `wanted` marks.
pub(super) fn criteria(report: &Report, wanted: &[Mark]) -> String {
    tally(
        report,
        Source::Feature,
        report.feature_level.criteria.iter().map(|check| check.status),
        wanted,
    )
}

fn tally(
    report: &Report,
    source: Source,
    marks: impl ExactSizeIterator<Item = Mark>,
    wanted: &[Mark],
) -> String {
    // A file that passes and lists nothing has no failures, but has not said how many passed.
    let is_known = marks.len() > 0
        || (source == Source::Feature && report.feature_level.has_no_criteria)
        || (report.file(source).state == State::Pass && wanted != [Mark::Passed]);
    number(is_known.then(|| marks.filter(|mark| wanted.contains(mark)).count()))
}
