//! The one rule for what may stand beside a pass: a word for something bad must be counted as
//! zero, and a word for something good must not be. It does not try to understand the sentence,
//! so "the failure is fixed" is a doubt too.

const BAD: &str = "fail fails failed failing failure failures error errors errored partial \
    partially partly needs_revision revision not cannot unable never unmet unverified untested \
    incomplete unfinished blocked broke broken breaks red crash crashes crashed panic panics \
    panicked timeout timeouts timed hangs regressed regression regressions missing pending \
    wrong mostly most almost some only except however though although unless";
const GOOD: &str = "pass passed passes passing ran run met verified";
const ZERO: &str = "0 no zero none nothing without";
/// What may stand between a zero and the word that it counts.
const BETWEEN: &str = "of the them or any new is are was were test tests unit integration case \
    cases check checks task tasks criteria build compile compiler compilation lint type count";

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|other| other == word)
}

/// Whether a line casts doubt on a pass.
pub fn is_raised_by(line: &str) -> bool {
    let line = line.to_lowercase().replace("n't", " not").replace("n’t", " not");
    let line = line.replace(". ", ";").replace(" - ", ";").replace(" out of ", "/");
    let line = line.replace('/', " of ").replace('%', " of 100 ");
    line.contains(['❌', '✗', '✘'])
        || line.split([',', ';', '(', ')', '|', '—', '–', '!', '\n']).any(|clause| {
            let words = clause.split(|c: char| !c.is_alphanumeric() && !"._".contains(c));
            let words: Vec<&str> =
                words.map(|word| word.trim_matches('.')).filter(|word| !word.is_empty()).collect();
            falls_short(&words) || says_otherwise(&words)
        })
}

/// `8 of 10`. Three numbers are a date, and `0 of 10` is a zero.
fn falls_short(words: &[&str]) -> bool {
    let number = |word: &str| word.parse::<f64>().ok();
    let is_short = |part: &[&str]| {
        part[1] == "of"
            && number(part[0]).zip(number(part[2])).is_some_and(|(some, all)| {
                some < all && (some > 0.0 || words.last() == Some(&part[2]))
            })
    };
    let is_date = |part: &[&str]| part[1] == "of" && part[3] == "of" && number(part[4]).is_some();
    words.windows(3).any(is_short) && !words.windows(5).any(is_date) && !words.contains(&"coverage")
}

fn says_otherwise(words: &[&str]) -> bool {
    // As in `failed: 0`.
    let last_counted = (words.split_last().filter(|(last, _)| is_in(ZERO, last)))
        .and_then(|(_, rest)| rest.iter().rposition(|word| *word != "count"));
    let mut is_zero = false;
    let mut before = "";
    for (at, word) in words.iter().copied().enumerate() {
        let is_counted_zero = is_zero || last_counted == Some(at);
        let is_bad = is_in(BAD, word);
        let is_good = is_in(GOOD, word) && before != "not";
        if word == "but" || if is_counted_zero { is_good } else { is_bad } {
            return true;
        }
        let is_total = ["of", "the"].contains(&before) && word.parse::<u32>().is_ok();
        is_zero = is_in(ZERO, word) || is_zero && (is_bad || is_total || is_in(BETWEEN, word));
        before = word;
    }
    false
}

#[cfg(test)]
mod tests {
    use super::is_raised_by;

    #[test]
    fn anything_bad_that_is_not_counted_as_zero_is_a_doubt() {
        for line in [
            "Done. 3 unit tests failed.",
            "PASS / FAIL",
            "PASS -> FAIL",
            "Passed 8 out of 10",
            "Passed 0/10",
            "Passed: 0",
            "Pass rate: 40%",
            "PASS: two suites are red",
            "OK, login doesn't work",
            "PASS: no lint errors and 3 test failures",
            "PASS: no errors but tests fail",
            "PASS: 3 failed 0 skipped",
            "PASS: no fix for the failing test",
            "PASS: v2.0 failed",
            "PASS: no tests ran",
            "PASS: 0 of 12 passed",
            "PASS: the earlier failure is fixed",
            "PASS ❌",
        ] {
            assert!(is_raised_by(line), "{line}");
        }
    }

    #[test]
    fn a_pass_that_says_that_nothing_failed_is_none() {
        for line in [
            "✅ pass — no tests fail",
            "Done. Nothing failed.",
            "PASS: none of the 12 unit tests failed",
            "PASS (0/12 failed, no errors or regressions)",
            "PASS | Passed: 8 | Failed: 0 | Skipped: 1",
            "PASS: built without errors in 1.5s on 12/25/2026",
            "PASS: 3 criteria met, 0 not met",
            "PASS: 10/10, 100%, coverage 87%",
            "All 15 tasks pass acceptance criteria verification.",
        ] {
            assert!(!is_raised_by(line), "{line}");
        }
    }
}
