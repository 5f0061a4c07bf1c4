//! Completing a loop, and landing its bead.

use super::Loop;
use crate::error::Result;
use crate::gate::land::upstream;
use crate::loops::run;
use crate::loops::state::ending::{Delivery, Ending};
use crate::loops::state::record::LISTED_FILES;
use crate::loops::steps::base::Base;
use crate::loops::steps::{assess, finish};
use crate::model::Reason;
use crate::spec::Criterion;
use crate::text;

impl Loop<'_> {
    /// Lands the bead if asked to. There is no ending if the bead needs more work.
    pub(super) fn complete(&mut self, signal: &str) -> Result<Option<Ending>> {
        let merge = self.cx.settings.merge;
        if self.objects_to_no_work()? {
            return Ok(None);
        }
        finish::commit_completion(&self.cx, &self.state.progress)?;
        self.note_tip()?;
        self.sum_up();
        finish::note_wording(&self.cx, &self.state.progress)?;
        let below = Base::of(&self.cx)?.names();
        if merge && !below.is_empty() && !self.cx.settings.landing_options.pr {
            let reason = format!("it lands with {}", text::some_of(&below));
            return Ok(Some(Ending::Waiting { reason, is_done: true }));
        }
        let delivery = if merge { self.land()? } else { Some(Delivery::OnBranch) };
        Ok(delivery.map(|delivery| Ending::Complete { reason: self.reason(signal), delivery }))
    }

    /// Leaves the work for a person, unless there is none. A pull request is such a place.
    pub(super) fn hold(&mut self, ending: Ending) -> Result<Option<Ending>> {
        if self.objects_to_no_work()? {
            return Ok(None);
        }
        finish::note_wording(&self.cx, &self.state.progress)?;
        if !self.cx.settings.landing_options.pr {
            return Ok(Some(ending));
        }
        let reason = ending.reason().to_owned();
        Ok(self.land()?.map(|delivery| Ending::Complete { reason, delivery }))
    }

    /// Whether the bead is to land and changes no file. The agent is then told so. If it insists, on a
    /// task that the reviewer can check, the bead is judged again, to be held.
    pub(super) fn objects_to_no_work(&mut self) -> Result<bool> {
        let cx = &self.cx;
        let progress = &mut self.state.progress;
        let lacks_work = cx.settings.merge && finish::lacks_work(cx, progress)?;
        let insists = lacks_work
            && progress.last.promised
            && progress.streaks.unchanged > 1
            && cx.inputs.spec.criteria.iter().any(Criterion::is_for_reviewer);
        let was_noted = cx.gate.store.bead(&cx.bead)?.of_loop.is_some_and(|it| it.needs_no_change);
        if was_noted && lacks_work {
            return Ok(false);
        }
        if was_noted || insists {
            finish::note_no_change(cx, insists)?;
            progress.tip = Some(cx.tip()?);
            progress.findings = None;
            self.judge.forget();
            return Ok(true);
        }
        if lacks_work {
            let findings = progress.findings.get_or_insert_default();
            findings.problem = Some("the bead changes no file, so there is nothing to land".into());
        }
        Ok(lacks_work)
    }

    /// `None` if the gate found something that the agent can fix.
    fn land(&mut self) -> Result<Option<Delivery>> {
        self.save()?;
        let outcome = finish::land(&self.cx, &self.state)?;
        if let (Some(Reason::Held), Some(verdict)) = (outcome.reason, &outcome.verdict) {
            self.state.progress.findings = Some(assess::findings_of(&self.cx, verdict.clone()));
            return Ok(None);
        }
        // A hook may refuse every landing, whatever the work, so the agent gets one try.
        let may_mend_hook = outcome.reason == Some(Reason::Hook)
            && !std::mem::replace(&mut self.state.progress.streaks.landing_hook_refused, true);
        if may_mend_hook
            || matches!(outcome.reason, Some(Reason::Conflict | Reason::Clash | Reason::Failed))
        {
            let results = outcome.verdict.as_ref().map_or(&[][..], |verdict| &verdict.criteria);
            if !self.excuse_outdated(results)? {
                let verdict = outcome.verdict.as_ref();
                let judged =
                    verdict.and_then(|verdict| Some((verdict.tree.clone()?, verdict.base.clone())));
                let findings = finish::findings_of_refusal(&self.cx, outcome);
                if let Some((tree, base)) = judged {
                    self.judge.remember(tree, base, &findings);
                }
                self.state.progress.findings = Some(findings);
            }
            return Ok(None);
        }
        // Every further agent would be paid for work that cannot be delivered.
        if let Some(failure) = outcome.error.clone().filter(upstream::is_refusal_by_server)
            && !self.cx.settings.landing_options.pr
        {
            let runs = &self.cx.settings.runs;
            run::halt(
                &self.cx.gate.store,
                &runs[runs.len().saturating_sub(1)..],
                &Ending::Error { failure },
            )?;
        }
        Ok(Some(Delivery::of(outcome)))
    }

    /// The signal, and what of the plans is still open in spite of it.
    fn reason(&self, signal: &str) -> String {
        let mut reason = signal.to_owned();
        for plan in self.state.progress.findings.iter().flat_map(|findings| &findings.plans) {
            if plan.tally.done < plan.tally.total {
                reason += &format!(
                    ", with only {} of {} items of {} done",
                    plan.tally.done, plan.tally.total, plan.path
                );
            }
        }
        if reason != signal {
            self.cx.warn(&reason);
        }
        reason
    }

    /// Collects what the closing summary shows. Errors are ignored: a partial summary beats none.
    pub(super) fn sum_up(&mut self) {
        let progress = &mut self.state.progress;
        if let Ok(has_changed) = finish::has_spec_changed(&self.cx) {
            progress.spec_changed = has_changed;
        }
        // Once the bead has landed there is no difference left to list, and the last list stays.
        if let Ok(base) = Base::of(&self.cx)
            && let (Ok(Some(fork)), Ok(tip)) = (base.fork(&self.cx), self.cx.tip())
            && let Ok(mut changed) = self.cx.gate.repo.changed(&fork, &tip)
            && !changed.is_empty()
        {
            progress.own_base = (!base.unlanded.is_empty()).then_some(fork);
            progress.file_count = changed.len();
            changed.truncate(LISTED_FILES);
            progress.files_changed = changed;
        }
    }
}
