//! Finding things in the lines of a test runner's output.

pub fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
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
