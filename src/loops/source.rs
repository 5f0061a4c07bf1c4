//! Looking a task up again where it was imported from, so that none is built that has been withdrawn since.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use crate::backlog::imports::{self, Import, Imports};
use crate::backlog::withdrawal::{self, Withdrawal};
use crate::backlog::{Contents, read};
use crate::context::Gate;
use crate::error::{Result, contain};
use crate::forge::Forge;
use crate::gate::policy;
use crate::model::{BeadId, Observer};

/// The tag that was read of a file, and when the file had last changed.
type Reading = (Option<String>, SystemTime);

/// It reads each file only once for as long as that is unchanged.
#[derive(Default)]
pub struct Sources {
    read: Mutex<HashMap<String, (Reading, Contents)>>,
}

impl Sources {
    /// Why no agent is to build a bead, in words that follow its name. The bead's record notes
    /// whether others still wait for it. A source that cannot be read withdraws nothing.
    pub fn withdrawal(
        &self,
        gate: &Gate,
        bead: &BeadId,
        observer: &dyn Observer,
    ) -> Result<Option<String>> {
        let imports: Imports = gate.store.recall("").unwrap_or_default();
        let Some(import) = imports.beads.get(&**bead) else { return Ok(None) };
        let found = contain(self.look_up(gate, bead, import, &imports, observer))?.unwrap_or_else(
            |failure| {
                observer.warn(&format!(
                    "cannot tell whether a task has been closed: {}",
                    failure.message
                ));
                None
            },
        );
        let found = found.or(import.stopped.clone().map(Withdrawal::OnHold));
        let is_closed = found.as_ref().is_some_and(Withdrawal::frees_others);
        gate.store.update_bead(bead, |record| record.is_closed = is_closed)?;
        Ok(found.as_ref().map(Withdrawal::words))
    }

    fn look_up(
        &self,
        gate: &Gate,
        bead: &BeadId,
        import: &Import,
        imports: &Imports,
        observer: &dyn Observer,
    ) -> Result<Option<Withdrawal>> {
        let repo = &gate.repo;
        if let Some(number) = import.issue {
            let remote = policy::on_forge(repo, &policy::load(repo)?.target)?.remote;
            let is_open = Forge::of(repo, [&remote, &remote], observer)?.is_issue_open(number)?;
            return Ok((!is_open).then_some(Withdrawal::Closed));
        }
        let prefix = Some(imports::prefix(&import.file)).filter(|prefix| bead.starts_with(prefix));
        let prefix = prefix.unwrap_or_default();
        let has_bead = |name: &str| imports.beads.contains_key(&format!("{prefix}{name}"));
        let judge =
            |contents: &Contents| withdrawal::of(contents, &bead[prefix.len()..], &has_bead);
        let (file, is_its_source) = match (import.file.as_str(), &import.export) {
            ("", Some(export)) => (export.as_str(), true),
            ("", None) => match read::tracker_around(repo, bead) {
                Some(contents) => return Ok(judge(&contents)),
                None => (read::EXPORT, import.is_from_fallback),
            },
            (file, _) => (file, true),
        };
        let path = repo.work_dir.clone().unwrap_or_else(|| repo.root()).join(file);
        let Some(changed) = read::last_change(&path) else { return Ok(None) };
        let mut known = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        let reading = (import.tag.clone(), changed);
        if known.get(file).is_none_or(|(earlier, _)| *earlier != reading) {
            let contents = read::known_file(repo, &path, import.tag.as_deref())?.contents;
            known.insert(file.to_owned(), (reading, contents));
        }
        let (_, contents) = &known[file];
        // A stale export may never have had the task. Nor may the current tag, if the import noted none.
        let had_it = is_its_source && contents.tag == import.tag;
        Ok(judge(contents).filter(|found| had_it || *found == Withdrawal::Closed))
    }
}
