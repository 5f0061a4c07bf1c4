//! Taking a bead's work back: by a revert if it has landed, else by setting its branch aside.

use std::collections::{BTreeSet, HashSet};

use anyhow::bail;
use schemars::JsonSchema;
use serde::Serialize;

use super::cleanup::{self, Fate};
use super::target::{Advance, Target};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::arrival::reverts;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::{branch, records};
use crate::gate::engine::{Job, Options, judge};
use crate::gate::landed::lasting;
use crate::gate::landed::standing::{self, Bead, Standing};
use crate::gate::policy;
use crate::git::{Authorship, Branch, Merged};
use crate::model::{BeadId, EventKind, Observer, Oid, ProgressOnly, Reason, Refusal, id_of};
use crate::spec::Config;
use crate::store::{Guarded, Landing};
use crate::text::{self, quote};

const DROPPED: &str = "refs/ralph/dropped/";

#[derive(Serialize, JsonSchema)]
pub struct UndoReport {
    pub beads: Vec<Undone>,
}

#[derive(Serialize, JsonSchema)]
pub struct Undone {
    pub bead: BeadId,
    /// It was not named, but built on one that was, and is planned again.
    pub replanned: bool,
    /// Where the target went, if the bead had landed.
    pub revert: Option<Oid>,
    /// The ref that keeps the tip of its branch, if it had one.
    pub kept: Option<String>,
}

/// It checks everything before it changes anything.
pub fn beads(gate: &Gate, named: &[BeadId], observer: &dyn Observer) -> Result<UndoReport> {
    let repo = &gate.repo;
    let name = policy::destination(repo, &policy::load(repo)?, None)?;
    let target =
        Target::take(gate, name.clone(), gate.store.lock(Guarded::Turn(&name))?, observer)?;
    let (policy, receiver) = policy::load_with_receiver(repo, Some(&name))?;
    let config = receiver.config(repo)?;
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    let all = standing::of_all(&survey)?;
    let asked = standing::of_named(&survey, named)?;
    let mut landings = Vec::new();
    for bead in &asked {
        landings.extend(landings_of(&survey, bead)?);
    }
    require_no_landed_dependent(gate, &all, named, &landings)?;
    let above = built_on(&survey, &all, &asked)?;
    for branch in asked.iter().chain(above.iter().copied()).filter_map(local_branch) {
        require_idle(gate, branch)?;
    }

    let revert = (!landings.is_empty())
        .then(|| revert(gate, &target, &config, landings, observer))
        .transpose()?;
    drop_all(gate, &asked, above, revert.as_ref(), &config, observer)
}

/// The same for those of the beads that `target` does not hold. It reverts nothing.
pub fn unlanded(
    gate: &Gate,
    target: &str,
    named: &[BeadId],
    observer: &dyn Observer,
) -> Result<UndoReport> {
    let (policy, receiver) = policy::load_with_receiver(&gate.repo, Some(target))?;
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    let all = standing::of_all(&survey)?;
    let mut asked = standing::of_named(&survey, named)?;
    asked.retain(|bead| !matches!(bead.standing, Standing::Landed(..) | Standing::Undone));
    let above = built_on(&survey, &all, &asked)?;
    for branch in asked.iter().chain(above.iter().copied()).filter_map(local_branch) {
        require_idle(gate, branch)?;
    }
    drop_all(gate, &asked, above, None, &receiver.config(&gate.repo)?, observer)
}

/// The beads `above` are planned again.
fn drop_all(
    gate: &Gate,
    asked: &[Bead],
    above: Vec<&Bead>,
    revert: Option<&Oid>,
    config: &Config,
    observer: &dyn Observer,
) -> Result<UndoReport> {
    let mut report = UndoReport { beads: Vec::new() };
    for bead in asked.iter().chain(above) {
        let replanned = asked.iter().all(|other| other.id != bead.id);
        // First, so that after a kill no run takes the bead for one that is yet to be done.
        gate.store.update_bead(&bead.id, |record| {
            record.is_undone = !replanned;
            record.approvals.clear();
            (record.last_verdict, record.held, record.refusal) = (None, None, None);
            (record.of_loop, record.wording, record.broken) = (None, None, None);
        })?;
        let kept = local_branch(bead)
            .map(|branch| set_aside(gate, branch, config, observer))
            .transpose()?;
        let revert = revert.cloned().filter(|_| bead.standing.is_on_target() && !replanned);
        let undo = EventKind::Undo { revert: revert.clone(), kept: kept.clone() };
        gate.store.record(&undo.of(std::slice::from_ref(&bead.id)))?;
        report.beads.push(Undone { bead: bead.id.clone(), replanned, revert, kept });
    }
    Ok(report)
}

fn local_branch(bead: &Bead) -> Option<&Branch> {
    bead.branch.as_ref().filter(|branch| branch.remote.is_none())
}

/// Each landing of the bead that the target still holds. A bead that was opened again has several.
fn landings_of(survey: &Survey<'_>, bead: &Bead) -> Result<Vec<Landing>> {
    let Gate { repo, store } = survey.gate;
    let id = &bead.id;
    let latest = match &bead.standing {
        Standing::Landed(landing, _) | Standing::Reopened(landing) => landing,
        Standing::Pushed(_) => bail!(
            Code::Usage
                .because(format!("{id} has landed only on the remote"))
                .hint("catch up with `git pull` first")
        ),
        Standing::Planned if survey.sources.bead_note(id)?.is_none() => {
            return branch::require(repo, survey.policy, id).map(|_| Vec::new());
        }
        _ if bead.branch.is_some() => {
            return branch::require(repo, survey.policy, id).map(|_| Vec::new());
        }
        _ => return Ok(Vec::new()),
    };
    if latest.base == latest.commit
        || !repo.has_commit(&latest.commit)
        || !repo.has_commit(&latest.base)
    {
        bail!(
            Code::Usage
                .because(format!("it is not known which commits brought {id}"))
                .hint("take its work back with `git revert`")
        );
    }
    let mut found = vec![latest.clone()];
    for event in store.history()?.into_iter().filter(|event| event.beads.contains(id)) {
        if let EventKind::Landing { tip, .. } = event.kind
            && let Some(earlier) = records::landing_of_tip(store, &tip)
            && !found.contains(&earlier)
            && survey.receiver_has(&earlier.commit).unwrap_or(false)
            && reverts::find(repo, survey.receiver.require_base()?, &[&earlier])?[0].is_none()
        {
            found.push(earlier);
        }
    }
    Ok(found)
}

fn require_no_landed_dependent(
    gate: &Gate,
    all: &[Bead],
    named: &[BeadId],
    landings: &[Landing],
) -> Result<()> {
    let mut others = Vec::new();
    for Bead { id, standing, .. } in all.iter().filter(|bead| !named.contains(&bead.id)) {
        let (Standing::Landed(landing, _) | Standing::Reopened(landing)) = standing else {
            continue;
        };
        let spec = lasting::spec(gate, id, landing)
            .ok()
            .flatten()
            .map(|stored| stored.spec)
            .unwrap_or_default();
        // A stack may have landed as one commit, and then goes as one.
        if spec.depends_on.iter().any(|name| named.contains(&id_of(name)))
            || landings
                .iter()
                .any(|undone| (&undone.base, &undone.commit) == (&landing.base, &landing.commit))
        {
            others.push(id.clone());
        }
    }
    if !others.is_empty() {
        let words: Vec<_> = named.iter().chain(&others).map(|bead| quote(bead)).collect();
        bail!(
            Code::Usage
                .because(format!(
                    "landed work builds on {}, or came in one commit with it: {}",
                    text::some_of(named),
                    text::some_of(&others)
                ))
                .hint(format!("undo that too, with `git ralph undo {}`", words.join(" ")))
        );
    }
    Ok(())
}

/// The unlanded beads with a branch that are stacked on the `asked` ones, or depend on them.
fn built_on<'b>(survey: &Survey<'_>, all: &'b [Bead], asked: &[Bead]) -> Result<Vec<&'b Bead>> {
    let mut gone: BTreeSet<&BeadId> = asked.iter().map(|bead| &bead.id).collect();
    let mut commits = Vec::new();
    for branch in asked.iter().filter_map(local_branch) {
        commits.extend(survey.lineage(branch)?.own);
    }
    let stacked: HashSet<&Branch> = survey.branches_above(&commits.iter().collect()).collect();
    let mut open = Vec::new();
    for bead in all.iter().filter(|bead| matches!(bead.standing, Standing::Open | Standing::Empty))
    {
        let Some(branch) = local_branch(bead) else { continue };
        let stored = survey.spec_of(&survey.lineage(branch)?).ok().flatten();
        open.push((
            bead,
            stacked.contains(branch),
            stored.map(|stored| stored.spec.depends_on).unwrap_or_default(),
        ));
    }
    let mut found = Vec::new();
    while let Some((bead, ..)) = open.iter().find(|(bead, is_stacked, depends_on)| {
        !gone.contains(&bead.id)
            && (*is_stacked || depends_on.iter().any(|name| gone.contains(&id_of(name))))
    }) {
        gone.insert(&bead.id);
        found.push(*bead);
    }
    Ok(found)
}

fn require_idle(gate: &Gate, branch: &Branch) -> Result<()> {
    let bead = id_of(&branch.name);
    if branch::has_live_loop(&gate.store, &bead) {
        let cancel = format!("end it with `git ralph loop cancel {}`", quote(&bead));
        bail!(Code::LoopRunning.because(format!("a loop is running on {bead}")).hint(cancel));
    }
    let Some(worktree) = gate.repo.worktree_of(&branch.name)? else { return Ok(()) };
    if worktree.is_main {
        let cause = format!("{bead} is checked out in the main worktree");
        bail!(Code::LocalChanges.because(cause).hint("leave it with `git switch`"));
    }
    let edits = cleanup::unsaved_in(gate, &bead, &worktree)?;
    if !edits.is_empty() {
        bail!(
            Code::LocalChanges
                .because(format!(
                    "the worktree of {bead} has uncommitted changes: {}",
                    text::some_of(&edits)
                ))
                .hint("commit them, so that they are kept with its tip, or remove them")
        );
    }
    Ok(())
}

/// Makes a commit for each landing, the latest first. The result must pass the repository's commands.
fn revert(
    gate: &Gate,
    target: &Target<'_>,
    config: &Config,
    mut landings: Vec<Landing>,
    observer: &dyn Observer,
) -> Result<Oid> {
    let repo = &gate.repo;
    let footing = target.footing(None)?;
    let oldest = repo.common_ancestor(landings.iter().map(|landing| &landing.base).collect())?;
    let graph = repo.graph([&footing.base], oldest.as_slice())?;
    landings.sort_by_key(|landing| graph.position(&landing.commit));
    landings.dedup_by(|one, other| one.commit == other.commit);
    let mut commit = footing.base.clone();
    for landing in &landings {
        let tree = match repo.revert([&landing.base, &landing.commit], &commit)? {
            Merged::Clean(tree) => tree,
            Merged::Conflict(paths) => bail!(
                Code::Conflict
                    .because(format!(
                        "later work has changed the same lines of {}",
                        text::some_of(&paths)
                    ))
                    .hint(format!(
                        "undo that work too, or resolve it by hand with `git revert {}`",
                        landing.commit.short()
                    ))
            ),
        };
        let message = repo.commit(&landing.commit)?.message;
        let subject = message.lines().next().unwrap_or_default();
        let message = format!("Revert \"{subject}\"\n\nThis reverts commit {}.\n", landing.commit);
        commit = repo.commit_tree(&tree, &[commit], &message, Authorship::User)?;
    }
    let base = Some(&footing.base);
    let options = Options::default();
    let job = Job { commit: &commit, base, branch: &target.name, config, subjects: &[], options };
    let verdict = judge::commit(gate, job, &ProgressOnly(observer))?;
    let Some(passed) = verdict.pass() else {
        bail!(
            Code::NotVerified
                .because(format!(
                    "nothing was undone, since without that work {} fails {}",
                    target.name,
                    Refusal::by_verdict(Reason::Failed, &verdict).cause
                ))
                .hint(format!(
                    "see why with `git ralph log --run {}`, and name the beads that need it too",
                    verdict.run
                ))
        );
    };
    if target.advance(&passed, &footing, &[], observer)? == Advance::Overtaken {
        bail!(
            Code::TargetBusy
                .because(format!("{} moved meanwhile", target.name))
                .hint("undo it again")
        );
    }
    Ok(commit)
}

/// Removes the branch and its worktree, and returns the ref that keeps its tip.
fn set_aside(
    gate: &Gate,
    branch: &Branch,
    config: &Config,
    observer: &dyn Observer,
) -> Result<String> {
    let repo = &gate.repo;
    let mut name = format!("{DROPPED}{}", id_of(&branch.name));
    if repo.resolve(&name)?.is_some_and(|earlier| earlier != branch.tip) {
        name += &format!("-{}", branch.tip.short());
    }
    repo.update_ref(&name, &branch.tip, repo.resolve(&name)?.as_ref(), "ralph undo")?;
    if let Fate::Kept(why) = cleanup::remove_bead(gate, branch, config, observer)? {
        bail!(
            Code::LocalChanges
                .because(format!("{} cannot be removed: {why}", branch.name))
                .hint("undo it again")
        );
    }
    Ok(name)
}
