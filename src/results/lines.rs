//! Finding things in the lines of a test runner's output.

pub fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

/// The runner's own part of a line, where the program printed something without ending its line. That
/// part begins with one of `marks`, and keeps its indentation.
pub fn after_output<'a>(line: &'a str, marks: &[&str]) -> &'a str {
    let Some(at) = marks.iter().filter_map(|mark| line.find(mark)).min() else { return line };
    let spaces = at - line[..at].trim_end_matches(' ').len();
    if spaces == at {
        return line;
    }
    // Runners indent in twos, so an odd space is the program's.
    &line[at - spaces / 2 * 2..]
}

/// The lines after `at`, up to the one that ends them. Bounded, so that reading stays linear.
pub fn block<'a>(lines: &'a [&'a str], at: usize, ends: impl Fn(&str) -> bool) -> &'a [&'a str] {
    const LONGEST: usize = 400;
    let rest = &lines[at + 1..];
    &rest[..rest.iter().take(LONGEST).take_while(|line| !ends(line)).count()]
}

pub fn first_text<'a>(lines: &[&'a str]) -> &'a str {
    lines.iter().map(|line| line.trim()).find(|line| !line.is_empty()).unwrap_or_default()
}

/// The file of `path:line` or `path:line:column`.
pub fn file_of(location: &str) -> Option<&str> {
    let location = location.trim_matches(['(', ')', '\'', ',', ':', ' ']);
    let (file, position) = location.trim_start_matches("file://").split_once(':')?;
    let numeric = position.split(':').all(|number| number.parse::<u32>().is_ok());
    (numeric && file.contains('.')).then_some(file)
}

/// The first file in a stack trace that belongs neither to a library nor to the test framework.
pub fn own_frame<'a>(lines: &[&'a str]) -> Option<&'a str> {
    const FOREIGN: [&str; 7] = [
        "node_modules",
        "site-packages",
        "at org.junit.",
        "at junit.",
        "at org.testng.",
        "at org.assertj.",
        "at java.",
    ];
    let own = lines.iter().filter(|line| !FOREIGN.iter().any(|mark| line.contains(mark)));
    own.flat_map(|line| line.split([' ', '('])).find_map(file_of)
}

/// A test's title without a final `(12ms)` or `(1.5 s)`.
pub fn without_time(title: &str) -> &str {
    let timed = title.strip_suffix(')').and_then(|title| title.rsplit_once(" ("));
    timed.filter(|(_, time)| is_time(time)).map_or(title, |(title, _)| title)
}

pub fn is_time(text: &str) -> bool {
    let number = text.strip_suffix("ms").or_else(|| text.strip_suffix('s'));
    number.is_some_and(|number| number.trim_end().parse::<f64>().is_ok())
}

/// The suites around the current line, where a runner shows them by indenting.
#[derive(Default)]
pub struct Outline<'a>(Vec<(usize, &'a str)>);

impl<'a> Outline<'a> {
    pub fn open(&mut self, depth: usize, suite: &'a str) {
        self.close(depth);
        self.0.push((depth, suite));
    }

    /// Ends the suites at this depth and deeper.
    pub fn close(&mut self, depth: usize) {
        self.0.retain(|(own, _)| *own < depth);
    }

    /// The full name of a test at this depth.
    pub fn name(&self, depth: usize, title: &str) -> String {
        let around = self.0.iter().filter(|(own, _)| *own < depth);
        around.flat_map(|(_, suite)| [suite, " > "]).chain([title]).collect()
    }
}
