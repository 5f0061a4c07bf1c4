//! The plan of a run: a list of steps for each bead. Pure.

use super::job::{BEAD_VARIABLE, Job};
use super::keys::{KeyChain, Keys};
use crate::gate::bead::subject::Subject;
use crate::model::{CriterionResult, Oid, Outcome};
use crate::spec::Criterion;

pub struct Step<'a> {
    pub criterion: &'a Criterion,
    pub repository_wide: bool,
    /// Whether one result is shown for all beads.
    pub is_common: bool,
    pub keys: Keys,
}

impl Step<'_> {
    /// Whether the repository's suite may run no test depends on the target; see `empty`.
    pub fn result_of(&self, outcome: &Outcome) -> CriterionResult {
        if self.repository_wide && self.criterion.runs_tests() && self.criterion.min_tests.is_none()
        {
            let lenient = Criterion { min_tests: Some(0), ..self.criterion.clone() };
            return CriterionResult::of_outcome(&lenient, outcome);
        }
        CriterionResult::of_outcome(self.criterion, outcome)
    }
}

/// The repository's criteria, then those of one bead.
pub struct List<'a> {
    pub subject: Option<&'a Subject>,
    pub steps: Vec<Step<'a>>,
}

/// The index of a list, and of a step in it.
pub type Position = (usize, usize);

impl List<'_> {
    /// Empty if no bead is judged.
    pub fn bead(&self) -> &str {
        self.subject.map_or("", |subject| &subject.bead)
    }

    /// The steps that have a command, each with its index.
    pub fn commands(&self) -> impl Iterator<Item = (usize, &Step<'_>)> {
        self.steps.iter().enumerate().filter(|(_, step)| step.criterion.command.is_some())
    }
}

/// With `reads_bead`, any command may read the bead's id without naming it.
pub fn plan<'a>(job: &Job<'a>, tree: &Oid, preparation: &str, reads_bead: bool) -> Vec<List<'a>> {
    let list = |subject: Option<&'a Subject>| {
        let is_bead = subject.is_some_and(Subject::is_arriving_bead);
        // Only a bead can be signed off.
        let shared =
            job.config.criteria.iter().filter(|criterion| is_bead || criterion.command.is_some());
        let own = subject.into_iter().flat_map(|subject| &subject.spec.criteria);
        let mut chain = KeyChain::new(tree, preparation);
        let step = |(criterion, repository_wide): (&'a Criterion, bool)| {
            let reads =
                |name: &str| criterion.mentions(name) || reads_bead && name == BEAD_VARIABLE;
            let mut variables = job.variables(subject.map_or("", |subject| &subject.bead));
            variables.retain(|(name, _)| reads(name));
            let is_common = repository_wide && criterion.command.is_some() && !reads(BEAD_VARIABLE);
            // A bead that repeats the suite shares its run, which also writes the suite's report.
            let of_suite = job.config.criteria.iter().find(|other| other.repeats(criterion));
            let junit = criterion
                .junit
                .clone()
                .or(of_suite.filter(|_| !repository_wide).and_then(|other| other.junit.clone()));
            let keys =
                chain.next(&Criterion { junit, ..criterion.clone() }, repository_wide, &variables);
            Step { criterion, repository_wide, is_common, keys }
        };
        let criteria = shared
            .map(|criterion| (criterion, true))
            .chain(own.map(|criterion| (criterion, false)));
        List { subject, steps: criteria.map(step).collect() }
    };
    if job.subjects.is_empty() {
        return vec![list(None)];
    }
    job.subjects.iter().map(Some).map(list).collect()
}

/// The steps that share one run with `step`, each with the index of its list.
pub fn sharers<'a>(
    lists: &'a [List<'a>],
    step: &'a Step<'a>,
) -> impl Iterator<Item = (usize, &'a Step<'a>)> {
    let all = lists.iter().enumerate();
    all.flat_map(|(index, list)| list.commands().map(move |(_, other)| (index, other)))
        .filter(|(_, other)| other.keys.share == step.keys.share)
}

/// The step's criterion, with the longest timeout and the most retries that any bead allows it.
pub fn most_generous(lists: &[List<'_>], step: &Step<'_>) -> Criterion {
    sharers(lists, step).fold(step.criterion.clone(), |most, (_, Step { criterion, .. })| {
        Criterion {
            timeout_ms: most.timeout_ms.max(criterion.timeout_ms),
            retries: most.retries.max(criterion.retries),
            junit: most.junit.clone().or(criterion.junit.clone()),
            ..most
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::engine::Options;
    use crate::model::StoredSpec;
    use crate::spec::Config;

    /// Calls `check` with the plan for a bead with each of these criteria.
    fn planned(config: &str, criteria: &[&str], reads_bead: bool, check: impl Fn(&[List<'_>])) {
        let commit = Oid::sample('c');
        let config = Config::parse(config.as_bytes()).unwrap();
        let subject = |(n, criterion): (usize, &&str)| {
            let spec = format!("ralph_spec: {{acceptance_criteria: [{criterion}]}}");
            Subject::new(
                &format!("b{n}").into(),
                &commit,
                StoredSpec::parse(spec.as_bytes(), None).ok(),
            )
        };
        let subjects: Vec<Subject> = criteria.iter().enumerate().map(subject).collect();
        let options = Options::default();
        let job = Job {
            commit: &commit,
            base: None,
            branch: "main",
            config: &config,
            subjects: &subjects,
            options,
        };
        check(&plan(&job, &commit, "", reads_bead));
    }

    const CONFIG: &str =
        "[[criteria]]\ncommand = 'suite'\n[[criteria]]\ntype = 'manual'\ncheck = 'look'";

    #[test]
    fn the_repositorys_criteria_come_first_and_only_a_bead_is_signed_off() {
        let commands = |list: &List<'_>| {
            let each = list.steps.iter().map(|step| step.criterion.command.as_deref());
            each.map(|command| command.unwrap_or("-")).collect::<Vec<_>>().join(" ")
        };
        planned(CONFIG, &["{command: own}"], false, |steps| {
            assert_eq!(commands(&steps[0]), "suite - own");
        });
        planned(CONFIG, &[], false, |steps| assert_eq!(commands(&steps[0]), "suite"));
    }

    #[test]
    fn beads_share_a_command_unless_it_may_read_the_beads_id() {
        for (command, reads_bead, runs_for) in
            [("t", false, 2), ("t $RALPH_BEAD", false, 1), ("t", true, 1)]
        {
            let criterion = format!("{{command: {command}}}");
            planned("", &[&criterion, &criterion], reads_bead, |lists| {
                assert_eq!(sharers(lists, &lists[0].steps[0]).count(), runs_for);
            });
        }
    }

    #[test]
    fn a_shared_command_runs_with_the_most_generous_limits() {
        let criteria = ["{command: t, timeout: 9}", "{command: t, timeout: 1, retries: 2}"];
        planned("", &criteria, false, |lists| {
            let Criterion { timeout_ms, retries, .. } = most_generous(lists, &lists[1].steps[0]);
            assert_eq!((timeout_ms, retries), (9000, 2));
        });
    }
}
