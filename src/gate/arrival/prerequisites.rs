//! Whether the target holds a bead's work, however it got there, and so what other beads wait for.

use std::collections::{HashMap, HashSet};

use super::standing::{self, in_history};
use super::survey::Survey;
use crate::error::{Code, Failure, Result};
use crate::gate::bead::{branch, specs};
use crate::git::{Authorship, Branch, Moved};
use crate::model::schedule::Task;
use crate::model::{BeadId, Observer, Oid, StoredSpec, id_of};
use crate::store::Landing;
use crate::text::{self, quote};

/// Leaves each task waiting only for the prerequisites that are not met. Those that name no bead
/// are taken out too, and returned as errors.
pub fn resolve(survey: &Survey<'_>, tasks: &mut [Task]) -> Result<Vec<Failure>> {
    let names: HashSet<BeadId> = tasks.iter().flat_map(|task| task.waits_for.clone()).collect();
    let met = held(survey, names.iter())?;
    let own: HashSet<&BeadId> = tasks.iter().map(|task| &task.bead).collect();
    let mut unmet = HashSet::new();
    for name in names.difference(&met) {
        if own.contains(name) || is_known(survey, name)? {
            unmet.insert(name);
        }
    }
    let mut unknown = Vec::new();
    for Task { bead, waits_for, .. } in tasks {
        let others = waits_for.extract_if(.., |name| !unmet.contains(name));
        unknown.extend(others.filter(|name| !met.contains(name)).map(|name| {
            Code::BeadNotFound
                .because(format!("{bead} depends on `{name}`, which is not a known bead"))
                .hint(format!(
                    "fix the name with `git ralph spec edit {}`, or fetch the spec with `git ralph sync`",
                    quote(bead)
                ))
        }));
    }
    Ok(unknown)
}

/// The same, where an unknown name only warns.
pub fn resolve_or_warn(
    survey: &Survey<'_>,
    tasks: &mut [Task],
    observer: &dyn Observer,
) -> Result<()> {
    resolve(survey, tasks)?.iter().for_each(|unknown| observer.warn(&unknown.message));
    Ok(())
}

/// Why a bead cannot start or land yet.
pub fn waiting(bead: &BeadId, waits_for: &[BeadId]) -> Failure {
    Code::Waiting.because(format!("{bead} waits for {} to land", text::some_of(waits_for))).hint(
        format!(
            "land what it waits for first, or change `depends_on` with `git ralph spec edit {}`",
            quote(bead)
        ),
    )
}

fn is_known(survey: &Survey<'_>, name: &BeadId) -> Result<bool> {
    Ok(branch::parse_id(name).is_ok()
        && (!matches!(branch::find(&survey.gate.repo, name), Ok(None))
            || survey.sources.bead_note(name)?.is_some()
            || survey.gate.store.bead(name).map_or(true, |record| record.landing.is_some())))
}

/// The specs that are not known ever to have had a branch, by name, with `x-2` before `x-10`.
pub fn planned(survey: &Survey<'_>) -> Result<Vec<(BeadId, Result<StoredSpec, Failure>)>> {
    let with_branch: HashSet<BeadId> = survey.branches.iter().map(|it| id_of(&it.name)).collect();
    let mut beads = specs::noted_beads(&survey.gate.repo)?;
    beads.retain(|bead| {
        // A name that came with `sync` may be anything.
        !with_branch.contains(bead)
            && branch::parse_id(bead).is_ok_and(|id| id == *bead)
            && survey.gate.store.bead(bead).is_ok_and(|record| {
                !record.had_branch && record.landing.is_none() && record.last_verdict.is_none()
            })
    });
    let done = held(survey, beads.iter())?;
    beads.retain(|bead| !done.contains(bead));
    beads.sort_by_cached_key(|bead| {
        let stem = bead.trim_end_matches(|c: char| c.is_ascii_digit());
        (stem.to_owned(), bead.len(), bead.clone())
    });
    let mut planned = Vec::new();
    for bead in beads {
        planned
            .extend(survey.sources.bead_note(&bead)?.map(|raw| (bead.clone(), raw.parse(&bead))));
    }
    Ok(planned)
}

/// Those of `beads` whose work the receiver holds, and has not reverted.
pub fn held<'b>(
    survey: &Survey<'_>,
    beads: impl Iterator<Item = &'b BeadId>,
) -> Result<HashSet<BeadId>> {
    let beads: Vec<&BeadId> = beads.filter(|bead| branch::parse_id(bead).is_ok()).collect();
    let Some(target) = survey.receiver.tip().filter(|_| !beads.is_empty()) else {
        return Ok(HashSet::new());
    };
    let merges = plain_merges(survey)?;
    let mut recorded = Vec::new();
    for bead in beads {
        let mut landings = Vec::from_iter(survey.gate.store.bead(bead).unwrap_or_default().landing);
        landings.extend(survey.shared_landings(bead)?);
        recorded.push((bead, landings));
    }
    let commits = recorded.iter().flat_map(|(_, landings)| landings).map(|it| &it.commit);
    let on_target = in_history(survey, commits)?;
    let mut arrived = Vec::new();
    for (bead, landings) in &recorded {
        let mut found = landings.iter().find(|it| on_target.contains(&it.commit)).cloned();
        for landing in landings {
            if found.is_none() && standing::holds(survey, landing)? {
                found = Some(landing.clone());
            }
        }
        if found.is_none()
            && let Some(tip) = last_work(survey, bead, merges.get(*bead))?
        {
            found = unrecorded_arrival(survey, &tip, target)?;
        }
        arrived.extend(found.map(|landing| ((*bead).clone(), landing)));
    }
    let mut held: HashSet<BeadId> = arrived.iter().map(|(bead, _)| bead.clone()).collect();
    for (bead, _) in standing::reverted(survey, &arrived)? {
        held.remove(&bead);
    }
    Ok(held)
}

/// The commit with which `git merge` last brought each bead, as far as the reflog remembers.
fn plain_merges(survey: &Survey<'_>) -> Result<HashMap<BeadId, Oid>> {
    let repo = &survey.gate.repo;
    let remotes = repo.remotes();
    let bead_of = |name: &str| match name.split_once('/') {
        Some((remote, branch)) if remotes.contains(&remote) => id_of(branch),
        _ => id_of(name),
    };
    let merges = repo.merges_by_name(&survey.receiver.name)?;
    Ok(merges.into_iter().rev().map(|(name, commit)| (bead_of(&name), commit)).collect())
}

/// The last commit that is known to hold the bead's work. `None` if it is not known to have any.
fn last_work(survey: &Survey<'_>, bead: &BeadId, merged: Option<&Oid>) -> Result<Option<Oid>> {
    let repo = &survey.gate.repo;
    match branch::find(repo, bead) {
        Ok(Some(branch)) => Ok(has_work(survey, &branch)?.then_some(branch.tip)),
        Ok(None) if merged.is_some() => Ok(merged.cloned()),
        Ok(None) => {
            let judged = survey.gate.store.bead(bead).unwrap_or_default().last_verdict;
            let had_work =
                |(tip, base): &(Oid, Oid)| matches!(repo.is_ancestor(tip, base), Ok(false));
            Ok(judged.and_then(|it| Some((it.tip, it.base?))).filter(had_work).map(|(tip, _)| tip))
        }
        // Two branches claim the name.
        Err(_) => Ok(None),
    }
}

/// A branch that only followed the target has none, nor has one that was reset to it.
fn has_work(survey: &Survey<'_>, branch: &Branch) -> Result<bool> {
    let repo = &survey.gate.repo;
    if survey.graph.contains(&branch.tip) {
        return Ok(true);
    }
    let reflog = repo.reflog(&branch.reference())?;
    let since_reset = reflog.iter().rposition(|entry| entry.reason == Moved::Reset);
    let Some(reset) = since_reset else { return Ok(!survey.never_committed(branch)?) };
    let is_own = |reason: &Moved| matches!(reason, Moved::Committed | Moved::Applied);
    Ok(match reflog.iter().rposition(|entry| is_own(&entry.reason)) {
        Some(last) => last > reset || repo.is_ancestor(&reflog[last].new, &branch.tip)?,
        None => false,
    })
}

/// A landing for work that reached `target` without the gate: merged, picked or squashed.
fn unrecorded_arrival(survey: &Survey<'_>, tip: &Oid, target: &Oid) -> Result<Option<Landing>> {
    let repo = &survey.gate.repo;
    let from = |base: &Oid| Landing {
        flaky: false,
        tip: tip.clone(),
        spec: None,
        target: survey.receiver.name.clone(),
        base: base.clone(),
        commit: tip.clone(),
    };
    let Some(fork) = repo.merge_base(target, tip)? else { return Ok(None) };
    if fork == *tip {
        return Ok(repo.commit(tip)?.parents.first().map(from));
    }
    let tree = repo.tree_of(tip)?;
    if fork == *target || tree == repo.tree_of(&fork)? {
        return Ok(None);
    }
    // As one commit, the work has the patch of its squash, whatever changed those lines later.
    let squashed =
        repo.commit_tree(&tree, std::slice::from_ref(&fork), "all", Authorship::Scratch)?;
    let landing = from(&fork);
    let is_held = repo.has_patches(target, &fork, &squashed)? || standing::holds(survey, &landing)?;
    Ok(is_held.then_some(landing))
}
