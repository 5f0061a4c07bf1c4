//! A stored refusal, for a person to read.

/// `why` is `REASON`, `REASON: CAUSE` or `REASON with BEAD: CAUSE`.
pub fn refusal_in_words(why: &str) -> String {
    let (head, cause) = why.split_once(": ").map_or((why, None), |(head, it)| (head, Some(it)));
    let (reason, other) =
        head.split_once(" with ").map_or((head, None), |(it, bead)| (it, Some(bead)));
    let criteria = cause.unwrap_or("a required criterion");
    match (reason, other, cause) {
        ("failed", None, _) => format!("it fails {criteria}"),
        ("failed", Some(other), _) => format!("it is stacked on {other}, which fails {criteria}"),
        ("clash", ..) => {
            format!("together with {}, it fails {criteria}", other.unwrap_or("another bead"))
        }
        ("target_red", ..) => format!("the target itself fails {criteria}"),
        ("conflict", Some(other), Some(cause)) => format!("{other} is in its way; {cause}"),
        // An error's message is a sentence already.
        ("error" | "conflict" | "waiting", _, Some(cause)) => cause.to_owned(),
        ("conflict", ..) => "it has a conflict".to_owned(),
        ("waiting", ..) => "it waits for another bead".to_owned(),
        ("error", ..) => "it could not be judged".to_owned(),
        _ => why.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_reads_as_a_sentence() {
        for (stored, read) in [
            ("error: x has no spec", "x has no spec"),
            ("failed: tests-silenced (a: skipped)", "it fails tests-silenced (a: skipped)"),
            ("failed with a: test", "it is stacked on a, which fails test"),
            ("clash with a: test (fails with b)", "together with a, it fails test (fails with b)"),
            ("target_red", "the target itself fails a required criterion"),
            ("something else: b", "something else: b"),
        ] {
            assert_eq!(refusal_in_words(stored), read);
        }
    }
}
