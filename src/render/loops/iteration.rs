//! The summary of one iteration.

use super::ending::{paragraph, section, validation};
use crate::loops::integrations::Tally;
use crate::loops::state::State;
use crate::loops::state::record::{Findings, Iteration};
use crate::markdown::escape;
use crate::model::Oid;
use crate::text::{self, dollars, span};

const LISTED: usize = 30;

/// `[==========----------] 50% (5/10 criteria)`.
pub fn bar(tally: Tally, unit: &str) -> String {
    const WIDTH: usize = 20;
    let filled = "=".repeat(tally.percent().min(100) * WIDTH / 100);
    format!("[{filled:-<WIDTH$}] {}% ({}/{} {unit})", tally.percent(), tally.done, tally.total)
}

fn files(record: &Iteration) -> String {
    if record.changes.is_empty() {
        return String::new();
    }
    let mut table = "| File | Action |\n|------|--------|\n".to_owned();
    for change in record.changes.iter().take(LISTED) {
        table += &format!("| {} | {:?} |\n", escape(&change.path), change.action);
    }
    if record.changes.len() > LISTED {
        table += &format!("| and {} more | |\n", record.changes.len() - LISTED);
    }
    table
}

fn next_steps(state: &State, findings: &Findings, record: &Iteration) -> String {
    let open = findings.plans.iter().find_map(|plan| plan.open.first());
    let promised = if record.promised { "The promise does not count yet. " } else { "" };
    match (&findings.problem, open) {
        _ if state.progress.last.blocker.is_some() => "The agent needs a person".to_owned(),
        (Some(problem), _) => format!("{promised}Resolve this: {problem}"),
        _ if findings.is_held() => {
            format!("Only a judgment remains: {}", text::some_of(&findings.blocking_labels()))
        }
        _ if !findings.passed() => {
            format!("{promised}Make these pass: {}", text::some_of(&findings.blocking_labels()))
        }
        _ if state.progress.last.is_cut_short => {
            "Finish the task: the agent's run was cut short".to_owned()
        }
        _ if record.promised || !state.settings.needs_signal || findings.plans_done() => {
            "None: the task is done".to_owned()
        }
        (_, Some(item)) => item.clone(),
        _ => "Finish the task: the agent has not given its promise".to_owned(),
    }
}

pub fn iteration(state: &State, record: &Iteration) -> String {
    let nothing = Findings::default();
    let findings = state.progress.findings.as_ref().unwrap_or(&nothing);
    let plans = (findings.plans.iter())
        .map(|plan| format!("\n{}", bar(plan.tally, &format!("in {}", escape(&plan.path)))));
    let unit = format!("criteria{}", findings.skipped_note());
    let progress: String = std::iter::once(bar(findings.tally(), &unit)).chain(plans).collect();
    let cost = record.cost_usd.map(|cost| format!(" | Cost: {}", dollars(cost)));
    [
        format!("## 🔄 Ralph Iteration {}/{}\n\n", record.n, state.settings.limits.max_iterations),
        section("Work Done", &paragraph(&record.summary)),
        section("Files Changed", &files(record)),
        section("Validation Results", &validation(state)),
        section("Next Steps", &paragraph(&next_steps(state, findings, record))),
        section("Progress", &progress),
        format!(
            "---\nDuration: {} | Commit: {}{}\n\n",
            span(record.agent_ms + record.criteria_ms + record.controller_ms),
            state.progress.tip.as_ref().map_or("none", Oid::short),
            cost.unwrap_or_default()
        ),
    ]
    .concat()
}
