//! Tests whose id differs from run to run, as when it holds a random number. Pure.

use std::collections::HashSet;

use super::compare::TestRun;
use super::identity::{TestId, id_of};
use crate::model::TestCase;

/// What two runs of one command on the target say of its ids.
pub struct Varying<'a> {
    /// The ids that are in both runs.
    steady: HashSet<TestId<'a>>,
    /// The tests of which only the parameters vary, as in `test_key[3f2a]`, without those.
    stems: HashSet<TestId<'a>>,
}

fn stem_of(case: &TestCase) -> Option<TestId<'_>> {
    let (stem, _) = case.name.split_once('[').filter(|_| case.name.ends_with(']'))?;
    Some((case.file.as_deref(), stem))
}

impl<'a> Varying<'a> {
    /// `None` if no id varies. A second run that ended otherwise may have been cut short, and says nothing.
    pub fn between(first: &'a TestRun, second: &'a TestRun) -> Option<Self> {
        let cases = first.cases.as_ref()?;
        let again = second.cases.as_ref()?;
        if first.exit_code != second.exit_code {
            return None;
        }
        let again: HashSet<TestId<'_>> = again.iter().map(id_of).collect();
        let (steady, varying): (Vec<_>, Vec<_>) =
            cases.iter().partition(|case| again.contains(&id_of(case)));
        if varying.is_empty() {
            return None;
        }
        let stems = varying.into_iter().filter_map(stem_of).collect();
        Some(Self { steady: steady.into_iter().map(id_of).collect(), stems })
    }

    /// The run with one name for all the varying parameters of a test, so that it is still guarded.
    pub fn masked(&self, run: &TestRun) -> TestRun {
        let mut run = run.clone();
        for case in run.cases.iter_mut().flatten() {
            if let Some(stem) = self.varying_stem(case) {
                case.name = format!("{stem}[...]");
            }
        }
        run
    }

    /// The same for the target's run, which also loses the ids that vary in any other way.
    pub fn masked_target(&self, run: &TestRun) -> TestRun {
        let mut run = run.clone();
        if let Some(cases) = &mut run.cases {
            cases.retain(|case| {
                self.steady.contains(&id_of(case)) || self.varying_stem(case).is_some()
            });
        }
        self.masked(&run)
    }

    fn varying_stem<'c>(&self, case: &'c TestCase) -> Option<&'c str> {
        let stem = stem_of(case)?;
        (self.stems.contains(&stem) && !self.steady.contains(&id_of(case))).then_some(stem.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::TestStatus;

    fn run(names: &str) -> TestRun {
        let case =
            |name: &str| TestCase { name: name.into(), file: None, status: TestStatus::Passed };
        TestRun { cases: Some(names.split(' ').map(case).collect()), ..TestRun::default() }
    }

    #[test]
    fn varying_parameters_are_masked_and_other_varying_ids_are_dropped() {
        let first = run("a key[1] key[x7] at-12");
        let second = run("a key[1] key[y8] at-13");
        let varying = Varying::between(&first, &second).unwrap();
        assert_eq!(varying.masked_target(&first).cases, run("a key[1] key[...]").cases);
        assert_eq!(
            varying.masked(&run("key[1] key[z9] b[2]")).cases,
            run("key[1] key[...] b[2]").cases
        );
        assert!(Varying::between(&first, &first).is_none());
        assert!(Varying::between(&first, &TestRun { exit_code: Some(1), ..run("a") }).is_none());
    }
}
