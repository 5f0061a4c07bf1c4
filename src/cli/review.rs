use schemars::JsonSchema;
use serde::Serialize;

use super::narrator::Teller;
use super::ui::{Exit, Format, Ui, bead_ids, open};
use crate::context::Gate;
use crate::error::{Result, contain};
use crate::gate::bead::{approvals, branch};
use crate::gate::land::undo;
use crate::gate::verify::sign_off::{self, Doubts};
use crate::loops::{parked, talk};
use crate::model::{BeadId, Hold};
use crate::overview::held::{self, Dossier};
use crate::overview::status;
use crate::render::screen::Screen;
use crate::render::{self, terminal};
use crate::run;
use crate::spec::By;

const QUESTION: &str = "[a]pprove, send [b]ack with a note, [u]ndo, [s]kip, [v]iew again, [q]uit: ";

#[derive(clap::Args)]
#[command(
    after_help = "On a terminal it asks about each, and then lands what was approved. In a pipe it only prints."
)]
pub struct Args {
    /// The beads to look at [default: every held one]
    #[arg(value_name = "BEAD")]
    beads: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct ReviewBody {
    beads: Vec<Dossier>,
}

enum Decision {
    Approved,
    /// With the beads that went with it.
    Undone(Vec<BeadId>),
    Other,
    Quit,
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let gate = &open()?;
    let beads = match bead_ids(&args.beads)? {
        named if named.is_empty() => held::beads(gate, ui.reporter())?,
        named => named,
    };
    let place = |at: usize| format!("{} of {}", at + 1, beads.len());
    if ui.format == Format::Text && terminal::is_there() {
        let mut approved = Vec::new();
        let mut undone = Vec::new();
        for (at, bead) in beads.iter().enumerate() {
            if undone.contains(bead) {
                continue;
            }
            match contain(decide(gate, bead, &place(at), ui))? {
                Ok(Decision::Approved) => approved.push(bead.clone()),
                Ok(Decision::Undone(all)) => undone.extend(all),
                Ok(Decision::Other) => {}
                Ok(Decision::Quit) => break,
                Err(failure) => render::err(&render::failure(&failure)),
            }
        }
        if beads.is_empty() {
            render::out("No bead is held.\n");
        }
        return land(gate, &approved, ui);
    }
    let dossier = |bead| Dossier::of(gate, &sign_off::doubts(gate, bead, ui.reporter())?, false);
    let body = ReviewBody { beads: beads.iter().map(dossier).collect::<Result<_>>()? };
    Ok(ui.finish(Exit::Passed, &body, || match beads.is_empty() {
        true => "No bead is held.\n".to_owned(),
        false => (body.beads.iter().enumerate())
            .map(|(at, dossier)| {
                render::review::dossier(dossier, &place(at), Screen::current().columns)
            })
            .collect(),
    }))
}

fn decide(gate: &Gate, bead: &BeadId, place: &str, ui: &Ui) -> Result<Decision> {
    let doubts: Doubts = sign_off::doubts(gate, bead, ui.reporter())?;
    let dossier = Dossier::of(gate, &doubts, gate.repo.colours_diffs())?;
    let columns = Screen::current().columns;
    let page = render::review::dossier(&dossier, place, columns);
    // The top of the page has scrolled away by now.
    let question = format!(
        "{}{}\n{QUESTION}",
        render::review::heading(&dossier, place),
        render::screen::clip(&render::single_line(&Hold::in_words(&dossier.holds)), columns)
    );
    terminal::page(&page)?;
    loop {
        match terminal::key(&question, "abusvq")? {
            Some('a') => {
                approvals::approve(gate, &doubts.sign_off(), By::Person)?;
                return Ok(Decision::Approved);
            }
            Some('b') => {
                let note = terminal::line("What should the agent change? ");
                if !note.is_empty() {
                    talk::tell(gate, bead, &note)?;
                    return Ok(Decision::Other);
                }
            }
            Some('u') => {
                let report = undo::beads(gate, std::slice::from_ref(bead), ui.reporter())?;
                render::out(&render::review::undone(&report));
                return Ok(Decision::Undone(report.beads.into_iter().map(|it| it.bead).collect()));
            }
            Some('v') => terminal::page(&page)?,
            Some('s') => return Ok(Decision::Other),
            _ => return Ok(Decision::Quit),
        }
    }
}

fn land(gate: &Gate, approved: &[BeadId], ui: &Ui) -> Result<Exit> {
    run::catch_signals()?;
    let reporter = ui.reporter();
    let idle: Vec<BeadId> =
        approved.iter().filter(|bead| !branch::has_live_loop(&gate.store, bead)).cloned().collect();
    let report = parked::land(gate, &idle, None, reporter, &Teller { gate, reporter })?.report;
    if !report.beads.is_empty() {
        render::err(&render::merge::advice(&report, &std::collections::HashMap::new()));
        render::out(&render::merge::summary(&report));
    }
    let status = status::of_all(gate, reporter)?;
    if !status.beads.is_empty() || !status.planned.is_empty() {
        render::out(&format!("Next: {}\n", status.next));
    }
    Ok(Exit::of(report.beads.iter().any(|outcome| !outcome.landed), false))
}
