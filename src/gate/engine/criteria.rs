//! Running a job's criteria: each command at most once, and only if the cache lacks it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::bail;

use super::cache::{Cache, Recalled};
use super::files::TreeFiles;
use super::job::Job;
use super::keys;
use super::outcomes::{Known, Outcomes};
use super::place::Place;
use super::results::{self, Results};
use super::steps::{self, List, Position};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::worktree::contents::{self, Contents};
use crate::gate::worktree::copied::CopiedFiles;
use crate::gate::worktree::location::{slot_name, worktree_root};
use crate::gate::worktree::shell::{self, Shell};
use crate::gate::worktree::slot::Slot;
use crate::model::{CriterionResult, EventKind, InRun, ProgressOnly, Verdict};
use crate::store::digest;
use crate::{project, run};

const NO_INPUTS: &str = "its `inputs` match no file, so its pass is not reused";

/// What a job needs of this clone, and its steps.
struct Planned<'a> {
    files: TreeFiles<'a>,
    preparation: String,
    lists: Vec<List<'a>>,
}

fn plan<'a>(gate: &'a Gate, job: Job<'a>) -> Result<Planned<'a>> {
    let repo = &gate.repo;
    let files = TreeFiles::new(gate, job.commit, CopiedFiles::find(repo, job.config, job.base)?)?;
    let machine = (
        files.copied.digest(),
        shell::runner(repo),
        repo.config.filters(),
        run::variables::that_matter_to_criteria(),
    );
    let preparation = keys::preparation(&job, &machine);
    let reads_bead = job.subjects.len() > 1 && files.name_the_bead();
    let lists = steps::plan(&job, &files.tree, &preparation, reads_bead);
    Ok(Planned { files, preparation, lists })
}

/// A digest of all that decides the results of the job's commands.
pub fn fingerprint(gate: &Gate, job: Job<'_>) -> Result<String> {
    let config = project::with_setup(&gate.repo, job.commit, job.config)?;
    let lists = plan(gate, Job { config: &config, ..job })?.lists;
    let steps = lists.iter().flat_map(|list| list.commands().map(|(_, step)| (list.bead(), step)));
    let keys =
        steps.map(|(bead, it)| (bead, &it.criterion.name, it.criterion.severity, &it.keys.cache));
    Ok(digest(&keys.collect::<Vec<_>>()))
}

/// Runs a job that only serves the verdict of `events`, and keeps its logs with that one's.
pub fn aside(gate: &Gate, job: Job<'_>, events: InRun<'_>) -> Result<Verdict> {
    // One commit may run several times, and a remembered list of tests must not be overwritten.
    static STARTED: AtomicUsize = AtomicUsize::new(1);
    let number = STARTED.fetch_add(1, Ordering::Relaxed);
    let run = format!("{}/{}-{number}", events.run, job.commit.short()).into();
    on_commit(gate, job, 0, InRun { observer: &ProgressOnly(events.observer), run: &run, ..events })
}

/// Runs the criteria on the job's commit, in a gate worktree. The caller will add `more` results.
pub fn on_commit(gate: &Gate, job: Job<'_>, more: usize, events: InRun<'_>) -> Result<Verdict> {
    let Gate { repo, store } = gate;
    let config = &*project::with_setup(repo, job.commit, job.config)?;
    let job = Job { config, ..job };
    let Planned { files, preparation, lists } = plan(gate, job)?;
    let cache = Cache { store, job, files: &files };
    let recalled = cache.recall(&lists)?;
    let is_cached = |(index, list): (usize, &List<'_>)| {
        list.commands().all(|(at, _)| recalled.known.contains_key(&(index, at)))
    };
    let (verdict, known) = if lists.iter().enumerate().all(is_cached) {
        let first = recalled.known.iter().min_by_key(|(position, _)| **position);
        let worktree = first.map_or_else(
            || worktree_root(repo).join(slot_name(1)),
            |(_, it)| (&it.worktree).into(),
        );
        start(&worktree, &lists, more, events);
        walk(gate, job, &lists, recalled, (&worktree, None), events)?
    } else if job.options.cached_only {
        bail!(Code::NotVerified.because("this tree has no cached pass"));
    } else {
        let slot = Slot::take(gate, job.commit, events.observer)?;
        let contents = contents(gate, job, &files, &preparation)?;
        let shell = Shell::new(repo, &slot.checkout.path, store.run_dir(events.run), events);
        let place = Place::as_it_is(job, &lists, shell).in_gate_worktree(&slot, contents);
        let stash = repo.stash();
        start(&slot.shown, &lists, more, events);
        let walked = walk(gate, job, &lists, recalled, (&slot.shown, Some(place)), events);
        // A command that starts git by its full path gets past the gate worktree's own stash.
        for lost in stash.iter().filter(|entry| !repo.stash().contains(entry)) {
            events.observer.warn(&format!(
                "a stash entry went away during this run; if that was not you, get it back with `git stash store {lost}`"
            ));
        }
        walked?
    };
    cache.store(&lists, &known)?;
    Ok(Verdict { commit: Some(job.commit.clone()), tree: Some(files.tree), ..verdict })
}

fn contents<'a>(
    gate: &'a Gate,
    job: Job<'a>,
    files: &'a TreeFiles<'a>,
    preparation: &str,
) -> Result<Contents<'a>> {
    Ok(Contents {
        repo: &gate.repo,
        commit: job.commit,
        base: job.base,
        config: job.config,
        copied: &files.copied,
        setup_key: files.setup_inputs(job.config)?.map(|inputs| digest(&(preparation, inputs))),
        fresh: job.options.fresh,
    })
}

/// Lets `work` use a gate worktree that holds the job's commit, and in which `setup` has run.
pub fn in_worktree<T>(
    gate: &Gate,
    job: Job<'_>,
    events: InRun<'_>,
    work: impl FnOnce(&Slot, Shell<'_>) -> Result<T>,
) -> Result<T> {
    let config = &*project::with_setup(&gate.repo, job.commit, job.config)?;
    let job = Job { config, ..job };
    let Planned { files, preparation, .. } = plan(gate, job)?;
    let slot = Slot::take(gate, job.commit, events.observer)?;
    let contents = contents(gate, job, &files, &preparation)?;
    let logs = gate.store.run_dir(events.run);
    let mut shell = Shell::new(&gate.repo, &slot.checkout.path, logs, events);
    contents::prepare(&slot, &contents, &mut shell, &job.setup_variables())?;
    work(&slot, shell)
}

/// Runs the criteria in a folder as it is. Nothing is prepared or cached.
pub fn in_folder(gate: &Gate, dir: &Path, job: Job<'_>, events: InRun<'_>) -> Result<Verdict> {
    let files = TreeFiles::new(gate, job.commit, CopiedFiles::default())?;
    let lists = steps::plan(&job, &files.tree, "", job.subjects.len() > 1 && files.name_the_bead());
    let mut logs = gate.store.run_dir(events.run);
    // `.git` is read-only in the sandbox of some agents.
    if std::fs::create_dir_all(&logs).is_err() {
        logs = tempfile::Builder::new().prefix("ralph-run-").tempdir()?.keep();
    }
    let place = Place::as_it_is(job, &lists, Shell::new(&gate.repo, dir, logs, events));
    start(dir, &lists, 0, events);
    Ok(walk(gate, job, &lists, Recalled::default(), (dir, Some(place)), events)?.0)
}

fn start(worktree: &Path, lists: &[List<'_>], more: usize, events: InRun<'_>) {
    let count = results::count(lists) + more;
    events.emit(EventKind::Started { worktree: worktree.to_owned(), count });
}

/// Goes through the steps in order. There is no place if all outcomes are known.
fn walk<'a>(
    gate: &Gate,
    job: Job<'_>,
    lists: &'a [List<'a>],
    recalled: Recalled,
    (worktree, mut place): (&Path, Option<Place<'a>>),
    events: InRun<'_>,
) -> Result<(Verdict, HashMap<Position, Known>)> {
    let mut outcomes = Outcomes::new(lists, recalled.known);
    let mut results = Results::new(gate, job, events);
    let is_shared = (0..lists.len()).filter(|list| outcomes.has_work(*list)).count() > 1;
    place.as_mut().map(|place| place.prepare(is_shared)).transpose()?;
    for (index, list) in lists.iter().enumerate() {
        let is_halted = |results: &Results<'_>| {
            job.options.fail_fast && results.all.iter().any(CriterionResult::refuses)
        };
        if let Some(place) = place.as_mut().filter(|_| !is_halted(&results))
            && outcomes.has_work(index)
            && place.is_spoilt()?
        {
            place.prepare(is_shared)?;
            outcomes.forget_builds();
        }
        for (at, step) in list.steps.iter().enumerate() {
            let to_run = outcomes.to_run((index, at));
            if let Some(place) =
                place.as_mut().filter(|_| !to_run.is_empty() && !is_halted(&results))
            {
                place.run(list, &to_run, &mut outcomes)?;
            }
            let warning = recalled.without_inputs.contains(&(index, at)).then_some(NO_INPUTS);
            results.add_step(list, step, outcomes.settle((index, at)), warning)?;
        }
        results.add_violations(list);
        outcomes.end_list();
    }
    let known = outcomes.known;
    let verdict = Verdict {
        run: events.run.clone(),
        beads: job.beads(),
        commit: None,
        tree: None,
        base: job.base.cloned(),
        worktree: worktree.to_string_lossy().into_owned(),
        cached: !known.is_empty() && known.values().all(|known| known.reuse.is_some()),
        criteria: results.all,
    };
    Ok((verdict, known))
}
