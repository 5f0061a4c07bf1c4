//! A loop's events in a line each, for the log of a run of several.

use crate::loops::state::State;
use crate::loops::state::ending::Delivery;
use crate::loops::state::record::Iteration;
use crate::overview::next::Next;
use crate::text::{self, count, dollars, some_of};

pub fn iterated(state: &State, record: &Iteration) -> String {
    let mut line = format!("iteration {}", record.n);
    line.extend(record.cost_usd.map(|cost| format!(", {}", dollars(cost))));
    let findings = state.progress.findings.clone().unwrap_or_default();
    let failed: Vec<&str> =
        findings.blocking().filter(|it| !it.holds()).map(|it| &*it.name).collect();
    line += &match &findings.problem {
        Some(problem) => format!(", {}", text::one_line(problem)),
        None if findings.passed() => ", all pass".to_owned(),
        None if failed.is_empty() => ", its commands pass".to_owned(),
        None => format!(", fails {}", some_of(&failed)),
    };
    format!("{line}: {}", text::cut(&text::one_line(&record.summary), 200))
}

pub fn ended(state: &State, next: Option<&Next>) -> String {
    let after = format!("after {}", count(state.progress.iteration as usize, "iteration"));
    let mut line = match state.delivery() {
        Some(Delivery::Landed { commit, .. }) => {
            return format!("landed as {} {after}", commit.short());
        }
        Some(Delivery::Proposed { pull_request, .. }) => {
            return format!("on {pull_request} {after}");
        }
        Some(Delivery::Refused { .. }) => format!("refused {after}"),
        _ => format!("{} {after}", state.status(false)),
    };
    let need = next.and_then(|next| next.need.as_ref());
    // The need says more than the ending, but for the sums of a budget.
    let why = need.filter(|_| !state.met_budget()).map_or(state.reason(), |(_, why)| why);
    line += &format!(": {}", text::one_line(why));
    line.extend(next.filter(|_| need.is_some()).map(|next| format!("; next: `{}`", next.now())));
    line
}
