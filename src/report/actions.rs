//! The Actionable Items: one for every failure, whether or not a task can be found for it.

use std::collections::HashSet;

use super::assign::Assigner;
use super::model::{
    Action, Assignment, Basis, Check, Evidence, Issue, Mark, Severity, Side, Source, State, Task,
};
use super::read::{VerificationFiles, key_of};

/// Lists the actions, and on the way fills in which tasks each issue belongs to.
pub fn list(stated: &VerificationFiles, issues: &mut [Issue]) -> Vec<Action> {
    let mut assigner = Assigner::new(&stated.tasks);
    let mut actions: Vec<Action> = stated.tasks.iter().filter_map(of_task).collect();
    for test in &stated.tests.failures {
        let what = sentence(&format!("Fix the failing test {}", test.name), &test.message);
        let assignment = assigner.test(&test.name, &test.evidence);
        actions.push(of_entry(Source::Tests, &test.evidence, Severity::High, assignment, what));
    }
    let of_check = |verb: &str, check: &Check| {
        let what = sentence(&format!("{verb} {}", check.title), &check.gaps);
        let assignment = assigner.entry(&[&check.evidence]);
        Some(of_entry(Source::Feature, &check.evidence, priority(check.status)?, assignment, what))
    };
    actions.extend(
        stated
            .feature
            .regressions
            .iter()
            .filter_map(|check| of_check("Fix the regression:", check)),
    );
    actions.extend(stated.feature.criteria.iter().filter_map(|check| of_check("Meet", check)));
    for issue in issues {
        let evidence: Vec<&Evidence> =
            issue.findings.iter().map(|finding| &finding.evidence).collect();
        issue.assignment = assigner.entry(&evidence);
        let first = &issue.findings[0];
        let remedy =
            issue.findings.iter().map(|finding| &finding.action).find(|action| !action.is_empty());
        let mut what = sentence(&first.title, remedy.unwrap_or(&first.what));
        // Name the other titles too, in case two different findings were merged by mistake.
        let mut seen = HashSet::from([key_of(&first.title)]);
        for other in
            issue.findings[1..].iter().filter(|finding| seen.insert(key_of(&finding.title)))
        {
            what += &format!(" (also reported as: {})", other.title);
        }
        let assignment = issue.assignment.clone();
        let action = of_entry(first.source, &first.evidence, issue.severity, assignment, what);
        actions.push(Action { sources: issue.sources.clone(), ..action });
    }
    let gaps = of_files(stated, &assigner, &actions);
    actions.extend(gaps);
    actions.sort_by_key(|action| (action.priority, action.assignment.tasks.is_empty()));
    actions
}

fn priority(mark: Mark) -> Option<Severity> {
    match mark {
        Mark::Passed => None,
        Mark::Failed => Some(Severity::High),
        Mark::Partial | Mark::Unknown => Some(Severity::Medium),
    }
}

fn sentence(subject: &str, detail: &str) -> String {
    if detail.is_empty() { subject.to_owned() } else { format!("{subject}: {detail}") }
}

fn of_entry(
    source: Source,
    evidence: &Evidence,
    priority: Severity,
    assignment: Assignment,
    text: String,
) -> Action {
    let origin = Some(Side { source, quote: evidence.quote.clone() });
    Action { priority, assignment, text, sources: vec![source], origin }
}

fn of_task(task: &Task) -> Option<Action> {
    let verb = match task.status {
        Mark::Unknown => "Verify the task, whose status cannot be read",
        Mark::Partial => "Complete the task",
        _ => "Fix the task",
    };
    let stated =
        Assignment { tasks: vec![task.id.clone()], basis: Basis::StatedId, candidates: Vec::new() };
    Some(Action {
        priority: priority(task.status)?,
        assignment: if task.id.is_empty() { Assignment::default() } else { stated },
        text: sentence(verb, &task.issues),
        sources: vec![Source::Tasks],
        origin: None,
    })
}

/// Actions for files that are missing or unreadable, or that fail without listing why.
fn of_files(
    stated: &VerificationFiles,
    assigner: &Assigner<'_>,
    actions: &[Action],
) -> Vec<Action> {
    let of_file = |source: Source| {
        let file = &stated.files[source as usize];
        let name = source.file_name();
        let is_explained = actions
            .iter()
            .any(|action| action.priority < Severity::Low && action.sources.contains(&source));
        let (assignment, text) = match file.state {
            State::Pass | State::Empty => return None,
            State::Missing | State::Unreadable => {
                (Assignment::default(), format!("Verify again, since {}", file.warning()?))
            }
            _ if is_explained => return None,
            _ => (
                assigner.entry(&[&stated.statuses[source as usize]]),
                format!("Find out why {name} says {}", file.detail),
            ),
        };
        Some(Action {
            priority: Severity::High,
            assignment,
            text,
            sources: vec![source],
            origin: None,
        })
    };
    Source::ALL.into_iter().filter_map(of_file).collect()
}
