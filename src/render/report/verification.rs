//! The four verification files of a feature, from a real run.

use std::collections::HashSet;

use super::markdown::{Page, number};
use super::verifier::{COUNTS, task_word};
use crate::error::Failure;
use crate::model::{BeadId, CriterionResult, Status, TestFailure, TestResults, seconds};
use crate::report::feature::{Attribution, Blame, FeatureRun, FeatureTask};
use crate::report::model::{Mark, Readiness, Severity};
use crate::spec;
use crate::text::count;

const TITLES: [&str; 4] =
    ["Verification: Build", "Verification: Tests", "Verification: Tasks", "Verification: Feature"];

type Judged<'a> = (&'a CriterionResult, &'a Attribution);

pub fn of_run(run: &FeatureRun) -> [String; 4] {
    [build(run), tests(run), tasks(run), feature(run)]
}

/// The files for a run that ended in an error. They replace an earlier run's, which would mislead.
pub fn of_failure(failure: &Failure) -> [String; 4] {
    TITLES.map(|title| {
        let mut page = Page::new(title);
        page.heading(2, "Status").paragraph("ERROR").heading(2, "Issues Found");
        page.issue(Severity::Critical, "The feature could not be verified")
            .field("What", &failure.message)
            .field("Task", "unassigned")
            .field("Suggested Action", failure.hint.as_deref().unwrap_or("None"))
            .verbatim("Output", failure.detail.as_deref().unwrap_or_default())
            .finish()
    })
}

fn start(title: &str, failed: bool) -> Page {
    let mut page = Page::new(title);
    page.heading(2, "Status").paragraph(if failed { "FAIL" } else { "PASS" });
    page
}

fn label(result: &CriterionResult) -> String {
    format!("Criterion {} of {}", result.name, result.bead.as_deref().unwrap_or("the repository"))
}

fn why(result: &CriterionResult) -> String {
    match (result.output.as_str(), result.exit_code) {
        ("", Some(code)) => format!("it exited with {code}"),
        (output, _) => output.to_owned(),
    }
}

/// The beads to blame for a failure. If some fail on their own, only those are named.
fn owners<'a>(blames: impl IntoIterator<Item = &'a Blame, IntoIter: Clone>) -> String {
    let blames = blames.into_iter();
    let alone = blames.clone().any(|blame| blame.task.is_some() && blame.with.is_none());
    let at_fault = blames.filter(|blame| !alone || blame.with.is_none());
    let mut seen = HashSet::new();
    let ids = at_fault.flat_map(Blame::beads).filter(|id| seen.insert(*id));
    match ids.map(|id| &**id).collect::<Vec<_>>()[..] {
        [] => "unassigned".into(),
        [id] => format!("Task {id}"),
        ref ids => format!("Tasks {}", ids.join(", ")),
    }
}

/// The criteria of a kind, grouped by the run of a command that they share.
fn executions(run: &FeatureRun, wanted: impl Fn(&CriterionResult) -> bool) -> Vec<Vec<Judged<'_>>> {
    let mut groups: Vec<Vec<Judged<'_>>> = Vec::new();
    for judged in run.results().filter(|(result, _)| result.command.is_some() && wanted(result)) {
        match groups.iter_mut().find(|group| group[0].1.execution == judged.1.execution) {
            Some(group) => group.push(judged),
            None => groups.push(vec![judged]),
        }
    }
    groups
}

fn blocking<'a>(groups: &[Vec<Judged<'a>>]) -> Vec<Vec<Judged<'a>>> {
    let only =
        |group: &Vec<Judged<'a>>| group.iter().copied().filter(|(it, _)| it.blocks()).collect();
    groups.iter().map(only).filter(|group: &Vec<_>| !group.is_empty()).collect()
}

fn commands(page: &mut Page, title: &str, groups: &[Vec<Judged<'_>>]) {
    page.heading(2, title);
    for group in groups {
        page.verbatim("Command", group[0].0.command.as_deref().unwrap_or_default());
    }
    page.or_none();
}

fn duration(groups: &[Vec<Judged<'_>>]) -> String {
    let millis: u64 = groups.iter().map(|group| group[0].0.duration_ms).sum();
    seconds(millis) + "s"
}

fn build(run: &FeatureRun) -> String {
    let groups = executions(run, |result| result.kind == "build");
    let failed = blocking(&groups);
    let mut page = start(TITLES[0], !failed.is_empty());
    page.heading(2, "Build System")
        .field("Name", "git-ralph")
        .field("Version", env!("CARGO_PKG_VERSION"));
    commands(&mut page, "Build Command", &groups);
    page.heading(2, "Build Result")
        .field("Status", if failed.is_empty() { "pass" } else { "fail" })
        .field("Duration", &duration(&groups))
        .heading(2, "Errors");
    for group in &failed {
        let result = group[0].0;
        page.heading(3, &format!("{} fails", label(result)))
            .field("What", &why(result))
            .field("Task", &owners(group.iter().map(|(_, it)| &it.blame)))
            .verbatim("Output", &result.excerpt);
    }
    page.or_none().heading(2, "Warnings");
    if groups.is_empty() {
        page.bullet(0, "There is no criterion of type build, so nothing was built");
    }
    for (result, _) in
        groups.iter().flatten().filter(|(it, _)| it.status == Status::Failed && !it.blocks())
    {
        page.bullet(0, &format!("{} fails, but is {}", label(result), result.severity));
    }
    page.or_none().heading(2, "Build Artifacts").or_none().heading(2, "Environment");
    page.field("OS", &format!("{} {}", std::env::consts::OS, std::env::consts::ARCH))
        .field("Target", &run.target)
        .field("Tree", &number(run.verdict.tree.as_ref()))
        .field("Run", &run.verdict.run)
        .finish()
}

fn tests(run: &FeatureRun) -> String {
    let groups = executions(run, |result| {
        result.kind == "test" || result.tests.is_some() || !result.failing_tests().is_empty()
    });
    let failed = blocking(&groups);
    let mut page = start(TITLES[1], !failed.is_empty());
    commands(&mut page, "Test Command", &groups);
    let counted: Vec<&TestResults> =
        groups.iter().filter_map(|group| group[0].0.tests.as_ref()).collect();
    let sum = counted.iter().fold(TestResults::default(), |sum, more| sum.plus(more));
    page.heading(2, "Results");
    let counts = [sum.total, sum.passed, sum.failed, sum.skipped];
    for (key, n) in COUNTS.into_iter().zip(counts) {
        match n {
            _ if counted.len() == groups.len() => page.field(key, &n.to_string()),
            0 => page.field(key, "unknown"),
            _ => page.field(key, &format!("{n} or more")),
        };
    }
    page.field("Duration", &duration(&groups)).heading(2, "Issues Found").or_none();
    page.heading(2, "Failing Test Details");
    for group in &failed {
        failing_tests(&mut page, group);
    }
    page.or_none().heading(2, "Cross-Cutting Observations");
    for group in groups.iter().filter(|group| group[0].0.tests.is_none()) {
        page.bullet(0, &format!("{} gives no test counts", label(group[0].0)));
    }
    page.or_none().finish()
}

fn failing_tests(page: &mut Page, sharers: &[Judged<'_>]) {
    let (result, attribution) = sharers[0];
    let whole = [TestFailure {
        name: label(result),
        file: None,
        message: why(result),
        excerpt: result.excerpt.clone(),
    }];
    let tests = Some(result.failing_tests()).filter(|tests| !tests.is_empty()).unwrap_or(&whole);
    for (at, test) in tests.iter().enumerate() {
        let blames: Vec<&Blame> =
            match attribution.tests.get(at).filter(|blame| blame.task.is_some()) {
                Some(own) => vec![own],
                None => sharers.iter().map(|(_, it)| &it.blame).collect(),
            };
        let is_cross = blames.iter().all(|blame| blame.with.is_some());
        let owners = owners(blames);
        let cross = if is_cross { format!("Yes — {owners}") } else { "No".into() };
        // The prefix keeps a test called "None" or "Notes" from being read as that keyword.
        page.heading(3, &format!("Test {}", test.name))
            .field("Name", &test.name)
            .field("File", &number(test.file.as_ref().map(|file| format!("`{file}`"))))
            .field("Task", &owners)
            .field("Message", &test.message)
            .field("Cross-Task Integration Issue", &cross)
            .verbatim("Stack Trace", &test.excerpt);
    }
}

/// A task's status, and the reasons unless it passed.
fn standing(run: &FeatureRun, task: &FeatureTask) -> (Mark, Vec<String>) {
    let mut own: Vec<String> = task.error.iter().map(|failure| failure.message.clone()).collect();
    let mut shared = Vec::new();
    let has_landed =
        |bead: &BeadId| run.tasks.iter().any(|other| other.bead == *bead && other.landed);
    for (result, Attribution { blame, tests, alone, .. }) in
        run.results().filter(|(it, _)| it.blocks())
    {
        let is_its = |blame: &Blame| blame.beads().any(|bead| *bead == task.bead);
        let its_test = result.failing_tests().iter().zip(tests).find(|(_, blame)| is_its(blame));
        let why = its_test.map_or_else(
            || alone.clone().unwrap_or_else(|| why(result)),
            |(test, _)| format!("{}: {}", test.name, test.message),
        );
        let label = label(result);
        let only_others = its_test.is_none()
            && !tests.is_empty()
            && tests.iter().all(|blame| blame.task.is_some());
        match (blame.task.as_ref() == Some(&task.bead), &blame.with) {
            (true, None) => own.push(format!("{label} fails: {why}")),
            (true, Some(with)) if only_others => shared.push(format!(
                "{label} passes alone, and with {with} fails only in tests that others break"
            )),
            (true, Some(with)) if task.landed && !has_landed(with) => {
                shared.push(format!("{label} is broken by {with}"));
            }
            (true, Some(with)) => {
                own.push(format!("{label} fails only together with {with}: {why}"));
            }
            (false, _)
                if is_its(blame) && !task.landed && blame.task.as_ref().is_some_and(has_landed) =>
            {
                own.push(format!("it breaks {label}, which has landed: {why}"));
            }
            (false, _) if is_its(blame) => {
                shared.push(format!("{label} passes without this task, and fails with it"));
            }
            (false, _) => {}
        }
    }
    let mark = match (own.is_empty(), shared.is_empty()) {
        (false, _) => Mark::Failed,
        (true, false) => Mark::Partial,
        (true, true) => Mark::Passed,
    };
    (mark, [own, shared].concat())
}

fn tasks(run: &FeatureRun) -> String {
    let standings: Vec<_> = run.tasks.iter().map(|task| (task, standing(run, task))).collect();
    let with = |mark| standings.iter().filter(|(_, (own, _))| *own == mark).count();
    let mut page = start(TITLES[2], with(Mark::Passed) < standings.len());
    page.heading(2, "Summary").paragraph(&format!(
        "Of {}: {} verified, {} partially-verified, {} failed.",
        count(standings.len(), "task"),
        with(Mark::Passed),
        with(Mark::Partial),
        with(Mark::Failed),
    ));
    page.heading(2, "Per-Task Verification");
    for (task, (mark, reasons)) in &standings {
        let title = task.title.as_deref().unwrap_or(&task.bead);
        page.heading(3, &format!("Task {}: {title}", task.bead))
            .field("Status", task_word(*mark))
            .field("Landed", if task.landed { "yes" } else { "no" })
            .field("Acceptance Criteria", "");
        for result in
            run.verdict.criteria.iter().filter(|result| result.bead.as_ref() == Some(&task.bead))
        {
            let passed = result.status == Status::Passed;
            page.checkbox(passed, &format!("{} ({})", result.name, result.severity));
        }
        page.field("Issues", &if reasons.is_empty() { "None".into() } else { reasons.join("; ") });
        for (key, paths) in [("Files", &task.files), ("Impact Paths", &task.impact_paths)] {
            if !paths.is_empty() {
                page.field(key, "");
            }
            for path in paths {
                page.bullet(1, &format!("`{path}`"));
            }
        }
    }
    page.heading(2, "Failing Task IDs");
    for (task, (_, reasons)) in standings.iter().filter(|(_, (mark, _))| *mark != Mark::Passed) {
        page.bullet(0, &format!("Task {}: {}", task.bead, reasons.join("; ")));
    }
    page.or_none().heading(2, "Issues Found");
    for task in run.tasks.iter().filter(|task| !task.conflicts_with.is_empty()) {
        let others = task.conflicts_with.join(", ");
        page.issue(
            Severity::High,
            &format!("Cross-task issue: {} conflicts with {others}", task.bead),
        )
        .field("Task", &format!("Tasks {}, {others}", task.bead))
        .field("Impact", &format!("{} is not in the tree that was verified", task.bead))
        .field(
            "Suggested Action",
            &number(task.error.as_ref().and_then(|error| error.hint.as_ref())),
        );
    }
    issues(&mut page, run, false);
    page.or_none().finish()
}

/// What the statuses do not show: failures that take two beads, and those that block nothing.
fn issues(page: &mut Page, run: &FeatureRun, repository_wide: bool) {
    for (result, attribution) in
        run.results().filter(|(it, _)| it.repository_wide == repository_wide)
    {
        let label = label(result);
        let mut issue = |severity, title: &str, what: &str, owners: &str| {
            page.issue(severity, title).field("What", what).field("Task", owners);
        };
        let owners = owners([&attribution.blame]);
        if let (Some(task), Some(with)) = (&attribution.blame.task, &attribution.blame.with) {
            let title =
                format!("Cross-task issue: {task} passes alone, but fails together with {with}");
            issue(Severity::High, &title, &format!("{label} fails: {}", why(result)), &owners);
        } else if result.status == Status::Failed && !result.blocks() {
            let mild = result.severity == spec::Severity::Optional;
            let severity = if mild { Severity::Low } else { Severity::Medium };
            let title = format!("{label} fails, but is {}", result.severity);
            issue(severity, &title, &why(result), &owners);
        }
        let owner =
            result.bead.as_ref().map_or_else(|| "unassigned".into(), |id| format!("Task {id}"));
        let flaky = result.flaky.then_some("it passed only on a retry");
        for warning in result.warnings.iter().map(String::as_str).chain(flaky) {
            issue(Severity::Low, &format!("{label} has a warning"), warning, &owner);
        }
    }
}

fn feature(run: &FeatureRun) -> String {
    let criteria: Vec<Judged<'_>> = run.results().filter(|(it, _)| it.repository_wide).collect();
    let regressions: Vec<Judged<'_>> = run.regressions().collect();
    let failed = !regressions.is_empty() || criteria.iter().any(|(result, _)| result.blocks());
    let mut page = start(TITLES[3], failed);
    let met = criteria.iter().filter(|(result, _)| result.status == Status::Passed).count();
    page.heading(2, "Summary").paragraph(&format!(
        "Repository-wide criteria met: {met} of {}. Regressions: {}.",
        criteria.len(),
        regressions.len()
    ));
    page.heading(2, "Feature Acceptance Criteria Verification");
    for (at, (result, attribution)) in criteria.iter().enumerate() {
        let status = match result.status {
            Status::Passed => "met",
            _ if result.blocks() => "not-met",
            _ => "partially-met",
        };
        page.heading(3, &format!("AC-{}: {}", at + 1, label(result)))
            .field("Status", status)
            .verbatim("Evidence", result.command.as_ref().unwrap_or(&result.excerpt));
        if result.status == Status::Passed {
            page.field("Gaps", "None");
        } else {
            page.field("Gaps", &format!("it fails: {}", why(result)));
            page.field("Task", &owners([&attribution.blame]));
        }
    }
    page.or_none().heading(2, "Regression Check Results");
    for (result, attribution) in &regressions {
        page.heading(3, &format!("{} passed when it landed, and fails now", label(result)))
            .field("Status", "failed")
            .field("What", &why(result))
            .field("Task", &owners([&attribution.blame]));
    }
    let readiness =
        match (failed, run.verdict.passed() && run.tasks.iter().all(|task| task.error.is_none())) {
            (true, _) => Readiness::NotReady,
            (false, false) => Readiness::PartiallyReady,
            (false, true) => Readiness::Ready,
        };
    page.or_none().heading(2, "Overall Feature Readiness").paragraph(&readiness.to_string());
    issues(page.heading(2, "Issues Found"), run, true);
    page.or_none().finish()
}
