//! Working out the commit that merging a bead would make.

use serde::{Deserialize, Serialize};

use crate::context::Gate;
use crate::error::{Failure, Result, contain};
use crate::gate::arrival::candidate::{self, Candidate};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::branch;
use crate::gate::land::combine::{self, Step, Strategy};
use crate::gate::landed::standing;
use crate::gate::policy::{Policy, Receiver};
use crate::git::{Authorship, Branch};
use crate::model::{BeadId, Oid};
use crate::run;
use crate::spec::Config;
use crate::store::{Record, Stored, digest};

/// `onto` with the candidate merged in, as a commit that is only for judging.
pub fn merged(survey: &Survey<'_>, onto: &Oid, candidate: &Candidate) -> Result<Oid> {
    let target = &survey.receiver.name;
    let step = Step { candidate, absorbed: &candidate.absorbed, target, are_diverged: false };
    combine::apply(&survey.gate.repo, onto, &step, Strategy::Merge, Authorship::Scratch)
}

pub fn prepare(survey: &Survey<'_>, branch: &Branch, config: &Config) -> Result<Prepared> {
    let base = survey.receiver.require_base()?;
    survey.gate.repo.require_modern_git()?;
    let candidate = candidate::find(survey, branch, config)?;
    let commit = merged(survey, base, &candidate)?;
    let mut warnings: Vec<String> =
        candidate.subjects.iter().flat_map(|subject| subject.warnings.clone()).collect();
    if commit == *base {
        warnings.push(format!(
            "{} has no commits that {1} lacks, so this judges {1} as it is",
            &candidate.bead, survey.receiver.name
        ));
    }
    Ok(Prepared { candidate, commit, warnings })
}

pub fn prepare_all(
    gate: &Gate,
    policy: &Policy,
    receiver: &Receiver,
    config: &Config,
    selection: &Selection,
) -> Result<Vec<(BeadId, Result<Prepared, Failure>)>> {
    // Taken before anything is read, so that a ref that changes meanwhile makes the memo stale.
    let stamp = gate.repo.refs_stamp();
    let mut survey = None;
    let beads = match selection {
        Selection::Named(beads) if beads.is_empty() => {
            vec![branch::current_bead(&gate.repo, policy)?]
        }
        Selection::Named(beads) => beads.clone(),
        Selection::All { shard } => {
            let survey = survey.insert(Survey::new(gate, policy, receiver, &[])?);
            let mut open = Vec::new();
            for bead in standing::of_branches(survey)? {
                if bead.standing.has_work_to_land()
                    && shard.is_none_or(|shard| in_shard(&bead.id, shard))
                {
                    open.push(bead.id);
                }
            }
            open
        }
    };
    let mut prepare = |bead: &BeadId| -> Result<Prepared> {
        let branch = branch::require(&gate.repo, policy, bead)?;
        let name = digest(bead);
        let facts = (
            env!("CARGO_PKG_VERSION"),
            &stamp,
            &branch,
            &policy.tip,
            &receiver.name,
            &receiver.settled,
            &gate.repo.config,
        );
        let key = digest(&facts);
        if let Some(memo) = gate.store.recall::<Memo>(&name)
            && memo.key == key
            && gate.repo.has_commit(&memo.prepared.commit)
        {
            return Ok(memo.prepared);
        }
        let survey = match &mut survey {
            Some(survey) => survey,
            empty => empty.insert(Survey::new(gate, policy, receiver, &[])?),
        };
        let memo = Memo { key, prepared: prepare(survey, &branch, config)? };
        // A git that was interrupted may have been taken for a no.
        run::check_interrupt()?;
        if stamp.is_some() {
            gate.store.save(&name, &memo)?;
        }
        Ok(memo.prepared)
    };
    beads.into_iter().map(|bead| Ok((bead.clone(), contain(prepare(&bead))?))).collect()
}

pub enum Selection {
    Named(Vec<BeadId>),
    /// The open beads; with a shard `(k, n)`, those that fall to the k-th of n machines.
    All {
        shard: Option<(u64, u64)>,
    },
}

/// A bead, and the commit that merging it would make.
#[derive(Serialize, Deserialize)]
pub struct Prepared {
    pub candidate: Candidate,
    pub commit: Oid,
    pub warnings: Vec<String>,
}

/// What was prepared while the branches, notes and config were as `key` says.
#[derive(Serialize, Deserialize)]
struct Memo {
    key: String,
    prepared: Prepared,
}

impl Stored for Memo {
    const RECORD: Record = Record::Prepared;
}

/// By name, so that a bead's shard does not depend on which other beads a machine sees.
fn in_shard(bead: &BeadId, (index, count): (u64, u64)) -> bool {
    u64::from_str_radix(&digest(bead)[..8], 16).is_ok_and(|hash| hash % count + 1 == index)
}
