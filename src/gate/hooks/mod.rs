//! What the git hooks decide. Each works out an update, and all judge it the same way.

mod merge;
mod pulled;
mod push;
mod recovery;
mod returning;
mod transaction;

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Gate;
use super::arrival::{Arrival, Subject, Survey};
use super::engine::{Job, Options};
use super::policy::Policy;
use crate::error::{Code, Failure, Result};
use crate::event::Observer;
use crate::git::Oid;
use crate::run;
use crate::spec::Config;
use crate::store::{Happening, digest};
use crate::text::{self, quote};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hook {
    PreMergeCommit,
    PrePush,
    ReferenceTransaction,
}

impl Hook {
    pub const ALL: [Self; 3] = [Self::PreMergeCommit, Self::PrePush, Self::ReferenceTransaction];
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub enum Cause {
    /// A required criterion failed.
    Criterion,
    /// One failed that passed until other people's commits were pulled.
    Pull,
    Error(Failure),
}

pub struct Refusal {
    /// What was refused, such as "the merge into main".
    pub action: String,
    pub beads: Vec<String>,
    pub cause: Cause,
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
    fn refusal(self) -> Option<Refusal> {
        if let Self::Refused(refusal) = self { Some(refusal) } else { None }
    }
}

/// An update of a branch, as far as the gate cares.
struct Update<'a> {
    action: String,
    survey: &'a Survey<'a>,
    /// The beads that arrive, or why that cannot be told.
    arrivals: Result<Vec<Arrival>>,
    /// In a push: the landed beads that a pull has since moved to another base.
    outrun: Vec<pulled::Outrun>,
    /// Whether the repository-wide criteria apply even if no bead arrives.
    is_merge: bool,
    commit: &'a Oid,
    config: Result<Config>,
    cached_only: bool,
}

/// What the running git command has been granted, so that its next hook does not ask again.
#[derive(Serialize, Deserialize)]
struct Granted {
    pid: u32,
    time: jiff::Timestamp,
    key: String,
}

fn skip_reason() -> Option<String> {
    std::env::var_os("RALPH_SKIP")
        .map(|reason| text::one_line(&reason.to_string_lossy()))
        .filter(|reason| !reason.is_empty())
}

/// The object that a field of a hook's input names; `None` for the zeros of a deletion.
fn new_value(field: &str) -> Result<Option<Oid>, Failure> {
    let is_zero = !field.is_empty() && field.bytes().all(|byte| byte == b'0');
    if is_zero { Ok(None) } else { Oid::parse(field).map(Some).ok_or_else(|| unreadable(field)) }
}

fn unreadable(line: &str) -> Failure {
    Code::Usage
        .because(format!(
            "the hook cannot read its input `{}`",
            text::cut(&text::one_line(line), 200)
        ))
        .hint("pass git's input on unchanged; `git ralph doctor` shows how the hook is called")
}

fn not_cached(beads: &[String]) -> Failure {
    let names: Vec<_> = beads.iter().map(|bead| quote(bead)).collect();
    let names = if names.is_empty() { "BRANCH".into() } else { names.join(" ") };
    Code::NotVerified
        .because("with reftable git locks every ref during this hook, so no criteria can run, and this tree has no cached pass")
        .hint(format!("land it with `git ralph merge {names}`"))
}

impl Gate {
    /// `None` lets git go on.
    pub fn hook(
        &self,
        hook: Hook,
        args: &[String],
        input: &str,
        observer: &dyn Observer,
    ) -> Result<Option<Refusal>> {
        match hook {
            Hook::PreMergeCommit => self.before_merge_commit(observer),
            Hook::PrePush => {
                self.before_push(args.first().map_or("origin", String::as_str), input, observer)
            }
            Hook::ReferenceTransaction => match args.first().map(String::as_str) {
                Some("prepared") => self.before_ref_update(input, observer),
                Some("committed") => self.close_if_landed(observer).map(|()| None),
                _ => Ok(None),
            },
        }
    }

    /// The policy, if it protects the checked-out branch.
    fn protected_head(&self) -> Result<Option<(Policy, String)>> {
        let Some((target, branch)) = self.target_name()?.zip(self.repo.current_branch()?) else {
            return Ok(None);
        };
        let policy = self.policy_for(target)?;
        Ok(policy.protects(&branch).then_some((policy, branch)))
    }

    fn granted_file(&self) -> String {
        format!("cache/granted-{}.json", digest(&self.repo.git_dir.to_string_lossy()))
    }

    fn decide(&self, update: Update<'_>, observer: &dyn Observer) -> Decision {
        let action = update.action.clone();
        let beads: Vec<String> =
            update.arrivals.iter().flatten().map(|arrival| arrival.subject.bead.clone()).collect();
        self.examine(update, &beads, observer).unwrap_or_else(|error| {
            let error = match Failure::of(&error) {
                Failure { code: Code::NotVerified, .. } => not_cached(&beads),
                failure => failure,
            };
            Decision::Refused(Refusal {
                action,
                beads,
                cause: Cause::Error(error),
                aftermath: None,
            })
        })
    }

    fn examine(
        &self,
        update: Update<'_>,
        beads: &[String],
        observer: &dyn Observer,
    ) -> Result<Decision> {
        let Update { action, survey, arrivals, outrun, is_merge, commit, config, cached_only } =
            update;
        let no_criteria = config.as_ref().is_ok_and(|config| {
            config.criteria.iter().all(|criterion| criterion.command.is_none())
        });
        if arrivals.as_ref().is_ok_and(Vec::is_empty)
            && outrun.is_empty()
            && (!is_merge || no_criteria)
        {
            return Ok(Decision::Ungated);
        }
        let (receiver, skip) = (survey.receiver, skip_reason());
        let specs: Vec<_> = arrivals
            .iter()
            .flatten()
            .map(|arrival| {
                (&arrival.subject.bead, &arrival.subject.tip, &arrival.subject.spec_text)
            })
            .collect();
        let key =
            digest(&(&receiver.name, &receiver.base, self.repo.tree_of(commit)?, specs, &skip));
        let now = jiff::Timestamp::now();
        let granted = self.store.recall::<Granted>(&self.granted_file()).is_some_and(|granted| {
            granted.key == key
                && run::is_alive(granted.pid)
                && now.duration_since(granted.time).as_hours() < 1
        });
        let grant = || {
            self.store.save(
                &self.granted_file(),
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
                self.store.record(
                    beads,
                    Happening::Skip {
                        reason,
                        target: receiver.name.clone(),
                        commit: commit.clone(),
                    },
                )?;
                grant()?;
            }
            return Ok(Decision::Ungated);
        }
        let config = config?;
        let subjects = survey.subjects(arrivals?, &config, commit)?;
        if !granted {
            subjects
                .iter()
                .flat_map(|subject| &subject.warnings)
                .for_each(|warning| observer.warn(warning));
            let options = Options { cached_only, accepts_warnings: true, ..Options::default() };
            let base = receiver.base.as_ref();
            let job = Job { commit, base, config: &config, subjects: &subjects, options };
            if let Some((beads, verdict)) = pulled::broken(survey, &outrun, job, observer)? {
                crate::event::replay(&verdict, observer);
                return Ok(Decision::Refused(Refusal {
                    action,
                    beads,
                    cause: Cause::Pull,
                    aftermath: None,
                }));
            }
            let verdict = self.judge(job, observer)?;
            self.remember(&verdict, &subjects)?;
            if !verdict.passed() {
                let blamed = |bead: &&String| {
                    verdict
                        .blocking()
                        .any(|result| result.bead.as_ref().is_none_or(|owner| owner == *bead))
                };
                let beads: Vec<String> = beads.iter().filter(blamed).cloned().collect();
                for bead in &beads {
                    self.tell_of_refusal(&config, bead, &action, Some(&verdict), observer);
                }
                return Ok(Decision::Refused(Refusal {
                    action,
                    beads,
                    cause: Cause::Criterion,
                    aftermath: None,
                }));
            }
            grant()?;
        }
        Ok(Decision::Passed(subjects))
    }
}
