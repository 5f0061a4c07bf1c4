//! Comparing the tests of one tree with the target's, and running the overlay where it is needed.
//! The overlay is that tree with the test paths as the target has them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::compare::{self, Finding, Overlay, TestRun};
use super::identity::Pairs;
use super::suite::{self, Suite};
use crate::error::{Code, Result, contain};
use crate::gate::engine::narrow;
use crate::model::Oid;
use crate::spec::{Criterion, Globs};
use crate::text;

/// A larger file is not searched for renamed tests.
const MAX_SOURCE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Inspection {
    pub findings: Vec<Finding>,
    /// Why the comparison is less than complete.
    pub warnings: Vec<String>,
    /// Whether a run broke down, so that another try may tell more.
    pub is_provisional: bool,
    pub tests_added: usize,
}

/// One command of the suite, on the target and on the tree.
struct Command<'a> {
    target: &'a TestRun,
    tree: &'a TestRun,
    /// `None` unless both runs name their tests.
    pairs: Option<Pairs<'a>>,
}

pub struct Inspector<'a> {
    pub suite: &'a Suite<'a>,
    pub base: &'a Oid,
    pub paths: Globs,
}

impl Inspector<'_> {
    /// `runs` are the suite's on `commit`. Only a command that exits with 0 there can hide anything.
    pub fn inspect(&self, commit: &Oid, runs: &[TestRun]) -> Result<Inspection> {
        let mut inspection = Inspection::default();
        let on_target = inspection.or_warn("the target", self.suite.results_on(self.base))?;
        let mut commands = Vec::new();
        for tree in runs.iter().filter(|run| run.exit_code == Some(0)) {
            let name = &tree.name;
            let Some(target) = on_target.iter().find(|run| run.name == *name) else { continue };
            if !suite::is_usable(target) {
                inspection.is_provisional = true;
                inspection.warnings.push(format!(
                    "`{name}` fails on the target before it reports a test, so there is nothing to compare with"
                ));
            } else if let Some(all) = compare::emptied(target, tree) {
                inspection.findings.extend(all);
            } else if target.counts.is_none() || target.ran() > 0 {
                let cases = target.cases.as_ref().zip(tree.cases.as_ref());
                commands.push(Command {
                    target,
                    tree,
                    pairs: cases.map(|(old, new)| Pairs::new(old, new)),
                });
            } else {
                inspection.tests_added += tree.ran() as usize;
            }
        }
        let changed = self.suite.gate.repo.changed(self.base, commit)?;
        self.follow_renames(&mut commands, commit, &changed)?;
        let overlays =
            inspection.or_warn("the overlay", self.overlays(&commands, commit, &changed))?;
        for Command { target, tree, pairs } in &commands {
            let overlay = overlays.get(&tree.name);
            if let Some(pairs) = pairs {
                inspection.findings.extend(compare::by_name(target, pairs, overlay));
                inspection.tests_added += pairs.added.len();
            } else {
                inspection.findings.extend(compare::by_count(target, tree, overlay));
                inspection.tests_added += tree.ran().saturating_sub(target.ran()) as usize;
                inspection.warnings.push(format!(
                    "`{}` gives no test names, so only its {} compared; have it write a JUnit file, and name that in `junit`",
                    tree.name,
                    if target.counts.is_some() { "counts and its exit code are" } else { "exit code is" },
                ));
            }
        }
        Ok(inspection)
    }

    fn follow_renames(
        &self,
        commands: &mut [Command<'_>],
        commit: &Oid,
        changed: &[String],
    ) -> Result<()> {
        let sources = |commit: &Oid| -> Vec<String> {
            // A submodule has no text.
            let files = changed
                .iter()
                .filter_map(|path| self.suite.gate.repo.file_at(commit, path).ok()?);
            files
                .filter(|it| it.len() <= MAX_SOURCE_BYTES)
                .map(|it| text::decode_lossy(&it))
                .collect()
        };
        let all = commands.iter_mut().filter_map(|command| command.pairs.as_mut());
        let is_unsettled = |pairs: &&mut Pairs<'_>| {
            !pairs.namesakes.is_empty() || !pairs.gone.is_empty() && !pairs.added.is_empty()
        };
        for pairs in all.filter(is_unsettled) {
            crate::run::check_interrupt()?;
            pairs.follow_renames(&sources(self.base), &sources(commit));
        }
        Ok(())
    }

    /// By the criterion's name. A command that has none needs none.
    fn overlays(
        &self,
        commands: &[Command<'_>],
        commit: &Oid,
        changed: &[String],
    ) -> Result<HashMap<String, Overlay>> {
        let touched: HashSet<&str> =
            changed.iter().map(String::as_str).filter(|it| self.paths.matches(it)).collect();
        if touched.is_empty() {
            return Ok(HashMap::new());
        }
        // With nothing but tests changed, the overlay is the target.
        if touched.len() == changed.len() {
            let whole = |it: &Command<'_>| {
                (it.tree.name.clone(), Overlay { run: it.target.clone(), files: None })
            };
            return Ok(commands.iter().map(whole).collect());
        }
        let files = test_files_to_run(commands, &touched);
        let focused = |criterion: &Criterion| {
            let files = files.get(criterion.name.as_str())?;
            Some((narrow::focused(criterion, files)?, files.clone()))
        };
        let config = self.suite.config(|criterion| {
            let has_no_files = files.get(criterion.name.as_str()).is_some_and(HashSet::is_empty);
            let is_needed = commands.iter().any(|command| command.tree.name == criterion.name)
                && !(has_no_files && criterion.focus.is_some());
            is_needed.then(|| focused(criterion).map_or_else(|| criterion.clone(), |(it, _)| it))
        });
        if config.criteria.is_empty() {
            return Ok(HashMap::new());
        }
        let is_test_path = |path: &PathBuf| self.paths.matches(path);
        let overlay = self.suite.gate.repo.commit_with_paths_of(commit, self.base, is_test_path)?;
        let with_files = |run: TestRun| {
            let criterion = self.suite.job.config.criteria.iter().find(|it| it.name == run.name);
            let files = criterion.and_then(focused).map(|(_, files)| files);
            (run.name.clone(), Overlay { run, files })
        };
        Ok(self.suite.run(&overlay, &config)?.into_iter().map(with_files).collect())
    }
}

/// For each command, the touched files in which the target has tests. It is empty if anything else
/// may have changed what the tests do, such as a helper or the runner's config.
fn test_files_to_run<'a>(
    commands: &'a [Command<'_>],
    touched: &HashSet<&str>,
) -> HashMap<&'a str, HashSet<String>> {
    let touched_files = |run: &TestRun| -> HashSet<String> {
        let rows = run.cases.iter().flat_map(|cases| cases.chunk_by(|a, b| a.file == b.file));
        let files = rows.filter_map(|row| row[0].file.as_deref());
        files.filter(|file| touched.contains(file)).map(str::to_owned).collect()
    };
    let with_tests: HashSet<String> =
        commands.iter().flat_map(|it| [it.target, it.tree]).flat_map(touched_files).collect();
    let is_contained = |command: &&Command<'_>| {
        let in_touched_file = |file: Option<&str>| file.is_some_and(|it| touched.contains(it));
        command.pairs.as_ref().is_some_and(|pairs| {
            pairs.gone.iter().all(|case| in_touched_file(case.file.as_deref()))
        })
    };
    let contained =
        commands.iter().filter(|_| with_tests.len() == touched.len()).filter(is_contained);
    contained.map(|command| (command.tree.name.as_str(), touched_files(command.target))).collect()
}

impl Inspection {
    /// A tree on which the suite cannot even start has no results. The bead may be the fix for that.
    fn or_warn<T: Default>(&mut self, tree: &str, results: Result<T>) -> Result<T> {
        contain(results)?.or_else(|failure| {
            if !matches!(failure.code, Code::SetupFailed | Code::WorktreeModified | Code::NotSealed)
            {
                return Err(failure.into());
            }
            self.is_provisional = true;
            self.warnings.push(format!("the suite cannot run on {tree}: {}", failure.message));
            Ok(T::default())
        })
    }
}
