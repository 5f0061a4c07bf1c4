//! Telling the tracker of refusals and landings. Its failure changes nothing.

use serde::{Deserialize, Serialize};

use super::COMMENT_PREFIX;
use crate::error::{Failure, Result};
use crate::event::Observer;
use crate::gate::Gate;
use crate::gate::arrival::Subject;
use crate::gate::verdict::Verdict;
use crate::git::Oid;
use crate::spec::Config;
use crate::store::Store;

/// In the worktree's own git directory, where the shim looks for it without starting a process.
const TO_CLOSE: &str = "to-close.json";

/// A landing that a hook has allowed, and that git has yet to make.
#[derive(Serialize, Deserialize)]
struct ToClose {
    beads: Vec<String>,
    target: String,
    commit: Oid,
}

impl Gate {
    fn tell(&self, bead: &str, args: &[&str], observer: &dyn Observer) {
        if let Err(error) = self.exact_issue(bead).and_then(|_| self.bd(args)) {
            observer.warn(&format!("the tracker was not told: {}", Failure::of(&error)));
        }
    }

    pub(in crate::gate) fn tell_of_refusal(
        &self,
        config: &Config,
        bead: &str,
        why: &str,
        verdict: Option<&Verdict>,
        observer: &dyn Observer,
    ) {
        if config.comment_on_refusal {
            let failures = verdict.into_iter().flat_map(Verdict::blocking).take(20);
            let text = failures.fold(format!("{COMMENT_PREFIX} refused {why}"), |text, result| {
                format!("{text}\n- {}: {}", result.name, result.output)
            });
            self.tell(bead, &["comments", "add", bead, &text], observer);
        }
    }

    pub(in crate::gate) fn close_issue(
        &self,
        bead: &str,
        target: &str,
        commit: &Oid,
        observer: &dyn Observer,
    ) {
        self.tell(
            bead,
            &["close", bead, "--reason", &format!("Landed on {target} at {commit}")],
            observer,
        );
    }

    /// For a hook that is about to let `target` move: git may still fail to move it.
    pub(in crate::gate) fn close_once_landed(
        &self,
        subjects: &[Subject],
        target: &str,
        commit: &Oid,
    ) -> Result<()> {
        let beads = subjects
            .iter()
            .filter(|subject| subject.whole)
            .map(|subject| subject.bead.clone())
            .collect();
        let record = ToClose { beads, target: target.to_owned(), commit: commit.clone() };
        Store::new(&self.repo.git_dir).save(TO_CLOSE, &record)
    }

    /// For the hook that follows a ref update.
    pub(in crate::gate) fn close_if_landed(&self, observer: &dyn Observer) -> Result<()> {
        let store = Store::new(&self.repo.git_dir);
        let record = store.recall(TO_CLOSE);
        store.forget(TO_CLOSE)?;
        if let Some(ToClose { beads, target, commit }) = record
            && self.repo.local_branch(&target)?.is_some_and(|branch| branch.tip == commit)
        {
            beads.iter().for_each(|bead| self.close_issue(bead, &target, &commit, observer));
        }
        Ok(())
    }
}
