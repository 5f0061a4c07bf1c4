//! The frozen plan of a run: what each bead asks for, which of it beads share, and the keys
//! under which a pass is remembered. Pure.

use std::collections::HashMap;

use super::Job;
use crate::gate::arrival::Subject;
use crate::git::Oid;
use crate::spec::Criterion;
use crate::store::digest;

pub const BEAD_VARIABLE: &str = "RALPH_BEAD";

pub struct Step<'a> {
    pub criterion: &'a Criterion,
    pub repository_wide: bool,
    /// Whether its result may depend on the bead's id, and so stands for no other bead.
    pub is_per_bead: bool,
    /// Steps with the same key run once on a tree.
    pub share_key: String,
    /// Names the tree and the whole list up to this step, since it may need what those built.
    pub cache_key: String,
    /// Names the step alone, without any tree, for a criterion that declares its `inputs`.
    pub solo_key: String,
}

/// The criteria of one bead, after the repository's.
pub struct List<'a> {
    pub subject: Option<&'a Subject>,
    pub steps: Vec<Step<'a>>,
}

impl List<'_> {
    pub fn bead(&self) -> &str {
        self.subject.map_or("", |subject| &subject.bead)
    }

    pub fn commands(&self) -> impl Iterator<Item = &Step<'_>> {
        self.steps.iter().filter(|step| step.criterion.command.is_some())
    }
}

/// The variables that a command is told about the job, but for the slot.
pub fn variables<'a>(job: &Job<'a>, bead: &'a str) -> [(&'static str, &'a str); 3] {
    [
        (BEAD_VARIABLE, bead),
        ("RALPH_BASE", job.base.map_or("", Oid::as_str)),
        ("RALPH_COMMIT", job.commit.as_str()),
    ]
}

/// `context` stands for all that prepares a worktree. With `reads_bead`, any command may read the
/// bead's id without naming it.
pub fn plan<'a>(job: &Job<'a>, tree: &Oid, context: &str, reads_bead: bool) -> Vec<List<'a>> {
    let subjects: Vec<Option<&Subject>> =
        if job.subjects.is_empty() { vec![None] } else { job.subjects.iter().map(Some).collect() };
    subjects
        .into_iter()
        .map(|subject| list(job, subject, &digest(&(tree, context)), context, reads_bead))
        .collect()
}

fn list<'a>(
    job: &Job<'a>,
    subject: Option<&'a Subject>,
    origin: &str,
    context: &str,
    reads_bead: bool,
) -> List<'a> {
    let values = variables(job, subject.map_or("", |subject| &subject.bead));
    let is_bead = subject.is_some_and(|subject| subject.spec_text.is_some());
    // Only a bead can be signed off.
    let shared =
        job.config.criteria.iter().filter(|criterion| is_bead || criterion.command.is_some());
    let own = subject.into_iter().flat_map(|subject| &subject.spec.criteria);
    let (mut prepared, mut chain) = (String::new(), origin.to_owned());
    let mut repeats: HashMap<(bool, String), usize> = HashMap::new();
    let mut steps = Vec::new();
    for (criterion, repository_wide) in
        shared.map(|criterion| (criterion, true)).chain(own.map(|criterion| (criterion, false)))
    {
        let reads = |name: &str| criterion.mentions(name) || reads_bead && name == BEAD_VARIABLE;
        let mentioned: Vec<_> = values.iter().filter(|(name, _)| reads(name)).collect();
        let action = digest(&(
            &criterion.command,
            &criterion.cwd,
            &criterion.env,
            &criterion.junit,
            mentioned,
        ));
        let terms = (
            &action,
            criterion.timeout_ms,
            criterion.retries,
            criterion.min_tests,
            &criterion.inputs,
        );
        // Whoever lists a command twice means it to run twice.
        let repeat =
            repeats.entry((repository_wide, action.clone())).and_modify(|n| *n += 1).or_default();
        let share_key = digest(&(&action, &prepared, *repeat));
        if criterion.command.is_some() {
            chain = digest(&(&chain, terms, criterion.parallel));
            if criterion.prepares() {
                prepared.clone_from(&share_key);
            }
        }
        steps.push(Step {
            criterion,
            repository_wide,
            is_per_bead: reads(BEAD_VARIABLE),
            share_key,
            cache_key: chain.clone(),
            solo_key: digest(&(context, terms)),
        });
    }
    List { subject, steps }
}

/// The longest timeout and the most retries that any bead allows a shared step.
pub fn most_generous(lists: &[List<'_>], share_key: &str) -> (u64, u32) {
    let sharers = lists.iter().flat_map(List::commands).filter(|step| step.share_key == share_key);
    sharers.fold((0, 0), |(timeout, retries), step| {
        (timeout.max(step.criterion.timeout_ms), retries.max(step.criterion.retries))
    })
}
