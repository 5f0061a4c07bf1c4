//! A feature's verification files: writing them from a real run, and aggregating them, whoever
//! wrote them, into one report that maps each failure to a task.

mod actions;
mod assign;
mod decide;
mod dedup;
pub mod feature;
pub mod folder;
mod memory;
pub mod model;
mod read;
mod tensions;

use folder::{Folder, Input};
use model::{Report, Severity, Source};

use crate::error::Result;
use crate::store::digest;

/// Aggregates the folder's files, writes `verifier.md` as `render` gives it, and adds to
/// `memory.md`.
pub fn publish(folder: &Folder, render: impl FnOnce(&Report) -> String) -> Result<Report> {
    folder.require()?;
    let mut warnings = Vec::new();
    let inputs = Source::ALL.map(|source| folder.input(source, &mut warnings));
    let mut report = aggregate(&folder.slug, &inputs);
    let memory = folder.memory();
    report.warnings.extend(warnings.into_iter().chain(memory.as_ref().err().cloned()));
    folder.write_report(&render(&report))?;
    if let Ok(old) = memory
        && let Some(new) = memory::updated(&old, &report, &digest(&inputs)[..8])
        && let Err(error) = folder.write_memory(&new)
    {
        report.warnings.push(format!("memory.md was not updated: {error:#}"));
    }
    Ok(report)
}

fn aggregate(slug: &str, inputs: &[Input; 4]) -> Report {
    let mut stated = read::all(inputs);
    let mut issues = dedup::merge(std::mem::take(&mut stated.findings));
    let actions = actions::list(&stated, &mut issues);
    let tensions = tensions::find(&stated, &issues, &actions);
    // A failed task, test or criterion counts as a grave issue, but a missing file does not.
    let is_finding =
        |action: &model::Action| action.origin.is_some() || !action.assignment.tasks.is_empty();
    let grave =
        actions.iter().any(|action| action.priority <= Severity::High && is_finding(action));
    let (result, rule) = decide::decide(stated.files.each_ref().map(|file| file.state), grave);
    let read::VerificationFiles { files, build, tests, tasks, feature, .. } = stated;
    Report {
        feature: slug.to_owned(),
        result,
        rule,
        warnings: files.iter().filter_map(model::File::warning).collect(),
        files,
        build,
        tests,
        tasks,
        feature_level: feature,
        issues,
        tensions,
        actions,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The documented table, in its own words.
    fn expected(kinds: [&str; 4]) -> model::Conclusion {
        let words = [0, 1, 2, 3].map(|at| match kinds[at] {
            "FAIL" if at == 0 => "ERROR",
            "missing" => "ERROR",
            "FAIL" | "PARTIAL" => "NEEDS_REVISION",
            _ => "DONE",
        });
        let count = |word| words.iter().filter(|other| **other == word).count();
        match (words[0], count("ERROR"), count("NEEDS_REVISION")) {
            ("ERROR", ..) | (_, 2.., _) | (_, 1, 1..) => model::Conclusion::Error,
            (.., 0) if !kinds.contains(&"unclear") => model::Conclusion::Done,
            _ => model::Conclusion::NeedsRevision,
        }
    }

    #[test]
    fn every_combination_of_statuses_follows_the_table() {
        const KINDS: [&str; 6] = ["PASS", "FAIL", "PARTIAL", "missing", "empty", "unclear"];
        for number in 0..KINDS.len().pow(4) {
            let kinds = [0, 1, 2, 3].map(|at| KINDS[number / KINDS.len().pow(at) % KINDS.len()]);
            let inputs = kinds.map(|kind| match kind {
                "missing" => Input::Missing,
                "empty" => Input::Text(" \n".into()),
                status => Input::Text(format!("# Verification\n\n## Status\n\n{status}\n\n")),
            });
            assert_eq!(aggregate("f", &inputs).result, expected(kinds), "{kinds:?}");
        }
    }

    const PIECES: &[&str] = &[
        "\n",
        "\n\n",
        "\n# ",
        "\n## ",
        "\n### ",
        "\n- ",
        "\n  - [ ] ",
        "\n> ",
        "\n```\n",
        "\n---\n",
        "\r",
        "\n| Task | Status |\n|-|-|\n| ",
        " | ",
        "~~",
        "<details>",
        "<!--",
        "`",
        ": ",
        "é—",
        "(",
        "\t",
        "\n## Issues Found\n",
        "\n## Failing Task IDs\n",
        "\n## Failing Test Details\n",
        "\n## Results\n",
        "\n## Recent Updates\n",
        "\n## Artifact Index\n",
        "Status",
        "PASS",
        "Task 1",
        "Severity: High",
        "a.rs",
    ];

    proptest! {
        #[test]
        fn any_markdown_is_aggregated_and_memory_only_grows(
            pieces in prop::collection::vec(prop::sample::select(PIECES), 0..40),
        ) {
            let text = pieces.concat();
            let report = aggregate("f", &Source::ALL.map(|_| Input::Text(text.clone())));
            let new = memory::updated(text.as_bytes(), &report, "0").unwrap();
            let mut rest = new.iter();
            prop_assert!(text.bytes().all(|old| rest.any(|byte| *byte == old)));
            prop_assert!(memory::updated(&new, &report, "0").is_none());
        }
    }
}
