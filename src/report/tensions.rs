//! Where the files contradict each other or themselves. Both sides are quoted and neither wins.

use std::collections::{HashMap, HashSet};

use super::model::{Action, Issue, Mark, Readiness, Severity, Side, Source, State, Task, Tension};
use super::read::VerificationFiles;

pub fn find(stated: &VerificationFiles, issues: &[Issue], actions: &[Action]) -> Vec<Tension> {
    let mut tensions = against_tasks(stated, actions);
    // One tension is enough to show that an entry is contested.
    let contested: HashSet<&str> =
        tensions.iter().map(|tension| tension.sides[0].quote.as_str()).collect();
    let mut of_statuses = against_statuses(stated, actions);
    of_statuses.retain(|tension| !contested.contains(tension.sides[0].quote.as_str()));
    tensions.extend(of_statuses);
    tensions.extend(against_readiness(stated));
    tensions.extend(issues.iter().filter_map(of_severities));
    tensions
}

fn side(source: Source, quote: &str) -> Side {
    Side { source, quote: quote.to_owned() }
}

fn tension(category: &str, one: Side, other: Side) -> Tension {
    Tension { category: category.to_owned(), sides: [one, other] }
}

fn status(stated: &VerificationFiles, source: Source) -> Side {
    side(source, &stated.statuses[source as usize].quote)
}

/// The Critical and High items, with the entries that they come from.
fn grave(actions: &[Action]) -> impl Iterator<Item = (&Action, &Side)> {
    let grave = actions.iter().filter(|action| action.priority <= Severity::High);
    grave.filter_map(|action| Some((action, action.origin.as_ref()?)))
}

fn against_tasks(stated: &VerificationFiles, actions: &[Action]) -> Vec<Tension> {
    let passed = stated.tasks.iter().filter(|task| task.status == Mark::Passed);
    let passed: HashMap<&str, &Task> = passed.map(|task| (task.id.as_str(), task)).collect();
    let against = |task: &Task, origin: Side| {
        let category = format!("Failure vs. the verification of Task {}", task.id);
        tension(&category, origin, side(Source::Tasks, &task.evidence.quote))
    };
    let mut tensions = Vec::new();
    for (action, origin) in grave(actions) {
        let tasks = action.assignment.tasks.iter().filter_map(|id| passed.get(id.as_str()));
        tensions.extend(tasks.map(|task| against(task, origin.clone())));
    }
    tensions.extend(
        stated.tasks.iter().filter_map(|task| {
            Some(against(task, side(Source::Tasks, task.overruled_by.as_ref()?)))
        }),
    );
    tensions
}

fn against_statuses(stated: &VerificationFiles, actions: &[Action]) -> Vec<Tension> {
    let mut failures: Vec<Side> = grave(actions).map(|(_, origin)| origin.clone()).collect();
    let unfinished =
        stated.tasks.iter().filter(|task| matches!(task.status, Mark::Failed | Mark::Partial));
    failures.extend(unfinished.map(|task| {
        let written = [task.overruled_by.as_deref().unwrap_or_default(), &task.evidence.quote];
        let written = written.into_iter().find(|quote| !quote.is_empty());
        side(Source::Tasks, written.unwrap_or(&format!("Task {}: {}", task.id, task.issues)))
    }));
    if let Some(failing @ 1..) = stated.tests.failing.filter(|_| stated.tests.failures.is_empty()) {
        failures.push(side(Source::Tests, &format!("Failing: {failing}")));
    }
    // A criterion that is not met at all is among the grave items.
    let partly_met = stated.feature.criteria.iter().filter(|check| check.status == Mark::Partial);
    failures.extend(partly_met.map(|check| side(Source::Feature, &check.evidence.quote)));
    let all_pass = stated.files.iter().all(|file| file.state == State::Pass);
    if stated.feature.readiness == Some(Readiness::NotReady)
        || stated.feature.readiness == Some(Readiness::PartiallyReady) && all_pass
    {
        failures.push(side(Source::Feature, &stated.feature.readiness_quote));
    }
    failures
        .into_iter()
        .filter(|failure| stated.files[failure.source as usize].state == State::Pass)
        .map(|failure| {
            let passing = status(stated, failure.source);
            tension("Failure vs. a passing status", failure, passing)
        })
        .collect()
}

fn against_readiness(stated: &VerificationFiles) -> impl Iterator<Item = Tension> {
    let failing = stated.files.iter().filter(|file| {
        stated.feature.readiness == Some(Readiness::Ready)
            && matches!(file.state, State::Fail | State::Partial | State::NeedsRevision)
    });
    failing.map(|file| {
        let ready = side(Source::Feature, &stated.feature.readiness_quote);
        tension("Failing status vs. feature readiness", status(stated, file.source), ready)
    })
}

/// An issue that one file rates High or Critical, and another rates lower.
fn of_severities(issue: &Issue) -> Option<Tension> {
    let gravest = issue.findings.first().filter(|_| issue.severity <= Severity::High)?;
    let mild = issue.findings.iter().rfind(|finding| finding.severity > Some(Severity::High))?;
    let [one, other] = [gravest, mild].map(|finding| side(finding.source, &finding.evidence.quote));
    Some(tension("Different severities for one issue", one, other))
}
