//! What keeps an agent from its model, and until when. A program often says so only in prose. Pure.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

/// A later reset is taken for a misreading. The longest limits are monthly.
const FURTHEST: SignedDuration = SignedDuration::from_hours(32 * 24);
/// A time of day that passed no longer ago than this means today, not tomorrow.
const JUST_PASSED: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    RateLimit,
    /// A server error, or a lost connection.
    Outage,
    /// A failed login, or a quota that needs payment. No wait helps.
    Account,
}

impl Trouble {
    /// By an error message, and the HTTP status if that is known.
    pub fn of(message: &str, status: Option<u64>) -> Option<Self> {
        static UNPAID: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)credit balance is too low|insufficient[ _](quota|credits?|balance|funds)",
                r"|payment required|quota exceeded(\.|$)|exceeded your current quota",
            ))
        });
        static LOGGED_OUT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)failed to authenticate|not logged in|please run /login|authentication_?error",
                r"|(invalid|incorrect) (x-)?api[ -]key|api key not valid",
            ))
        });
        static OUTAGE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)api ?(error:? 5\d\d|connection ?error)|(^|: )connection error|stream disconnected",
                r"|experiencing high demand|internal server error|bad gateway|service unavailable",
                r"|gateway time-?out|(unable to|cannot) connect to (the )?api|fetch failed",
                r"|socket hang up|(^|: )request timed out",
            ))
        });
        // Some services word a limit that soon ends just as they do an empty account.
        let is_unpaid = UNPAID.is_match(message) && reset(message, &ZonedDateTime::now()).is_none();
        match status {
            Some(401 | 402) => Some(Self::Account),
            _ if is_unpaid || LOGGED_OUT.is_match(message) => Some(Self::Account),
            Some(429 | 503 | 529) => Some(Self::RateLimit),
            _ if is_reported(message, true) => Some(Self::RateLimit),
            Some(408 | 500..=599) => Some(Self::Outage),
            None if OUTAGE.is_match(message) => Some(Self::Outage),
            _ => None,
        }
    }

    pub fn passes(self) -> bool {
        self != Self::Account
    }

    /// For one that passes.
    pub fn in_words(self) -> &'static str {
        if self == Self::Outage { "cut off from its model" } else { "rate limited" }
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// In an error message any mention is enough; in a reply it may be the subject of the work.
pub fn is_reported(words: &str, is_error_message: bool) -> bool {
    static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"rate ?limit(ed| exceeded| reached| ?error)|(usage|hour|weekly) limit|too many requests",
            r"|hit your (\w+ ){0,2}limit|out of extra usage|(error|status|http) 429|model is at capacity",
            r"|quota exceeded|exceeded your current quota|exhausted your (daily quota|capacity)",
            // A compiler's "overloaded" is followed by what is overloaded.
            r"|resource exhausted|overloaded( error|\s*([^\w\s'`‘]|$))",
        ))
    });
    let words = words.to_lowercase();
    // A test may be named `test_rate_limit`.
    let is_test = |word: &&str| {
        ["test_", "_test", "tests/", "tests::", ".test."].iter().any(|part| word.contains(part))
    };
    let words: Vec<&str> =
        words.split_inclusive([' ', '"', ',']).filter(|word| !is_test(word)).collect();
    let words =
        words.concat().replace(['_', '-'], " ").replace(':', "").replace("be overloaded", "");
    let words = words.replace("overloaded \"", "").replace('"', " ");
    let words = words.split_whitespace().collect::<Vec<_>>().join(" ");
    LIMIT.is_match(&words) || is_error_message && words.contains("rate limit")
}

/// When a limit ends, by its message. A time of day without a zone is in that of `now`.
pub fn reset(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let at = epoch(message).or_else(|| delay(message, now)).or_else(|| clock(message, now))?;
    (SignedDuration::ZERO..FURTHEST).contains(&at.duration_since(now.timestamp())).then_some(at)
}

/// `usage limit reached|1767225600`.
fn epoch(message: &str) -> Option<Timestamp> {
    static EPOCH: LazyLock<Regex> = LazyLock::new(|| pattern(r"\|(\d{10})\b"));
    Timestamp::from_second(EPOCH.captures(message)?[1].parse().ok()?).ok()
}

/// `try again in 1m30s`, `retry after 7200s`, `resets in 2 days 3 hours`.
fn delay(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    static DELAY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?:again|retry|resets?) (?:in|after) ((?:\d+(?:\.\d+)? ?[dhms][a-z]*,? ?)+)")
    });
    let span: jiff::Span = DELAY.captures(message)?[1].trim_end_matches([' ', ',']).parse().ok()?;
    Some(now.checked_add(span).ok()?.timestamp())
}

/// `resets 3pm (Europe/Berlin)`, `resets Oct 9, 10am`, `try again at Dec 30th, 2026 5:52 AM`.
fn clock(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)(?:again|resets?)(?: at| on)? ",
            r"(?:(?<month>[a-z]{3})[a-z]* (?<day>\d\d?)[a-z]*,?(?: \d{4},?)?(?: at)? )?",
            r"(?<hour>\d\d?)(?::(?<minute>\d\d))? ?(?<half>[ap]m)(?: \((?<zone>[^)]+)\))?",
        ))
    });
    let found = CLOCK.captures(message)?;
    let part = |name| found.name(name).map(|part| part.as_str());
    let zone = part("zone").map_or(Ok(now.time_zone().clone()), TimeZone::get).ok()?;
    let time = format!("{}:{} {}", part("hour")?, part("minute").unwrap_or("00"), part("half")?);
    let time = Time::strptime("%I:%M %p", time).ok()?;
    let today = now.with_time_zone(zone.clone()).date();
    let days = match part("month").zip(part("day")) {
        Some((month, day)) => [today.year(), today.year() + 1]
            .map(|year| Date::strptime("%Y %b %d", format!("{year} {month} {day}")).ok()),
        None => [Some(today), today.tomorrow().ok()],
    };
    let on =
        |day: Date| Some(day.to_datetime(time).to_zoned_datetime(zone.clone()).ok()?.timestamp());
    let mut times = days.into_iter().flatten().filter_map(on);
    let at = times.find(|at| now.timestamp().duration_since(*at) < JUST_PASSED)?;
    // The message drops the seconds.
    at.checked_add(SignedDuration::from_mins(1)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_or_a_compiler_that_speaks_of_a_rate_limit_is_none() {
        for other in [
            "FAILED tests/test_rate_limit.py::test_burst",
            "the overloaded signature does not match",
            "call of overloaded f is ambiguous",
            "call of overloaded 'f(int)' is ambiguous",
            "call of overloaded ‘f(int)’ is ambiguous",
            "'void f()' cannot be overloaded",
        ] {
            assert!(!is_reported(other, true), "{other}");
        }
        for real in [
            "Overloaded, try again",
            "The model is overloaded. Please try again later.",
            "Api::RateLimitError (429)",
            r#"{"type":"rate_limit_error","doc":"https://a.example/e"}"#,
            r#"{"type":"overloaded_error"}"#,
            r#"{"status": 429}"#,
            "You've hit your session limit",
            "You've hit your limit",
            "You're out of extra usage",
            "Selected model is at capacity. Please try a different model.",
        ] {
            assert!(is_reported(real, false), "{real}");
        }
    }

    #[test]
    fn a_reset_time_is_read_in_the_forms_that_the_programs_print() {
        let now: ZonedDateTime = "2026-12-26T16:30:00+09:00[+09:00]".parse().unwrap();
        for (message, expected) in [
            ("limit · resets 3pm (Europe/Berlin)", Some("2026-12-26T14:01:00Z")),
            ("limit · resets 2:30am (UTC)", Some("2026-12-27T02:31:00Z")),
            ("limit · resets Jan 2, 10am (UTC)", Some("2027-01-02T10:01:00Z")),
            ("Try again at 6:32 PM.", Some("2026-12-26T09:33:00Z")),
            ("Try again at Dec 30th, 2026 5:52 AM.", Some("2026-12-29T20:53:00Z")),
            ("Please try again in 2h0m0s.", Some("2026-12-26T09:30:00Z")),
            ("Please retry in 7.5s.", Some("2026-12-26T07:30:07.5Z")),
            ("try again in 2 days 3 hours.", Some("2026-12-28T10:30:00Z")),
            ("usage limit reached|1798275600", Some("2026-12-26T09:00:00Z")),
            ("Try again at 4:20 PM.", None),
            ("Try again at Nov 30th, 2026 5:52 AM.", None),
            ("resets 3pm (Nowhere/Land)", None),
            ("try again in 99999999999999999999s", None),
            ("Try again later.", None),
        ] {
            assert_eq!(
                reset(message, &now).map(|at| at.to_string()).as_deref(),
                expected,
                "{message}"
            );
        }
    }
}
