//! Judging a feature: all of its beads on one tree, and whose fault each failure is.

mod blame;
mod members;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Failure, Result};
use crate::event::{Observer, ProgressOnly};
use crate::gate::Gate;
use crate::gate::arrival::{Subject, Survey};
use crate::gate::engine::{Job, Options};
use crate::gate::verdict::{CriterionResult, Verdict};
use crate::spec::{Config, Criterion};
use crate::store::digest;
use blame::Inquiry;

#[derive(Serialize, JsonSchema)]
pub struct FeatureRun {
    pub target: String,
    pub tasks: Vec<FeatureTask>,
    /// Of the combined tree.
    pub verdict: Verdict,
    /// One for each of the verdict's criteria, in order.
    pub attributions: Vec<Attribution>,
}

#[derive(Serialize, JsonSchema)]
pub struct FeatureTask {
    pub bead: String,
    pub title: Option<String>,
    pub landed: bool,
    /// The files that it changes.
    pub files: Vec<String>,
    pub impact_paths: Vec<String>,
    /// Why it is not in the combined tree.
    pub error: Option<Failure>,
    /// The beads that it merges with cleanly only one at a time.
    pub conflicts_with: Vec<String>,
}

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Blame {
    /// The bead that a failure belongs to; null for a pass, and if no bead is shown to cause it.
    pub task: Option<String>,
    /// The bead without which that one passes.
    pub with: Option<String>,
}

impl Blame {
    pub fn beads(&self) -> impl Iterator<Item = &String> {
        self.task.iter().chain(&self.with)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Attribution {
    #[serde(flatten)]
    pub blame: Blame,
    /// For the first 100 failing tests of a required criterion, in order.
    pub tests: Vec<Blame>,
    /// What it said when its bead failed it alone, where no other bead's fault can hide its own.
    #[serde(skip)]
    pub alone: Option<String>,
    /// The same for criteria that are one run of one command.
    #[serde(skip)]
    pub execution: String,
}

impl FeatureRun {
    pub fn results(&self) -> impl Iterator<Item = (&CriterionResult, &Attribution)> {
        self.verdict.criteria.iter().zip(&self.attributions)
    }

    /// The failures of the criteria that a landed bead passed when it landed.
    pub fn regressions(&self) -> impl Iterator<Item = (&CriterionResult, &Attribution)> {
        self.results().filter(|(result, _)| {
            let is_its =
                |task: &FeatureTask| task.landed && result.bead.as_ref() == Some(&task.bead);
            result.blocks() && result.command.is_some() && self.tasks.iter().any(is_its)
        })
    }
}

/// Lands nothing, and records nothing about any single bead: the tree is none of theirs.
pub fn verify(
    gate: &Gate,
    beads: &[String],
    into: Option<&str>,
    options: Options,
    observer: &dyn Observer,
) -> Result<FeatureRun> {
    let policy = gate.policy()?;
    let receiver = gate.receiver(&gate.destination(&policy, into)?)?;
    let config = gate.config_at(receiver.base.as_ref(), &receiver.name)?;
    gate.warn_of_uncommitted_config(observer)?;
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    let combined = members::combine(&survey, &config, beads)?;
    let subjects: Vec<Subject> = combined.members.iter().map(|it| it.subject.clone()).collect();
    subjects.iter().flat_map(|it| &it.warnings).for_each(|warning| observer.warn(warning));
    let job = Job {
        commit: &combined.commit,
        base: Some(&combined.base),
        config: &config,
        subjects: &subjects,
        options,
    };
    let verdict = gate.judge(job, observer)?;
    let quiet = ProgressOnly(observer);
    let mut inquiry = Inquiry::new(&survey, &combined, job, &verdict, &quiet);
    let mut attributions = Vec::new();
    for result in &verdict.criteria {
        let execution = execution(result, &config, &subjects);
        attributions.push(inquiry.attribute(result, execution)?);
    }
    Ok(FeatureRun { target: receiver.name.clone(), tasks: combined.tasks, verdict, attributions })
}

fn execution(result: &CriterionResult, config: &Config, subjects: &[Subject]) -> String {
    let own = subjects
        .iter()
        .find(|it| !result.repository_wide && Some(&it.bead) == result.bead.as_ref());
    let criteria = own.map_or(&config.criteria, |subject| &subject.spec.criteria);
    let action = |it: &Criterion| {
        digest(&(&it.command, &it.cwd, &it.env, it.mentions("RALPH_BEAD").then_some(&result.bead)))
    };
    criteria.iter().find(|criterion| criterion.name == result.name).map(action).unwrap_or_default()
}
