//! The tasks, tests and files that a text refers to.

fn is_around(c: char) -> bool {
    matches!(
        c,
        '`' | '"' | '\'' | '(' | ')' | '[' | ']' | ',' | ';' | ':' | '*' | '“' | '”' | '!' | '?'
    )
}

fn bare(word: &str) -> &str {
    word.trim_start_matches(is_around).trim_end_matches(|c| c == '.' || is_around(c))
}

pub fn has_digit(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit())
}

fn is_task_word(word: &str) -> bool {
    matches!(bare(word).to_lowercase().as_str(), "task" | "tasks" | "bead" | "beads")
}

/// The id and the rest in `Task 03: Title`, `03 — Title` or `Task ID: 03`, and whether the text
/// calls it a task.
pub fn task_title(text: &str) -> Option<(String, &str, bool)> {
    fn next_word(text: &str) -> (&str, &str) {
        text.split_at(text.find([' ', ':', '—', '–']).unwrap_or(text.len()))
    }
    fn after(rest: &str) -> &str {
        rest.trim_start_matches([' ', ':', '—', '–']).trim_start_matches("- ")
    }
    let (mut id, mut rest) = next_word(text.trim_start_matches(|c: char| !c.is_alphanumeric()));
    let called = is_task_word(id);
    if called {
        (id, rest) = next_word(after(rest));
        if id.eq_ignore_ascii_case("id") && has_digit(next_word(after(rest)).0) {
            (id, rest) = next_word(after(rest));
        }
    }
    let id = id.trim_matches('`').trim_end_matches(['.', ',']).trim_start_matches('#');
    (!id.is_empty()).then(|| (id.to_owned(), after(rest), called))
}

/// With a hyphen for the dash in `01–03`, so that a range is one word.
pub fn with_plain_ranges(text: &str) -> String {
    let is_digit = |c: char| c.is_ascii_digit();
    text.split('–')
        .map(str::to_owned)
        .reduce(|all, next| {
            let dash =
                if all.ends_with(is_digit) && next.starts_with(is_digit) { "-" } else { "–" };
            all + dash + &next
        })
        .unwrap_or_default()
}

/// The known ids in `02/03` or `01-03`. Any other word stays as it is.
pub fn spelt_out(id: &str, is_known: impl Fn(&str) -> bool) -> Vec<String> {
    const WIDEST_RANGE: u32 = 100;
    let range = || {
        let (first, last) =
            id.split_once('-').filter(|(first, last)| is_known(first) && is_known(last))?;
        let first = first.parse::<u32>().ok()?;
        let last = last.parse::<u32>().ok()?;
        let ids = (first..=last).map(|n| n.to_string()).filter(|id| is_known(id));
        (last.checked_sub(first)? <= WIDEST_RANGE).then(|| ids.collect())
    };
    match () {
        () if is_known(id) => vec![id.to_owned()],
        () if id.split('/').all(&is_known) => id.split('/').map(str::to_owned).collect(),
        () => range().unwrap_or_else(|| vec![id.to_owned()]),
    }
}

/// The ids at the start of `a, b and c`.
fn id_list<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let mut ids = Vec::new();
    let mut expected = true;
    for word in words.iter().take(200) {
        if matches!(*word, "and" | "&" | "+" | "/") || (expected && is_task_word(word)) {
            expected = true;
        } else if expected {
            ids.extend(word.split(',').map(bare).map(|id| id.trim_start_matches('#')));
            expected = word.ends_with(',');
        } else {
            break;
        }
    }
    ids.retain(|id| id.contains(char::is_alphanumeric));
    ids
}

/// The ids in the value of a field that names tasks.
pub fn stated_tasks(value: &str) -> Vec<String> {
    const NOBODY: [&str; 8] =
        ["none", "n/a", "unknown", "unassigned", "tbd", "unclear", "multiple", "all"];
    let value = &with_plain_ranges(value);
    let words: Vec<&str> = value.split_whitespace().collect();
    let ids = id_list(&words);
    let called = words.first().is_some_and(|word| is_task_word(word));
    // A sentence is not a list of ids, though its first word could be one.
    let is_list = ids.len() * 2 > words.len();
    let is_id = |id: &&str| {
        called || has_digit(id) || (is_list && !NOBODY.contains(&id.to_lowercase().as_str()))
    };
    let ids: Vec<String> = ids.into_iter().filter(is_id).map(str::to_owned).collect();
    if ids.is_empty() {
        mentioned_tasks(value).into_iter().filter(|id| has_digit(id)).collect()
    } else {
        ids
    }
}

/// Whether the "task" at `at` is being cleared ("unrelated to Task 1"), or is just a noun.
fn is_no_reference(words: &[&str], at: usize) -> bool {
    const DENIALS: [&str; 12] = [
        "not",
        "unlike",
        "unrelated to",
        "not related to",
        "not caused by",
        "not introduced by",
        "not due to",
        "not from",
        "not in",
        "nothing to do with",
        "independent of",
        "rather than",
    ];
    const CLEARED: [&str; 4] = ["not involved", "not at fault", "not the cause", "unrelated"];
    let before = format!(
        " {}",
        super::words::key_of(&words[at.saturating_sub(4)..at].join(" ").replace("n't", " not"))
    );
    let after = words.get(at + 2..words.len().min(at + 6)).unwrap_or_default();
    let after = super::words::key_of(&after.join(" ").replace("n't", " not"));
    let after =
        after.strip_prefix("is ").or_else(|| after.strip_prefix("was ")).unwrap_or_default();
    DENIALS.iter().any(|denial| before.ends_with(&format!(" {denial}")))
        || CLEARED.iter().any(|words| after.starts_with(words))
        // Data in a message, as in `expected 'Task 2'`.
        || (words[at].starts_with(['\'', '"', '“']) && matches!(before.rsplit(' ').next(), Some("expected" | "got" | "received" | "be" | "equal" | "contain")))
        || words.get(at + 2).is_some_and(|next| bare(next) == "times" && words[at] == "task")
}

/// The words that may be ids, since they follow "Task".
pub fn mentioned_tasks(text: &str) -> Vec<String> {
    // Most lines name none, and this is much quicker than looking at each word.
    let lower = text.to_lowercase();
    if !lower.contains("task") && !lower.contains("bead") {
        return Vec::new();
    }
    let text = with_plain_ranges(text);
    let words: Vec<&str> = text.split_whitespace().collect();
    let mut ids = Vec::new();
    for (at, word) in words.iter().enumerate() {
        if is_task_word(word) && is_no_reference(&words, at) {
            continue;
        }
        if is_task_word(word) && !word.ends_with(['.', ',']) {
            let plural = bare(word).ends_with(['s', 'S']);
            let list = id_list(&words[at + 1..]);
            ids.extend(list.into_iter().take(if plural { usize::MAX } else { 1 }));
        } else if word.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("task-")) {
            ids.push(bare(word));
        }
    }
    ids.into_iter().map(str::to_owned).collect()
}

fn between(text: &str, mark: char) -> impl Iterator<Item = &str> {
    text.split(mark).skip(1).step_by(2)
}

/// What is quoted, and the words that look like identifiers.
pub fn names(text: &str) -> impl Iterator<Item = String> {
    let is_identifier = |word: &&str| matches!(word.as_bytes(), [_, rest @ ..] if rest.iter().any(|byte| matches!(byte, b'_' | b':' | b'A'..=b'Z')));
    let words = text.split(' ').filter(is_identifier).map(bare).filter(is_identifier);
    between(text, '`').chain(between(text, '"')).chain(words).map(str::to_owned)
}

/// A path as git would name it, without a position or a test behind it.
fn path(word: &str) -> String {
    let word = word.replace('\\', "/");
    let word = word
        .get(1..)
        .and_then(|rest| rest.strip_prefix(':').filter(|path| path.starts_with('/')))
        .unwrap_or(&word);
    word.split([':', '#']).next().unwrap_or_default().trim_start_matches("./").to_owned()
}

fn has_extension(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(stem, extension)| {
        (1..=10).contains(&extension.len())
            && extension.starts_with(|c: char| c.is_ascii_alphabetic())
            && extension.chars().all(|c| c.is_ascii_alphanumeric())
            && !matches!(stem, "e" | "i")
    })
}

/// The files in prose.
pub fn files(text: &str) -> Vec<String> {
    let words = text.split([' ', '(']).filter(|word| word.contains('.'));
    words.map(|word| path(bare(word))).filter(|path| has_extension(path)).collect()
}

/// The files in a field that is there to name them, where `Makefile` and `a b.txt` count too.
pub fn stated_files(value: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (at, part) in value.split('`').enumerate() {
        if at % 2 == 1 && !part.contains("::") && !part.ends_with(')') {
            found.push(path(part));
        } else if !value.contains(' ') && !super::words::is_none(part) {
            found.extend(part.split(',').map(|word| path(bare(word))));
        } else {
            found.extend(files(part));
        }
    }
    found.retain(|path| !path.is_empty() && !path.eq_ignore_ascii_case("unknown"));
    found
}

/// The same for `3`, `03`, `T03` and `task-3`.
pub fn task_key(id: &str) -> String {
    let id = id.to_lowercase();
    let number = ["task-", "task_", "task", "t-", "t", ""]
        .iter()
        .find_map(|prefix| id.strip_prefix(prefix)?.parse::<u64>().ok());
    number.map_or(id, |number| number.to_string())
}
