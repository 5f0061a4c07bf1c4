//! Works out a new loop's inputs from the command line, the spec and the config. It writes nothing.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::bail;

use super::integrations::{CONFIG_FILE, Integrations, LoopConfig};
use super::options::Options;
use super::pulls::record::PullRequest;
use super::pulls::route::Route;
use super::state::inputs::FrozenInputs;
use super::state::settings::{Limits, Settings};
use super::state::{self, State};
use super::steps::{prompt, review};
use crate::agent::{self, Adapter, BLOCKED};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::arrival::lookup;
use crate::gate::bead::{branch, specs};
use crate::gate::policy;
use crate::model::{BeadId, Oid, StoredSpec};
use crate::spec::{self, Criterion, Spec};
use crate::text::{self, quote};

const DEFAULT_ITERATIONS: u32 = 50;
const DEFAULT_PROMISE: &str = "COMPLETE";
const DEFAULT_AGENT_TIMEOUT_MS: u64 = 30 * 60 * 1000;
const DEFAULT_RATE_LIMIT_WAIT_MS: u64 = 60 * 1000;

pub struct Draft {
    pub inputs: FrozenInputs,
    pub state: State,
    /// The config's criteria, to store so that the gate can judge the bead without the loop.
    pub generated: Option<StoredSpec>,
    /// The commit that the first iteration starts from.
    pub from: Oid,
    pub warnings: Vec<String>,
}

fn checkout(gate: &Gate) -> PathBuf {
    gate.repo.work_dir.clone().unwrap_or_else(|| gate.repo.root())
}

/// `None` if there is no such file. It reads just enough to tell that one is past the limit.
fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    let limit = spec::MAX_BYTES as u64 + 1;
    match File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
        Ok(_) => Ok(Some(bytes)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => bail!(
            Code::Usage
                .because(format!("cannot read {}: {error}", path.display()))
                .hint("make it a readable file")
        ),
    }
}

fn read_text(path: &Path) -> Result<Option<String>> {
    let refuse = |problem| Code::Usage.because(format!("{}, {problem}", path.display()));
    Ok(read(path)?.map(|bytes| spec::decode(&bytes).map_err(refuse)).transpose()?)
}

pub fn require_text(path: &Path, what: &str) -> Result<String> {
    Ok(read_text(path)?.filter(|text| !text.trim().is_empty()).ok_or_else(|| {
        Code::Usage
            .because(format!("there is no {what}: {} is missing or empty", path.display()))
            .hint(format!("write the {what} in that file"))
    })?)
}

pub fn read_config(gate: &Gate) -> Result<Option<LoopConfig>> {
    let Some(bytes) = read(&checkout(gate).join(CONFIG_FILE))? else { return Ok(None) };
    Ok(Some(LoopConfig::from_file(&bytes)?))
}

/// The bead of a loop that runs from the config alone.
pub fn configured_bead(config: Option<&LoopConfig>) -> Result<BeadId> {
    let Some(config) = config else {
        bail!(
            Code::Usage
                .because(format!("no bead is named, and there is no {CONFIG_FILE}"))
                .hint("run `git ralph loop start BEAD --agent COMMAND`")
        );
    };
    config.bead()
}

pub fn draft(
    gate: &Gate,
    bead: &BeadId,
    config: Option<&LoopConfig>,
    options: &Options,
) -> Result<Draft> {
    let own = config.filter(|config| config.describes(bead));
    let policy = policy::load(&gate.repo)?;
    let target = policy::destination(&gate.repo, &policy, None)?;
    let is_for_pr = options.pr || PullRequest::of_bead(&gate.store, bead)?.is_some();
    let from = match branch::find(&gate.repo, bead)? {
        Some(_) => Some(branch::require(&gate.repo, &policy, bead)?.tip),
        None if is_for_pr => policy::receiver(&gate.repo, &Route::usual(&gate.repo)?.label())?.base,
        None => policy.tip,
    };
    let Some(from) = from else {
        bail!(Code::TargetNotFound.because(format!("{target} has no commits")).hint("make one"));
    };
    let stored = lookup::raw_spec(gate, bead)?.map(|raw| raw.parse(bead)).transpose()?;
    if stored.is_none() && gate.store.bead(bead)?.had_spec {
        bail!(specs::not_found(bead));
    }
    // A spec that an earlier loop generated from the config gives way to the config as it is now.
    let written =
        stored.as_ref().filter(|stored| own.is_none() || !LoopConfig::has_generated(stored));
    let written = written.map(|stored| &stored.spec);
    let (task, task_file) = task_of(gate, bead, own, written, options)?;
    let configured = match own {
        Some(own) => own.spec(bead)?,
        None => None,
    };
    let of_config = configured.iter().flat_map(|stored| stored.spec.criteria.clone()).collect();
    let spec = combine(written.cloned().unwrap_or_default(), of_config);
    let mut warnings = Vec::new();
    if written.is_some_and(|written| spec.criteria.len() > written.criteria.len()) {
        warnings.push(format!("the commands in {CONFIG_FILE} judge this loop only; a later `git ralph merge` goes by the spec of {bead}"));
    }
    let generated = if written.is_none() { configured } else { None };
    let promise = promise_of(&spec, own, options)?;
    let passing_is_enough =
        !spec.criteria.is_empty() && own.is_some_and(|own| own.complete_on_tests_pass);
    let mut settings = Settings {
        title: spec.title.clone().unwrap_or_else(|| title_of(&task)),
        target,
        agent: agent_of(gate, &spec, options)?,
        reviewer: default_reviewer(gate),
        needs_signal: promise.is_some() && !passing_is_enough,
        limits: default_limits(bead, &spec, config),
        ..Settings::default()
    };
    options.apply(&mut settings);
    apply_spec(gate, bead, &spec, &mut settings)?;
    aim(gate, bead, &mut settings, false)?;
    let mut state = State { bead: bead.to_owned(), settings, ..State::default() };
    state.progress.started_at = state::now();
    let inputs = FrozenInputs {
        task,
        task_file,
        template: template_of(gate, options)?,
        review_template: read_text(&checkout(gate).join(review::TEMPLATE_FILE))?
            .filter(|text| !text.trim().is_empty()),
        promise,
        spec,
        spec_text: generated.as_ref().or(stored.as_ref()).map(|stored| stored.text.clone()),
        integrations: match own {
            Some(own) => own.integrations(&gate.repo, &checkout(gate), &from, &mut warnings)?,
            None => Integrations::default(),
        },
        task_id: own.and_then(LoopConfig::task_id).unwrap_or(bead).to_owned(),
        copied: Vec::new(),
    };
    Ok(Draft { inputs, state, generated, from, warnings })
}

/// Makes the target fit the way of delivery. A bead that is on a pull request can only go there.
pub fn aim(gate: &Gate, bead: &BeadId, settings: &mut Settings, was_for_pr: bool) -> Result<()> {
    let repo = &gate.repo;
    if let Some(record) =
        PullRequest::of_bead(&gate.store, bead)?.filter(|it| it.entry(bead).is_some())
    {
        settings.merge = true;
        settings.landing_options.pr = true;
        settings.target = record.route.label();
    } else if settings.landing_options.pr && !was_for_pr {
        settings.target = Route::to(repo, &settings.target)?.label();
    } else if was_for_pr && !settings.landing_options.pr {
        settings.target = Route::labelled(repo, &settings.target)?.target;
    }
    Ok(())
}

/// A loop's limits before any option is applied.
pub fn default_limits(bead: &BeadId, spec: &Spec, config: Option<&LoopConfig>) -> Limits {
    let own = config.filter(|config| config.describes(bead));
    let max_iterations = own.and_then(|own| own.max_iterations).or(spec.max_iterations);
    Limits {
        max_iterations: max_iterations.unwrap_or(DEFAULT_ITERATIONS),
        agent_timeout_ms: DEFAULT_AGENT_TIMEOUT_MS,
        rate_limit_wait_ms: DEFAULT_RATE_LIMIT_WAIT_MS,
        safety: config.map(|config| config.safety).unwrap_or_default(),
        ..Limits::default()
    }
}

pub fn default_agent(gate: &Gate) -> Option<&str> {
    gate.repo.config.get("ralph.agent")
}

fn template_of(gate: &Gate, options: &Options) -> Result<String> {
    if let Some(path) = &options.template {
        return require_text(path, "template");
    }
    Ok(match read_text(&checkout(gate).join(prompt::TEMPLATE_FILE))? {
        Some(template) if !template.trim().is_empty() => template,
        _ => prompt::TEMPLATE.to_owned(),
    })
}

pub fn default_reviewer(gate: &Gate) -> Option<String> {
    gate.repo.config.get("ralph.reviewer").map(str::to_owned)
}

/// A spec's agent and model go before those of the command line. Anyone may have written the spec, so
/// it only picks among what this clone knows.
pub fn apply_spec(gate: &Gate, bead: &BeadId, spec: &Spec, settings: &mut Settings) -> Result<()> {
    if let Some(name) = &spec.agent {
        let configured = gate.repo.config.get(&format!("ralph.agents.{}", name.to_lowercase()));
        let Some(agent) = configured.or(agent::preset(name).map(Adapter::name)) else {
            bail!(
                Code::SpecInvalid
                    .because(format!("the spec of {bead} asks for the agent `{name}`, which is not known here"))
                    .hint(format!("name one of {}, or define it with `git config ralph.agents.{name} COMMAND`", agent::preset_names()))
            );
        };
        // A model that was given for another program would mean nothing to this one.
        if settings.agent != agent {
            settings.model = None;
        }
        agent.clone_into(&mut settings.agent);
    }
    settings.model = spec.model.clone().or(settings.model.take());
    Ok(())
}

fn agent_of(gate: &Gate, spec: &Spec, options: &Options) -> Result<String> {
    let agent = options.agent.as_deref().or(default_agent(gate)).or(spec.agent.as_deref());
    Ok(agent.map(str::to_owned).ok_or_else(|| {
        Code::Usage.because("there is no agent to run").hint(format!(
            "give --agent a shell command or one of {}, or set a default with `git config ralph.agent COMMAND`",
            agent::preset_names()
        ))
    })?)
}

/// The task as a spec gives it.
pub fn task_in(spec: &Spec) -> Option<&String> {
    Some(&spec.body).filter(|body| !body.trim().is_empty()).or(spec.title.as_ref())
}

/// The task, and the file that it came from unless that was a pipe.
fn task_of(
    gate: &Gate,
    bead: &BeadId,
    config: Option<&LoopConfig>,
    spec: Option<&Spec>,
    options: &Options,
) -> Result<(String, Option<PathBuf>)> {
    let from_file = |path: &Path| {
        let file =
            path.canonicalize().ok().filter(|file| file.is_file() && file.to_str().is_some());
        Ok((require_text(path, "prompt")?, file))
    };
    if let Some(path) = &options.prompt_file {
        return from_file(path);
    }
    let said = |text: &&String| !text.trim().is_empty();
    let of_spec = spec.and_then(task_in);
    if options.prompt.is_none()
        && let Some(config) = config
        && let Some(path) = config.task_file(&checkout(gate), of_spec.is_some())
    {
        return from_file(&path);
    }
    let Some(task) = options.prompt.as_ref().or(of_spec).filter(said) else {
        let edit = format!("git ralph spec edit {}", quote(bead));
        bail!(
            Code::Usage
                .because(format!("there is no prompt: nothing describes the task of {bead}"))
                .hint(format!(
                    "add --prompt TEXT, or write the task below the front matter with `{edit}`"
                ))
        );
    };
    Ok((task.clone(), None))
}

pub fn title_of(task: &str) -> String {
    let first = task.lines().find(|line| line.chars().any(char::is_alphanumeric));
    text::cut(&text::one_line(first.unwrap_or(task).trim_start_matches('#')), 72)
}

/// Without criteria of the bead's own, only a promise can tell that the task is done.
fn promise_of(spec: &Spec, own: Option<&LoopConfig>, options: &Options) -> Result<Option<String>> {
    let promise = (options.promise.as_deref())
        .or(own.and_then(|own| own.completion_promise.as_deref()))
        .or(spec.completion_promise.as_deref())
        .map(|text| text::one_line(&text.replace("<promise>", "").replace("</promise>", "")))
        .filter(|promise| !promise.is_empty());
    if promise.as_ref().is_some_and(|promise| promise == BLOCKED || promise.len() > 500) {
        bail!(
            Code::Usage
                .because("the completion promise cannot be BLOCKED, or longer than 500 bytes")
                .hint("choose a short phrase, such as COMPLETE")
        );
    }
    let needed = own.is_some() || spec.criteria.is_empty();
    Ok(promise.or_else(|| needed.then(|| DEFAULT_PROMISE.to_owned())))
}

/// The bead's own spec, and after its criteria those that only the config has.
pub fn combine(mut spec: Spec, of_config: Vec<Criterion>) -> Spec {
    for mut criterion in of_config {
        let same = |other: &Criterion| {
            (&other.command, other.severity, &other.cwd)
                == (&criterion.command, criterion.severity, &None)
        };
        if !spec.criteria.iter().any(same) {
            while spec.criteria.iter().any(|other| other.name == criterion.name) {
                criterion.name += " (config)";
            }
            spec.criteria.push(criterion);
        }
    }
    spec
}
