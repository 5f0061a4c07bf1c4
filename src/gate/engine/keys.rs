//! The keys under which a step's outcome is shared and cached. Pure.

use std::collections::HashMap;

use super::job::Job;
use crate::model::Oid;
use crate::spec::{Config, Criterion};
use crate::store::digest;

/// A digest of all that prepares a worktree, apart from the tree. `machine` stands for the settings
/// and files that come from this clone.
pub fn preparation(job: &Job<'_>, machine: &impl serde::Serialize) -> String {
    let Config { setup, keep, may_modify, .. } = job.config;
    let mut variables = job.setup_variables();
    variables.retain(|(name, _)| setup.as_ref().is_some_and(|setup| setup.contains(name)));
    digest(&(setup, variables, keep, may_modify, machine))
}

#[derive(Debug, PartialEq)]
pub struct Keys {
    /// Steps with the same one run once on a tree: the same command, after the same builds.
    pub share: String,
    /// Covers the tree and the whole list up to this step, since it may need what those built.
    pub cache: String,
    /// Covers the step alone, without any tree, for a criterion that declares its `inputs`.
    pub solo: String,
}

/// Gives the steps of one list their keys, in order.
pub struct KeyChain<'a> {
    preparation: &'a str,
    /// The cache key of the last command.
    so_far: String,
    /// The share key of the last build or script.
    last_build: String,
    repeats: HashMap<(bool, String), usize>,
}

impl<'a> KeyChain<'a> {
    pub fn new(tree: &Oid, preparation: &'a str) -> Self {
        let so_far = digest(&(tree, preparation));
        Self { preparation, so_far, last_build: String::new(), repeats: HashMap::new() }
    }

    /// `variables` are those that the criterion reads.
    pub fn next(
        &mut self,
        criterion: &Criterion,
        repository_wide: bool,
        variables: &[(&str, String)],
    ) -> Keys {
        let Criterion { command, cwd, env, junit, timeout_ms, retries, min_tests, inputs, .. } =
            criterion;
        let action = digest(&(command, cwd, env, junit, variables));
        let limits = (&action, timeout_ms, retries, min_tests, inputs);
        // Whoever lists a command twice means it to run twice.
        let repeat = self.repeats.entry((repository_wide, action.clone())).or_default();
        *repeat += 1;
        let share = digest(&(&action, &self.last_build, *repeat));
        if command.is_some() {
            self.so_far = digest(&(&self.so_far, limits, criterion.parallel));
            if criterion.prepares() {
                self.last_build.clone_from(&share);
            }
        }
        Keys { share, cache: self.so_far.clone(), solo: digest(&(self.preparation, limits)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(tree: char, preparation: &str, criteria: &[Criterion]) -> Keys {
        let mut chain = KeyChain::new(&Oid::sample(tree), preparation);
        criteria
            .iter()
            .map(|criterion| chain.next(criterion, false, &[]))
            .collect::<Vec<_>>()
            .pop()
            .unwrap()
    }

    fn run(kind: &str, command: &str) -> Criterion {
        Criterion::new(kind, Some(command.into()))
    }

    #[test]
    fn a_pass_is_cached_for_one_tree_one_preparation_and_all_that_ran_before() {
        let lint = run("lint", "l");
        let test = run("test", "t");
        let plain = keys('a', "p", std::slice::from_ref(&test));
        let others = [
            keys('b', "p", std::slice::from_ref(&test)),
            keys('a', "q", std::slice::from_ref(&test)),
            keys('a', "p", &[lint, test.clone()]),
            keys('a', "p", &[Criterion { retries: 1, ..test.clone() }]),
        ];
        assert_eq!(others.each_ref().map(|keys| keys.cache == plain.cache), [false; 4]);
        assert_eq!(
            others.each_ref().map(|keys| keys.solo == plain.solo),
            [true, false, true, false]
        );
        assert_eq!(others.each_ref().map(|keys| keys.share == plain.share), [true; 4]);
        let renamed = Criterion { name: "other".into(), ..test };
        assert_eq!(keys('a', "p", &[Criterion::new("manual", None), renamed]), plain);
    }

    #[test]
    fn a_run_is_not_shared_after_another_build_or_with_a_repeat_of_itself() {
        let share = |criteria: &[Criterion]| keys('a', "p", criteria).share;
        let test = || run("test", "t");
        assert_ne!(share(&[run("build", "b"), test()]), share(&[test()]));
        assert_ne!(share(&[test(), test()]), share(&[test()]));
    }
}
