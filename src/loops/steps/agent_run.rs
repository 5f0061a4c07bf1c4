//! One run of the agent: its prompt, its permissions, and the log of what it does.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::commit;
use super::context::LoopContext;
use super::prompt::{self, Found, LastCommit};
use crate::agent::role::Role;
use crate::agent::{
    self, Activity, ActivityKind, Adapter, Call, Output, Permissions, Reply, confine,
};
use crate::error::Result;
use crate::gate::bead::{left_out, loan};
use crate::gate::engine::stack;
use crate::gate::policy;
use crate::gate::worktree::commit_hooks::{self, COMMIT_MSG};
use crate::gate::worktree::location::LOG_COPIES;
use crate::git::PrivateGit;
use crate::loops::state::guidance::Guidance;
use crate::loops::state::record::Findings;
use crate::loops::state::settings::Settings;
use crate::loops::state::{State, decide, log};
use crate::model::{Event, EventKind, Status, StepId};
use crate::run::Exit;
use crate::spec::Config;
use crate::store::{Guarded, Record, write_atomically};
use crate::text::{self, quote, span};

/// How much one run may add to the loop's log.
const MAX_LOGGED: usize = 4 * 1024 * 1024;

/// Who is to run, as what, and where.
pub struct Assignment<'a> {
    pub agent: &'a str,
    pub role: Role,
    pub dir: &'a Path,
    /// Besides that folder, and the places that any agent may write to.
    pub writable: Vec<PathBuf>,
    pub iteration: u32,
    /// The most that the run may cost, for a program that can be told.
    pub cap_usd: Option<f64>,
}

/// Runs the agent in the bead's worktree.
pub fn run(
    cx: &LoopContext<'_>,
    state: &State,
    guidance: &Guidance,
    cap_usd: Option<f64>,
) -> Result<Reply> {
    let (_, config) = cx.target()?;
    hide_own_files(cx)?;
    let prompt = write_prompt(cx, state, &config, guidance)?;
    let private = private_git(cx)?;
    let assignment = Assignment {
        agent: &cx.settings.agent,
        role: Role::Work,
        dir: &cx.settings.worktree,
        writable: vec![private.dir.clone(), private.modules()],
        iteration: state.progress.iteration + 1,
        cap_usd,
    };
    loan::begin(&cx.gate.store, &cx.bead, private)?;
    let output = call(cx, state, &config, assignment);
    let stash = crate::run::despite_interrupt(|| loan::end(&cx.gate.store, &cx.bead, &cx.lock))?;
    if let Some(dir) = stash {
        let show = format!("git --git-dir {} stash show -up", quote(&dir.to_string_lossy()));
        cx.warn_and_log(&format!("the agent left a stash, which `{show}` shows"));
    }
    let output = output?;
    let reply = Reply::read(&output, &prompt, cx.inputs.promise.as_deref());
    if output.exit == Exit::Timeout {
        if reply.timed_out {
            cx.warn_and_log(&format!("the agent was stopped after {}", span(timeout_ms(state))));
        } else if !reply.must_wait() {
            cx.warn_and_log("the agent did not exit after its final result, and was ended");
        }
    }
    warn_of_limits(cx, &reply);
    Ok(reply)
}

/// Runs a program on the prompt that is saved, and logs what it does.
pub fn call(
    cx: &LoopContext<'_>,
    state: &State,
    config: &Config,
    assignment: Assignment<'_>,
) -> Result<Output> {
    let Assignment { agent, role, dir, writable, iteration, cap_usd } = assignment;
    let extra = cx.inputs.integrations.criteria();
    let criteria = cx.inputs.spec.criteria.iter().chain(&config.criteria).chain(&extra);
    let mut permissions = Permissions::new(cx.settings.allow_shell, criteria);
    permissions.writable = [agent::places_of(&cx.gate.repo, agent)?, writable].concat();
    permissions.cap_usd = cap_usd;
    let log = cx.folder.output_file(iteration);
    let (log, label) = match role {
        Role::Work => (log, "agent"),
        Role::Review(_) => (log.with_extension("review.out"), "reviewer"),
    };
    let call = Call {
        repo: &cx.gate.repo,
        agent,
        model: cx.settings.model.as_deref().filter(|_| agent == cx.settings.agent),
        role,
        permissions,
        bead: &state.bead,
        dir,
        script_file: cx.folder.path(Record::ShellPrefix),
        iteration,
        prompt_file: cx.folder.prompt_file(),
        log,
        timeout: Duration::from_millis(timeout_ms(state)),
        lock: &cx.lock.file,
    };
    // A loop is no run of the gate, but its agent's output is shown in the same way.
    let step = Some(StepId { number: 0, label: format!("{} {label}", state.bead) });
    let emit = |kind: EventKind| {
        cx.observer.on(Event { step: step.clone(), ..kind.of(std::slice::from_ref(&cx.bead)) });
    };
    let logged = Cell::new(0);
    emit(EventKind::Running);
    let output = call.run(&|activity| {
        let shown = activity.iter().filter(|one| one.kind != ActivityKind::Stderr);
        let chunk = shown.map(Activity::to_string).collect::<String>().into_bytes();
        if !chunk.is_empty() {
            emit(EventKind::Output { chunk });
        }
        if !activity.is_empty() && logged.get() < MAX_LOGGED {
            logged.set(logged.get() + log::add(&cx.folder, iteration, activity));
            if logged.get() >= MAX_LOGGED {
                let rest = format!("the rest is left out; its end is in {}", call.log.display());
                log::note(&cx.folder, iteration, &rest);
            }
        }
    });
    emit(EventKind::Stopped);
    output
}

fn timeout_ms(state: &State) -> u64 {
    state.settings.limits.agent_timeout_ms.min(decide::time_left_ms(state))
}

/// Its target is the base as the bead last merged it, so that a reset to it loses nobody else's work.
fn private_git(cx: &LoopContext<'_>) -> Result<PrivateGit> {
    let repo = &cx.gate.repo;
    let Settings { worktree, branch, target, .. } = &cx.settings;
    let tip = cx.tip()?;
    let receiver = policy::receiver(repo, target)?;
    let mut fork = repo.merge_base(receiver.require_base()?, &tip)?.unwrap_or_else(|| tip.clone());
    for below in cx.gate.store.bead(&cx.bead)?.of_loop.unwrap_or_default().built_on {
        if repo.has_commit(&below) {
            fork = stack::with_tip(cx.gate, &fork, &below)?.unwrap_or(fork);
        }
    }
    let dir = cx.folder.path(Record::PrivateGit);
    PrivateGit::create(repo, &dir, worktree, (branch, &tip), (target, &fork))
}

/// In `info/exclude`, since Gemini CLI will not read a file that a `.gitignore` covers.
fn hide_own_files(cx: &LoopContext<'_>) -> Result<()> {
    let _lock = cx.gate.store.lock(Guarded::Worktrees)?;
    let of_agent = agent::preset(&cx.settings.agent).and_then(Adapter::own_files);
    of_agent
        .into_iter()
        .chain([LOG_COPIES])
        .try_for_each(|pattern| cx.gate.repo.exclude_pattern(pattern))
}

/// Says what the agent could not do.
fn warn_of_limits(cx: &LoopContext<'_>, reply: &Reply) {
    if !reply.denied.is_empty() {
        let can_allow = !cx.settings.allow_shell && agent::preset(&cx.settings.agent).is_some();
        let remedy = if can_allow { "; --allow-shell lets it run any command" } else { "" };
        cx.warn(&format!("the agent was denied: {}{remedy}", text::some_of(&reply.denied)));
    }
    for path in &reply.unwritable {
        let allow = confine::command_to_allow(path);
        let path = text::one_line(&path.to_string_lossy());
        cx.warn_and_log(&format!(
            "the agent could not write to {path}; if it should, run `{allow}`"
        ));
    }
}

fn write_prompt(
    cx: &LoopContext<'_>,
    state: &State,
    config: &Config,
    guidance: &Guidance,
) -> Result<String> {
    let tip = cx.tip()?;
    let message = text::plain(cx.gate.repo.commit(&tip)?.message.as_bytes());
    let commit = LastCommit { id: tip.short().to_owned(), message: text::cut(&message, 4000) };
    let found = Found {
        last_commit: commit,
        left_out: left_out::of(&cx.gate.store, &cx.bead),
        checks_messages: commit_hooks::exists(&cx.gate.repo, COMMIT_MSG)?,
    };
    commit::require_worktree(cx)?;
    let mut shown = state.clone();
    shown.progress.findings = with_log_copies(cx, state);
    let prompt = prompt::build(&cx.inputs, &shown, config, &found)? + &prompt::guidance(guidance);
    write_atomically(&cx.folder.prompt_file(), prompt.as_bytes(), 0o666)?;
    Ok(prompt)
}

/// The findings with each failure's log copied into the worktree, since a sandboxed agent may
/// read nothing outside it. A log that it could not read is not named.
fn with_log_copies(cx: &LoopContext<'_>, state: &State) -> Option<Findings> {
    let folder = cx.settings.worktree.join(LOG_COPIES.trim_end_matches('/'));
    fs::remove_dir_all(&folder).ok();
    let reads_files = agent::preset(&cx.settings.agent).is_none_or(Adapter::reads_files);
    let mut findings = state.progress.findings.clone()?;
    let results = findings.criteria.iter_mut().chain(&mut findings.failed_tasks);
    for (result, number) in results.filter(|result| result.status == Status::Failed).zip(1..) {
        let copy = folder.join(format!("{number}.txt"));
        let make = |log: String| -> Result<String> {
            write_atomically(&copy, &fs::read(log)?, 0o666)?;
            Ok(copy.to_string_lossy().into_owned())
        };
        result.log = match result.log.take() {
            Some(log) if reads_files => make(log).ok(),
            _ => None,
        };
    }
    Some(findings)
}
