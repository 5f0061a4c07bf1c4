//! `loop status`: a progress bar for each loop, and the criteria that each iteration passed.

use std::io::IsTerminal;

use super::iteration::bar;
use crate::loops::state::ending::Status;
use crate::loops::state::record::Iteration;
use crate::overview::loop_view::LoopView;
use crate::render::{CAUTION, GOOD, STRONG, out, out_raw, paint, single_line};
use crate::text::{self, dollars, moment, span};

fn row(record: &Iteration) -> String {
    let passed = format!("{}/{}", record.criteria_passed, record.criteria_total);
    let commit = text::cut(&single_line(record.commit_sha.as_deref().unwrap_or("-")), 10);
    let took = span(record.agent_ms + record.criteria_ms + record.controller_ms);
    let summary = text::cut(&text::one_line(&record.summary), 50);
    format!("  {:>9}  {passed:<8}  {commit:<10}  {took:<8}  {summary}\n", record.n)
}

fn one(view: &LoopView) -> String {
    let style = match view.status {
        Status::Complete => GOOD,
        Status::Running => STRONG,
        _ => CAUTION,
    };
    let mut text = format!(
        "{}: {}{}, iteration {}/{}, {}{}\n",
        paint(STRONG, &view.bead),
        paint(style, view.status),
        if view.unverified { " (unverified)" } else { "" },
        view.current_iteration,
        view.max_iterations,
        span(view.elapsed_ms),
        view.cost_usd.map(|cost| format!(", {}", dollars(cost))).unwrap_or_default()
    );
    let mut lines = vec![match view.current_iteration {
        0 if view.criteria.total == 0 => "No iteration has been judged yet".to_owned(),
        _ => bar(view.criteria, "criteria"),
    }];
    lines.extend(view.plans.iter().map(|plan| bar(plan.tally, &format!("in {}", plan.path))));
    lines.extend((!view.reason.is_empty()).then(|| format!("Reason: {}", view.reason)));
    lines.extend(
        view.waits_until.map(|at| format!("Waiting out a rate limit until {}", moment(at))),
    );
    let landed = view.landing.as_ref().and_then(|landing| landing.commit.as_ref());
    lines.extend(landed.map(|commit| format!("Landed as {}", commit.short())));
    lines.extend(view.taken_back.iter().map(|cause| format!("But {cause}")));
    lines.extend(view.error.iter().filter_map(|error| error.detail.as_deref()).map(text::gist));
    lines.extend(
        view.unproven.then(|| "It is unproven: no criterion shows that it did its task".to_owned()),
    );
    lines.extend(view.spec_changed.then(|| "The spec changed while the loop ran".to_owned()));
    lines.extend(view.mirror_behind.then(|| "Archon is not up to date".to_owned()));
    lines.extend(view.next.iter().map(|next| format!("Next: `{next}`")));
    lines.iter().for_each(|line| text += &format!("  {}\n", single_line(line)));
    if !view.iterations.is_empty() {
        text += "  Iteration  Criteria  Commit      Time      Summary\n";
    }
    text.extend(view.iterations.iter().map(row));
    text
}

pub fn status(views: &[LoopView]) -> String {
    if views.is_empty() {
        return "There are no loops. Start one with `git ralph loop start BEAD --agent COMMAND`.\n"
            .to_owned();
    }
    views.iter().map(one).collect::<Vec<_>>().join("\n")
}

/// Shows a newer status: in place of the last on a terminal, below it anywhere else.
pub fn redraw(text: &str) {
    if std::io::stdout().is_terminal() {
        out_raw(b"\x1b[H\x1b[2J");
    }
    out(text);
}
