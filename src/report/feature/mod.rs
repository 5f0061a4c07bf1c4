//! Judging a feature: all of its beads on one tree, and whose fault each failure is.

mod blame;
mod members;
mod model;

pub use model::{Attribution, Blame, FeatureRun, FeatureTask};

use crate::context::Gate;
use crate::error::Result;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::subject::{self, Subject};
use crate::gate::engine::{Job, Options, judge};
use crate::gate::policy;
use crate::model::{BeadId, CriterionResult, Observer, ProgressOnly};
use crate::spec::{Config, Criterion};
use crate::store::digest;
use blame::Inquiry;

/// Judges the beads together. It lands nothing, and records no verdict for any single bead.
pub fn verify(
    gate: &Gate,
    beads: &[BeadId],
    into: Option<&str>,
    options: Options,
    observer: &dyn Observer,
) -> Result<FeatureRun> {
    let (policy, receiver) = policy::load_with_receiver(&gate.repo, into)?;
    let config = receiver.config(&gate.repo)?;
    policy::warn_of_uncommitted_config(&gate.repo, observer)?;
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    let combined = members::combine(&survey, &config, beads)?;
    let subjects: Vec<Subject> =
        combined.members.iter().map(|member| member.subject.clone()).collect();
    subject::warn(&subjects, observer);
    let commit = &combined.commit;
    let base = Some(&combined.base);
    let job =
        Job { commit, base, branch: &receiver.name, config: &config, subjects: &subjects, options };
    let verdict = judge::commit(gate, job, observer)?;
    let quiet = ProgressOnly(observer);
    let mut inquiry = Inquiry::new(&survey, &combined, job, &verdict, &quiet);
    let mut attributions = Vec::new();
    for result in &verdict.criteria {
        let execution = execution(result, &config, &subjects);
        attributions.push(inquiry.attribute(result, execution)?);
    }
    Ok(FeatureRun { target: receiver.name.clone(), tasks: combined.tasks, verdict, attributions })
}

/// A key that is the same for criteria that share one run of one command.
fn execution(result: &CriterionResult, config: &Config, subjects: &[Subject]) -> String {
    let own = subjects
        .iter()
        .find(|member| !result.repository_wide && Some(&member.bead) == result.bead.as_ref());
    let criteria = own.map_or(&config.criteria, |subject| &subject.spec.criteria);
    let action = |it: &Criterion| {
        digest(&(&it.command, &it.cwd, &it.env, it.mentions("RALPH_BEAD").then_some(&result.bead)))
    };
    criteria.iter().find(|criterion| criterion.name == result.name).map(action).unwrap_or_default()
}
