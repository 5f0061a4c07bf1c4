//! The whole summary as Markdown.

use super::words;
use crate::markdown::{code, escape};
use crate::overview::summary::Summary;
use crate::text::some_of;

pub fn document(summary: &Summary) -> String {
    let mut text = format!("# Summary since {}\n\n## Needs you\n\n", words::since(summary));
    for need in &summary.needs_you {
        text += &format!("- {}: {}\n", code(&need.bead), escape(&need.reason));
        if !need.holds_back.is_empty() {
            text += &format!("  - It holds back {}\n", escape(&some_of(&need.holds_back)));
        }
        text += &format!("  - {}\n", code(&need.command));
        if let Some(command) = &need.give_up {
            text += &format!("  - Or give the bead up: {}\n", code(command));
        }
    }
    if summary.needs_you.is_empty() {
        text += "Nothing.\n";
    }
    if !summary.pull_requests.is_empty() {
        text += "\n## Pull requests\n\n";
    }
    for open in &summary.pull_requests {
        let [link, beads, waits_for] =
            [&open.link, &some_of(&open.beads), &open.waits_for].map(|it| escape(it));
        text += &format!("- {link} has {beads}, and waits for {waits_for}\n");
    }
    text += "\n## Beads\n\n";
    if summary.beads.is_empty() {
        return text + "None was worked on.\n";
    }
    text += "| Bead | Outcome | Iterations | Time | Cost | Lines changed | Tests added | Marks | Title |\n";
    text += "|---|---|--:|--:|--:|--:|--:|---|---|\n";
    for line in &summary.beads {
        text += &format!(
            "| {} | {} | {} |\n",
            escape(&line.bead),
            words::cells(line).join(" | "),
            escape(line.title.as_deref().unwrap_or_default())
        );
    }
    let legend = words::legend(summary.beads.iter());
    if !legend.is_empty() {
        text += &format!("\n{}\n", legend.join(" "));
    }
    for line in words::left_out(summary) {
        text += &format!("\n{}\n", escape(&line));
    }
    text + &format!("\n**Total:** {}\n", words::totals(summary).join(", "))
}
