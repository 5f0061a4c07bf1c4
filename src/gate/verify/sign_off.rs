//! Finding the criterion that a person is asked to sign off.

use anyhow::bail;

use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::approvals::SignOff;
use crate::gate::bead::{branch, specs};
use crate::gate::policy;
use crate::model::BeadId;
use crate::text::{self, quote};

pub fn find(gate: &Gate, bead: &BeadId, name: &str) -> Result<SignOff> {
    let policy = policy::load(&gate.repo)?;
    let branch = branch::require(&gate.repo, &policy, bead)?;
    let receiver = policy::receiver(&gate.repo, &policy::destination(&gate.repo, &policy, None)?)?;
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    let stored =
        survey.spec_of(&survey.lineage(&branch)?)?.ok_or_else(|| specs::not_found(bead))?;
    let config = policy::config_at(&gate.repo, receiver.base.as_ref(), &receiver.name)?;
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
                    format!("nothing here needs a sign-off; run `git ralph verify {}`", quote(bead))
                } else {
                    format!("name one of: {}", text::some_of(&names))
                })
        );
    }
    Ok(SignOff { bead: bead.to_owned(), tip: branch.tip, criteria })
}
