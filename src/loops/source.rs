//! Looking a task up again where it was imported from, so that none is built that has been closed since.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use crate::backlog::imports::{self, Import, Imports};
use crate::backlog::{State, read};
use crate::context::Gate;
use crate::error::{Result, contain};
use crate::forge::Forge;
use crate::gate::policy;
use crate::model::{BeadId, Observer};

/// A file as it was at one time, and its tag.
type Reading = (String, Option<String>, SystemTime);

/// It reads each file only once for as long as that is unchanged.
#[derive(Default)]
pub struct Sources {
    finished: Mutex<HashMap<Reading, HashSet<String>>>,
}

impl Sources {
    /// It also notes the answer in the bead's record. A source that cannot be read closes nothing.
    pub fn is_closed(&self, gate: &Gate, bead: &BeadId, observer: &dyn Observer) -> Result<bool> {
        let Some(import) =
            gate.store.recall::<Imports>("").and_then(|mut all| all.beads.remove(&**bead))
        else {
            return Ok(false);
        };
        let is_closed =
            contain(self.look_up(gate, bead, &import, observer))?.unwrap_or_else(|failure| {
                observer.warn(&format!(
                    "cannot tell whether a task has been closed: {}",
                    failure.message
                ));
                false
            });
        gate.store.update_bead(bead, |record| record.is_closed = is_closed)?;
        Ok(is_closed)
    }

    fn look_up(
        &self,
        gate: &Gate,
        bead: &BeadId,
        import: &Import,
        observer: &dyn Observer,
    ) -> Result<bool> {
        let repo = &gate.repo;
        if let Some(number) = import.issue {
            let remote = policy::on_forge(repo, &policy::load(repo)?.target)?.remote;
            return Ok(!Forge::of(repo, [&remote, &remote], observer)?.is_issue_open(number)?);
        }
        let file = match (import.file.as_str(), &import.export) {
            ("", Some(export)) => export,
            ("", None) => match read::is_closed_in_tracker(repo, bead) {
                Some(is_closed) => return Ok(is_closed),
                None => read::EXPORT,
            },
            (file, _) => file,
        };
        let path = repo.work_dir.clone().unwrap_or_else(|| repo.root()).join(file);
        let Some(changed) = read::last_change(&path) else { return Ok(false) };
        let mut known = self.finished.lock().unwrap_or_else(PoisonError::into_inner);
        let reading = (file.to_owned(), import.tag.clone(), changed);
        if !known.contains_key(&reading) {
            let tasks = read::file(repo, &path, import.tag.as_deref())?.contents.tasks.into_iter();
            let finished = tasks.filter(|task| task.state == State::Finished).map(|task| task.bead);
            known.insert(reading.clone(), finished.collect());
        }
        Ok(known[&reading].contains(bead.strip_prefix(&imports::prefix(file)).unwrap_or(bead)))
    }
}
