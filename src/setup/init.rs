//! A starter `.ralph.toml` for the project at hand.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::bail;
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Gate;
use crate::error::{Code, Context, Result, contain};
use crate::gate::engine::{Job, Options, judge};
use crate::git::{Repo, Worktree};
use crate::model::{Observer, ProgressOnly, RunId, Status};
use crate::project::{self, Check, Project, starter};
use crate::spec::{CONFIG_FILE, Config, Criterion, Severity};
use crate::text;

#[derive(Default, Serialize, JsonSchema)]
pub struct Starter {
    /// False if the file was there already; it is never overwritten.
    pub written: bool,
    pub projects: Vec<String>,
    pub setup: Option<String>,
    pub criteria: Vec<Criterion>,
    /// The `paths` of the test guard; `None` if there is no suite to guard.
    pub test_paths: Option<Vec<String>>,
    /// The test commands that may not name their tests.
    pub unnamed_tests: Vec<UnnamedTests>,
}

#[derive(Serialize, JsonSchema)]
pub struct UnnamedTests {
    pub command: String,
    /// How to get the names.
    pub remedy: &'static str,
}

/// The line below `[tests]` for the project in `dir`.
pub fn suggested_paths(dir: &Path) -> String {
    starter::paths_line(&project::projects(&|name| look_at(dir, name)))
}

/// See `project::Files`.
fn look_at(dir: &Path, name: &str) -> Option<String> {
    let content = |path: &Path| Some(text::decode_lossy(&fs::read(dir.join(path)).ok()?));
    let worktree = Worktree::at(dir);
    let path = dir.join(name);
    if name == project::ALL_PATHS {
        return Some(
            worktree.tracked(".").ok()?.iter().map(|path| path.to_string_lossy() + "\n").collect(),
        );
    }
    if name.contains('*') {
        return Some(
            worktree.tracked(name).ok()?.iter().filter_map(|path| content(path)).collect(),
        );
    }
    // A gate worktree will not have what git ignores.
    let is_ignored_lock = || {
        name.contains("lock")
            && worktree.ignored(&[name.to_owned()]).is_ok_and(|found| !found.is_empty())
    };
    let names = || {
        let entries = path.read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned() + "\n").collect()
    };
    (path.exists() && !is_ignored_lock()).then(|| content(Path::new(name)).unwrap_or_else(names))
}

pub fn write_starter(repo: &Repo) -> Result<Starter> {
    let Some(dir) = &repo.work_dir else {
        bail!(
            Code::Usage
                .because("a bare repository has no files to look at")
                .hint("run `git ralph init` in a worktree")
        );
    };
    let projects = project::projects(&|name| look_at(dir, name));
    let text = starter::toml_text(&projects);
    let config = starter::config(&projects)?;
    match File::create_new(dir.join(CONFIG_FILE)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(Starter::default()),
        file => file
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {CONFIG_FILE}"))?,
    }
    let unnamed = |check: &Check| {
        Some(UnnamedTests { command: check.command.clone(), remedy: check.advice? })
    };
    let label = |project: &Project| match &project.folder {
        Some(folder) => format!("{} in {folder}", project.name),
        None => project.name.to_owned(),
    };
    Ok(Starter {
        written: true,
        projects: projects.iter().map(label).collect(),
        setup: config.setup,
        criteria: config.criteria,
        test_paths: config.tests.map(|guard| guard.paths),
        unnamed_tests: projects
            .iter()
            .flat_map(|project| &project.checks)
            .filter_map(unnamed)
            .collect(),
    })
}

/// How the last commit fares under the new config.
#[derive(Default, Serialize, JsonSchema)]
pub struct FirstRun {
    pub green: bool,
    /// Each required criterion that fails, or else the `setup`, with why.
    pub failures: Vec<String>,
    /// The same for those that only warn.
    pub warnings: Vec<String>,
    /// Null if no runner gave a count.
    pub tests_passed: Option<u32>,
    pub tests_skipped: u32,
    /// What `git ralph log --run` takes.
    pub run: Option<RunId>,
}

/// `None` before the first commit. It also leaves a gate worktree warm for the first bead.
pub fn first_run(
    gate: &Gate,
    config: &Config,
    observer: &dyn Observer,
) -> Result<Option<FirstRun>> {
    let Some(commit) = &gate.repo.resolve("HEAD")? else { return Ok(None) };
    observer.note("running what the config says, on the last commit; `--no-check` leaves this out");
    let job = Job {
        commit,
        base: Some(commit),
        branch: "HEAD",
        config,
        subjects: &[],
        options: Options::default(),
    };
    let verdict = match contain(judge::commit(gate, job, &ProgressOnly(observer)))? {
        Ok(verdict) => verdict,
        Err(failure) => {
            return Ok(Some(FirstRun {
                failures: vec![failure.with_detail()],
                ..FirstRun::default()
            }));
        }
    };
    let failed = |is_required: bool| {
        let results = verdict.criteria.iter().filter(|it| it.status == Status::Failed);
        let results = results.filter(|it| (it.severity == Severity::Required) == is_required);
        results.map(|it| format!("{} fails: {}", it.name, it.output)).collect()
    };
    let tests = || verdict.criteria.iter().filter_map(|result| result.tests.as_ref());
    Ok(Some(FirstRun {
        green: verdict.passed(),
        failures: failed(true),
        warnings: failed(false),
        tests_passed: tests().map(|tests| tests.passed).reduce(u32::saturating_add),
        tests_skipped: tests().map(|tests| tests.skipped).fold(0, u32::saturating_add),
        run: Some(verdict.run.clone()),
    }))
}
