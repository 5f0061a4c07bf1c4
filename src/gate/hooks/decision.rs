//! Judging an update of a branch, in the same way for every hook.

use serde::{Deserialize, Serialize};

use super::{order, pulled};
use crate::backlog::tell;
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::gate::arrival::arriving::Arrival;
use crate::gate::arrival::protect;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::records;
use crate::gate::bead::subject::{self, Subject};
use crate::gate::engine::{Job, Options, judge};
use crate::git::Repo;
use crate::model::{self, BeadId, EventKind, Observer, Oid, Reason, Verdict, replay};
use crate::run;
use crate::spec::Config;
use crate::store::{Record, Stored, digest};
use crate::text::{self, quote};

/// Each worktree runs one git command at a time, so its git directory is the key.
fn granted_key(repo: &Repo) -> String {
    digest(&repo.git_dir.to_string_lossy())
}

/// For the last hook of a git command.
pub fn forget_grant(gate: &Gate) -> Result<()> {
    gate.store.forget(Record::Granted, &granted_key(&gate.repo))
}

pub fn decide(gate: &Gate, update: Update<'_>, observer: &dyn Observer) -> Decision {
    let action = update.action.clone();
    let beads: Vec<BeadId> =
        update.arrivals.iter().flatten().map(|arrival| arrival.subject.bead.clone()).collect();
    examine(gate, update, &beads, observer).unwrap_or_else(|error| {
        let error = match Failure::of(&error) {
            Failure { code: Code::NotVerified, .. } => not_cached(&beads),
            failure => failure,
        };
        for bead in &beads {
            records::note_refusal(gate, bead, model::Refusal::by_error(&error));
        }
        Decision::Refused(Refusal {
            action,
            beads,
            cause: RefusalCause::Error(error),
            aftermath: None,
        })
    })
}

fn examine(
    gate: &Gate,
    update: Update<'_>,
    beads: &[BeadId],
    observer: &dyn Observer,
) -> Result<Decision> {
    let Update { action, survey, arrivals, outrun, is_merge, lands, commit, config, cached_only } =
        update;
    // A git that was interrupted may have been taken for a no.
    run::check_interrupt()?;
    let no_criteria = config
        .as_ref()
        .is_ok_and(|config| config.criteria.iter().all(|criterion| criterion.command.is_none()));
    if arrivals.as_ref().is_ok_and(Vec::is_empty) && outrun.is_empty() && (!is_merge || no_criteria)
    {
        return Ok(Decision::Ungated);
    }
    let receiver = survey.receiver;
    let skip = skip_reason();
    let specs: Vec<_> = arrivals
        .iter()
        .flatten()
        .map(|arrival| (&arrival.subject.bead, &arrival.subject.tip, arrival.subject.spec_text()))
        .collect();
    let key =
        digest(&(&receiver.name, &receiver.base, gate.repo.tree_of(commit)?, specs, &skip, lands));
    let now = jiff::Timestamp::now();
    let granted = gate.store.recall::<Granted>(&granted_key(&gate.repo)).is_some_and(|granted| {
        granted.key == key
            && run::is_alive(granted.pid)
            && now.duration_since(granted.time).as_hours() < 1
    });
    let grant = || {
        gate.store.save(
            &granted_key(&gate.repo),
            &Granted {
                pid: std::os::unix::process::parent_id(),
                time: jiff::Timestamp::now(),
                key: key.clone(),
            },
        )
    };
    if let Some(reason) = skip {
        if !granted {
            observer.warn(&format!(
                "the gate is skipped for {} ({reason}); this is recorded",
                receiver.name
            ));
            gate.store.record(
                &EventKind::Skip { reason, target: receiver.name.clone(), commit: commit.clone() }
                    .of(beads),
            )?;
            grant()?;
        }
        return Ok(Decision::Ungated);
    }
    gate.repo.require_modern_git()?;
    let config = config?;
    let subjects = protect::subjects(survey, arrivals?, &config, commit)?;
    if !granted {
        subject::warn(&subjects, observer);
        if lands {
            order::require(survey, &subjects, commit, observer)?;
        }
        let options = Options { cached_only, accepts_warnings: true, ..Options::default() };
        let base = receiver.base.as_ref();
        let job = Job {
            commit,
            base,
            branch: &receiver.name,
            config: &config,
            subjects: &subjects,
            options,
        };
        if let Some((beads, verdict)) = pulled::broken(survey, &outrun, job, observer)? {
            replay(&verdict, observer);
            return Ok(Decision::Refused(Refusal {
                action,
                beads,
                cause: RefusalCause::Pull,
                aftermath: None,
            }));
        }
        let verdict = judge::commit(gate, job, observer)?;
        records::note_verdict(&gate.store, &verdict, &subjects)?;
        if verdict.is_held() && !lands {
            observer.note("a hold keeps a bead off the target, and not off its own branch");
        } else if !verdict.passed() {
            let beads = blame(gate, &config, beads, &action, &verdict, observer);
            let cause =
                if verdict.is_held() { RefusalCause::Held } else { RefusalCause::Criterion };
            return Ok(Decision::Refused(Refusal { action, beads, cause, aftermath: None }));
        }
        grant()?;
    }
    Ok(Decision::Passed(subjects))
}

/// Those of `beads` that answer for a failed verdict. Their records and the tracker are told.
fn blame(
    gate: &Gate,
    config: &Config,
    beads: &[BeadId],
    action: &str,
    verdict: &Verdict,
    observer: &dyn Observer,
) -> Vec<BeadId> {
    let mut blamed = Vec::new();
    for bead in beads {
        if verdict.blocking().any(|result| result.bead.as_ref().is_none_or(|owner| owner == bead)) {
            tell::refusal(&gate.repo, config, bead, action, Some(verdict), observer);
            let reason = if verdict.is_held() { Reason::Held } else { Reason::Failed };
            records::note_refusal(gate, bead, model::Refusal::by_verdict(reason, verdict));
            blamed.push(bead.clone());
        }
    }
    blamed
}

pub enum RefusalCause {
    /// A required criterion failed.
    Criterion,
    Held,
    /// A criterion of a landed bead passed until other people's commits were pulled.
    Pull,
    Error(Failure),
}

pub struct Refusal {
    /// What was refused, such as "the merge into main".
    pub action: String,
    pub beads: Vec<BeadId>,
    pub cause: RefusalCause,
    /// What state git is left in, and how to get out of it.
    pub aftermath: Option<String>,
}

pub enum Decision {
    /// Nothing to judge, or the user overrode the gate.
    Ungated,
    Passed(Vec<Subject>),
    Refused(Refusal),
}

impl Decision {
    pub fn refusal(self) -> Option<Refusal> {
        if let Self::Refused(refusal) = self { Some(refusal) } else { None }
    }
}

/// An update of a branch, as far as the gate cares.
pub struct Update<'a> {
    pub action: String,
    pub survey: &'a Survey<'a>,
    /// The beads that arrive, or why that cannot be told.
    pub arrivals: Result<Vec<Arrival>>,
    /// In a push: the landed beads that a pull has since moved to another base.
    pub outrun: Vec<pulled::Outrun>,
    /// Whether the repository-wide criteria apply even if no bead arrives.
    pub is_merge: bool,
    /// Whether a protected branch is updated. A bead's own branch may be pushed in any order.
    pub lands: bool,
    pub commit: &'a Oid,
    pub config: Result<Config>,
    pub cached_only: bool,
}

/// An update that one hook has allowed, so that the next hook of the same git command need not
/// judge it again.
#[derive(Serialize, Deserialize)]
struct Granted {
    pid: u32,
    time: jiff::Timestamp,
    key: String,
}

impl Stored for Granted {
    const RECORD: Record = Record::Granted;
}

pub fn skip_reason() -> Option<String> {
    std::env::var_os("RALPH_SKIP")
        .map(|reason| text::one_line(&reason.to_string_lossy()))
        .filter(|reason| !reason.is_empty())
}

fn not_cached(beads: &[BeadId]) -> Failure {
    let names: Vec<_> = beads.iter().map(|bead| quote(bead)).collect();
    let names = if names.is_empty() { "BRANCH".into() } else { names.join(" ") };
    Code::NotVerified
        .because("with reftable git locks every ref during this hook, so no criteria can run, and this tree has no cached pass")
        .hint(format!("land it with `git ralph merge {names}`"))
}
