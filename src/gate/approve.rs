//! Signing off a criterion that has no command.

use anyhow::bail;

use super::Gate;
use super::arrival::{Subject, Survey};
use super::specs;
use crate::error::{Code, Result};
use crate::git::Oid;
use crate::spec::Criterion;
use crate::store::{Approval, Happening, digest};
use crate::text::{self, quote};

/// An approval is for these words, at this tip.
fn approval(criterion: &Criterion, tip: &Oid) -> Approval {
    Approval { criterion: digest(&(&criterion.name, &criterion.check)), tip: tip.clone() }
}

pub(super) fn is_approved(gate: &Gate, subject: &Subject, criterion: &Criterion) -> Result<bool> {
    Ok(subject.whole
        && gate.store.bead(&subject.bead)?.approvals.contains(&approval(criterion, &subject.tip)))
}

/// What a person is asked to sign.
pub struct SignOff {
    pub bead: String,
    pub tip: Oid,
    /// More than one only if the repository and the bead use the same name.
    pub criteria: Vec<Criterion>,
}

impl Gate {
    pub fn sign_off(&self, bead: &str, name: &str) -> Result<SignOff> {
        let policy = self.policy()?;
        let branch = self.bead_branch(&policy, bead)?;
        let receiver = self.receiver(&self.destination(&policy, None)?)?;
        let survey = Survey::new(self, &policy, &receiver, &[])?;
        let stored =
            survey.spec_of(&survey.lineage(&branch)?)?.ok_or_else(|| specs::not_found(bead))?;
        let config = self.config_at(receiver.base.as_ref(), &receiver.name)?;
        let manual = config
            .criteria
            .into_iter()
            .chain(stored.spec.criteria)
            .filter(|criterion| criterion.command.is_none());
        let (criteria, others): (Vec<_>, Vec<_>) =
            manual.partition(|criterion| criterion.name.eq_ignore_ascii_case(name));
        if criteria.is_empty() {
            let names: Vec<String> = others.into_iter().map(|criterion| criterion.name).collect();
            bail!(
                Code::Usage
                    .because(format!(
                        "{bead} has no criterion `{}` that is without a command",
                        text::one_line(name)
                    ))
                    .hint(if names.is_empty() {
                        format!(
                            "nothing here needs a sign-off; run `git ralph verify {}`",
                            quote(bead)
                        )
                    } else {
                        format!("name one of: {}", text::some_of(&names))
                    })
            );
        }
        Ok(SignOff { bead: bead.to_owned(), tip: branch.tip, criteria })
    }

    pub fn approve(&self, SignOff { bead, tip, criteria }: &SignOff) -> Result<()> {
        for criterion in criteria {
            self.store.update_bead(bead, |record| {
                let approval = approval(criterion, tip);
                record.approvals.retain(|earlier| earlier.tip == *tip && *earlier != approval);
                record.approvals.push(approval);
            })?;
            let by = self.repo.config.get("user.name").map(str::to_owned);
            self.store.record(
                std::slice::from_ref(bead),
                Happening::Approval { criterion: criterion.name.clone(), tip: tip.clone(), by },
            )?;
        }
        Ok(())
    }
}
