//! A PRP plan: its tasks, their validations, and the marks that say a task is done.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::document::Document;
use crate::markdown::{Kind, item};

const TICK: &str = "✅";
/// The statuses that may open a heading, in lower case. The first says that the task is done.
const MARKERS: [&str; 7] = ["[x]", "[ ]", "[]", "[wip]", "[f]", "[-]", "[~]"];
const JOINTS: [&str; 3] = ["&&", "and", "then"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    /// `Task 3`, or `Task 3 (2)` where a later phase of the plan counts from 1 again.
    pub id: String,
    pub title: String,
    pub validation: Option<String>,
    pub marked: bool,
    /// Whether it has a validation label, with or without a command.
    #[serde(skip)]
    pub labelled: bool,
    /// The indices of its heading, and of its `Status` and `Commit` lines.
    #[serde(skip)]
    lines: (usize, Option<usize>, Option<usize>),
}

/// Where a heading has its status marker, before any word.
fn marker(heading: &[u8]) -> Option<Range<usize>> {
    let start = heading.iter().position(|byte| *byte == b'[' || byte.is_ascii_alphanumeric())?;
    let mut places = MARKERS.iter().map(|marker| (start..start + marker.len(), marker.as_bytes()));
    let is_there = |(place, marker): &(Range<usize>, &[u8])| {
        heading.get(place.clone()).is_some_and(|text| text.eq_ignore_ascii_case(marker))
    };
    places.find(is_there).map(|(place, _)| place)
}

/// The number and the title in `[x] Task 3: Title`.
fn heading(text: &str) -> Option<(&str, &str)> {
    let text = &text[marker(text.as_bytes()).map_or(0, |marker| marker.end)..];
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric());
    let rest =
        text.get(..4).filter(|word| word.eq_ignore_ascii_case("task")).map(|_| &text[4..])?;
    let rest = rest.trim_start_matches([' ', '\t', '#']);
    let title = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '.');
    let number = rest[..rest.len() - title.len()].trim_end_matches('.');
    number
        .starts_with(|c: char| c.is_ascii_digit())
        .then(|| (number, title.trim_matches([':', '*', '-', '–', '—', ' '])))
}

/// The headings outside any task that look like one, but cannot be read.
pub fn unread_headings(document: &Document) -> Vec<String> {
    let is_id = |word: &str| word.len() == 1 || word.contains(|c: char| c.is_ascii_digit());
    let mut unread = Vec::new();
    let mut within = None;
    for (_, line) in document.scan().iter().filter(|(kind, _)| *kind == Kind::Prose) {
        let text = line.trim_start_matches('#');
        let level = line.len() - text.len();
        let lower = text.trim().to_lowercase();
        let words: Vec<&str> =
            lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let names_task = words.windows(2).any(|pair| pair[0] == "task" && is_id(pair[1]));
        if level > 0 && heading(text).is_some() {
            within = Some(level);
        } else if level > 0 && within.is_none_or(|task| level <= task) {
            within = None;
            if names_task || lower.starts_with("task:") || marker(text.as_bytes()).is_some() {
                unread.push(line.clone());
            }
        }
    }
    unread
}

/// The label, in lower case, and the value in `- **Label**: value`.
fn field(line: &str) -> Option<(String, &str)> {
    let (label, value) = item(line).unwrap_or(line).split_once(':')?;
    let label = label.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    Some((label, value.trim_start_matches(['*', '_', ' ', '\t'])))
}

fn is_validation(label: &str) -> bool {
    let label = label.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    matches!(
        label.trim_end_matches(" commands").trim_end_matches(" command"),
        "validate" | "validation"
    )
}

/// The first code span, with those that `&&` or `and` joins to it. A comma joins them only where
/// the text holds nothing else.
fn spans(mut text: &str) -> Vec<String> {
    let mut commands = Vec::new();
    let is_list = is_only_code(text);
    while let Some(start) = text.find('`') {
        let before = &text[..start];
        let inner = text[start..].trim_start_matches('`');
        let ticks = &text[start..text.len() - inner.len()];
        let Some((code, rest)) = inner.split_once(ticks) else { break };
        let is_wanted = match commands.is_empty() {
            true => is_command(before, code.trim(), rest),
            false => JOINTS.contains(&before.trim()) && is_command("", code.trim(), rest),
        };
        if !(is_list || is_wanted) {
            break;
        }
        commands.push(code.trim().to_owned());
        text = rest;
    }
    commands
}

/// Whether code in a sentence is to be run, and is not just a name that the sentence quotes.
fn is_command(before: &str, code: &str, after: &str) -> bool {
    const OUTCOMES: [&str; 6] = ["pass", "succeed", "exit", "print", "output", "run"];
    let before = before.trim().to_lowercase();
    let after = after.trim().to_lowercase();
    let is_told_to_run =
        matches!(before.rsplit(' ').next(), Some("run" | "run:" | "running" | "execute"));
    let (first, has_arguments) = code.split_once(' ').map_or((code, false), |(it, _)| (it, true));
    let is_program = first.contains('=')
        || first
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "./_-[!".contains(c));
    let is_file_or_name = !has_arguments && first.contains(['.', '_']) && !first.starts_with("./");
    let verb = after.trim_start_matches("should ").trim_start_matches("must ");
    let stands_alone = !after.starts_with(char::is_alphanumeric)
        || OUTCOMES.iter().chain(&JOINTS).any(|word| verb.starts_with(word));
    let opens = !before.contains(char::is_alphanumeric) || before.ends_with(':') && has_arguments;
    is_told_to_run || opens && is_program && !is_file_or_name && (has_arguments || stands_alone)
}

fn is_only_code(text: &str) -> bool {
    let mut words = text.split('`').step_by(2).flat_map(|prose| prose.split([' ', ',', ';', '.']));
    text.contains('`') && words.all(|word| word.is_empty() || JOINTS.contains(&word))
}

/// The commands after a validation label: on its line, else in the block or the list below. Under
/// a heading, which has no `value`, an item that goes on in prose is no command.
fn commands(value: Option<&str>, below: &[(Kind, String)]) -> Vec<String> {
    const CHECKS: [&str; 8] =
        ["test", "unit", "integration", "lint", "build", "type", "check", "run"];
    const SHELLS: [&str; 6] = ["", "sh", "bash", "shell", "zsh", "console"];
    let leads_on = |value: &str| {
        value.to_lowercase().starts_with("run") && value.ends_with(':') && !value.contains('`')
    };
    if let Some(value) = value.filter(|value| !value.is_empty() && !leads_on(value)) {
        return spans(value);
    }
    let mut below = below.iter().skip_while(|(_, line)| line.is_empty()).peekable();
    if let Some((_, fence)) = below.next_if(|(kind, _)| *kind == Kind::Fence) {
        let language = fence.trim_matches(['`', '~', ' ']).to_lowercase();
        let code = below.map_while(|(kind, line)| (*kind == Kind::Code).then_some(line.as_str()));
        return Vec::from_iter(
            SHELLS.contains(&language.as_str()).then(|| code.collect::<Vec<_>>().join("\n")),
        );
    }
    let listed = below.map_while(|(_, line)| {
        let text = item(line).unwrap_or(line);
        if text.starts_with('`') {
            return (value.is_some() || is_only_code(text)).then_some(text);
        }
        let (label, code) = item(line).and(field(line))?;
        let is_check = label.split(' ').all(|word| CHECKS.contains(&word.trim_end_matches('s')));
        (is_check && is_only_code(code)).then_some(code)
    });
    listed.flat_map(spans).collect()
}

pub fn tasks(document: &Document) -> Vec<Task> {
    let lines = document.scan();
    let mut tasks = Vec::<Task>::new();
    let mut seen = HashMap::new();
    // The level of the heading of the task that we are in.
    let mut within = None;
    for (index, (_, line)) in lines.iter().enumerate().filter(|(_, line)| line.0 == Kind::Prose) {
        let level = line.len() - line.trim_start_matches('#').len();
        if let Some((number, title)) = heading(&line[level..]).filter(|_| level > 0) {
            let repeat = seen.entry(number).and_modify(|n| *n += 1).or_insert(1);
            let suffix = if *repeat > 1 { format!(" ({repeat})") } else { String::new() };
            tasks.push(Task {
                id: format!("Task {number}{suffix}"),
                title: title.replace(TICK, "").trim().to_owned(),
                validation: None,
                marked: line.contains(TICK)
                    || marker(line.as_bytes())
                        .is_some_and(|at| line[at].eq_ignore_ascii_case(MARKERS[0])),
                labelled: false,
                lines: (index, None, None),
            });
            within = Some(level);
        } else if level > 0 {
            within = within.filter(|task| level > *task);
            if let Some(task) =
                within.and(tasks.last_mut()).filter(|_| is_validation(&line[level..]))
            {
                task.add(commands(None, &lines[index + 1..]));
            }
        } else if let Some((task, (label, value))) = within.and(tasks.last_mut()).zip(field(line)) {
            match label.as_str() {
                "status" => task.lines.1 = task.lines.1.or(Some(index)),
                "commit" => task.lines.2 = task.lines.2.or(Some(index)),
                label if is_validation(label) => {
                    task.add(commands(Some(value), &lines[index + 1..]));
                }
                _ => {}
            }
        }
    }
    tasks
}

impl Task {
    fn add(&mut self, commands: Vec<String>) {
        self.labelled = true;
        for command in commands.into_iter().filter(|command| !command.trim().is_empty()) {
            self.validation = Some(match self.validation.take() {
                // A failure inside `a && b` would not end the script by itself.
                Some(earlier) => format!("(\n{earlier}\n)\n{command}"),
                None => command,
            });
        }
    }

    /// Later lines move, so edit the tasks of one reading from last to first.
    pub fn mark(&self, document: &mut Document, iteration: u32, commit: &str) {
        let (heading, status, named) = self.lines;
        let status_text = format!("- **Status**: Complete (Iteration {iteration})");
        let commit_text = format!("- **Commit**: {commit}");
        if let Some(status) = status {
            document.lines[status].bytes = status_text.clone().into();
        }
        // A `Commit` line may be the plan's own, with the message to use.
        match named.filter(|line| holds_commit_id(document, *line)) {
            Some(line) => document.lines[line].bytes = commit_text.into(),
            None => document.insert_after(status.unwrap_or(heading), &commit_text),
        }
        if status.is_none() {
            document.insert_after(heading, &status_text);
        }
        let line = &mut document.lines[heading].bytes;
        match marker(line) {
            Some(place) => drop(line.splice(place, MARKERS[0].bytes())),
            None if self.marked => {}
            None => line.extend(format!(" {TICK}").bytes()),
        }
    }

    pub fn unmark(&self, document: &mut Document) {
        let (heading, status, named) = self.lines;
        let line = &mut document.lines[heading].bytes;
        if let Some(place) = marker(line) {
            line.splice(place, MARKERS[1].bytes());
        }
        for tick in [&format!(" {TICK}"), TICK] {
            while let Some(at) = line.windows(tick.len()).position(|part| part == tick.as_bytes()) {
                line.drain(at..at + tick.len());
            }
        }
        let complete =
            |line: &usize| value_of(document, *line).to_lowercase().starts_with("complete");
        let mut claims = Vec::from_iter(status.filter(complete));
        claims.extend(named.filter(|line| holds_commit_id(document, *line)));
        claims.sort_unstable();
        for line in claims.into_iter().rev() {
            document.lines.remove(line);
        }
    }
}

fn value_of(document: &Document, line: usize) -> String {
    let text = String::from_utf8_lossy(&document.lines[line].bytes);
    field(text.trim()).map(|(_, value)| value.trim_matches('`').to_owned()).unwrap_or_default()
}

fn holds_commit_id(document: &Document, line: usize) -> bool {
    value_of(document, line).chars().all(|c| c.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_validation_is_read() {
        let plan = "### Task 1: A\n**VALIDATE**: `a` prints `ok`\n### task 2 - B ✅\n- VALIDATE: ``b `c` ``\n\
            ```\n### Task 9: Example\n```\n### Task 3: C\n**Validation:**\n\n```sh\nd\ne\n```\n\
            ### Task 1: D\n## Final checks\nVALIDATE: `f`\n";
        let found = tasks(&Document::read(plan.as_bytes()));
        let found: Vec<_> =
            found.iter().map(|task| (&*task.id, task.validation.as_deref(), task.marked)).collect();
        let expected = [
            ("Task 1", Some("a"), false),
            ("Task 2", Some("b `c`"), true),
            ("Task 3", Some("d\ne"), false),
            ("Task 1 (2)", None, false),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn a_status_marker_is_read_and_is_what_a_mark_changes() {
        for (marker, marked) in
            [("`[ ]`", false), ("[WIP]", false), ("`[f]`", false), ("**[X]**", true)]
        {
            let mut document = Document::read(format!("### {marker} Task 1: A\n").as_bytes());
            let task = tasks(&document).remove(0);
            assert_eq!((&*task.id, &*task.title, task.marked), ("Task 1", "A", marked));
            let with = |new: &str| {
                let old = marker.trim_matches(['`', '*']);
                format!("### {} Task 1: A\n", marker.replace(old, new)).into_bytes()
            };
            task.mark(&mut document, 1, "abc");
            assert!(document.write().starts_with(&with("[x]")), "{marker}");
            tasks(&document)[0].unmark(&mut document);
            assert_eq!(document.write(), with("[ ]"));
        }
    }

    #[test]
    fn a_heading_that_only_looks_like_a_task_is_noted() {
        let unread = ["### [later] Task 2", "### 3. Task B", "## Task: Deploy", "### [x] Deploy"];
        let plan = format!("## Tasks\n### Task #1\n#### Notes on Task 1\n{}", unread.join("\n"));
        assert_eq!(unread_headings(&Document::read(plan.as_bytes())), unread);
    }

    #[test]
    fn no_command_of_a_validation_is_left_out() {
        for validation in [
            "**VALIDATE**: `a`, `last`",
            "**VALIDATE**: `a` and then `last`",
            "**VALIDATE**: Run the tests:\n```\nlast\n```",
            "**Validation**:\n- Lint: `a`\n- Unit tests: `last`\n- Files: `x.py`",
            "#### Validation\n\n```sh\nlast\n```",
            "**Validation Command**: `last`",
        ] {
            let found = tasks(&Document::read(format!("### Task 1: A\n{validation}\n").as_bytes()));
            assert!(
                found[0].validation.as_ref().is_some_and(|text| text.ends_with("last")),
                "{validation}"
            );
        }
    }

    #[test]
    fn nothing_but_a_command_is_run() {
        for (validation, command) in [
            ("**Validation**: none (do not run this yet)\n```\nrm x\n```", None),
            ("#### Validation\n```python\nimport x\n```", None),
            ("#### Validation\n- `email` must be set", None),
            ("**Validation**: manual review\n- `a.py` has docstrings", None),
            ("**VALIDATE**: Check that `reboot` is exported", None),
            ("**VALIDATE**: `reboot` is exported", None),
            ("**VALIDATE**: `User` - has an id", None),
            ("**VALIDATE**: `add(1, 2)` gives 3", None),
            ("**VALIDATE**: The page shows `log in`", None),
            ("**VALIDATE**: Run the app and look at `status`", None),
            ("**VALIDATE**:\n- `email` must be set", None),
            ("**VALIDATE**: `make` and `dist/app.js` exists", Some("make")),
            ("**VALIDATE**: Run `make` twice", Some("make")),
            ("**VALIDATE**: `pytest` should pass", Some("pytest")),
            ("**VALIDATE**: `npx tsc --noEmit` - types compile", Some("npx tsc --noEmit")),
            ("**VALIDATE**: `make`, `dist/app.js` should exist", Some("make")),
            ("**Validation**:\n- `make`\n- Check: `config.yaml` has the key", Some("make")),
        ] {
            let found = tasks(&Document::read(format!("### Task 1: A\n{validation}\n").as_bytes()));
            assert_eq!(found[0].validation.as_deref(), command, "{validation}");
        }
    }

    #[test]
    fn a_mark_and_its_removal_keep_every_other_byte() {
        let text = "\u{feff}### Task 1: Café\r\nVALIDATE: `a`  \r\n\r\nend";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16, b"### Task 1: Caf\xe9\rVALIDATE: `a`\r"] {
            let mut document = Document::read(bytes);
            tasks(&document)[0].mark(&mut document, 2, "abc123");
            let mut document = Document::read(&document.write());
            let task = tasks(&document).remove(0);
            assert!(task.marked);
            task.unmark(&mut document);
            assert_eq!(document.write(), bytes);
        }
    }
}
