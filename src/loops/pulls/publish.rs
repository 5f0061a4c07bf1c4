//! Making the forge show what our record says. Each step is skipped once it is done, so any can be repeated.

use super::record::{Draft, Opened, PullRequest};
use super::text;
use crate::context::Gate;
use crate::error::Result;
use crate::forge::Forge;
use crate::forge::pulls::{Pull, Stage, Text};
use crate::gate::engine::{Job, Options, judge};
use crate::gate::landed::lasting;
use crate::gate::{land, policy};
use crate::git::{Branch, Merged, Repo};
use crate::model::{Observer, Oid, ProgressOnly, Reason, Refusal};
use crate::store::digest;
use crate::text::count;

/// One pull request, while we hold the lock on all of them.
pub struct Desk<'a> {
    pub gate: &'a Gate,
    pub forge: Forge<'a>,
    pub observer: &'a dyn Observer,
    pub record: PullRequest,
}

/// That very commit in the history of `tip`, or its copy after a rebase.
pub fn copy_in(repo: &Repo, tip: &Oid, commit: &Oid) -> Result<Option<Oid>> {
    if repo.is_ancestor(commit, tip)? {
        return Ok(Some(commit.clone()));
    }
    let message = repo.commit(commit)?.message;
    let since = repo.graph([tip], std::slice::from_ref(commit))?;
    let is_copy =
        |other: &&Oid| repo.commit(other).is_ok_and(|it| it.message.trim() == message.trim());
    Ok(since.commits().iter().find(is_copy).cloned())
}

impl<'a> Desk<'a> {
    /// It finishes a landing that a kill cut short.
    pub fn open(gate: &'a Gate, record: PullRequest, observer: &'a dyn Observer) -> Result<Self> {
        land::recover(gate, &record.branch, observer)?;
        let mut desk =
            Self { gate, forge: record.route.forge(&gate.repo, observer)?, observer, record };
        desk.note_arrivals()?;
        Ok(desk)
    }

    pub fn save(&self) -> Result<()> {
        self.record.save(&self.gate.store)
    }

    /// Moves the offers that have landed on the branch to its list of beads.
    pub fn note_arrivals(&mut self) -> Result<()> {
        for offer in self.record.offered.clone() {
            let landing = self.gate.store.bead(&offer.bead)?.landing;
            let Some(landing) =
                landing.filter(|it| it.target == self.record.branch && it.tip == offer.tip)
            else {
                continue;
            };
            let record = &mut self.record;
            record.offered.retain(|other| other.bead != offer.bead);
            match record.beads.iter_mut().find(|entry| entry.bead == offer.bead) {
                Some(entry) => *entry = offer,
                None => record.beads.push(offer),
            }
            if landing.commit != landing.base {
                record.feedback.open.clear();
                record.feedback.gate_failure = None;
            }
            self.save()?;
        }
        Ok(())
    }

    /// Brings the branch here to where the remote has it, or to `base` if the remote has none. Commits
    /// that only the branch here has are the user's, and stay.
    pub fn fetch(&mut self, base: &Oid) -> Result<Oid> {
        let repo = &self.gate.repo;
        let head = repo.fetch_branch(&self.record.remote_branch())?.unwrap_or_else(|| base.clone());
        let local = repo.local_branch(&self.record.branch)?.map(|branch| branch.tip);
        let is_ours = local.is_none() || local == self.record.head;
        if is_ours
            && local.as_ref() != Some(&head)
            && repo.worktree_of(&self.record.branch)?.is_none()
        {
            let branch =
                Branch { name: self.record.branch.clone(), remote: None, tip: head.clone() };
            repo.update_ref(
                &branch.reference(),
                &head,
                local.as_ref(),
                "ralph: follow the pull request",
            )?;
        }
        if self.record.head.as_ref() != Some(&head) {
            self.forget_dropped(&head)?;
        }
        self.record.head = Some(head.clone());
        self.save()?;
        Ok(head)
    }

    /// Takes the beads off the list whose work a person has taken off the branch. They keep their own branches.
    pub fn forget_dropped(&mut self, head: &Oid) -> Result<()> {
        let repo = &self.gate.repo;
        for bead in self.record.names() {
            let landing = self.gate.store.bead(&bead)?.landing;
            if let Some(landing) = landing.filter(|it| it.target == self.record.branch)
                && copy_in(repo, head, &landing.commit)?.is_none()
                && !matches!(repo.merge_trees(head, &landing.commit)?, Merged::Clean(tree) if tree == repo.tree_of(head)?)
            {
                self.observer.warn(&format!(
                    "{} lacks the latest work of {bead}, which stays on its own branch",
                    self.record.link()
                ));
                self.record.beads.retain(|entry| entry.bead != bead);
            }
        }
        Ok(())
    }

    /// Takes the holds off the list that have been approved here.
    pub fn forget_approved(&mut self) -> Result<()> {
        for entry in &mut self.record.beads {
            if let Some(held) =
                self.gate.store.bead(&entry.bead)?.held.filter(|held| held.tip == entry.tip)
            {
                entry.holds.retain(|hold| held.holds.iter().any(|open| open.name == hold.name));
            }
        }
        Ok(())
    }

    /// `None` if it has not been opened. After a kill it may be, though our record does not say so.
    pub fn look_up(&mut self) -> Result<Option<Pull>> {
        let record = &mut self.record;
        let pull = match &record.opened {
            Some(opened) => Some(self.forge.pull(opened.number, &record.route.base.name)?),
            None if record.beads.is_empty() => None,
            None => self.forge.latest_pull(&record.branch, &record.route.base.name)?,
        };
        let Some(pull) = pull else { return Ok(None) };
        let unknown = Opened {
            number: pull.number,
            url: pull.url.clone(),
            draft: Draft::Unknown,
            ..Opened::default()
        };
        let opened = record.opened.get_or_insert(unknown);
        opened.draft = match (opened.draft, pull.is_draft) {
            (Draft::Unknown, true) => Draft::Yes,
            (Draft::Unknown, false) => Draft::No,
            (Draft::Yes, false) => Draft::Overruled,
            (known, _) => known,
        };
        self.save()?;
        Ok(Some(pull))
    }

    fn change(&mut self, change: impl FnOnce(&mut Opened)) -> Result<()> {
        self.record.opened.as_mut().map(change);
        self.save()
    }

    pub fn set_draft(&mut self, pull: &mut Pull, is_draft: bool) -> Result<()> {
        let [from, to] = if is_draft { [Draft::No, Draft::Yes] } else { [Draft::Yes, Draft::No] };
        // A draft that a person has made is theirs to end.
        if self.record.opened.as_ref().is_some_and(|opened| opened.draft == from)
            && pull.is_draft != is_draft
        {
            self.change(|opened| opened.draft = Draft::Unknown)?;
            self.forge.set_draft(pull, is_draft)?;
            pull.is_draft = is_draft;
            self.change(|opened| opened.draft = to)?;
        }
        Ok(())
    }

    /// `pull` is what `look_up` gave. `is_busy` says that more commits are to come.
    pub fn publish(&mut self, pull: Option<Pull>, is_busy: bool) -> Result<()> {
        if self.record.beads.is_empty()
            || pull.as_ref().is_some_and(|pull| pull.stage != Stage::Open)
        {
            return Ok(());
        }
        let is_draft = is_busy || self.record.has_holds();
        let text = text::of(&self.record.beads);
        let mut pull = match pull {
            Some(pull) => self.rewrite(pull, text)?,
            None => self.create(&text, is_draft)?,
        };
        self.set_status()?;
        self.set_draft(&mut pull, is_draft)
    }

    fn create(&mut self, text: &Text, is_draft: bool) -> Result<Pull> {
        let pull = self.forge.open_pull(
            &self.record.branch,
            &self.record.route.base.name,
            text,
            is_draft,
        )?;
        self.record.opened = Some(Opened {
            number: pull.number,
            url: pull.url.clone(),
            title: digest(&pull.title),
            body: digest(&text.body),
            judged: None,
            draft: if is_draft { Draft::Yes } else { Draft::No },
        });
        self.save()?;
        self.observer.note(&format!("opened {}", pull.url));
        Ok(pull)
    }

    /// A title that a person has changed stays.
    fn rewrite(&mut self, pull: Pull, mut text: Text) -> Result<Pull> {
        let told = self.record.opened.clone().unwrap_or_default();
        if told.body == digest(&text.body) {
            return Ok(pull);
        }
        let is_our_title = told.title.is_empty() || told.title == digest(&pull.title);
        if !is_our_title {
            text.title.clone_from(&pull.title);
        }
        let pull = self.forge.edit(&pull, &text)?;
        self.change(|opened| {
            opened.body = digest(&text.body);
            if is_our_title {
                opened.title = digest(&pull.title);
            }
        })?;
        Ok(pull)
    }

    fn set_status(&mut self) -> Result<()> {
        let Some(head) = self.record.head.clone() else { return Ok(()) };
        if self.record.opened.as_ref().is_some_and(|opened| opened.judged.as_ref() == Some(&head)) {
            return Ok(());
        }
        let failure = self.judge(&head)?;
        let holds = self.record.beads.iter().map(|entry| entry.holds.len()).sum();
        let description = match (&failure, holds) {
            (Some((why, _)), _) => why.clone(),
            (None, _) if !self.is_ours(&head)? => {
                "Every command passed; this commit's changes to tests are yours to review"
                    .to_owned()
            }
            (None, 0) => format!("{} passed on this tree", count(self.record.beads.len(), "bead")),
            (None, holds) => {
                format!("Every command passed; the text lists {}", count(holds, "hold"))
            }
        };
        self.forge.set_status(&head, failure.is_none(), &description)?;
        self.record.feedback.gate_failure = failure.map(|(_, output)| output);
        self.change(|opened| opened.judged = Some(head))
    }

    /// Whether a bead has landed as this very commit, and so it is known to pass.
    fn is_ours(&self, commit: &Oid) -> Result<bool> {
        for entry in &self.record.beads {
            if self.gate.store.bead(&entry.bead)?.landing.is_some_and(|it| it.commit == *commit) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Why a commit fails, in a line and in full.
    fn judge(&self, commit: &Oid) -> Result<Option<(String, String)>> {
        if self.is_ours(commit)? {
            return Ok(None);
        }
        let gate = self.gate;
        let mut subjects = Vec::new();
        for entry in &self.record.beads {
            let Some(landing) = gate.store.bead(&entry.bead)?.landing else { continue };
            subjects.extend(lasting::criteria(gate, &entry.bead, &landing)?);
        }
        let base = policy::receiver(&gate.repo, &self.record.route.label())?;
        let job = Job {
            commit,
            base: base.base.as_ref(),
            branch: &self.record.branch,
            config: &base.config(&gate.repo)?,
            subjects: &subjects,
            options: Options::default(),
        };
        let verdict = judge::commit(gate, job, &ProgressOnly(self.observer))?;
        let output =
            verdict.blocking().map(|it| format!("{}: {}\n{}\n", it.name, it.output, it.excerpt));
        let output = output.collect::<Vec<_>>().concat();
        Ok((!verdict.passed())
            .then(|| (Refusal::by_verdict(Reason::Failed, &verdict).in_words(), output)))
    }
}
