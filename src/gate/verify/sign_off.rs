//! Finding the criterion that a person is asked to sign off.

use anyhow::bail;

use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::approvals::SignOff;
use crate::gate::bead::{branch, specs};
use crate::gate::engine::guard;
use crate::gate::policy;
use crate::model::BeadId;
use crate::text::{self, quote};

pub fn find(gate: &Gate, bead: &BeadId, name: &str) -> Result<SignOff> {
    let (policy, receiver) = policy::load_with_receiver(&gate.repo, None)?;
    let branch = branch::require(&gate.repo, &policy, bead)?;
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    let stored =
        survey.spec_of(&survey.lineage(&branch)?)?.ok_or_else(|| specs::not_found(bead))?;
    let config = receiver.config(&gate.repo)?;
    let manual = guard::criteria(&config)
        .into_iter()
        .chain(config.criteria)
        .chain(stored.spec.criteria)
        .filter(|criterion| criterion.command.is_none());
    let (criteria, others): (Vec<_>, Vec<_>) =
        manual.partition(|criterion| criterion.name.eq_ignore_ascii_case(name));
    if criteria.is_empty() {
        let names: Vec<String> = others.into_iter().map(|criterion| criterion.name).collect();
        let hint = match names.is_empty() {
            true => {
                format!("nothing here needs a sign-off; run `git ralph verify {}`", quote(bead))
            }
            false => format!("name one of: {}", text::some_of(&names)),
        };
        let name = text::one_line(name);
        let cause = format!("{bead} has no criterion `{name}` that is without a command");
        bail!(Code::Usage.because(cause).hint(hint));
    }
    Ok(SignOff { bead: bead.to_owned(), tip: branch.tip, criteria })
}
