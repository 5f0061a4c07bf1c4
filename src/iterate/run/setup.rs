//! Works out a new loop's inputs from the command line, the spec and the config. It writes nothing.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::bail;
use serde_json::json;

use super::options::Options;
use super::prompt;
use crate::agent::{self, BLOCKED};
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::gate::arrival::lookup;
use crate::gate::bead::branch::{self, parse_id};
use crate::gate::bead::specs;
use crate::gate::policy;
use crate::iterate::config::{self, LoopConfig};
use crate::iterate::plan::{Checklist, Plans, Prp};
use crate::iterate::state::inputs::{Address, FrozenInputs};
use crate::iterate::state::{self, Limits, State};
use crate::model::{BeadId, Oid, StoredSpec};
use crate::spec::{self, Spec};
use crate::text::{self, quote};

const DEFAULT_ITERATIONS: u32 = 50;
const DEFAULT_PROMISE: &str = "COMPLETE";
const DEFAULT_AGENT_TIMEOUT_MS: u64 = 30 * 60 * 1000;
const DEFAULT_RATE_LIMIT_WAIT_MS: u64 = 60 * 1000;
/// The front matter key that marks a spec as generated from the config, so we may overwrite it.
const GENERATED: &str = "generated_from";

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

fn invalid(problem: &str) -> Failure {
    Code::ConfigInvalid
        .because(format!("{}: {problem}", config::FILE))
        .hint("fix the file, then run the command again")
}

pub fn read_config(gate: &Gate) -> Result<Option<LoopConfig>> {
    let Some(bytes) = read(&checkout(gate).join(config::FILE))? else { return Ok(None) };
    Ok(Some(LoopConfig::parse(&bytes).map_err(|problem| invalid(&problem))?))
}

/// The bead of a loop that runs from the config alone.
pub fn configured_bead(config: Option<&LoopConfig>) -> Result<BeadId> {
    let Some(config) = config else {
        bail!(
            Code::Usage
                .because(format!("no bead is named, and there is no {}", config::FILE))
                .hint("run `git ralph loop start BEAD --agent COMMAND`")
        );
    };
    let id = config.loop_id.as_deref().ok_or_else(|| invalid("`loop_id` must name the bead"))?;
    Ok(parse_id(id).map_err(|error| invalid(&format!("`loop_id`: {error}")))?)
}

/// The config, if it describes this bead's loop.
pub fn config_of<'a>(config: Option<&'a LoopConfig>, bead: &BeadId) -> Option<&'a LoopConfig> {
    config.filter(|config| configured_bead(Some(config)).is_ok_and(|id| id == *bead))
}

pub fn draft(
    gate: &Gate,
    bead: &BeadId,
    config: Option<&LoopConfig>,
    options: &Options,
) -> Result<Draft> {
    let own = config_of(config, bead);
    let policy = policy::load(&gate.repo)?;
    let target = policy::destination(&gate.repo, &policy, None)?;
    let branch = branch::find(&gate.repo, bead)?
        .map(|_| branch::require(&gate.repo, &policy, bead))
        .transpose()?;
    let Some(from) = branch.map(|branch| branch.tip).or(policy.tip) else {
        bail!(Code::TargetNotFound.because(format!("{target} has no commits")).hint("make one"));
    };
    let agent = agent_of(gate, options)?;
    let stored = lookup::raw_spec(gate, bead)?.map(|raw| raw.parse(bead)).transpose()?;
    if stored.is_none() && gate.store.bead(bead)?.had_spec {
        bail!(specs::not_found(bead));
    }
    let written = stored.as_ref().filter(|stored| own.is_none() || !is_generated(stored));
    let (task, task_file) = task_of(gate, bead, own, written.map(|stored| &stored.spec), options)?;
    let configured = own.map(|config| spec_of(config, bead)).transpose()?.flatten();
    let spec = combine(written, configured.as_ref());
    let mut warnings = Vec::new();
    if written.is_some_and(|written| spec.criteria.len() > written.spec.criteria.len()) {
        warnings.push(format!("the commands in {} judge this loop only; a later `git ralph merge` goes by the spec of {bead}", config::FILE));
    }
    let generated = configured.filter(|_| written.is_none());
    let promise = promise_of(&spec, own, options)?;
    let mut state = State {
        bead: bead.to_owned(),
        title: spec.title.clone().unwrap_or_else(|| title_of(&task)),
        target,
        agent,
        needs_signal: promise.is_some()
            && (spec.criteria.is_empty() || !own.is_some_and(|own| own.complete_on_tests_pass)),
        limits: Limits {
            max_iterations: (own.and_then(|own| own.max_iterations).or(spec.max_iterations))
                .unwrap_or(DEFAULT_ITERATIONS),
            agent_timeout_ms: DEFAULT_AGENT_TIMEOUT_MS,
            rate_limit_wait_ms: DEFAULT_RATE_LIMIT_WAIT_MS,
            safety: config.map(|config| config.safety).unwrap_or_default(),
            ..Limits::default()
        },
        started_at: state::now(),
        ..State::default()
    };
    options.apply(&mut state);
    let inputs = FrozenInputs {
        task,
        task_file,
        template: match &options.template {
            Some(path) => require_text(path, "template")?,
            None => read_text(&checkout(gate).join(prompt::TEMPLATE_FILE))?
                .filter(|template| !template.trim().is_empty())
                .unwrap_or_else(|| prompt::TEMPLATE.to_owned()),
        },
        promise,
        spec,
        spec_text: generated.as_ref().or(stored.as_ref()).map(|stored| stored.text.clone()),
        plans: own.map(|own| plans_of(gate, own, &from)).transpose()?.unwrap_or_default(),
        archon: own.and_then(address_of),
        task_id: own.and_then(|own| own.archon_task_id.clone()).unwrap_or_else(|| bead.to_string()),
        copied: Vec::new(),
    };
    warnings.extend(inputs.plans.prp.iter().flat_map(Prp::warnings));
    Ok(Draft { inputs, state, generated, from, warnings })
}

fn address_of(config: &LoopConfig) -> Option<Address> {
    Some(Address {
        url: None,
        project_id: config.archon_project_id.clone()?,
        task_id: config.archon_task_id.clone(),
        document_id: config.archon_doc_id.clone(),
        harness: config.harness,
    })
}

fn agent_of(gate: &Gate, options: &Options) -> Result<String> {
    let agent = options.agent.as_deref().or(gate.repo.config.get("ralph.agent"));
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
    if let Some(config) = config.filter(|_| options.prompt.is_none()) {
        let named = config.prompt_file.as_deref().map(|path| path.replace('\\', "/"));
        let path = checkout(gate).join(named.as_deref().unwrap_or(config::DEFAULT_PROMPT_FILE));
        if named.is_some() || path.exists() || of_spec.is_none() {
            return from_file(&path);
        }
    }
    Ok(options.prompt.as_ref().or(of_spec).filter(said).map(|task| (task.clone(), None)).ok_or_else(|| {
        Code::Usage.because(format!("there is no prompt: nothing describes the task of {bead}")).hint(
            format!(
                "add --prompt TEXT, or write the task below the front matter with `git ralph spec edit {}`",
                quote(bead)
            ),
        )
    })?)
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

fn is_generated(stored: &StoredSpec) -> bool {
    stored.text.starts_with(&format!("---\n{GENERATED}: {}\n", config::FILE))
}

/// The config's commands as a spec, which also puts them through the checks of one.
fn spec_of(config: &LoopConfig, bead: &BeadId) -> Result<Option<StoredSpec>> {
    if config.criteria.is_empty() {
        return Ok(None);
    }
    let criteria: Vec<_> = (config.criteria.iter())
        .map(|one| json!({"type": one.kind, "command": one.command, "severity": one.severity}))
        .collect();
    let front = json!({GENERATED: config::FILE, "ralph_spec": {"acceptance_criteria": criteria}});
    let text = format!("---\n{}---\n", serde_yaml::to_string(&front)?);
    let refuse = |problem: spec::Problem| invalid(&format!("in `validation`, {}", problem.message));
    Ok(Some(StoredSpec::parse(text.as_bytes(), Some(bead)).map_err(refuse)?))
}

/// The bead's own spec, and after its criteria those that only the config has.
fn combine(written: Option<&StoredSpec>, configured: Option<&StoredSpec>) -> Spec {
    let mut spec = written.map(|stored| stored.spec.clone()).unwrap_or_default();
    for mut criterion in configured.into_iter().flat_map(|stored| stored.spec.criteria.clone()) {
        let same = |other: &spec::Criterion| {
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

fn plans_of(gate: &Gate, config: &LoopConfig, from: &Oid) -> Result<Plans> {
    Ok(Plans {
        checklist: committed(gate, config.checklist_path.as_deref(), from, Checklist::parse)?,
        prp: committed(gate, config.plan_path.as_deref(), from, Prp::parse)?,
    })
}

/// A plan as the agent will find it in its worktree.
fn committed<T>(
    gate: &Gate,
    written: Option<&str>,
    from: &Oid,
    parse: fn(&str, &[u8]) -> Result<T, &'static str>,
) -> Result<Option<T>> {
    let Some(written) = written.map(|path| path.replace('\\', "/")) else { return Ok(None) };
    let inside = Path::new(&written).strip_prefix(checkout(gate)).ok().and_then(Path::to_str);
    let parts = inside.unwrap_or(&written).split('/').filter(|part| !["", "."].contains(part));
    let path = parts.collect::<Vec<_>>().join("/");
    let Some(bytes) = gate.repo.file_at(from, &path)? else {
        bail!(invalid(&format!("{path} is not committed where the bead starts")).hint(
            "commit it there, since the agent works in a worktree of its own, or fix the path"
        ));
    };
    let parsed = match bytes.len() {
        ..=spec::MAX_BYTES if text::is_editable(&bytes) => parse(&path, &bytes),
        ..=spec::MAX_BYTES => Err("is not UTF-8 text; save the file as UTF-8"),
        _ => Err("is larger than the limit of 1 MiB"),
    };
    Ok(Some(parsed.map_err(|problem| invalid(&format!("{path} {problem}")))?))
}
