//! Where a bead's spec is kept: its own note, a note on one of its commits, or its branch's
//! description.

use std::collections::HashMap;
use std::fmt;

use anyhow::bail;

use super::Gate;
use super::arrival::Survey;
use super::bead::id_of;
use super::policy::Policy;
use crate::error::{Code, Failure, Result};
use crate::git::{Branch, Notes, Oid, Repo};
use crate::spec::{self, Problem, Spec};
use crate::store::digest;
use crate::text::quote;

pub const NOTES_REF: &str = "refs/notes/ralph";
const COMMIT_NOTES_REF: &str = "refs/notes/commits";

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    BeadNote,
    /// The note of the bead that this branch was before `git branch -m`.
    FormerName {
        bead: String,
    },
    CommitNote {
        reference: &'static str,
        commit: Oid,
    },
    Description {
        branch: String,
    },
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BeadNote => write!(f, "the bead's note in {NOTES_REF}"),
            Self::FormerName { bead } => write!(f, "the note of {bead}, its former name"),
            Self::CommitNote { reference, commit } => {
                write!(f, "the note on {} in {reference}", commit.short())
            }
            Self::Description { branch } => write!(f, "the description of {branch}"),
        }
    }
}

/// Text that claims to be a spec.
pub struct RawSpec {
    pub source: Source,
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub struct StoredSpec {
    pub text: String,
    pub spec: Spec,
    pub warnings: Vec<String>,
}

impl StoredSpec {
    /// Reads a spec for `bead`, or for none.
    pub fn parse(bytes: &[u8], bead: Option<&str>) -> Result<Self, Problem> {
        let text = spec::decode(bytes)?;
        let spec = Spec::parse(&text)?;
        let mut warnings = spec.warnings.clone();
        if let Some((named, bead)) =
            spec.bead_id.as_deref().zip(bead).filter(|(named, bead)| id_of(named) != *bead)
        {
            warnings.push(format!("its bead_id is {}, not {bead}", crate::text::one_line(named)));
        }
        let owner =
            bead.map_or_else(|| "the spec".to_owned(), |bead| format!("the spec of {bead}"));
        Ok(Self {
            text,
            spec,
            warnings: warnings.into_iter().map(|warning| format!("{owner}: {warning}")).collect(),
        })
    }
}

impl RawSpec {
    pub fn parse(&self, bead: &str) -> Result<StoredSpec, Failure> {
        StoredSpec::parse(&self.bytes, Some(bead)).map_err(|problem| {
            Code::SpecInvalid
                .because(format!("the spec of {bead} ({}), {problem}", self.source))
                .hint(format!("mend it with `git ralph spec edit {}`", quote(bead)))
        })
    }
}

pub fn not_found(bead: &str) -> Failure {
    Code::SpecNotFound.because(format!("{bead} has no spec")).hint(format!(
        "give it one with `git ralph spec add {} COMMAND`, or fetch it with `git ralph sync`",
        quote(bead)
    ))
}

/// A branch, with the commits on which its spec may be noted.
pub struct Lineage {
    pub branch: Branch,
    /// Newest first.
    pub own: Vec<Oid>,
    pub forks: Vec<Oid>,
    /// Its commits that arrive as copies, which then stand at the end of `own`.
    pub copied: Vec<Oid>,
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

    fn bead_note(&self, bead: &str) -> Result<Option<RawSpec>> {
        let repo = &self.gate.repo;
        let note = repo.note(&self.ralph, &repo.blob_id(bead.as_bytes())?)?;
        note.map(|blob| Ok(RawSpec { source: Source::BeadNote, bytes: repo.blob(&blob)? }))
            .transpose()
    }

    fn commit_notes<'c>(&self, commits: impl IntoIterator<Item = &'c Oid>) -> Result<Vec<RawSpec>> {
        let mut found = Vec::new();
        for commit in commits {
            for (reference, notes) in [(NOTES_REF, &self.ralph), (COMMIT_NOTES_REF, &self.commits)]
            {
                let bytes = self
                    .gate
                    .repo
                    .note(notes, commit)?
                    .map(|blob| self.gate.repo.blob(&blob))
                    .transpose()?;
                let source = || Source::CommitNote { reference, commit: commit.clone() };
                found.extend(
                    bytes
                        .filter(|bytes| spec::is_mentioned(bytes))
                        .map(|bytes| RawSpec { source: source(), bytes }),
                );
            }
        }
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
    pub(super) fn all(&self, bead: &str, lineage: Option<&Lineage>) -> Result<Vec<RawSpec>> {
        let mut found = Vec::from_iter(self.bead_note(bead)?);
        if let Some(lineage) = lineage {
            found.extend(self.commit_notes(&lineage.own)?);
            found.extend(
                self.commit_notes(&lineage.forks)?
                    .into_iter()
                    .filter(|raw| names_bead(&raw.bytes, bead)),
            );
            found.extend(self.description(&lineage.branch));
            if found.is_empty() {
                found.extend(self.under_former_name(&lineage.branch)?);
            }
        }
        Ok(found)
    }

    fn under_former_name(&self, branch: &Branch) -> Result<Option<RawSpec>> {
        for entry in self.gate.repo.reflog(&branch.reference())?.iter().rev() {
            let Some((former, _)) = entry
                .message
                .strip_prefix("Branch: renamed refs/heads/")
                .and_then(|names| names.split_once(' '))
            else {
                continue;
            };
            // Once the name is in use again, its spec is the new branch's.
            if let Some(raw) = self.bead_note(id_of(former))?.filter(|_| {
                self.gate
                    .find_branch(id_of(former))
                    .is_ok_and(|now| now.is_none_or(|now| now.remote.is_some()))
            }) {
                return Ok(Some(RawSpec {
                    source: Source::FormerName { bead: id_of(former).to_owned() },
                    ..raw
                }));
            }
        }
        Ok(None)
    }

    /// Notes on commits that were made on the branch and have since been amended or rebased away.
    pub(super) fn left_behind(&self, lineage: &Lineage) -> Result<Vec<RawSpec>> {
        let reflog = self.gate.repo.reflog(&lineage.branch.reference())?;
        self.commit_notes(
            reflog
                .iter()
                .filter(|entry| entry.message.starts_with("commit"))
                .map(|entry| &entry.new),
        )
    }

    /// A damaged record counts as a yes: the branch is then a bead, which `of_branch` refuses.
    pub(super) fn had_spec(&self, bead: &str) -> Result<bool> {
        let repo = &self.gate.repo;
        Ok(repo.is_anchored(&self.ralph, &repo.blob_id(bead.as_bytes())?)?
            || self.gate.store.bead(bead).map_or(true, |record| record.had_spec))
    }

    /// Whether a branch is a bead by all that can be told without knowing its commits.
    pub fn is_declared(&self, policy: &Policy, branch: &Branch) -> Result<bool> {
        let bead = id_of(&branch.name);
        Ok(policy.config.requires_spec(&branch.name)
            || self.description(branch).is_some()
            || self.had_spec(bead)?
            || self.bead_note(bead)?.is_some())
    }

    /// The spec of a bead, `None` for a plain branch, or an error for a bead without a usable one.
    pub fn of_branch(&self, policy: &Policy, lineage: &Lineage) -> Result<Option<StoredSpec>> {
        let bead = id_of(&lineage.branch.name);
        let record = self.gate.store.bead(bead)?;
        let all = self.all(bead, Some(lineage))?;
        let Some((first, later)) = all.split_first() else {
            let behind = self.left_behind(lineage)?;
            if self.had_spec(bead)? || !behind.is_empty() {
                let last = behind
                    .last()
                    .map(|raw| format!("; it was last in {}", raw.source))
                    .unwrap_or_default();
                bail!(
                    Code::SpecNotFound
                        .because(format!("{bead} had a spec, which is gone{last}"))
                        .hint(format!(
                            "put it back with `git ralph spec set {} -F FILE`",
                            quote(bead)
                        ))
                );
            }
            return if policy.config.requires_spec(&lineage.branch.name) {
                bail!(not_found(bead))
            } else {
                Ok(None)
            };
        };
        if !record.had_spec {
            self.gate.store.update_bead(bead, |record| record.had_spec = true)?;
        }
        let mut stored = first.parse(bead)?;
        let same = |other: &StoredSpec| {
            (&other.spec.criteria, &other.spec.protect)
                == (&stored.spec.criteria, &stored.spec.protect)
        };
        // Older notes on the branch's commits are earlier versions, not rivals.
        let mut rivals = later.iter().filter(|raw| {
            std::mem::discriminant(&raw.source) != std::mem::discriminant(&first.source)
        });
        if let Some(rival) = rivals.find(|raw| !raw.parse(bead).is_ok_and(|other| same(&other))) {
            stored.warnings.push(format!(
                "{bead} has a different spec in {}; {} applies",
                rival.source, first.source
            ));
        }
        Ok(Some(stored))
    }
}

/// Names a bead from the digest of its id, which is all that a damaged file tells of it.
pub fn names_by_digest(repo: &Repo) -> impl Fn(&str) -> String + use<> {
    // A file is still named when the refs or notes are damaged too.
    let beads = possible_beads(repo).unwrap_or_default();
    let known: HashMap<String, String> =
        beads.iter().map(|bead| (digest(bead), crate::text::one_line(bead))).collect();
    move |digest| known.get(digest).cloned().unwrap_or_else(|| "an unknown bead".to_owned())
}

/// Every id that has a branch or a note of its own.
fn possible_beads(repo: &Repo) -> Result<Vec<String>> {
    let mut beads: Vec<String> =
        repo.branches()?.iter().map(|branch| id_of(&branch.name).to_owned()).collect();
    let notes = repo.notes(NOTES_REF)?;
    for object in repo.all_notes(&notes)?.keys() {
        if repo.is_anchored(&notes, object)? {
            beads.push(String::from_utf8_lossy(&repo.blob(object)?).into_owned());
        }
    }
    Ok(beads)
}

/// Whether the note's `bead_id` is this bead. It looks at the text, so a broken note still counts.
fn names_bead(bytes: &[u8], bead: &str) -> bool {
    let text = crate::text::decode_lossy(bytes);
    if let Ok(spec) = Spec::parse(&text) {
        return spec.bead_id.is_some_and(|named| id_of(&named) == bead);
    }
    text.lines().filter_map(|line| line.split_once("bead_id")).any(|(_, rest)| {
        rest.split(['"', '\'', ':', ',', ' '])
            .find(|word| !word.is_empty())
            .is_some_and(|named| id_of(named) == bead)
    })
}

impl Gate {
    pub(super) fn lineage_of(&self, bead: &str) -> Result<Option<Lineage>> {
        let Some((branch, target)) = self.find_branch(bead)?.zip(self.target_name()?) else {
            return Ok(None);
        };
        let policy = self.policy_for(target)?;
        let receiver = self.receiver_at(&policy.target, policy.tip.clone())?;
        Survey::new(self, &policy, &receiver, &[])?.lineage(&branch).map(Some)
    }

    /// The text in force for a bead, readable or not, whether or not it has a branch yet.
    pub fn raw_spec(&self, bead: &str) -> Result<Option<RawSpec>> {
        let sources = Sources::open(self)?;
        match sources.bead_note(bead)? {
            Some(raw) => Ok(Some(raw)),
            None => Ok(sources.all(bead, self.lineage_of(bead)?.as_ref())?.into_iter().next()),
        }
    }
}
