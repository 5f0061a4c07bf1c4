//! Telling a remote which beads have landed, and fetching what other clones have told it.

use std::collections::HashSet;

use super::shared::{SharedLandings, copy_of, note_of};
use crate::context::Gate;
use crate::error::{Code, Failure, Result, contain};
use crate::gate::arrival::absorbed::holds;
use crate::gate::arrival::survey::Survey;
use crate::gate::policy;
use crate::git::{NoteEdit, Notes};
use crate::model::{BeadId, Observer, Oid};
use crate::store::Guarded;
use crate::text;

const REF: &str = "refs/notes/ralph-landings";
/// How often to try when another clone publishes at the same moment.
const TRIES: usize = 4;

/// Fetches the remote's landings, and publishes ours. A failure is only a warning.
pub fn exchange(gate: &Gate, remote: &str, observer: &dyn Observer) -> Result<()> {
    match contain(fetch_and_publish(gate, remote))? {
        Ok(()) | Err(Failure { code: Code::TargetNotFound, .. }) => {}
        Err(Failure { message, detail, .. }) => observer.warn(&format!(
            "the list of landed beads was not shared with {remote}, which `git ralph sync` tries again: {}",
            text::one_line(&detail.unwrap_or(message))
        )),
    }
    Ok(())
}

fn fetch_and_publish(gate: &Gate, remote: &str) -> Result<()> {
    let repo = &gate.repo;
    let copy = copy_of(remote);
    let _lock = gate.store.lock(Guarded::SharedLandings)?;
    let mut theirs = repo.fetch_ref(remote, REF, &copy)?;
    let policy = policy::load(repo)?;
    let receiver = policy::receiver(repo, &policy.target)?;
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    for tries in 1.. {
        let notes = repo.notes_at(theirs.clone())?;
        let edits = additions(&survey, &notes)?;
        if edits.is_empty() {
            break;
        }
        let commit = repo.edit_notes(&notes, &edits, None, "Publish landings")?;
        let Err(error) = repo.push_ref(remote, &commit, REF) else {
            return repo.update_ref(&copy, &commit, repo.resolve(&copy)?.as_ref(), "sync");
        };
        theirs = repo.fetch_ref(remote, REF, &copy)?;
        if theirs == notes.commit || tries == TRIES {
            return Err(error);
        }
    }
    Ok(())
}

/// A line for each of our landings that the target holds, and that `notes` lack.
fn additions(survey: &Survey<'_>, notes: &Notes) -> Result<Vec<NoteEdit>> {
    let repo = &survey.gate.repo;
    let target = survey.receiver.require_base()?;
    let shared = SharedLandings(vec![notes.clone()]);
    let mut landed = Vec::new();
    for record in survey.gate.store.bead_records() {
        let (bead, Some(ours)) = (BeadId::from(record.bead), record.landing) else { continue };
        let mut theirs = shared.of(repo, &survey.receiver.name, &bead)?;
        theirs.retain(|theirs| theirs.tip == ours.tip);
        landed.push((bead, ours, theirs));
    }
    let all = landed.iter().flat_map(|(_, ours, theirs)| theirs.iter().chain([ours]));
    let on_target = in_history(survey, all.map(|landing| &landing.commit))?;
    let mut edits = Vec::new();
    for (bead, ours, theirs) in &landed {
        let (base, commit) = match on_target.contains(&ours.commit) {
            _ if theirs.iter().any(|theirs| on_target.contains(&theirs.commit)) => continue,
            true => (&ours.base, &ours.commit),
            // After a `pull --rebase` no other clone will get the landing's own commit.
            false if holds(survey, ours)? => (target, target),
            false => continue,
        };
        let note = format!("{}{} {base} {commit}\n", note_of(repo, notes, bead)?, ours.tip);
        let object = repo.blob_id(bead.as_bytes())?;
        let note = repo.write_blob(note.as_bytes())?;
        edits.push(NoteEdit { object, note: Some(note), anchored: false });
    }
    Ok(edits)
}

/// Those of `commits` that the receiver's history has. One process answers for all.
fn in_history<'c>(
    survey: &Survey<'_>,
    commits: impl Iterator<Item = &'c Oid>,
) -> Result<HashSet<&'c Oid>> {
    let repo = &survey.gate.repo;
    let mut found: HashSet<&Oid> = commits.filter(|commit| repo.has_commit(commit)).collect();
    if !found.is_empty() {
        let tip = survey.receiver.require_base()?;
        let lacking = repo.graph(found.iter().copied(), std::slice::from_ref(tip))?;
        found.retain(|commit| !lacking.contains(commit));
    }
    Ok(found)
}
