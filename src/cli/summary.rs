use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};

use super::ui::{Exit, Format, Ui, open};
use crate::error::Result;
use crate::overview::summary;
use crate::render::screen::Screen;
use crate::{render, spec};

#[derive(clap::Args)]
#[command(after_help = "The text fits one screen. With -v it leaves nothing out.")]
pub struct Args {
    /// How far to look back, such as 90m or 3d; or a date and time, such as '2026-03-14 18:00'
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = moment)]
    since: Timestamp,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    let zone = TimeZone::system();
    let now = Timestamp::now().to_zoned_datetime(zone.clone());
    let ago = || {
        let span: Span = text.to_lowercase().parse().ok()?;
        Some(now.checked_sub(span.abs()).ok()?.timestamp())
    };
    let seconds = || now.timestamp().checked_sub(spec::parse_duration(text)?).ok();
    let local = || zone.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    let moment = text.parse().ok().or_else(ago).or_else(seconds).or_else(local);
    moment.ok_or("give a time such as 90m, 24h or 3d, or a date such as 2026-03-14")
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let mut gate = open()?;
    gate.repo.allow_read_only()?;
    let summary = summary::since(&gate, args.since, ui.reporter())?;
    Ok(ui.finish(Exit::Passed, &summary, || match ui.format {
        Format::Markdown => render::summary::document(&summary),
        _ => render::summary::screen(&summary, Screen::current(), ui.reporter().is_verbose()),
    }))
}
