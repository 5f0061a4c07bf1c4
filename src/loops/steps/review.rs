//! One run of the reviewer, in a copy of the work that is thrown away.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::agent_run::{self, Assignment};
use super::base::Base;
use super::context::LoopContext;
use super::{preparation, prompt};
use crate::agent::Reply;
use crate::agent::answers::{self, Finding};
use crate::agent::role::Role;
use crate::error::{Context as _, Result};
use crate::gate::bead::approvals::{self, SignOff};
use crate::gate::engine::{holds, stack};
use crate::gate::worktree::copied::CopiedFiles;
use crate::gate::worktree::warm;
use crate::git::{Authorship, PrivateGit, remove_all};
use crate::loops::state::State;
use crate::loops::state::record::Findings;
use crate::loops::state::review::Answer;
use crate::model::{Cause, Oid, PROOF};
use crate::spec::{By, Config, Criterion};
use crate::store::{Record, write_atomically};
use crate::{project, text};

pub const TEMPLATE: &str = include_str!("../../../templates/review.md");
pub const TEMPLATE_FILE: &str = ".ralph/prompts/review.md";
/// How much of the diff the prompt holds, in characters.
const MAX_DIFF: usize = 100_000;

#[derive(Default, Serialize)]
struct Context<'a> {
    bead: &'a str,
    title: &'a str,
    task: &'a str,
    target: &'a str,
    guidance: Vec<String>,
    checks: Vec<&'a str>,
    commands: Vec<&'a str>,
    findings: Vec<String>,
    diff: String,
    diff_is_cut: bool,
}

/// Fails for a template that cannot be used.
pub fn try_template(template: &str) -> Result<()> {
    prompt::render(template, &Context::default()).map(drop)
}

/// A criterion that awaits the reviewer, else the one check that stands in for a proof.
fn checks(cx: &LoopContext<'_>, config: &Config, findings: &Findings) -> Vec<Criterion> {
    let all = config.criteria.iter().chain(&cx.inputs.spec.criteria);
    let mut checks: Vec<Criterion> = all
        .filter(|it| it.is_for_reviewer() && findings.for_reviewer.contains(&it.name))
        .cloned()
        .collect();
    if checks.is_empty() {
        checks.push(holds::proof(&cx.inputs.spec));
    }
    checks
}

/// The reviewer's reply, and its answers. What it finds met is approved.
pub fn run(
    cx: &LoopContext<'_>,
    state: &State,
    cap_usd: Option<f64>,
) -> Result<(Reply, Vec<Answer>)> {
    let reviewer = cx.settings.reviewer().context("there is no reviewer")?;
    let findings = state.progress.findings.as_ref().context("there is nothing to review")?;
    let (_, config) = cx.target()?;
    let tip = cx.tip()?;
    let checks = checks(cx, &config, findings);
    let [base, work] = range(cx, &tip)?;
    let prompt = write_prompt(cx, &config, findings, &checks, [&base, &work])?;

    let folder = copy_of(&cx.settings.worktree);
    let output = furnish(cx, &config, &folder, [&base, &work]).and_then(|git| {
        let assignment = Assignment {
            agent: reviewer,
            role: Role::Review(checks.len()),
            dir: &folder,
            writable: vec![git.dir],
            iteration: state.progress.iteration,
            cap_usd,
        };
        agent_run::call(cx, state, &config, assignment)
    });
    remove_all(&folder).ok();
    let output = output?;
    let reply = Reply::read(&output, &prompt, None);
    // What a crash left may be a first thought.
    let message = if reply.is_cut_short { "" } else { output.message() };
    let mut answers = Vec::new();
    let mut criteria = Vec::new();
    for (criterion, said) in checks.iter().zip(answers::read(message, &prompt, checks.len())) {
        let (finding, words) = said.unzip();
        criteria.extend((finding == Some(Finding::Met)).then(|| criterion.clone()));
        let check = text::one_line(criterion.check.as_deref().unwrap_or_default());
        answers.push(Answer { check, finding, words: words.unwrap_or_default() });
    }
    // Work that meets all its checks needs no proof.
    if criteria.len() == checks.len()
        && checks[0].name != PROOF
        && findings.for_reviewer.iter().any(|name| name == PROOF)
    {
        criteria.push(holds::proof(&cx.inputs.spec));
    }
    approvals::approve(cx.gate, &SignOff { bead: cx.bead.clone(), tip, criteria }, By::Reviewer)?;
    Ok((reply, answers))
}

/// No bead's worktree can have this name.
fn copy_of(worktree: &Path) -> PathBuf {
    let mut name = worktree.as_os_str().to_owned();
    name.push("~review");
    name.into()
}

/// The bead's base, and its work as one commit on that. The agent's commits hold its claims.
fn range(cx: &LoopContext<'_>, tip: &Oid) -> Result<[Oid; 2]> {
    let repo = &cx.gate.repo;
    let base = Base::of(cx)?;
    let merged = match base.commit(cx, Authorship::Scratch)? {
        Some(commit) => stack::with_tip(cx.gate, &commit, tip)?.map(|work| (commit, work)),
        None => None,
    };
    let (base, work) = match merged {
        Some(both) => both,
        None => {
            (base.fork(cx)?.context("the bead shares no history with the target")?, tip.clone())
        }
    };
    let parents = std::slice::from_ref(&base);
    let work = repo.commit_tree(
        &repo.tree_of(&work)?,
        parents,
        "The work under review\n",
        Authorship::Scratch,
    )?;
    Ok([base, work])
}

fn furnish(
    cx: &LoopContext<'_>,
    config: &Config,
    folder: &Path,
    [base, work]: [&Oid; 2],
) -> Result<PrivateGit> {
    let repo = &cx.gate.repo;
    if folder.exists() {
        remove_all(folder)?;
    }
    let dir = cx.folder.path(Record::ReviewGit);
    let settings = &cx.settings;
    let git = PrivateGit::create(
        repo,
        &dir,
        &settings.worktree,
        (&settings.branch, work),
        (&settings.target, base),
    )?;
    let git = git.check_out_in(folder)?;
    CopiedFiles::find(repo, config, Some(base))?.place(repo, folder, work)?;
    let config = project::with_setup(repo, work, config)?;
    warm::cargo_builds(cx.gate, folder, &config);
    if config.setup.is_some() {
        preparation::run_setup(cx, folder, &config, base)?;
    }
    Ok(git)
}

fn write_prompt(
    cx: &LoopContext<'_>,
    config: &Config,
    findings: &Findings,
    checks: &[Criterion],
    range: [&Oid; 2],
) -> Result<String> {
    let diff = text::plain(&cx.gate.repo.patch(range, &[], false)?);
    let mut found = findings.holds();
    found.retain(|hold| {
        !matches!(hold.cause, Cause::NeedsReview | Cause::NeedsSignOff | Cause::OnHold)
    });
    let criteria = config.criteria.iter().chain(&cx.inputs.spec.criteria);
    let context = Context {
        bead: &cx.bead,
        title: &cx.settings.title,
        task: cx.inputs.task.trim(),
        target: &cx.settings.target,
        guidance: cx.folder.guidance()?.notes.into_iter().map(|note| note.text).collect(),
        checks: checks
            .iter()
            .filter_map(|criterion| criterion.check.as_deref())
            .map(str::trim)
            .collect(),
        commands: criteria.filter_map(|criterion| criterion.command.as_deref()).collect(),
        findings: found.into_iter().map(|hold| hold.why).collect(),
        diff_is_cut: diff.chars().count() > MAX_DIFF,
        diff: text::cut(&diff, MAX_DIFF),
    };
    let prompt =
        prompt::render(cx.inputs.review_template.as_deref().unwrap_or(TEMPLATE), &context)?;
    write_atomically(&cx.folder.prompt_file(), prompt.as_bytes(), 0o666)?;
    Ok(prompt)
}
