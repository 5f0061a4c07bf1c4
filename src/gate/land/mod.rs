//! Landing: build what would land, verify it, and move the target to that very commit.
//!
//! `round` makes one try. In it `select` chooses the candidates, `planner` decides which of them to
//! try together, `trials` has `combine` build those and the engine judge them, and `target` moves
//! the branch under a `journal`. `plain` is for the landings that plain git makes.

pub mod cleanup;
pub mod combine;
pub mod journal;
mod order;
pub mod outcome;
pub mod plain;
mod planner;
pub mod request;
mod round;
mod select;
mod target;
mod trials;

use std::collections::HashMap;

use anyhow::bail;

use super::bead::records;
use super::policy;
use crate::backlog::tell;
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::git::Repo;
use crate::model::Observer;
use crate::spec::Config;
use outcome::{MergeReport, Reason};
use request::Request;
use round::Batch;
use target::{Advance, Target};

/// How often the target may move under us before we give up.
const MAX_ROUNDS: usize = 10;

pub fn beads(gate: &Gate, request: &Request<'_>, observer: &dyn Observer) -> Result<MergeReport> {
    let policy = policy::load(&gate.repo)?;
    policy.save_target(&gate.repo);
    let name = select::landing_target(gate, &policy, request.into)?;
    policy::warn_of_uncommitted_config(&gate.repo, observer)?;
    policy::warn_if_behind(&gate.repo, &name, observer)?;
    let target = Target::lock(gate, name.clone(), observer)?;
    let mut batch = Batch {
        beads: request.beads.clone(),
        branches: HashMap::new(),
        report: MergeReport { target: name.clone(), ..MergeReport::default() },
        config: Config::default(),
    };
    for rounds in 1.. {
        match round::run(gate, &target, request, &mut batch, observer)? {
            Advance::Landed => break,
            Advance::Overtaken if rounds == MAX_ROUNDS => bail!(
                Code::TargetBusy
                    .because(format!("{name} keeps moving"))
                    .hint("merge again when it is quieter")
            ),
            Advance::Overtaken => {
                observer.note(&format!("{name} moved meanwhile; verifying again"));
            }
        }
    }
    drop(target);
    let Batch { mut report, beads, branches, config } = batch;
    report
        .beads
        .sort_by_key(|outcome| beads.iter().flatten().position(|bead| *bead == outcome.bead));
    tell_tracker(&gate.repo, &report, &config, observer);
    note_refusals(gate, &report);
    let landed = report.beads.iter().filter(|outcome| outcome.landed && request.cleanup);
    for branch in landed.filter_map(|outcome| branches.get(&outcome.bead)) {
        cleanup::run(gate, branch, &config, observer);
    }
    if request.cleanup && request.beads.is_none() {
        cleanup::of_earlier_landings(gate, &name, |bead| branches.contains_key(bead), observer)?;
    }
    Ok(report)
}

fn note_refusals(gate: &Gate, report: &MergeReport) {
    for outcome in &report.beads {
        let (Some(reason), bead) = (outcome.reason, &outcome.bead) else { continue };
        let with = outcome.other_bead.as_ref().map(|other| format!(" with {other}"));
        let cause = outcome.verdict.as_ref().map(records::failures);
        let cause = cause.or_else(|| Some(outcome.error.as_ref()?.message.clone()));
        let why = format!("{reason}{}: {}", with.unwrap_or_default(), cause.unwrap_or_default());
        records::note_refusal(gate, bead, &why);
    }
}

fn tell_tracker(repo: &Repo, report: &MergeReport, config: &Config, observer: &dyn Observer) {
    let closes = config.close_on_landing
        && policy::target_name(repo).ok().flatten().as_ref() == Some(&report.target);
    for outcome in report.beads.iter().filter(|outcome| !outcome.already_landed) {
        let (bead, target) = (&outcome.bead, &report.target);
        match (&outcome.commit, outcome.reason) {
            (Some(commit), _) if closes => {
                tell::landing(repo, bead, target, commit, observer);
            }
            // An error is the caller's business, and says nothing about the work.
            (Some(_), _) | (None, None | Some(Reason::Error | Reason::Waiting)) => {}
            (None, Some(reason)) => {
                let with = outcome
                    .other_bead
                    .as_ref()
                    .map(|other| format!(" with {other}"))
                    .unwrap_or_default();
                let why = format!("the merge into {target} ({reason}{with})");
                tell::refusal(repo, config, bead, &why, outcome.verdict.as_ref(), observer);
            }
        }
    }
}
