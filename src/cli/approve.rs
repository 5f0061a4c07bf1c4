use schemars::JsonSchema;
use serde::Serialize;

use super::ui::{Exit, Ui, open, require_consent};
use crate::error::{Code, Result};
use crate::gate::bead::approvals::{self, SignOff};
use crate::gate::bead::branch::parse_id;
use crate::gate::verify::sign_off;
use crate::model::Oid;
use crate::render::screen::Screen;
use crate::spec::By;
use crate::{render, text};

#[derive(clap::Args)]
pub struct Args {
    /// The bead
    bead: String,
    /// One criterion, by the name that `verify` prints [default: all that holds the bead]
    name: Option<String>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct ApproveBody<'a> {
    bead: &'a str,
    /// The first of `criteria`; empty if nothing held the bead.
    criterion: &'a str,
    criteria: &'a [&'a str],
    tip: &'a Oid,
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let gate = open()?;
    let bead = parse_id(&args.bead)?;
    let (sign_off, what) = if let Some(name) = &args.name {
        let sign_off = sign_off::by_name(&gate, &bead, name)?;
        let what = render::specs::criteria(&sign_off.criteria);
        (sign_off, what)
    } else {
        let doubts = sign_off::doubts(&gate, &bead, ui.reporter())?;
        (doubts.sign_off(), render::review::holds(&doubts.holds, Screen::current().columns))
    };
    let SignOff { tip, criteria, .. } = &sign_off;
    // No mention of --yes: an agent may be reading.
    let refusal = Code::ConsentRequired
        .because("a person must sign off")
        .hint("ask a person to run this command in a terminal");
    let question = format!("{what}Sign this off for {bead} at {}?", tip.short());
    require_consent(args.yes || criteria.is_empty(), &question, refusal)?;
    approvals::approve(&gate, &sign_off, By::Person)?;
    let mut names: Vec<&str> = criteria.iter().map(|criterion| &*criterion.name).collect();
    names.dedup();
    let body =
        ApproveBody { bead: &bead, criterion: names.first().unwrap_or(&""), criteria: &names, tip };
    Ok(ui.finish(Exit::Passed, &body, || match names.is_empty() {
        true => format!("Nothing holds {bead}.\n"),
        false => format!(
            "Approved {} for {bead} at {}; that holds while its diff is unchanged.\n",
            text::some_of(&names),
            tip.short()
        ),
    }))
}
