//! Landing: build what would land, verify it, and move the target to that very commit.
//!
//! A request waits in the `queue`. Whoever has the turn makes one `batch` of all that wait, and
//! `round` makes one try at it:
//!
//! - `select` chooses the candidates, and `order` sorts them.
//! - `planner` decides which to try together. `trials` has `combine` build those, the user's
//!   hooks pass them (`hooked`), and the engine judge them, in full or as a `probe`. `blame` explains what stays out.
//! - `target` moves the branch, after its `upstream` if asked to. It first writes a `journal`, which
//!   `recovery` finishes or undoes. So does our hook, for the landings that `plain` git makes.

mod batch;
mod blame;
pub mod cleanup;
pub mod combine;
mod hooked;
pub mod journal;
mod order;
pub mod outcome;
pub mod plain;
mod planner;
mod probe;
mod queue;
mod recovery;
pub mod request;
mod round;
pub mod select;
mod target;
mod trials;
pub mod undo;
pub mod upstream;

use anyhow::bail;

use super::bead::{branch, records};
use super::policy;
use crate::backlog::tell;
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::git::Repo;
use crate::model::{BranchName, Observer, Reason, replay};
use crate::notify;
use crate::spec::Config;
use crate::store::Guarded;
use batch::Batch;
use journal::Journal;
use outcome::MergeReport;
use queue::{Answer, Place, Waited};
use request::Request;
use round::Ending;
use target::Target;

/// How often the target may move under us before we give up.
const MAX_ROUNDS: usize = 10;

pub fn beads(gate: &Gate, request: &Request<'_>, observer: &dyn Observer) -> Result<MergeReport> {
    let policy = policy::load(&gate.repo)?;
    policy.save_target(&gate.repo);
    let name = select::landing_target(gate, &policy, request.into)?;
    policy::warn_of_uncommitted_config(&gate.repo, observer)?;
    if request.push.is_none() {
        policy::warn_if_behind(&gate.repo, &name, observer)?;
    }
    if let Some([only]) = request.beads.as_deref()
        && let Ok(branch) = branch::require(&gate.repo, &policy, only)
    {
        branch::warn_of_edits(gate, &branch, observer)?;
    }
    let place = Place::take(gate, &name, request)?;
    let Answer { report, branches, base, warnings, are_verdicts_shown } =
        match place.wait(&name, observer)? {
            Waited::Answered(answer) => *answer,
            Waited::Turn(lock) => take_turn(
                gate,
                &Target::take(gate, name.clone(), lock, observer)?,
                &place,
                request,
                observer,
            )?,
        };
    drop(place);
    warnings.iter().for_each(|warning| observer.warn(warning));
    if !are_verdicts_shown {
        let refusals = report.beads.iter().filter_map(|outcome| outcome.verdict.as_ref());
        refusals.chain(&report.verdict).for_each(|verdict| replay(verdict, observer));
    }
    let config = policy::config_at(&gate.repo, base.as_ref(), &name)?;
    tell_tracker(&gate.repo, &report, &config, observer);
    notify::send_queued(gate, observer);
    note_refusals(gate, &report);
    let landed = report.beads.iter().filter(|outcome| outcome.landed && request.cleanup);
    // An interrupt ends the clean-up, but what has landed is still reported.
    let goes_on = || crate::run::check_interrupt().is_ok();
    for branch in landed.filter_map(|outcome| branches.get(&outcome.bead)).take_while(|_| goes_on())
    {
        cleanup::run(gate, branch, &config, observer);
    }
    if request.cleanup && request.beads.is_none() && goes_on() {
        cleanup::of_earlier_landings(gate, &name, |bead| branches.contains_key(bead), observer)
            .or_else(|error| if goes_on() { Err(error) } else { Ok(()) })?;
    }
    Ok(report)
}

/// Finishes or undoes the landings that a killed merge left, as the next merge would.
pub fn recover(gate: &Gate, target: &BranchName, observer: &dyn Observer) -> Result<()> {
    if !Journal::ours(&gate.store, target)?.is_empty() {
        let turn = gate.store.lock(Guarded::Turn(target))?;
        Target::take(gate, target.clone(), turn, observer)?;
    }
    Ok(())
}

fn note_refusals(gate: &Gate, report: &MergeReport) {
    for outcome in &report.beads {
        if let Some(refusal) = outcome.refusal() {
            records::note_refusal(gate, &outcome.bead, refusal);
        }
    }
}

/// Lands this request and those that wait with it. After an error the others get turns of their own.
fn take_turn(
    gate: &Gate,
    target: &Target<'_>,
    place: &Place<'_>,
    request: &Request<'_>,
    observer: &dyn Observer,
) -> Result<Answer> {
    let name = &target.name;
    let mut batch = Batch::new(&place.ticket, place.gather(), name);
    let mut rounds = 1;
    loop {
        match round::run(gate, target, request, &mut batch, observer)? {
            Ending::Settled => return Ok(batch.answer(&place.ticket, &gate.store)),
            Ending::Withdrawn => observer.note("another merge was cancelled; going on without it"),
            Ending::Overtaken if rounds == MAX_ROUNDS => bail!(
                Code::TargetBusy
                    .because(format!("{name} keeps moving"))
                    .hint("merge again when it is quieter")
            ),
            Ending::Overtaken => {
                rounds += 1;
                observer.note(&format!("{name} moved meanwhile; verifying again"));
            }
        }
    }
}

fn tell_tracker(repo: &Repo, report: &MergeReport, config: &Config, observer: &dyn Observer) {
    let closes = config.close_on_landing
        && policy::target_name(repo).ok().flatten().as_ref() == Some(&report.target);
    for outcome in report.beads.iter().filter(|outcome| !outcome.already_landed) {
        let bead = &outcome.bead;
        let target = &report.target;
        match (&outcome.commit, outcome.reason) {
            (Some(commit), _) if closes => {
                tell::landing(repo, bead, target, commit, observer);
            }
            // An error is the caller's business, and says nothing about the work.
            (Some(_), _) | (None, None | Some(Reason::Error | Reason::Waiting | Reason::Held)) => {}
            (None, Some(reason)) => {
                let with = outcome
                    .other_beads
                    .last()
                    .map(|other| format!(" with {other}"))
                    .unwrap_or_default();
                let why = format!("the merge into {target} ({reason}{with})");
                tell::refusal(repo, config, bead, &why, outcome.verdict.as_ref(), observer);
            }
        }
    }
}
