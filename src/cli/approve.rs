use schemars::JsonSchema;
use serde::Serialize;

use super::ui::{Exit, Ui, open, require_consent};
use crate::error::{Code, Result};
use crate::gate::bead::approvals;
use crate::gate::bead::branch::parse_id;
use crate::gate::verify::sign_off;
use crate::model::Oid;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// The bead
    bead: String,
    /// The criterion's name, as `verify` prints it
    name: String,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct ApproveBody<'a> {
    bead: &'a str,
    criterion: &'a str,
    tip: &'a Oid,
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let gate = open()?;
    let sign_off = sign_off::find(&gate, &parse_id(&args.bead)?, &args.name)?;
    let bead = &sign_off.bead;
    let tip = &sign_off.tip;
    let question = format!(
        "{}Sign this off for {bead} at {}?",
        render::specs::criteria(&sign_off.criteria),
        tip.short()
    );
    // No mention of --yes: an agent may be reading.
    let refusal = Code::ConsentRequired
        .because("a person must sign off")
        .hint("ask a person to run this command in a terminal");
    require_consent(args.yes, &question, refusal)?;
    approvals::approve(&gate, &sign_off)?;
    let name = &sign_off.criteria[0].name;
    Ok(ui.finish(Exit::Passed, &ApproveBody { bead, criterion: name, tip }, || {
        format!(
            "Approved {name} for {bead} at {}; a new commit needs a new sign-off.\n",
            tip.short()
        )
    }))
}
