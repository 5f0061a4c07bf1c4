//! Below the table of open beads: what holds each one back, and the planned beads.

use std::collections::{BTreeMap, BTreeSet};

use super::{STRONG, paint, single_line};
use crate::model::Reason;
use crate::overview::open::{BeadStatus, Planned};
use crate::overview::status::TakenBackBead;
use crate::text::{count, some_of};

const COLUMNS: usize = 80;

/// Each part ends in an empty line.
pub fn notes(open: &[&BeadStatus], planned: &[Planned], taken_back: &[TakenBackBead]) -> String {
    let held: String =
        open.iter().flat_map(|status| causes(status)).map(|cause| wrap(&cause)).collect();
    let heading = paint(STRONG, "Planned, with no branch yet:");
    let list: String = planned.iter().map(|bead| wrap(&format!("  {}", plan(bead)))).collect();
    let list = if list.is_empty() { list } else { format!("{heading}\n{list}") };
    // Not wrapped, so that the commands can be pasted.
    let explain = |bead: &TakenBackBead| {
        format!("{}.\n{}", single_line(&bead.message), super::hint(&bead.hint))
    };
    let parts = [held, taken_back.iter().map(explain).collect(), unions(open), list];
    parts.into_iter().filter(|part| !part.is_empty()).map(|part| part + "\n").collect()
}

fn causes(status: &BeadStatus) -> Vec<String> {
    let bead = &status.bead;
    let mut lines = Vec::new();
    if !status.waits_for.is_empty() {
        lines.push(format!("{bead} waits for {}.", some_of(&status.waits_for)));
    }
    lines.extend(status.blocked_by.iter().map(|red| format!("{bead} is blocked by {red}.")));
    // What a bead waited for may have landed since.
    let refusal = status.refusal.iter().filter(|why| why.reason != Reason::Waiting);
    lines.extend(refusal.map(|why| format!("{bead} was last refused: {}", why.in_words())));
    if !status.conflicts_with.is_empty() {
        let others: Vec<&str> = status.conflicts_with.iter().map(|rival| &*rival.bead).collect();
        let paths = Vec::from_iter(rival_paths(status).collect::<BTreeSet<_>>());
        lines.push(format!("{bead} conflicts with {} in {}.", some_of(&others), some_of(&paths)));
    }
    lines
}

fn rival_paths(status: &BeadStatus) -> impl Iterator<Item = &str> {
    status.conflicts_with.iter().flat_map(|rival| &rival.paths).map(String::as_str)
}

/// Advice on each changelog that is the only conflict of several beads.
fn unions(open: &[&BeadStatus]) -> String {
    let mut beads: BTreeMap<&str, usize> = BTreeMap::new();
    for status in open {
        let mut paths = rival_paths(status).chain(status.conflicts.iter().map(String::as_str));
        if let Some(first) = paths.next().filter(|first| paths.all(|path| path == *first)) {
            *beads.entry(first).or_default() += 1;
        }
    }
    let advice = |(path, beads): (&str, usize)| {
        let path = single_line(path);
        let beads = count(beads, "bead");
        let said = format!(
            "{beads} conflict only in {path}. If each just adds lines to it, commit this line in .gitattributes:"
        );
        format!("{}  {} merge=union\n", wrap(&said), pattern(&path))
    };
    beads.into_iter().filter(|(path, beads)| *beads > 1 && is_changelog(path)).map(advice).collect()
}

/// In code, keeping the lines of both sides would hide a real conflict.
fn is_changelog(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    ["changelog", "changes", "history", "news"].contains(&&*stem.replace([' ', '-', '_'], ""))
        && ["", "md", "rst", "txt", "adoc"].contains(&extension)
}

/// A pattern of `.gitattributes` for one path. White space would end it, so `?` stands for that.
fn pattern(path: &str) -> String {
    let escape = |c: char| match c {
        '*' | '?' | '[' | '\\' => format!("\\{c}"),
        _ if c.is_whitespace() => "?".to_owned(),
        _ => c.to_string(),
    };
    format!("/{}", path.chars().map(escape).collect::<String>())
}

fn plan(planned: &Planned) -> String {
    let state = match &planned.spec_error {
        Some(_) => "has a broken spec".to_owned(),
        None if planned.waits_for.is_empty() => "is ready".to_owned(),
        None => format!("waits for {}", some_of(&planned.waits_for)),
    };
    format!("{} {state}", planned.bead)
}

/// Breaks a line between words, and indents what follows.
fn wrap(line: &str) -> String {
    const INDENT: &str = "    ";
    let line = single_line(line);
    let mut lines = crate::text::wrap(line.split(' '), COLUMNS).into_iter();
    let first = lines.next().unwrap_or_default();
    let rest = lines.collect::<Vec<_>>().join(" ");
    let mut text = first + "\n";
    for line in crate::text::wrap(rest.split_terminator(' '), COLUMNS - INDENT.len()) {
        text.extend([INDENT, &line, "\n"]);
    }
    text
}
