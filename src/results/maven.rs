//! The output of Maven's Surefire and Failsafe, which counts tests. Only their reports name them all.

use super::tally::Tally;
use crate::model::TestResults;

pub fn read(lines: &[&str], tally: &mut Tally) {
    // The line that opens a module's tests. `--quiet` leaves it out.
    let mut goal = None;
    for (at, line) in lines.iter().enumerate() {
        let levels = ["[INFO] ", "[WARNING] ", "[ERROR] "];
        let Some(text) = levels.iter().find_map(|level| line.strip_prefix(level)) else { continue };
        if text.starts_with("--- surefire:") || text.starts_with("--- maven-surefire-plugin:") {
            // Where it finds no test, it prints no total.
            tally.count(&TestResults::default());
            goal = Some(text);
        } else if let Some(counts) = total(text) {
            let source = goal.take().map_or_else(|| format!("maven {at}"), str::to_owned);
            tally.summary(&source, counts.failed);
            tally.count(&counts);
        }
    }
}

/// From `Tests run: 5, Failures: 1, Errors: 0, Skipped: 1`. The line of a single class also has its time.
fn total(text: &str) -> Option<TestResults> {
    if !text.starts_with("Tests run: ") {
        return None;
    }
    let number = |part: &str| part.split_once(": ")?.1.parse::<u32>().ok();
    let numbers: Vec<u32> = text.split(", ").map(number).collect::<Option<_>>()?;
    let [run, failures, errors, skipped, ..] = numbers[..] else { return None };
    let failed = failures.saturating_add(errors);
    Some(TestResults::of(run.saturating_sub(failed).saturating_sub(skipped), failed, skipped))
}
