//! What next? The one function that answers. Every view prints its answer. Pure.

use schemars::JsonSchema;
use serde::Serialize;

use super::facts::{Facts, LoopFacts};
use super::open::BeadStatus;
use crate::agent::confine;
use crate::error::Code;
use crate::gate::landed::standing::Standing;
use crate::loops::run::Backlog;
use crate::loops::state::ending::{Delivery, Ending, Limit};
use crate::loops::state::record::Findings;
use crate::loops::state::{State, decide};
use crate::model::{CriterionResult, Hold, Reason, Refusal};
use crate::text::{self, quote};

/// What a bead needs next, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NextStep {
    Merge,
    Verify,
    FixSpec,
    AddSpec,
    Resolve,
    Fix,
    /// The target fails without the bead.
    FixTarget,
    Resume,
    Review,
    /// The target has taken its landing back.
    Restore,
    /// It is on one, and the next `run` follows that up.
    PullRequest,
    Wait,
    Work,
    /// A prerequisite must land first.
    Waiting,
}

/// Why only a person can take the step, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NeedKind {
    Answer,
    /// The bead is held.
    SignOff,
    /// A loop has stopped, the gate has refused the bead, or its spec is broken.
    Fix,
    /// A loop, or a run of `--all`, only has to be resumed.
    Resume,
    /// The work is complete, and only has to be landed.
    Merge,
}

pub struct Next {
    pub step: NextStep,
    /// What a person must run before `command` is of any use.
    pub first: Option<String>,
    pub command: String,
    /// Set if the bead goes nowhere without a person, with the reason.
    pub need: Option<(NeedKind, String)>,
}

impl Next {
    fn new(step: NextStep, command: impl Into<String>) -> Self {
        Self { step, first: None, command: command.into(), need: None }
    }

    fn needs(self, kind: NeedKind, reason: impl Into<String>) -> Self {
        Self { need: Some((kind, reason.into())), ..self }
    }

    fn after(self, first: String) -> Self {
        Self { first: Some(first), ..self }
    }

    /// The command to run now.
    pub fn now(&self) -> &str {
        self.first.as_ref().unwrap_or(&self.command)
    }
}

const RUN: &str = "git ralph run";
const START_ALL: &str = "git ralph run --agent COMMAND";
const REVIEW: &str = "git ralph review";
const RESUME_ALL: &str = "git ralph loop resume --all";

/// `None` if nothing is left to do.
pub fn of(facts: &Facts) -> Option<Next> {
    let bead = quote(&facts.bead);
    if facts.is_given_up {
        return None;
    }
    if facts.is_live() {
        return Some(Next::new(NextStep::Wait, format!("git ralph loop status {bead} --watch")));
    }
    if let Some(other) = &facts.stuck_behind {
        let reason = format!("it depends on {other}, whose work was taken back");
        let next = Next::new(NextStep::FixSpec, format!("git ralph spec edit {bead}"));
        return Some(next.needs(NeedKind::Fix, reason));
    }
    match &facts.standing {
        Some(Standing::Landed(..) | Standing::TakenBack(_) | Standing::Undone) if facts.is_told => {
            return Some(of_sent_back(facts));
        }
        Some(Standing::Landed(..) | Standing::Pushed(_)) if let Some(cause) = &facts.broken => {
            let next = Next::new(NextStep::Fix, format!("git ralph verify --landed {bead}"));
            return Some(next.needs(
                NeedKind::Fix,
                format!("it landed, but {} now fails {cause}", facts.target),
            ));
        }
        Some(Standing::Undone) if facts.is_awaited => {
            let next = Next::new(NextStep::Resume, format!("git ralph loop tell {bead} TEXT"));
            return Some(next.needs(NeedKind::Fix, "it was undone, and other beads depend on it"));
        }
        Some(Standing::TakenBack(taken_back)) if let Some(cause) = &facts.broken => {
            let next = Next::new(NextStep::Fix, format!("git ralph log {bead} --output"));
            let reason = format!("it landed, but {}, and it now fails {cause}", taken_back.cause());
            return Some(next.needs(NeedKind::Fix, reason));
        }
        Some(Standing::TakenBack(taken_back)) => {
            let next =
                Next::new(NextStep::Restore, taken_back.remedy(&facts.bead, facts.has_branch));
            return Some(
                next.needs(NeedKind::Fix, format!("it landed, but {}", taken_back.cause())),
            );
        }
        Some(
            Standing::Landed(..)
            | Standing::Pushed(_)
            | Standing::Undone
            | Standing::Closed
            | Standing::Elsewhere,
        ) => return None,
        _ => {}
    }
    if facts.planned.is_some() {
        return Some(of_planned(facts));
    }
    if facts.is_loop_damaged {
        return Some(Next::new(NextStep::Review, "git ralph doctor"));
    }
    let is_finished = facts.is_finished();
    if is_finished && facts.is_told {
        return Some(of_sent_back(facts));
    }
    if facts.pull_request.is_some() && facts.state().is_none_or(State::is_proposed) {
        return Some(Next::new(NextStep::PullRequest, RUN));
    }
    if is_finished && !facts.holds().is_empty() {
        return Some(of_held(facts));
    }
    match (&facts.of_loop, &facts.open) {
        (Some(of_loop), _) if has_the_say(of_loop, facts) => of_ended_loop(of_loop, facts),
        (_, Some(open)) => Some(of_branch(open, facts)),
        _ => None,
    }
}

/// How to go on with the run of `--all`, if it has stopped.
pub fn resume_all(backlog: Backlog) -> Option<String> {
    match backlog {
        Backlog::Stopped => Some(RESUME_ALL.to_owned()),
        Backlog::RunStopped => Some(RUN.to_owned()),
        Backlog::Spent(limit) => Some(format!("{RESUME_ALL} {}", limit.budget_option()?)),
        Backlog::None | Backlog::Live => None,
    }
}

fn of_sent_back(facts: &Facts) -> Next {
    let bead = quote(&facts.bead);
    let command = match &facts.of_loop {
        Some(LoopFacts { state, .. }) => resume_all(facts.backlog)
            .filter(|_| state.settings.in_backlog)
            .unwrap_or_else(|| format!("git ralph loop resume {bead}")),
        None => format!("git ralph loop start {bead} --agent COMMAND"),
    };
    Next::new(NextStep::Resume, command).needs(NeedKind::Resume, "sent back with a note")
}

/// The loop's reason has the reviewer's words, but is out of date once any hold has been cleared.
fn of_held(facts: &Facts) -> Next {
    let holds = facts.holds();
    let is_current = |state: &&State| {
        matches!(state.ending, Some(Ending::Held { .. }))
            && state.progress.findings.as_ref().is_some_and(|findings| findings.holds() == holds)
    };
    let reason = facts
        .state()
        .filter(is_current)
        .map_or_else(|| Hold::in_words(holds), |state| state.reason().to_owned());
    Next::new(NextStep::Review, REVIEW).needs(NeedKind::SignOff, reason)
}

/// Any option would begin a new run, without the options of the last.
fn waiting(facts: &Facts) -> Next {
    Next::new(NextStep::Waiting, if facts.backlog == Backlog::RunStopped { RUN } else { START_ALL })
}

fn of_planned(facts: &Facts) -> Next {
    if let Some(broken) = facts.planned.as_ref().and_then(|planned| planned.spec_error.as_ref()) {
        let edit = format!("git ralph spec edit {}", quote(&facts.bead));
        return Next::new(NextStep::FixSpec, edit).needs(NeedKind::Fix, &broken.message);
    }
    if let Some(command) = resume_all(facts.backlog).filter(|_| facts.waits_for().is_empty()) {
        return Next::new(NextStep::Waiting, command)
            .needs(NeedKind::Resume, "ready, and not yet started");
    }
    waiting(facts)
}

/// A loop's ending is out of date once its work has landed, or a person has finished that work.
fn has_the_say(of_loop: &LoopFacts, facts: &Facts) -> bool {
    let state = &of_loop.state;
    let Some(open) = &facts.open else { return !state.saw_landing() };
    let is_finished_by_hand =
        state.progress.tip.as_ref() != Some(&open.tip) && open.verdict() == Some(true);
    let cannot_land = open.spec_error.is_some() || !open.waits_for.is_empty() || open.ahead == 0;
    let is_up_to_the_branch = cannot_land || !open.conflicts.is_empty() && open.refusal.is_none();
    !(state.saw_landing() || is_finished_by_hand || state.is_complete() && is_up_to_the_branch)
}

fn of_ended_loop(of_loop: &LoopFacts, facts: &Facts) -> Option<Next> {
    let state = &of_loop.state;
    let bead = quote(&state.bead);
    let resume = Next::new(NextStep::Resume, resume_command(state));
    let resume_all = resume_all(facts.backlog).filter(|_| state.settings.in_backlog);
    // A run of `--all` goes on as a whole.
    let only_resume = |reason: &str| {
        let command = resume_all.clone().unwrap_or_else(|| resume_command(state));
        Next::new(NextStep::Resume, command).needs(NeedKind::Resume, reason)
    };
    Some(match &state.ending {
        // A live run will come to it by itself.
        None if state.settings.in_backlog && facts.backlog == Backlog::Live => resume,
        None => only_resume("interrupted"),
        Some(Ending::Error { failure }) if failure.code == Code::Interrupted => {
            only_resume("interrupted")
        }
        Some(Ending::Error { failure }) => resume.needs(NeedKind::Fix, failure.with_detail()),
        // A person ended it, and knows.
        Some(Ending::Cancelled { .. }) => resume,
        Some(Ending::Complete { delivery, .. }) => return of_complete(state, delivery, facts),
        Some(Ending::Asked { .. }) if facts.is_told => only_resume("answered, and not yet resumed"),
        Some(Ending::Asked { question }) => Next { step: NextStep::Review, ..resume }
            .after(format!("git ralph loop tell {bead} TEXT"))
            .needs(NeedKind::Answer, question),
        Some(Ending::Held { reason }) => match &facts.open {
            None => Next::new(NextStep::Review, REVIEW).needs(NeedKind::SignOff, reason),
            Some(open) if !open.is_approved => only_resume("changed since it was held"),
            Some(open) if open.waits_for.is_empty() => only_resume("approved, and not yet landed"),
            Some(_) => Next::new(NextStep::Waiting, REVIEW),
        },
        Some(Ending::Waiting { reason, is_done: false } | Ending::TargetRed { reason }) => {
            resume.needs(NeedKind::Fix, reason)
        }
        Some(Ending::Waiting { .. })
            if let Some(open) = &facts.open
                && open.waits_for.is_empty() =>
        {
            let is_free = || "it no longer waits for another bead".to_owned();
            only_resume(
                &open
                    .refusal
                    .as_ref()
                    .filter(|it| it.reason != Reason::Held)
                    .map_or_else(is_free, not_landed),
            )
        }
        Some(Ending::Waiting { .. }) => Next::new(NextStep::Waiting, REVIEW),
        Some(Ending::Limit { limit, .. }) if let Some(option) = limit.budget_option() => {
            let command = if resume_all.is_some() { RESUME_ALL } else { &resume.command };
            Next::new(NextStep::Resume, format!("{command} {option}"))
                .needs(NeedKind::Resume, "the run's budget is spent")
        }
        Some(Ending::Limit { limit: Limit::Paused, .. }) => {
            Next { step: NextStep::Review, ..resume }.needs(NeedKind::Fix, why_stopped(state))
        }
        Some(Ending::Limit { .. } | Ending::AgentFailed { .. }) => {
            resume.needs(NeedKind::Fix, why_stopped(state))
        }
    })
}

/// With more of each limit that the loop has reached.
fn resume_command(state: &State) -> String {
    let limits = &state.settings.limits;
    let progress = &state.progress;
    let mut command = format!("git ralph loop resume {}", quote(&state.bead));
    if state.is_complete() {
        return command;
    }
    if progress.iteration >= limits.max_iterations {
        command += " --add-iterations 50";
    }
    if limits.max_time_ms.is_some_and(|limit| progress.elapsed_ms >= limit) {
        command += &format!(" --max-time {}m", progress.elapsed_ms / 30_000 + 1);
    }
    if decide::is_over_max_cost(state) {
        command += &format!(" --max-cost {:.2}", (progress.spent_usd() * 2.0).max(0.01));
    }
    command
}

fn blocking(state: &State) -> impl Iterator<Item = &CriterionResult> {
    state.progress.findings.iter().flat_map(Findings::blocking).filter(|result| !result.holds())
}

/// The ending's reason, and the agent's last error or else the first criterion that fails.
fn why_stopped(state: &State) -> String {
    let reason = state.reason();
    if let Some(path) = state.progress.unwritable.first() {
        let allow = confine::command_to_allow(path);
        return format!(
            "{reason}; the agent could not write to {}, which `{allow}` allows",
            path.display()
        );
    }
    if let Some(Ending::AgentFailed { said, .. }) = &state.ending {
        return format!("{reason}; {}", text::gist(said));
    }
    if let Some(refused) = &state.progress.refused {
        let before = reason.strip_suffix(&refused.failure.message).map(str::to_owned);
        return before.unwrap_or_else(|| format!("{reason}; ")) + &refused.failure.with_detail();
    }
    if let Some(said) = &state.progress.agent_error {
        return format!("{reason}; {}", text::gist(said));
    }
    let problem = state.progress.findings.as_ref().and_then(|findings| findings.problem.as_ref());
    match blocking(state).next() {
        None if let Some(problem) = problem.filter(|problem| !reason.contains(*problem)) => {
            format!("{reason}; {problem}")
        }
        None if state.progress.last.is_cut_short => {
            format!("{reason}; the agent's last run was cut short")
        }
        Some(result) if result.output.is_empty() => format!("{reason}; {} fails", result.name),
        Some(result) => format!("{reason}; {} fails: {}", result.name, result.output),
        None => reason.to_owned(),
    }
}

fn of_complete(state: &State, delivery: &Delivery, facts: &Facts) -> Option<Next> {
    let bead = quote(&state.bead);
    let refusal = match (facts.open.as_ref().and_then(|open| open.refusal.clone()), delivery) {
        // Nothing was changed, so there is nothing to try again.
        (_, Delivery::Refused { error: Some(error), .. }) if error.code == Code::NoCommits => {
            return None;
        }
        (Some(refusal), _) => Some(refusal),
        (None, Delivery::Refused { error: Some(error), .. }) => Some(Refusal::by_error(error)),
        (None, Delivery::Refused { reason, .. }) => {
            Some(Refusal { reason: *reason, other: None, cause: String::new() })
        }
        (None, _) => None,
    };
    if let Some(refusal) = refusal {
        let merge = if state.settings.merge { "" } else { " --merge" };
        let next = Next::new(NextStep::Resume, resume_command(state) + merge);
        return Some(next.needs(NeedKind::Fix, not_landed(&refusal)));
    }
    if state.is_unverified() {
        let range = format!("{}...{}", state.settings.target, state.settings.branch);
        let next = Next::new(NextStep::Review, format!("git diff {}", quote(&range)));
        return Some(next.needs(
            NeedKind::Fix,
            "complete on the agent's word alone, with no required criterion",
        ));
    }
    if facts.open.is_none() && state.progress.file_count == 0 {
        return None;
    }
    let pr = if state.settings.landing_options.pr || state.is_proposed() { " --pr" } else { "" };
    let next = Next::new(NextStep::Merge, format!("git ralph merge {bead}{pr}"));
    Some(next.needs(NeedKind::Merge, "complete, and not yet landed"))
}

fn not_landed(refusal: &Refusal) -> String {
    format!("not landed: {}", refusal.in_words())
}

/// For a bead about which no loop has the say.
fn of_branch(open: &BeadStatus, facts: &Facts) -> Next {
    let next = step_of_branch(open, facts);
    if !open.waits_for.is_empty() || open.ahead == 0 {
        return next;
    }
    match (&open.refusal, facts.state()) {
        _ if open.is_approved => next.needs(NeedKind::Merge, "approved, and not yet landed"),
        (Some(refusal), _) => next.needs(NeedKind::Fix, not_landed(refusal)),
        (None, Some(state)) if !state.saw_landing() && next.step == NextStep::Merge => {
            next.needs(NeedKind::Merge, "complete, and not yet landed")
        }
        (None, Some(state)) if state.is_complete() && !state.saw_landing() => {
            next.needs(NeedKind::Fix, "complete, but it cannot land as it is")
        }
        (None, _) => next,
    }
}

fn step_of_branch(open: &BeadStatus, facts: &Facts) -> Next {
    let bead = quote(&facts.bead);
    match &open.spec_error {
        Some(_) if facts.is_record_damaged => {
            return Next::new(NextStep::FixSpec, "git ralph doctor");
        }
        // In a fresh clone, the specs of the remote's beads have yet to be fetched.
        Some(_) if facts.awaits_sync => return Next::new(NextStep::AddSpec, "git ralph sync"),
        Some(error) if error.code == Code::SpecNotFound => {
            return Next::new(NextStep::AddSpec, format!("git ralph spec add {bead} COMMAND"));
        }
        Some(_) => return Next::new(NextStep::FixSpec, format!("git ralph spec edit {bead}")),
        None => {}
    }
    if !open.waits_for.is_empty() {
        return waiting(facts);
    }
    if open.ahead == 0 {
        return Next::new(NextStep::Work, format!("git ralph loop start {bead} --agent COMMAND"));
    }
    if open.must_catch_up() {
        let command = match &facts.worktree {
            Some(path) => {
                format!("git -C {} merge {}", quote(&path.to_string_lossy()), quote(&facts.target))
            }
            None => format!("git ralph start {bead}"),
        };
        return Next::new(NextStep::Resolve, command);
    }
    let see_log =
        |step: NextStep, of: &str| Next::new(step, format!("git ralph log {} --output", quote(of)));
    match (open.verdict(), &open.refusal) {
        _ if open.is_approved => Next::new(NextStep::Merge, format!("git ralph merge {bead}")),
        (_, Some(Refusal { reason: Reason::Held, other, .. })) if open.has_failed_as_it_is() => {
            Next::new(
                NextStep::Review,
                format!("{REVIEW} {}", quote(other.as_ref().unwrap_or(&facts.bead))),
            )
        }
        (Some(true), _) => Next::new(NextStep::Merge, format!("git ralph merge {bead}")),
        (Some(false), Some(Refusal { reason: Reason::TargetRed, .. })) => {
            see_log(NextStep::FixTarget, &facts.bead)
        }
        // Other beads may have landed since, which does not fix this one.
        (_, Some(Refusal { reason: Reason::Failed, other, .. })) if open.has_failed_as_it_is() => {
            see_log(NextStep::Fix, other.as_ref().unwrap_or(&facts.bead))
        }
        (Some(false), _) => see_log(NextStep::Fix, &facts.bead),
        (None, _) => Next::new(NextStep::Verify, format!("git ralph verify {bead}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(ending: Option<Ending>, backlog: Backlog) -> Next {
        let mut state = State { bead: "a".into(), ending, ..State::default() };
        state.settings.limits.max_iterations = 5;
        state.settings.in_backlog = backlog != Backlog::None;
        let of_loop = LoopFacts { state, is_live: false };
        of(&Facts { bead: "a".into(), of_loop: Some(of_loop), backlog, ..Facts::default() })
            .unwrap()
    }

    #[test]
    fn a_stopped_run_of_all_beads_goes_on_as_a_whole_and_a_live_one_needs_nobody() {
        assert_eq!(after(None, Backlog::None).command, "git ralph loop resume a");
        assert_eq!(after(None, Backlog::Stopped).command, RESUME_ALL);
        assert_eq!(
            after(None, Backlog::Spent(Limit::Budget)).command,
            format!("{RESUME_ALL} --budget USD")
        );
        assert!(after(None, Backlog::Live).need.is_none());
    }

    #[test]
    fn the_cause_of_an_error_is_kept() {
        let failure = Code::GitFailed.because("git commit failed").detail("gpg failed to sign");
        let next = after(Some(Ending::Error { failure }), Backlog::Stopped);
        assert_eq!(
            next.need,
            Some((NeedKind::Fix, "git commit failed: gpg failed to sign".into()))
        );
    }
}
