//! Is the gate really on? Each finding comes with its remedy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::init;
use super::install::wiring::{self, Wiring};
use super::install::{self, Choice, shim};
use crate::agent::{self, confine};
use crate::context::Gate;
use crate::error::{Failure, Result};
use crate::gate::arrival::survey::Survey;
use crate::gate::hooks::Hook;
use crate::gate::landed::standing::{self, Standing};
use crate::gate::policy::{self, Policy};
use crate::gate::worktree::environment::redirections;
use crate::git::{Repo, Worktree};
use crate::model::Observer;
use crate::spec::{CONFIG_FILE, Config, Criterion, Globs};
use crate::{run, text};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    Warning,
    /// The gate is off somewhere, or refuses work that it should judge.
    Problem,
}

#[derive(PartialEq, Serialize, JsonSchema)]
pub struct Finding {
    pub level: Level,
    pub message: String,
    pub remedy: Option<String>,
}

impl Level {
    fn finding(self, message: String, remedy: impl Into<String>) -> Finding {
        Finding { level: self, message, remedy: Some(remedy.into()) }
    }
}

fn fine(message: String) -> Finding {
    Finding { level: Level::Ok, message, remedy: None }
}

fn problem(error: &anyhow::Error) -> Finding {
    let Failure { message, hint, .. } = Failure::of(error);
    Finding { level: Level::Problem, message, remedy: hint }
}

#[derive(Serialize, JsonSchema)]
pub struct Diagnosis {
    /// Whether there is a protected branch, and git runs our hooks in every worktree.
    pub gate_on: bool,
    pub findings: Vec<Finding>,
}

/// `damaged` holds an error for each stored record that cannot be read.
pub fn diagnose(gate: &Gate, damaged: &[anyhow::Error]) -> Result<Diagnosis> {
    let is_new = is_new(gate);
    let mut findings = check_hooks(gate, if is_new { "init" } else { "install" })?;
    let mut gate_on = findings.iter().all(|finding| finding.level != Level::Problem);
    match policy::load(&gate.repo).and_then(|policy| check_specs(gate, &policy, is_new)) {
        Ok(more) => findings.extend(more),
        Err(error) => {
            gate_on = false;
            findings.push(problem(&error));
        }
    }
    for finding in damaged.iter().map(problem) {
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }
    if gate.repo.is_reftable() {
        findings.push(Level::Warning.finding(
            "with reftable, a fast-forward by plain git needs a cached pass".into(),
            "land beads with `git ralph merge`",
        ));
    }
    findings.extend(check_redirections(&gate.repo));
    findings.extend(check_confinement(&gate.repo, true));
    Ok(Diagnosis { gate_on, findings })
}

/// Whether this checkout has no config, and our hooks were never installed.
fn is_new(gate: &Gate) -> bool {
    let on_target = || gate.repo.file_at(&policy::load(&gate.repo).ok()?.tip?, CONFIG_FILE).ok()?;
    gate.repo.work_dir.as_ref().is_some_and(|dir| !dir.join(CONFIG_FILE).exists())
        && gate.store.recall::<Choice>("").is_none()
        && on_target().is_none()
}

/// `installer` is the command of ours to recommend for a hook that is off.
fn check_hooks(gate: &Gate, installer: &str) -> Result<Vec<Finding>> {
    let mut worktrees = gate.repo.worktrees()?;
    worktrees.retain(|worktree| gate.repo.owned_checkout(&worktree.path).is_none());
    if worktrees.is_empty() {
        worktrees.push(install::here(&gate.repo));
    }
    let chosen = gate.store.recall("").unwrap_or(Choice { hooks: Hook::ALL.to_vec() });
    let mut findings = Vec::new();
    let mut seen = Vec::<PathBuf>::new();
    for worktree in &worktrees {
        let Ok(dir) = worktree.hooks_dir() else {
            findings.push(Level::Warning.finding(
                format!("git cannot open the worktree {}", worktree.path.display()),
                "run `git worktree repair`",
            ));
            continue;
        };
        if !seen.contains(&dir) {
            findings.extend(Hook::ALL.map(|hook| {
                let wiring = Wiring::with_config(hook, &dir, &worktree.path, &gate.repo.config);
                check_hook(&gate.repo, &wiring, worktree, chosen.hooks.contains(&hook), installer)
            }));
            seen.push(dir);
        }
    }
    if let Some(path) =
        gate.repo.config.get("core.hookspath").filter(|path| !path.starts_with(['/', '~']))
    {
        findings.push(Level::Warning.finding(
            format!("core.hooksPath ({path}) is relative, so your checkout has no hooks on a branch without that folder"),
            format!("run `git config core.hooksPath {}`", text::quote(&gate.repo.root().join(path).to_string_lossy())),
        ));
    }
    Ok(findings)
}

fn check_hook(
    repo: &Repo,
    wiring: &Wiring,
    worktree: &Worktree,
    chosen: bool,
    installer: &str,
) -> Finding {
    let hook = wiring.hook;
    let place = worktree.path.display();
    if !wiring.reaches_us() {
        let why = match wiring.entry.exists() {
            true if !wiring::is_executable(&wiring.entry) => {
                format!("{} is not executable", wiring.entry.display())
            }
            true => format!("{} does not call git-ralph", wiring.link.display()),
            false => format!("there is no {}", wiring.entry.display()),
        };
        let moved = repo
            .config
            .get("core.hookspath")
            .map(|path| format!(" (core.hooksPath is {path})"))
            .unwrap_or_default();
        let remedy = if worktree.is_main {
            format!("run `git ralph {installer}`")
        } else {
            format!("run `git -C {} ralph install`", text::quote(&place.to_string()))
        };
        return match chosen {
            true => {
                Level::Problem.finding(format!("{hook} is off in {place}: {why}{moved}"), remedy)
            }
            false => Level::Warning
                .finding(format!("{hook} was left out at install, so its routes are open"), remedy),
        };
    }
    let script = wiring::read(&wiring.link);
    if shim::is_outdated(&script) {
        return Level::Warning.finding(
            format!("{hook} runs through a script from another release, {}", wiring.link.display()),
            format!("run `git ralph {installer}`"),
        );
    }
    let recorded = shim::recorded_binary(&script);
    let fallbacks = [recorded.as_deref(), repo.config.get("ralph.binary")];
    let recorded_works = wiring.has_shim()
        && fallbacks.iter().flatten().any(|path| wiring::is_executable(Path::new(path)));
    match (recorded_works || wiring.knows_program, which::which("git-ralph").is_ok()) {
        (false, false) => Level::Problem.finding(
            format!("{hook} cannot find the git-ralph program"),
            "put git-ralph on PATH, and run `git ralph install`",
        ),
        (false, true) if recorded.is_some() => Level::Warning.finding(
            format!("{hook} finds git-ralph only through PATH, which a GUI client may lack"),
            "run `git ralph install`",
        ),
        _ => fine(format!("{hook} runs through {}", wiring.link.display())),
    }
}

fn check_specs(gate: &Gate, policy: &Policy, is_new: bool) -> Result<Vec<Finding>> {
    let receiver = policy::receiver(&gate.repo, &policy.target)?;
    let protected = receiver.config(&gate.repo).map(|config| {
        let target = &policy.target;
        let count = config.criteria.len();
        let message =
            format!("{target} is protected; repository-wide criteria in {CONFIG_FILE}: {count}");
        let mut findings = vec![fine(message), check_guard(&gate.repo, &config, target, is_new)];
        // An edit that is yet to be committed is worth checking too.
        for config in std::iter::once(config).chain(config_on_disk(&gate.repo)) {
            let mut more = check_config(&gate.repo, &config);
            more.retain(|finding| !findings.contains(finding));
            findings.extend(more);
        }
        findings
    });
    let mut findings = protected.unwrap_or_else(|error| vec![problem(&error)]);
    if policy::has_uncommitted_config(&gate.repo)? {
        findings.push(Level::Warning.finding(
            format!("{CONFIG_FILE} has uncommitted changes, which do not apply"),
            format!("commit it on {}", policy.target),
        ));
    }
    let survey = Survey::new(gate, policy, &receiver, &[])?;
    let mut readable = 0;
    for bead in standing::of_branches(&survey)? {
        let Some(branch) = bead.branch else { continue };
        match survey.spec_of(&survey.lineage(&branch)?) {
            _ if matches!(bead.standing, Standing::Landed(..)) => {}
            Ok(stored) => {
                readable += 1;
                let warnings = stored.into_iter().flat_map(|stored| stored.warnings);
                findings.extend(
                    warnings.map(|warning| Finding { level: Level::Warning, ..fine(warning) }),
                );
            }
            // A bead that waits for its spec is everyday work.
            Err(error) if Failure::of(&error).code == crate::error::Code::SpecNotFound => {
                findings.push(Finding { level: Level::Warning, ..problem(&error) });
            }
            Err(error) => findings.push(problem(&error)),
        }
    }
    findings.push(fine(format!("{} can be read", text::count(readable, "open spec"))));
    Ok(findings)
}

fn check_guard(repo: &Repo, config: &Config, target: &str, is_new: bool) -> Finding {
    if config.tests.is_some() {
        return fine("the test guard is on".into());
    }
    if config.detect {
        return fine(format!(
            "the test guard comes on once {target} has a suite that `init` knows"
        ));
    }
    let suite = match config.criteria.iter().any(Criterion::runs_tests) {
        true => "",
        false => "a criterion of type \"test\" and ",
    };
    let remedy = if is_new {
        "run `git ralph init`".to_owned()
    } else if config_on_disk(repo).is_some_and(|config| config.tests.is_some()) {
        format!("commit {CONFIG_FILE} on {target}; its `[tests]` table then applies")
    } else {
        let paths = init::suggested_paths(&repo.root());
        format!("in {CONFIG_FILE}, add {suite}a `[tests]` table with `{paths}`")
    };
    let message = "the test guard is off, so a bead can pass by skipping or removing tests";
    Level::Warning.finding(message.into(), remedy)
}

/// The config in this checkout, committed or not, if it can be read.
pub fn config_on_disk(repo: &Repo) -> Option<Config> {
    Config::parse(&std::fs::read(repo.work_dir.as_ref()?.join(CONFIG_FILE)).ok()?).ok()
}

/// What a config names that this machine or this project lacks.
pub fn check_config(repo: &Repo, config: &Config) -> Vec<Finding> {
    check_programs(repo, config).into_iter().chain(check_test_paths(repo, config)).collect()
}

fn check_programs(repo: &Repo, config: &Config) -> Vec<Finding> {
    // A runner may supply what this machine lacks.
    if repo.config.get("ralph.runner").is_some() {
        return Vec::new();
    }
    let criteria = config
        .criteria
        .iter()
        .map(|criterion| (criterion.name.as_str(), criterion.command_on_our_path()));
    let mut users: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (name, command) in std::iter::once(("setup", config.setup.as_deref())).chain(criteria) {
        if let Some(program) = command.and_then(run::missing_program) {
            users.entry(program).or_default().push(format!("`{name}`"));
        }
    }
    let warning = |(program, names): (String, Vec<String>)| {
        Level::Warning.finding(
            format!("`{program}` is not on PATH, and is needed by {}", text::some_of(&names)),
            format!("install it, or change the command in {CONFIG_FILE}"),
        )
    };
    users.into_iter().map(warning).collect()
}

fn check_test_paths(repo: &Repo, config: &Config) -> Option<Finding> {
    let paths = &config.tests.as_ref().filter(|guard| !guard.paths.is_empty())?.paths;
    let globs = Globs::new(paths).ok()?;
    let tracked = Worktree::at(repo.work_dir.as_ref()?).tracked(".").ok()?;
    (!tracked.iter().any(|file| globs.matches(file))).then(|| {
        Level::Warning.finding(
            "`paths` under `[tests]` matches no tracked file, so the guard cannot see a rewritten test".into(),
            format!("list your test files there in {CONFIG_FILE}, or write `paths = []` if all tests are in source files"),
        )
    })
}

fn check_redirections(repo: &Repo) -> Vec<Finding> {
    let Ok(Policy { config, tip: Some(tip), .. }) = policy::load(repo) else { return Vec::new() };
    match redirections(repo, &config, &tip) {
        Ok(found) => (found.iter())
            .map(|what| fine(format!("{what} is redirected to the gate worktree during a run")))
            .collect(),
        Err(error) => vec![problem(&error)],
    }
}

/// A package's install script can remove the hooks or point git elsewhere, even from a gate
/// worktree. Says nothing where they were never installed.
pub fn warn_if_hooks_are_off(gate: &Gate, observer: &dyn Observer) {
    let Some(choice) = gate.store.recall::<Choice>("") else { return };
    let root = gate.repo.root();
    let Ok(dir) = Worktree::at(&root).hooks_dir() else { return };
    let is_off =
        |hook: &Hook| !Wiring::with_config(*hook, &dir, &root, &gate.repo.config).reaches_us();
    if let Some(hook) = choice.hooks.into_iter().find(is_off) {
        observer.warn(&format!("git does not run our {hook} hook, so a red bead can land by plain git; run `git ralph install`"));
    }
}

/// Whether agents can be confined, and with `in_full` where they may then write.
pub fn check_confinement(repo: &Repo, in_full: bool) -> Vec<Finding> {
    if agent::runner(repo).is_some() {
        return vec![fine("agents run behind ralph.agentRunner, which is to confine them".into())];
    }
    if !confine::is_on(repo, None) {
        let message = "agents are not confined, and can do whatever you can";
        return vec![
            Level::Warning.finding(message.into(), "run `git config --unset ralph.confine`"),
        ];
    }
    if let Err(failure) = confine::trial() {
        let message = format!("no loop can start, since {}", failure.with_detail());
        return vec![Finding { level: Level::Warning, message, remedy: failure.hint }];
    }
    if !in_full {
        return Vec::new();
    }
    let places = match confine::shared_places(repo, &agent::PRESETS, false) {
        Ok(places) => places,
        Err(error) => return vec![problem(&error)],
    };
    let names: Vec<_> = places.iter().map(|place| place.to_string_lossy()).collect();
    let mut findings =
        vec![fine(format!("agents are confined to their worktrees, and to {}", names.join(", ")))];
    let has_repository =
        |place: &&PathBuf| repo.root().starts_with(place) || repo.common_dir.starts_with(place);
    if let Some(place) = places.iter().find(has_repository) {
        findings.push(Level::Warning.finding(
            format!("agents can write to this repository, which is in {}", place.display()),
            "keep it outside the temporary folders, the caches and ralph.writable",
        ));
    }
    findings
}
