//! A pull request's title and text. Pure.

use super::record::{Entry, Outcome};
use crate::agent::answers::Finding;
use crate::forge::pulls::Text;
use crate::markdown::{self, fence, inert};
use crate::model::Status;
use crate::text::{self, count};

/// In bytes, for the holds and for the beads. GitHub takes 65,536 characters in all.
const ROOM_FOR_HOLDS: usize = 15_000;
const ROOM_FOR_BEADS: usize = 40_000;

/// One line of someone's words.
fn line(words: &str) -> String {
    markdown::escape(&inert(&text::one_line(&text::cut(words, 300))))
}

pub fn of(beads: &[Entry]) -> Text {
    let mut title =
        inert(&text::one_line(&text::cut(beads.first().map_or("", |first| &first.title), 200)));
    if beads.len() > 1 {
        title += &format!(" (and {} more)", beads.len() - 1);
    }
    let mut body = String::new();
    let held: Vec<&Entry> = beads.iter().filter(|entry| !entry.holds.is_empty()).collect();
    if !held.is_empty() {
        body += "## Held: look at this first\n\nEvery command passes, but only a person can settle these.\n\n";
        body += &within(ROOM_FOR_HOLDS, &held, holds);
        body += "\n";
    }
    body += &within(ROOM_FOR_BEADS, &beads.iter().collect::<Vec<_>>(), section);
    for number in beads.iter().filter_map(|entry| entry.closes) {
        body += &format!("Closes #{number}\n");
    }
    body += "\n---\n\ngit-ralph judged each bead's commit before it pushed it, and rewrites this text.\n";
    Text { title, body }
}

/// Each entry in as much detail as lets all of them fit. Detail is in characters, and 0 is the least.
fn within(room: usize, entries: &[&Entry], write: fn(&Entry, usize) -> String) -> String {
    for detail in [8000, 2000, 300, 0] {
        let mut all = String::new();
        let fits = |entry: &&Entry| {
            all += &write(entry, detail);
            all.len() <= room
        };
        if entries.iter().all(fits) {
            return all;
        }
    }
    let names: Vec<String> =
        entries.iter().take(100).map(|entry| line(&text::cut(&entry.bead, 60))).collect();
    format!("{}, too many to describe: {}\n\n", count(entries.len(), "bead"), names.join(", "))
}

fn holds(entry: &Entry, detail: usize) -> String {
    let indented = |block: String| {
        block.lines().fold("\n".to_owned(), |all, it| all + "  " + it + "\n") + "\n"
    };
    let mut text = String::new();
    for hold in &entry.holds {
        text += &format!("- **{}**: {}\n", line(&entry.bead), line(&hold.why));
        if detail > 0 && !hold.detail.trim().is_empty() && !hold.why.contains(hold.detail.trim()) {
            text +=
                &indented(fence(&inert(&text::plain(text::cut(&hold.detail, detail).as_bytes()))));
        }
    }
    for answer in entry.answers.iter().filter(|it| detail > 0 && it.finding != Some(Finding::Met)) {
        text += &format!("  - The reviewer: {}\n", line(&answer.words));
    }
    if let Some(said) = entry.explanation.as_ref().filter(|_| detail > 0) {
        text += &format!("  - The agent: {}\n", line(said));
    }
    text
}

fn section(entry: &Entry, detail: usize) -> String {
    let mut text = format!("### {}\n\n", line(&entry.title));
    if detail == 0 {
        return text;
    }
    let task = entry.task.trim();
    let task = task.strip_prefix(&format!("# {}", entry.title)).unwrap_or(task).trim();
    let shown = text::cut(task, detail);
    for words in shown.lines() {
        text +=
            &format!("> {}  \n", markdown::escape(&inert(words.trim_start_matches(['>', ' ']))));
    }
    if shown.len() < task.len() {
        text += "> …\n";
    }
    text += &format!("\n| Criterion of {} | Result |\n|---|---|\n", line(&entry.bead));
    for Outcome { name, status, output } in &entry.results {
        let result = match status {
            Status::Passed => "passed".to_owned(),
            Status::Failed => format!("failed, and only warns: {}", line(output)),
            Status::Skipped => "not run".to_owned(),
        };
        text += &format!("| {} | {result} |\n", line(name));
    }
    for answer in &entry.answers {
        let finding = match answer.finding {
            Some(Finding::Met) => "met",
            Some(Finding::Unmet) => "**not met**",
            Some(Finding::Unsure) => "**unsure**",
            None => "**no answer**",
        };
        text += &format!(
            "| {} | The reviewer: {finding}. {} |\n",
            line(&answer.check),
            line(&answer.words)
        );
    }
    text + "\n"
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;
    use crate::loops::state::review::Answer;
    use crate::model::{Cause, Hold, Oid};

    fn entry(words: &str) -> Entry {
        let words = || words.to_owned();
        Entry {
            bead: "a".into(),
            tip: Oid::parse(&"1".repeat(40)).unwrap(),
            title: words(),
            task: words(),
            closes: Some(7),
            results: vec![Outcome { name: words(), status: Status::Failed, output: words() }],
            holds: vec![Hold {
                name: words(),
                cause: Cause::OnHold,
                why: "why".into(),
                detail: words(),
            }],
            answers: vec![Answer { check: words(), finding: None, words: words() }],
            explanation: Some(words()),
        }
    }

    #[test]
    fn no_words_break_out_mention_or_close() {
        let words = "```\r# x | y\n</details><!-- ![i](u) @team fixes #9, o/r#9, GH-9, !9, https://x.test/o/r/issues/9";
        let Text { title, body } = of(&[entry(words)]);
        for live in ["@team", "#9", "GH-9", "!9", "issues/9"] {
            assert!(!title.contains(live) && !body.contains(live), "{live}: {body}");
        }
        let events: Vec<_> = Parser::new_ext(&body, Options::ENABLE_TABLES).collect();
        let count = |is: fn(&Event<'_>) -> bool| events.iter().filter(|event| is(event)).count();
        assert_eq!(
            count(|it| matches!(
                it,
                Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. })
            )),
            0
        );
        assert_eq!(count(|it| matches!(it, Event::Start(Tag::Heading { .. }))), 2, "{body}");
        assert!(events.contains(&Event::Text("Closes #7".into())), "{body}");
    }

    #[test]
    fn the_text_fits_however_much_there_is_to_say() {
        for beads in [1, 30, 300] {
            let body = of(&vec![entry(&"*@a\n".repeat(3000)); beads]).body;
            assert!(body.starts_with("## Held") && body.chars().count() < 65_536, "{beads}");
            assert_eq!(body.matches("Closes #7").count(), beads);
        }
    }
}
