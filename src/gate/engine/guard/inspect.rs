//! Comparing the tests of one tree with the target's, and running the overlay where it is needed.
//! The overlay is that tree with the test paths as the target has them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::compare::{self, Change, Finding, Overlay, TestRun};
use super::identity::{Pairs, id_of};
use super::suite::{Suite, unless_broken};
use super::varying::Varying;
use crate::error::Result;
use crate::gate::engine::narrow;
use crate::model::{Oid, TestCase, TestStatus};
use crate::spec::{Criterion, Globs};
use crate::{project, text};

/// A larger file is not searched for renamed tests.
const MAX_SOURCE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Inspection {
    pub findings: Vec<Finding>,
    /// Why the comparison is less than complete.
    pub warnings: Vec<String>,
    /// Whether some runs could not be compared, so that another try may tell more.
    pub is_provisional: bool,
    pub tests_added: usize,
    /// The file of each test that only the tree skips, if the runner names it.
    pub newly_skipped: Vec<Option<String>>,
}

/// One command of the suite, on the target and on the tree.
struct Command<'a> {
    target: &'a TestRun,
    tree: &'a TestRun,
    /// `None` unless both runs name their tests.
    pairs: Option<Pairs<'a>>,
}

impl<'a> Command<'a> {
    fn new(target: &'a TestRun, tree: &'a TestRun) -> Self {
        let cases = target.cases.as_ref().zip(tree.cases.as_ref());
        Self { target, tree, pairs: cases.map(|(old, new)| Pairs::new(old, new)) }
    }

    fn findings(&self, overlay: Option<&Overlay>) -> Vec<Finding> {
        let Some(pairs) = &self.pairs else {
            return compare::by_count(self.target, self.tree, overlay);
        };
        let mut findings = compare::by_name(self.target, pairs, overlay);
        // If the target's tests all pass on this code, an expected failure can only be a new test.
        if overlay.is_none() || !findings.is_empty() {
            findings.extend(compare::expected_failures(self.target, self.tree));
        }
        findings
    }
}

/// Compares `commit` with `base`, which stands for the target.
#[derive(Clone, Copy)]
pub struct Inspector<'a> {
    pub suite: &'a Suite<'a>,
    pub paths: &'a Globs,
    pub base: &'a Oid,
    pub commit: &'a Oid,
}

impl Inspector<'_> {
    /// `runs` are the suite's on the commit. Only a command that exits with 0 there can hide anything.
    pub fn inspect(&self, runs: &[TestRun]) -> Result<Inspection> {
        let mut inspection = Inspection::default();
        let on_target = match unless_broken(self.suite.results_on(self.base))? {
            Ok(runs) => runs,
            Err(failure) => {
                if self.target_has_tests()? {
                    inspection.cannot_compare(format!("on the target, {}", failure.message));
                }
                Vec::new()
            }
        };
        let mut commands = Vec::new();
        for tree in runs.iter().filter(|run| run.exit_code == Some(0)) {
            let Some(target) = on_target.iter().find(|run| run.name == tree.name) else { continue };
            if let Some(cause) = compare::obstacle(target, tree) {
                // A suite may well stop at once, or write no report, in a project that is not there yet.
                if target.ran() > 0 || self.target_has_tests()? {
                    inspection.cannot_compare(cause);
                }
            } else if let Some(all) = compare::emptied(target, tree) {
                inspection.findings.extend(all);
            } else if target.counts.is_none() || target.ran() > 0 {
                commands.push(Command::new(target, tree));
            } else {
                inspection.tests_added += tree.ran() as usize;
            }
        }
        for run in runs {
            inspection.note_new_skips(on_target.iter().find(|target| target.name == run.name), run);
        }
        let changed = self.suite.gate.repo.changed(self.base, self.commit)?;
        self.follow_renames(&mut commands, &changed)?;
        let overlays =
            unless_broken(self.overlays(&commands, &changed))?.unwrap_or_else(|failure| {
                inspection.cannot_compare(format!("with the target's tests, {}", failure.message));
                HashMap::new()
            });
        for command in &commands {
            let name = &command.tree.name;
            let overlay = overlays.get(name);
            // An overlay that fails has said enough, even if it wrote no report.
            if let Some(Overlay {
                run: TestRun { unreadable: Some(problem), exit_code: Some(0), .. },
                ..
            }) = overlay
            {
                inspection.cannot_compare(format!("`{name}` with the target's tests: {problem}"));
                continue;
            }
            self.compare(command, overlay, &changed, &mut inspection)?;
        }
        Ok(inspection)
    }

    fn target_has_tests(&self) -> Result<bool> {
        project::has_tests(&self.suite.gate.repo, self.base, "", Some(self.paths))
    }

    /// Adds the findings of one command. Before a test is called missing, the target runs again, in
    /// case the test only has another id each time.
    fn compare(
        &self,
        command: &Command<'_>,
        overlay: Option<&Overlay>,
        changed: &[String],
        inspection: &mut Inspection,
    ) -> Result<()> {
        let Command { target, tree, pairs } = command;
        let findings = command.findings(overlay);
        if pairs.is_some() && findings.iter().any(|finding| finding.change == Change::Gone) {
            let again = unless_broken(self.suite.second_results_on(self.base))?.unwrap_or_default();
            let again = again.iter().find(|run| run.name == target.name);
            if let Some(varying) = again.and_then(|again| Varying::between(target, again)) {
                let target = varying.masked_target(target);
                let tree = varying.masked(tree);
                let overlay = overlay.map(|Overlay { run, files }| Overlay {
                    run: varying.masked(run),
                    files: files.clone(),
                });
                let mut masked = [Command::new(&target, &tree)];
                self.follow_renames(&mut masked, changed)?;
                inspection.add(&masked[0], masked[0].findings(overlay.as_ref()));
                return Ok(());
            }
        }
        inspection.add(command, findings);
        Ok(())
    }

    fn follow_renames(&self, commands: &mut [Command<'_>], changed: &[String]) -> Result<()> {
        let sources = |commit: &Oid| -> Vec<String> {
            // A submodule has no text.
            let files = changed
                .iter()
                .filter_map(|path| self.suite.gate.repo.file_at(commit, path).ok()?);
            files
                .filter(|bytes| bytes.len() <= MAX_SOURCE_BYTES)
                .map(|bytes| text::decode_lossy(&bytes))
                .collect()
        };
        let all = commands.iter_mut().filter_map(|command| command.pairs.as_mut());
        let is_unsettled = |pairs: &&mut Pairs<'_>| {
            !pairs.namesakes.is_empty() || !pairs.gone.is_empty() && !pairs.added.is_empty()
        };
        for pairs in all.filter(is_unsettled) {
            crate::run::check_interrupt()?;
            pairs.follow_renames(&sources(self.base), &sources(self.commit));
        }
        Ok(())
    }

    /// By the criterion's name. A command that has none needs none.
    fn overlays(
        &self,
        commands: &[Command<'_>],
        changed: &[String],
    ) -> Result<HashMap<String, Overlay>> {
        let touched: HashSet<&str> =
            changed.iter().map(String::as_str).filter(|path| self.paths.matches(path)).collect();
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
        let overlay =
            self.suite.gate.repo.commit_with_paths_of(self.commit, self.base, is_test_path)?;
        let with_files = |run: TestRun| {
            let criterion =
                self.suite.job.config.criteria.iter().find(|criterion| criterion.name == run.name);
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
    let with_tests: HashSet<String> = commands
        .iter()
        .flat_map(|command| [command.target, command.tree])
        .flat_map(touched_files)
        .collect();
    let is_contained = |command: &&Command<'_>| {
        let in_touched_file = |file: Option<&str>| file.is_some_and(|file| touched.contains(file));
        command.pairs.as_ref().is_some_and(|pairs| {
            pairs.gone.iter().all(|case| in_touched_file(case.file.as_deref()))
        })
    };
    let contained =
        commands.iter().filter(|_| with_tests.len() == touched.len()).filter(is_contained);
    contained.map(|command| (command.tree.name.as_str(), touched_files(command.target))).collect()
}

impl Inspection {
    fn cannot_compare(&mut self, cause: String) {
        self.is_provisional = true;
        self.findings.push(Finding::unknown(cause));
    }

    fn add(&mut self, Command { target, tree, pairs }: &Command<'_>, findings: Vec<Finding>) {
        self.findings.extend(findings);
        self.tests_added += tree.ran().saturating_sub(target.ran()) as usize;
        if pairs.is_some() {
            return;
        }
        self.warnings.push(format!(
            "`{}` gives no test names, so only its {} compared; have it write a JUnit file, and name that in `junit`",
            tree.name,
            if target.counts.is_some() { "counts and its exit code are" } else { "exit code is" },
        ));
    }

    fn note_new_skips(&mut self, target: Option<&TestRun>, tree: &TestRun) {
        let is_skipped = |case: &&TestCase| case.status == TestStatus::Skipped;
        let before = target.iter().flat_map(|target| target.cases.iter().flatten());
        let before: HashSet<_> = before.filter(is_skipped).map(id_of).collect();
        let skipped = tree.cases.iter().flatten().filter(is_skipped);
        for case in skipped.filter(|case| !before.contains(&id_of(case))) {
            self.newly_skipped.push(case.file.as_deref().map(str::to_owned));
        }
    }
}
