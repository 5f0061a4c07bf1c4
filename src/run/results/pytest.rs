//! The output of pytest.

use std::collections::{BTreeMap, HashMap};

use super::{Tally, TestFailure, TestResults, block, file_of, read_counts};

pub fn read(lines: &[&str], tally: &mut Tally) {
    let mut details: HashMap<&str, &[&str]> = HashMap::new();
    // The failures that the short summary has not named: with `-rs` it names none.
    let mut unnamed: BTreeMap<&str, usize> = BTreeMap::new();
    let (mut in_short_summary, mut in_failures, mut named) = (false, false, 0);
    for (at, line) in lines.iter().enumerate() {
        if let Some(title) = section_title(line) {
            let ends = |line: &str| {
                section_title(line).is_some() || line.starts_with("===") || line.starts_with("---")
            };
            details.insert(title, block(lines, at, ends));
            unnamed.extend(in_failures.then_some((title, at)));
        } else if let Some(counts) = summary(line) {
            (in_short_summary, in_failures) = (false, false);
            tally.count(&counts);
            let mut titles: Vec<_> = std::mem::take(&mut unnamed).into_iter().collect();
            titles.sort_by_key(|(_, at)| *at);
            for (title, _) in titles
                .into_iter()
                .take((counts.failed as usize).saturating_sub(std::mem::take(&mut named)))
            {
                tally.fail(failure(&id_of(title, details[title]), &details));
            }
        } else if line.starts_with('=') {
            in_short_summary = line.contains(" short test summary info ");
            in_failures = line.contains("= FAILURES =") || line.contains("= ERRORS =");
        } else if let Some(("FAILED" | "ERROR", entry)) =
            line.split_once(' ').filter(|_| in_short_summary)
        {
            let failure = failure(entry, &details);
            unnamed.remove(title_of(&failure.name).as_str());
            named += 1;
            tally.fail(failure);
        }
    }
}

/// `file::Class::test` has the section `Class.test`.
fn title_of(id: &str) -> String {
    id.split_once("::").map_or(id, |(_, name)| name).replace("::", ".")
}

/// The other way round, with the file from the traceback's first frame.
fn id_of(title: &str, traceback: &[&str]) -> String {
    let file = traceback.iter().find_map(|line| {
        file_of(line.split_once(": ").map_or(*line, |(place, _)| place))
            .filter(|file| !file.contains(' '))
    });
    let (name, parameters) = title.split_at(title.find('[').unwrap_or(title.len()));
    match file.filter(|file| *file != title) {
        Some(file) => format!("{file}::{}{parameters}", name.replace('.', "::")),
        None => title.to_owned(),
    }
}

/// `2 failed, 3 passed in 0.03s`, between rules unless the run was quiet.
fn summary(line: &str) -> Option<TestResults> {
    let (counts, time) = line.trim_matches(['=', ' ']).rsplit_once(" in ")?;
    time.split(' ').next()?.strip_suffix('s')?.parse::<f64>().ok()?;
    if counts == "no tests ran" {
        return Some(TestResults::default());
    }
    let is_count = |part: &str| {
        part.split_once(' ').is_some_and(|(number, words)| {
            number.parse::<u32>().is_ok() && words.chars().all(|c| c.is_alphabetic() || c == ' ')
        })
    };
    counts.split(", ").all(is_count).then(|| read_counts(counts))?
}

/// The test in `____ name ____`. An error's title has words before the name.
fn section_title(line: &str) -> Option<&str> {
    let title = line.strip_prefix('_')?.strip_suffix('_')?.trim_matches('_');
    let title = title.strip_prefix(' ')?.strip_suffix(' ')?;
    let name = ["ERROR at setup of ", "ERROR at teardown of ", "ERROR collecting "]
        .iter()
        .find_map(|prefix| title.strip_prefix(prefix));
    // A row of `_ _ _` parts the frames of one traceback.
    Some(name.unwrap_or(title)).filter(|name| !name.starts_with("_ "))
}

/// From `file::Class::test[a - b] - message`, whose message is cut to the terminal's width.
fn failure(entry: &str, details: &HashMap<&str, &[&str]>) -> TestFailure {
    let end = match (entry.find('['), entry.find(" - ")) {
        (Some(open), Some(dash)) if open < dash => entry.find("] - ").map(|close| close + 1),
        (_, dash) => dash,
    };
    let (id, short) = entry.split_at(end.unwrap_or(entry.len()));
    let file = id.split_once("::").map_or(id, |(file, _)| file);
    let lines = details.get(title_of(id).as_str()).copied().unwrap_or_default();
    let error = lines.iter().position(|line| line.starts_with("E  "));
    let message = error.map_or(short.trim_start_matches(" - "), |at| &lines[at][1..]);
    // The source before the error can be long, and the error is what a reader needs.
    TestFailure::new(id, Some(file), message, &lines[error.unwrap_or(0).saturating_sub(5)..])
}
