//! The summary on one screen. What needs a person gets the room first.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::words;
use crate::loops::state::ending::Status;
use crate::overview::next::NeedKind;
use crate::overview::summary::{Line, Need, Outcome, Proposal, Summary};
use crate::render::screen::{self, Cell, Screen};
use crate::render::{BAD, CAUTION, GOOD, STRONG, paint, single_line};
use crate::text::{count, quote, some_of, wrap};

const SHOW_ALL: &str = "`summary -v` shows all";
/// The most lines that one reason gets.
const REASON_LINES: usize = 4;

/// With `in_full`, it takes as many rows as it needs.
pub fn screen(summary: &Summary, screen: Screen, in_full: bool) -> String {
    let since = words::since(summary);
    if summary.beads.is_empty() && summary.needs_you.is_empty() && summary.pull_requests.is_empty()
    {
        return format!("No bead was worked on since {since}, and nothing needs you.\n");
    }
    let totals = format!("Total: {}", words::totals(summary).join(", "));
    let totals = left_out(summary, screen.columns, in_full)
        + &wrap(totals.split(' '), screen.columns).join("\n")
        + "\n";
    // The shell's next prompt takes a row too.
    let rows = if in_full { usize::MAX } else { screen.rows.max(12) - 1 };
    let room = rows - screen.height_of(&totals);
    let heading = match summary.needs_you.len() {
        0 if !summary.pull_requests.is_empty() => String::new(),
        0 => format!("{} Since {since}:\n", paint(GOOD, "Nothing needs you.")),
        1 => paint(CAUTION, "1 bead needs you") + "\n",
        beads => paint(CAUTION, format!("{beads} beads need you")) + "\n",
    };
    let pulls = pull_requests(&summary.pull_requests, screen.columns, room / 2, in_full);
    let left = (room - 2).saturating_sub(screen.height_of(&pulls));
    let mut text = heading + &needs(&summary.needs_you, screen, left, in_full) + &pulls;
    let mut room = room.saturating_sub(screen.height_of(&text));
    let has_top = !summary.needs_you.is_empty() || !pulls.is_empty();
    if has_top && !summary.beads.is_empty() && room > 3 {
        (text, room) = match room > summary.beads.len() + 2 {
            true => (text + &format!("\nSince {since}:\n"), room - 2),
            false => (text + &format!("Since {since}:\n"), room - 1),
        };
    }
    text + &beads(summary, screen.columns, room) + &totals
}

/// An address is never cut, so that it can be opened.
fn pull_requests(all: &[Proposal], columns: usize, room: usize, in_full: bool) -> String {
    let mut text = match all.len() {
        0 => return String::new(),
        1 => paint(CAUTION, "1 pull request is open") + "\n",
        open => paint(CAUTION, format!("{open} pull requests are open")) + "\n",
    };
    let shown = all.len().min(room.saturating_sub(2) / 2);
    for Proposal { link, beads, waits_for } in &all[..shown] {
        let beads = screen::clip(&some_of(beads), columns.saturating_sub(link.width() + 1).max(12));
        let waits = single_line(&format!("    waits for {waits_for}"));
        let waits = if in_full { waits } else { screen::clip(&waits, columns) };
        text += &format!("{} {beads}\n{waits}\n", paint(STRONG, link));
    }
    if shown < all.len() {
        text += &format!("… and {} more; {SHOW_ALL}\n", all.len() - shown);
    }
    text
}

fn left_out(summary: &Summary, columns: usize, in_full: bool) -> String {
    const SHOWN: usize = 2;
    let mut lines = words::left_out(summary);
    if !in_full {
        let hidden = lines.split_off(lines.len().min(SHOWN)).len();
        if hidden > 0 {
            lines.push(format!("… and files of {} more; {SHOW_ALL}", count(hidden, "bead")));
        }
        lines.iter_mut().for_each(|line| *line = screen::clip(line, columns));
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

/// Reasons are cut shorter before any need is left out.
fn needs(needs: &[Need], screen: Screen, room: usize, in_full: bool) -> String {
    let mut groups: Vec<Vec<&Need>> = Vec::new();
    for need in needs {
        let joins = |group: &&mut Vec<&Need>| !in_full && are_alike(group[0], need);
        match groups.iter_mut().find(joins) {
            Some(group) => group.push(need),
            None => groups.push(vec![need]),
        }
    }
    // Entries in a row that have the same command share it.
    let with = |lines: usize, shown: usize| -> String {
        let commands: Vec<String> =
            groups[..shown].iter().map(|group| command_of(group, screen.columns)).collect();
        let entry = |(at, group): (usize, &Vec<&Need>)| {
            let command = Some(&commands[at]).filter(|own| commands.get(at + 1) != Some(own));
            entry(group, command, screen.columns, lines)
        };
        groups[..shown].iter().enumerate().map(entry).collect()
    };
    let fits = |text: &String| screen.height_of(text) <= room;
    let lengths = [if in_full { usize::MAX } else { REASON_LINES }, 2];
    let some = (0..groups.len().min(room)).rev().map(|shown| {
        let hidden: usize = groups[shown..].iter().map(Vec::len).sum();
        with(2, shown) + &format!("… and {hidden} more; {SHOW_ALL}\n")
    });
    lengths
        .into_iter()
        .map(|lines| with(lines, groups.len()))
        .chain(some)
        .find(fits)
        .unwrap_or_default()
}

/// The text with a mark in place of each word that is the bead's name.
fn without_name(text: &str, need: &Need) -> String {
    let name = quote(&need.bead);
    let words =
        text.split(' ').map(|word| if word.trim_end_matches(':') == name { "\0" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

/// Whether they have one cause, and one command can stand for both.
fn are_alike(one: &Need, other: &Need) -> bool {
    let takes_several = ["git ralph loop resume ", "git ralph merge ", "git ralph verify "]
        .iter()
        .any(|start| one.command.starts_with(start));
    one.kind == other.kind
        && without_name(&one.reason, one) == without_name(&other.reason, other)
        && (one.command == other.command
            || takes_several
                && without_name(&one.command, one) == without_name(&other.command, other))
}

fn command_of(group: &[&Need], columns: usize) -> String {
    let first = group[0];
    if group.iter().all(|need| need.command == first.command) {
        return first.command.clone();
    }
    let pattern = without_name(&first.command, first);
    let names: Vec<_> = group.iter().map(|need| quote(&need.bead)).collect();
    match pattern.replace('\0', &names.join(" ")) {
        // With no name, that one takes all the landed beads.
        long if long.width() + 4 > columns && pattern.contains("--landed") => {
            pattern.replace(" \0", "")
        }
        long if long.width() + 4 > columns => pattern.replace('\0', "--all"),
        command => command,
    }
}

/// One need, or several with the same reason.
fn entry(group: &[&Need], command: Option<&String>, columns: usize, max_lines: usize) -> String {
    let first = group[0];
    let name = match group {
        [only] => screen::abridge(&only.bead, columns * 5 / 8),
        _ => count(group.len(), "bead"),
    };
    let held = match group {
        [only] if !only.holds_back.is_empty() => format!(" (holds back {})", only.holds_back.len()),
        _ => String::new(),
    };
    let verb = match (first.kind, group.len()) {
        (NeedKind::Answer, 1) => " asks",
        (NeedKind::SignOff, 1) => " is held",
        (NeedKind::SignOff, _) => " are held",
        _ => "",
    };
    let said = format!("{name}{held}{verb}: {}", first.reason);
    let width = columns.saturating_sub(2);
    // Only the full summary leaves a word that is wider than the screen to the terminal.
    let clip = |line: &str| {
        if max_lines == usize::MAX { line.to_owned() } else { screen::clip(line, width) }
    };
    let mut lines = wrap(said.split(' '), width);
    if lines.len() > max_lines {
        let rest = lines.split_off(max_lines - 1).join(" ");
        lines.push(rest);
    }
    let reason = lines.iter().map(|line| clip(line)).collect::<Vec<_>>().join("\n  ");
    let give_up = (first.give_up.as_ref().filter(|_| group.len() == 1))
        .map(|command| format!("  or give the bead up:\n{}\n", shell_lines(command, columns)));
    format!(
        "{}\n{}{}",
        reason.replacen(&name, &paint(STRONG, &name), 1),
        command.map(|command| shell_lines(command, columns) + "\n").unwrap_or_default(),
        give_up.unwrap_or_default()
    )
}

/// A command is never cut. A long one goes on in the next line, so that it can still be pasted.
fn shell_lines(command: &str, columns: usize) -> String {
    if command.width() + 4 <= columns {
        return format!("    {command}");
    }
    let words = shlex::split(command).unwrap_or_default();
    let words: Vec<_> =
        words.iter().map(|word| if word == "&&" { word.into() } else { quote(word) }).collect();
    let lines = wrap(words.iter().map(|word| &**word), columns.saturating_sub(8));
    format!("    {}", lines.join(" \\\n      "))
}

/// A line for each bead or, where the room is short, for those that say most.
fn beads(summary: &Summary, columns: usize, room: usize) -> String {
    let mut shown: Vec<usize> = (0..summary.beads.len()).collect();
    let mut rest = String::new();
    let legend = |shown: &[usize]| {
        let marks = words::legend(shown.iter().map(|at| &summary.beads[*at]));
        wrap(marks.iter().map(String::as_str), columns)
    };
    let room = room.saturating_sub(legend(&shown).len());
    if shown.len() >= room {
        shown.sort_by_key(|at| interest(&summary.beads[*at], summary));
        let hidden = shown.split_off(room.saturating_sub(2));
        shown.sort_unstable();
        let outcomes = words::outcomes(hidden.iter().map(|at| &summary.beads[*at])).join(", ");
        let outcomes = screen::clip(&outcomes, columns.saturating_sub(SHOW_ALL.len() + 8));
        let opening = if shown.is_empty() { "" } else { "… and " };
        rest = format!("{opening}{outcomes}; {SHOW_ALL}\n");
    }
    if shown.is_empty() {
        return rest;
    }
    let header = ["BEAD", "OUTCOME", "ITER", "TIME", "COST", "LINES", "TESTS", "TITLE"];
    let header = header.map(|title| (STRONG, title.to_owned()));
    let rows: Vec<_> =
        [header].into_iter().chain(shown.iter().map(|at| row(&summary.beads[*at]))).collect();
    let marks =
        shown.iter().map(|at| words::cells(&summary.beads[*at])[6].width()).max().unwrap_or(0);
    let legend: String =
        legend(&shown).iter().map(|line| screen::clip(line, columns) + "\n").collect();
    screen::table(&rows, 2, marks + 2, columns).join("\n") + "\n" + &rest + &legend
}

/// Lower is shown first.
fn interest(line: &Line, summary: &Summary) -> u8 {
    match line.outcome {
        _ if !line.marks.is_empty() => 0,
        Outcome::Overridden | Outcome::TakenBack => 0,
        Outcome::Planned | Outcome::Waiting | Outcome::Queued | Outcome::Loop(Status::Waiting) => 4,
        Outcome::Landed | Outcome::Proposed => 2,
        _ if summary.needs_you.iter().any(|need| need.bead == line.bead) => 3,
        _ => 1,
    }
}

fn row(line: &Line) -> [Cell; 8] {
    let outcome = match line.outcome {
        Outcome::Landed | Outcome::Proposed | Outcome::Passed | Outcome::Loop(Status::Complete) => {
            GOOD
        }
        Outcome::Refused | Outcome::Failed | Outcome::Loop(Status::AgentFailed) => BAD,
        Outcome::Planned | Outcome::Waiting | Outcome::Queued | Outcome::Loop(Status::Running) => {
            Style::new()
        }
        Outcome::Overridden | Outcome::TakenBack | Outcome::Undone | Outcome::Loop(_) => CAUTION,
    };
    let cells = words::cells(line);
    let title = single_line(line.title.as_deref().unwrap_or_default());
    std::array::from_fn(|at| match at {
        0 => (Style::new(), line.bead.to_string()),
        1 => (outcome, cells[0].clone()),
        // The marks come first, since the end of the cell may be cut.
        7 if cells[6].is_empty() => (Style::new(), title.clone()),
        7 => (CAUTION, format!("[{}] {title}", cells[6]).trim_end().to_owned()),
        _ => (Style::new(), cells[at - 1].clone()),
    })
}
