//! Giving a batch the answer that its beads would get one by one.
//!
//! Comparing the whole batch with the target misses a test that one bead adds and a later one hides.
//! Running the suite after every bead would see that, but cost as much as landing them one by one. So
//! the batch is cut only where the changed files leave room for such a thing, and each part is
//! compared with the tree before it.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;

use super::compare::{Change, Finding, TestRun};
use super::inspect::{Inspection, Inspector};
use super::suite::unless_broken;
use super::waiver::{self, Waiver};
use crate::error::Result;
use crate::gate::bead::subject::Subject;
use crate::gate::engine::stack;
use crate::model::Oid;
use crate::project;

/// What one bead's files may do to the tests.
#[derive(Default)]
struct Effect {
    /// The changed files that may hold tests.
    tests: Vec<String>,
    /// Whether it changes what decides which tests run, or what they all use.
    steers: bool,
    /// Whether the batch's findings may be about tests that it adds or removes.
    is_in_doubt: bool,
}

/// The beads before which the batch is cut. Pure.
fn cuts(effects: &[Effect]) -> Vec<usize> {
    let mut cuts = Vec::new();
    let mut touched: HashSet<&str> = HashSet::new();
    let mut is_in_doubt = false;
    for (at, effect) in effects.iter().enumerate() {
        let overlaps = effect.tests.iter().any(|file| touched.contains(file.as_str()));
        if overlaps || is_in_doubt || effect.steers && !touched.is_empty() {
            cuts.push(at);
            touched.clear();
        }
        touched.extend(effect.tests.iter().map(String::as_str));
        is_in_doubt = effect.is_in_doubt;
    }
    cuts
}

/// Replaces the findings of `whole`, the inspection of the whole batch, if the batch must be cut.
/// `runs` are the suite's on the batch.
pub fn refine(
    inspector: &Inspector<'_>,
    beads: &[&Subject],
    waivers: &[Waiver<'_>],
    runs: &[TestRun],
    whole: &mut Inspection,
) -> Result<()> {
    if beads.len() < 2 {
        return Ok(());
    }
    let (trees, effects) = trees_and_effects(inspector, beads, runs, whole)?;
    // Each part begins at a bead, on the tree that has those before it.
    let mut starts = vec![0];
    let mut ends = Vec::new();
    for cut in cuts(&effects) {
        let Ok(runs) = unless_broken(inspector.suite.results_on(&trees[cut]))? else { continue };
        starts.push(cut);
        // A red suite may have stopped early, so the part before it goes on to the next cut.
        if runs.iter().all(|run| run.exit_code == Some(0)) {
            ends.push((cut, &trees[cut], Cow::Owned(runs)));
        }
    }
    if starts.len() == 1 {
        return Ok(());
    }
    ends.push((beads.len(), inspector.commit, Cow::Borrowed(runs)));
    whole.findings.clear();
    for start in starts {
        let Some((end, commit, runs)) = ends.iter().find(|(end, ..)| *end > start) else {
            continue;
        };
        let part = Inspector { base: &trees[start], commit, ..*inspector };
        let Inspection { mut findings, is_provisional, .. } = part.inspect(runs)?;
        waiver::excuse(&part, &beads[start..*end], &waivers[start..*end], &mut findings)?;
        findings.retain(|finding| !whole.findings.contains(finding));
        whole.findings.extend(findings);
        whole.is_provisional |= is_provisional;
    }
    Ok(())
}

/// The tree before each bead, and what the bead does there. Both end at a bead that cannot be merged
/// in its turn, of which all is feared.
fn trees_and_effects(
    inspector: &Inspector<'_>,
    beads: &[&Subject],
    runs: &[TestRun],
    whole: &Inspection,
) -> Result<(Vec<Oid>, Vec<Effect>)> {
    let repo = &inspector.suite.gate.repo;
    let files = Files::new(inspector, runs, whole);
    let mut trees = vec![inspector.base.clone()];
    let mut effects = Vec::new();
    for (at, bead) in beads.iter().enumerate() {
        let Some(after) = stack::with_bead(inspector.suite.gate, &trees[at], bead)? else {
            effects.push(Effect { steers: true, ..Effect::default() });
            break;
        };
        effects.push(files.effect_of(repo.changed(&trees[at], &after)?));
        trees.push(after);
    }
    Ok((trees, effects))
}

/// What is known of the files of the batch's tree.
struct Files<'a> {
    inspector: &'a Inspector<'a>,
    /// Those in which the runner found tests.
    with_tests: HashSet<&'a str>,
    /// Those with a test that may be gone or skipped only because the beads are taken together. `None`
    /// stands for a test whose file is not known.
    in_doubt: HashSet<Option<&'a str>>,
}

impl<'a> Files<'a> {
    fn new(inspector: &'a Inspector<'a>, runs: &'a [TestRun], whole: &'a Inspection) -> Self {
        let cases = runs.iter().flat_map(|run| run.cases.iter().flatten());
        let is_gone = |finding: &&Finding| finding.change == Change::Gone;
        let gone = whole.findings.iter().filter(is_gone).map(|finding| &finding.file);
        Self {
            inspector,
            with_tests: cases.filter_map(|case| case.file.as_deref()).collect(),
            // cargo names only the root file of a test's binary.
            in_doubt: gone
                .chain(&whole.newly_skipped)
                .map(|file| file.as_deref().filter(|file| !is_rust(file)))
                .collect(),
        }
    }

    fn effect_of(&self, mut changed: Vec<String>) -> Effect {
        let config = self.inspector.suite.job.config;
        let is_listed = |file: &str| self.inspector.paths.matches(file);
        let holds_tests = |file: &str| {
            self.with_tests.contains(file) || project::is_named_like_a_test(file) || is_rust(file)
        };
        let commands = config.criteria.iter().filter_map(|criterion| criterion.command.as_deref());
        let words: HashSet<&str> = commands
            .flat_map(str::split_whitespace)
            .map(|word| word.trim_start_matches("./"))
            .collect();
        let is_run = |file: &str| words.contains(file);
        let steers = changed.iter().any(|file| {
            project::steers_tests(file) || !holds_tests(file) && (is_listed(file) || is_run(file))
        });
        let lists_none = config.tests.as_ref().is_some_and(|guard| guard.paths.is_empty());
        changed.retain(|file| lists_none || is_listed(file) || holds_tests(file));
        let is_in_doubt = changed
            .iter()
            .any(|file| self.in_doubt.contains(&None) || self.in_doubt.contains(&Some(file)));
        Effect { tests: changed, steers, is_in_doubt }
    }
}

/// Any Rust file may hold tests.
fn is_rust(file: &str) -> bool {
    Path::new(file).extension().is_some_and(|extension| extension == "rs")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_cut_before_a_bead_that_could_hide_the_tests_of_an_earlier_one() {
        // A letter is a test file, `!` a change to the runner's settings, and `?` a doubt.
        let effect = |marks: &str| Effect {
            tests: marks.matches(char::is_alphabetic).map(String::from).collect(),
            steers: marks.contains('!'),
            is_in_doubt: marks.contains('?'),
        };
        for (beads, expected) in [
            ("a - b c", &[][..]),
            ("! a b", &[]),
            ("a b a b", &[2]),
            ("a - ! !", &[2]),
            ("a b? - c?", &[2]),
        ] {
            let effects: Vec<Effect> = beads.split(' ').map(effect).collect();
            assert_eq!(cuts(&effects), expected, "{beads}");
        }
    }
}
