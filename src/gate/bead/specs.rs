//! Where a bead's spec is kept: its own note, a note on one of its commits, or its branch's
//! description.

use std::collections::HashMap;
use std::fmt;

use anyhow::{bail, ensure};

use super::branch;
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::gate::policy::Policy;
use crate::git::{Branch, Moved, Notes, Repo};
use crate::model::{BeadId, BranchName, Oid, StoredSpec, id_of};
use crate::spec::{self, Spec};
use crate::store::{Landing, digest};
use crate::text::quote;

pub const NOTES_REF: &str = "refs/notes/ralph";
const COMMIT_NOTES_REF: &str = "refs/notes/commits";

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    BeadNote,
    /// The note of the bead that this branch was before `git branch -m`.
    FormerName {
        bead: BeadId,
    },
    CommitNote {
        reference: &'static str,
        commit: Oid,
    },
    Description {
        branch: BranchName,
    },
    /// The copy that was kept when the bead landed.
    Landing,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BeadNote => write!(f, "the bead's note in {NOTES_REF}"),
            Self::FormerName { bead } => write!(f, "the note of {bead}, its former name"),
            Self::CommitNote { reference, commit } => {
                write!(f, "the note on {} in {reference}", commit.short())
            }
            Self::Landing => write!(f, "as it landed"),
            Self::Description { branch } => write!(f, "the description of {branch}"),
        }
    }
}

/// Text that claims to be a spec.
pub struct RawSpec {
    pub source: Source,
    pub bytes: Vec<u8>,
}

impl RawSpec {
    /// `None` for a plain branch, and for a landing that the gate did not make.
    pub fn of_landing(landing: &Landing) -> Option<Self> {
        let text = landing.spec.clone().filter(|text| !text.is_empty())?;
        Some(Self { source: Source::Landing, bytes: text.into_bytes() })
    }

    pub fn parse(&self, bead: &BeadId) -> Result<StoredSpec, Failure> {
        let parsed = match self.source {
            Source::BeadNote | Source::FormerName { .. } | Source::Landing => {
                StoredSpec::reopen(&self.bytes, bead)
            }
            Source::CommitNote { .. } | Source::Description { .. } => {
                StoredSpec::parse(&self.bytes, Some(bead))
            }
        };
        parsed.map_err(|problem| {
            Code::SpecInvalid
                .because(format!("the spec of {bead} ({}), {problem}", self.source))
                .hint(format!("fix it with `git ralph spec edit {}`", quote(bead)))
        })
    }
}

pub fn not_found(bead: &BeadId) -> Failure {
    Code::SpecNotFound.because(format!("{bead} has no spec")).hint(format!(
        "give it one with `git ralph spec add {} COMMAND`, or fetch it with `git ralph sync`",
        quote(bead)
    ))
}

/// A branch, with the commits on which its spec may be noted.
#[derive(Clone)]
pub struct Lineage {
    pub branch: Branch,
    /// Newest first.
    pub own: Vec<Oid>,
    pub forks: Vec<Oid>,
    /// Its commits that arrive as copies, which then stand at the end of `own`.
    pub copied: Vec<Oid>,
    /// Those of `own` that it took from the receiver, which has dropped them since.
    pub dropped: Vec<Oid>,
    /// For work that comes back without its branch: how it had landed.
    pub landing: Option<Landing>,
}

/// One state of all the places that hold specs.
pub struct Sources<'a> {
    gate: &'a Gate,
    ralph: Notes,
    commits: Notes,
}

impl<'a> Sources<'a> {
    pub fn open(gate: &'a Gate) -> Result<Self> {
        Ok(Self {
            gate,
            ralph: gate.repo.notes(NOTES_REF)?,
            commits: gate.repo.notes(COMMIT_NOTES_REF)?,
        })
    }

    pub fn bead_note(&self, bead: &BeadId) -> Result<Option<RawSpec>> {
        let repo = &self.gate.repo;
        let note = repo.note(&self.ralph, &repo.blob_id(bead.as_bytes())?)?;
        note.map(|blob| Ok(RawSpec { source: Source::BeadNote, bytes: repo.blob(&blob)? }))
            .transpose()
    }

    fn commit_notes<'c>(&self, commits: impl IntoIterator<Item = &'c Oid>) -> Result<Vec<RawSpec>> {
        let repo = &self.gate.repo;
        let mut found = Vec::new();
        for commit in commits {
            for (reference, notes) in [(NOTES_REF, &self.ralph), (COMMIT_NOTES_REF, &self.commits)]
            {
                let Some(blob) = repo.note(notes, commit)? else { continue };
                let source = Source::CommitNote { reference, commit: commit.clone() };
                found.push(RawSpec { source, bytes: repo.blob(&blob)? });
            }
        }
        found.retain(|raw| spec::is_mentioned(&raw.bytes));
        Ok(found)
    }

    fn description(&self, branch: &Branch) -> Option<RawSpec> {
        let text = self.gate.repo.config.get(&format!("branch.{}.description", branch.name))?;
        spec::is_mentioned(text.as_bytes()).then(|| RawSpec {
            source: Source::Description { branch: branch.name.clone() },
            bytes: text.into(),
        })
    }

    /// All of a bead's specs, the one in force first.
    pub fn all(&self, bead: &BeadId, lineage: Option<&Lineage>) -> Result<Vec<RawSpec>> {
        let mut found = Vec::from_iter(self.bead_note(bead)?);
        if let Some(lineage) = lineage {
            found.extend(self.commit_notes(&lineage.own)?);
            let on_forks = self.commit_notes(&lineage.forks)?;
            found.extend(on_forks.into_iter().filter(|raw| names_bead(&raw.bytes, bead)));
            found.extend(self.description(&lineage.branch));
            if found.is_empty() {
                found.extend(self.under_former_name(&lineage.branch)?);
            }
        }
        Ok(found)
    }

    fn under_former_name(&self, branch: &Branch) -> Result<Option<RawSpec>> {
        for entry in self.gate.repo.reflog(&branch.reference())?.iter().rev() {
            let Moved::Renamed { from: former } = &entry.reason else { continue };
            let bead = id_of(former);
            // If a new local branch has taken the old name, the spec is that branch's.
            let is_free = branch::find(&self.gate.repo, &bead)
                .is_ok_and(|now| now.is_none_or(|now| now.remote.is_some()));
            if let Some(raw) = self.bead_note(&bead)?.filter(|_| is_free) {
                return Ok(Some(RawSpec { source: Source::FormerName { bead }, ..raw }));
            }
        }
        Ok(None)
    }

    /// Notes on commits that were made on the branch and have since been amended or rebased away.
    pub fn left_behind(&self, lineage: &Lineage) -> Result<Vec<RawSpec>> {
        let mut reflog = self.gate.repo.reflog(&lineage.branch.reference())?;
        reflog.retain(|entry| {
            matches!(entry.reason, Moved::Committed | Moved::Applied | Moved::Merged)
        });
        self.commit_notes(reflog.iter().map(|entry| &entry.new))
    }

    /// A damaged record counts as a yes: the branch is then a bead, which `of_branch` refuses.
    pub fn had_spec(&self, bead: &BeadId) -> Result<bool> {
        let repo = &self.gate.repo;
        Ok(repo.is_anchored(&self.ralph, &repo.blob_id(bead.as_bytes())?)?
            || self.gate.store.bead(bead).map_or(true, |record| record.had_spec))
    }

    /// Whether a branch is known to be a bead without looking at the notes on its commits.
    pub fn is_declared(&self, policy: &Policy, branch: &Branch) -> Result<bool> {
        let bead = id_of(&branch.name);
        Ok(policy.config.requires_spec(&branch.name)
            || self.description(branch).is_some()
            || self.had_spec(&bead)?
            || self.bead_note(&bead)?.is_some())
    }

    /// The spec of a bead, `None` for a plain branch, or an error for a bead without a usable one.
    pub fn of_branch(&self, policy: &Policy, lineage: &Lineage) -> Result<Option<StoredSpec>> {
        let bead = id_of(&lineage.branch.name);
        // A damaged record is an error: it may have said that the bead had a spec.
        self.gate.store.bead(&bead)?;
        let mut all = self.all(&bead, Some(lineage))?;
        if all.is_empty() {
            all.extend(lineage.landing.as_ref().and_then(RawSpec::of_landing));
        }
        let Some((first, later)) = all.split_first() else {
            let behind = self.left_behind(lineage)?;
            if self.had_spec(&bead)? || !behind.is_empty() {
                let last = behind.last().map(|raw| format!("; it was last in {}", raw.source));
                let cause = format!("{bead} had a spec, which is gone{}", last.unwrap_or_default());
                let hint =
                    format!("put it back with `git ralph spec set {} -F FILE`", quote(&bead));
                bail!(Code::SpecNotFound.because(cause).hint(hint));
            }
            ensure!(!policy.config.requires_spec(&lineage.branch.name), not_found(&bead));
            return Ok(None);
        };
        let mut stored = first.parse(&bead)?;
        let same = |other: &StoredSpec| {
            (&other.spec.criteria, &other.spec.protect)
                == (&stored.spec.criteria, &stored.spec.protect)
        };
        // Older notes on the branch's commits are earlier versions, not rivals.
        let mut rivals = later.iter().filter(|raw| {
            std::mem::discriminant(&raw.source) != std::mem::discriminant(&first.source)
        });
        if let Some(rival) = rivals.find(|raw| !raw.parse(&bead).is_ok_and(|other| same(&other))) {
            stored.warnings.push(format!(
                "{bead} has a different spec in {}; {} applies",
                rival.source, first.source
            ));
        }
        Ok(Some(stored))
    }
}

/// Finds a bead by the digest of its id. A damaged file has only that digest, in its name.
pub fn names_by_digest(repo: &Repo) -> impl Fn(&str) -> BeadId + use<> {
    // A file is still named when the refs or notes are damaged too.
    let beads = possible_beads(repo).unwrap_or_default();
    let known: HashMap<String, BeadId> =
        beads.iter().map(|bead| (digest(bead), crate::text::one_line(bead).into())).collect();
    move |digest| known.get(digest).cloned().unwrap_or_else(|| "an unknown bead".into())
}

/// Every id that has a branch or a note of its own.
fn possible_beads(repo: &Repo) -> Result<Vec<BeadId>> {
    let branches = repo.branches()?;
    Ok(branches.iter().map(|branch| id_of(&branch.name)).chain(noted_beads(repo)?).collect())
}

/// Every id that has a note of its own.
pub fn noted_beads(repo: &Repo) -> Result<Vec<BeadId>> {
    let mut beads = Vec::new();
    let notes = repo.notes(NOTES_REF)?;
    for object in repo.all_notes(&notes)?.keys() {
        if repo.is_anchored(&notes, object)? {
            beads.push(String::from_utf8_lossy(&repo.blob(object)?).into_owned().into());
        }
    }
    Ok(beads)
}

/// Whether the note's `bead_id` is this bead. It looks at the text, so a broken note still counts.
fn names_bead(bytes: &[u8], bead: &BeadId) -> bool {
    let text = crate::text::decode_lossy(bytes);
    if let Ok(spec) = Spec::parse(&text) {
        return spec.bead_id.is_some_and(|named| id_of(&named) == *bead);
    }
    text.lines().filter_map(|line| line.split_once("bead_id")).any(|(_, rest)| {
        rest.split(['"', '\'', ':', ',', ' '])
            .find(|word| !word.is_empty())
            .is_some_and(|named| id_of(named) == *bead)
    })
}

/// The text in force for a bead, readable or not. A bead without a branch has no `lineage`.
pub fn in_force(gate: &Gate, bead: &BeadId, lineage: Option<&Lineage>) -> Result<Option<RawSpec>> {
    Ok(Sources::open(gate)?.all(bead, lineage)?.into_iter().next())
}
