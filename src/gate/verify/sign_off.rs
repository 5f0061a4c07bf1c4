//! Finding what holds a bead, for a person to look at and to approve.

use anyhow::bail;

use super::{on_base, prepare};
use crate::context::Gate;
use crate::error::{Code, Context, Result};
use crate::gate::arrival::candidate;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::approvals::SignOff;
use crate::gate::bead::subject::Subject;
use crate::gate::bead::{branch, records, specs};
use crate::gate::engine::{Job, Options, guard, holds, judge, stack};
use crate::gate::policy;
use crate::model::{BeadId, Hold, Observer, Oid, ProgressOnly, Reason, Refusal};
use crate::spec::{Config, Criterion, Spec};
use crate::text::{self, quote};

/// A bead whose commands pass.
pub struct Doubts {
    pub subject: Subject,
    /// Empty if nothing holds it.
    pub holds: Vec<Hold>,
    /// Its own diff lies between these two commits.
    pub range: [Oid; 2],
    pub config: Config,
}

impl Doubts {
    /// The approval that clears them all.
    pub fn sign_off(&self) -> SignOff {
        let Subject { bead, tip, spec, .. } = &self.subject;
        let mut criteria = approvable(&self.config, spec);
        criteria.retain(|criterion| self.holds.iter().any(|hold| hold.name == criterion.name));
        SignOff { bead: bead.clone(), tip: tip.clone(), criteria }
    }
}

fn approvable(config: &Config, spec: &Spec) -> Vec<Criterion> {
    let written = config.criteria.iter().chain(&spec.criteria).filter(|it| it.command.is_none());
    guard::criteria(config).into_iter().chain(written.cloned()).chain(holds::all(spec)).collect()
}

/// It judges the bead unless that has been done at this tip, and fails if a command does.
pub fn doubts(gate: &Gate, bead: &BeadId, observer: &dyn Observer) -> Result<Doubts> {
    let repo = &gate.repo;
    let (policy, receiver) = policy::load_with_receiver(repo, None)?;
    let branch = branch::require(repo, &policy, bead)?;
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    let config = receiver.config(repo)?;
    let target = receiver.require_base()?;
    let candidate = candidate::find(&survey, &branch, &config)?;
    let (base, subjects) = on_base::split(gate, target, candidate.subjects.clone())?;
    let subject = subjects.last().context("the bead is not among the subjects")?.clone();
    let known = || -> Result<Option<Vec<Hold>>> {
        Ok(gate.store.bead(bead)?.holds_at(&subject.tip, subject.spec_text()).map(<[Hold]>::to_vec))
    };
    if known()?.is_none() {
        let job = Job {
            commit: &prepare::merged(&survey, target, &candidate)?,
            base: Some(&base),
            branch: &receiver.name,
            config: &config,
            subjects: &subjects,
            options: Options::default(),
        };
        let verdict = judge::commit(gate, job, &ProgressOnly(observer))?;
        records::note_verdict(&gate.store, &verdict, std::slice::from_ref(&subject))?;
        if !verdict.passed() && !verdict.is_held() {
            let fails = Refusal::by_verdict(Reason::Failed, &verdict).in_words();
            bail!(Code::NotVerified.because(format!("{bead} is not held; {fails}")).hint(format!(
                "no approval overrides a command; see `git ralph log {} --output`",
                quote(bead)
            )));
        }
    }
    let range = match stack::with_tip(gate, &base, &branch.tip)? {
        Some(work) => [base, work],
        None => [repo.merge_base(&base, &branch.tip)?.unwrap_or(base), branch.tip],
    };
    Ok(Doubts { holds: known()?.unwrap_or_default(), subject, range, config })
}

/// The approval of one criterion, whether or not it holds the bead now.
pub fn by_name(gate: &Gate, bead: &BeadId, name: &str) -> Result<SignOff> {
    let (policy, receiver) = policy::load_with_receiver(&gate.repo, None)?;
    let branch = branch::require(&gate.repo, &policy, bead)?;
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    let stored =
        survey.spec_of(&survey.lineage(&branch)?)?.ok_or_else(|| specs::not_found(bead))?;
    let (criteria, others): (Vec<_>, Vec<_>) =
        approvable(&receiver.config(&gate.repo)?, &stored.spec)
            .into_iter()
            .partition(|criterion| criterion.name.eq_ignore_ascii_case(name));
    if criteria.is_empty() {
        let names: Vec<String> = others.into_iter().map(|criterion| criterion.name).collect();
        let name = text::one_line(name);
        bail!(
            Code::Usage
                .because(format!("{bead} has no criterion `{name}` that is without a command"))
                .hint(format!(
                    "name one of: {}; or none, for all that holds it",
                    text::some_of(&names)
                ))
        );
    }
    Ok(SignOff { bead: bead.to_owned(), tip: branch.tip, criteria })
}
