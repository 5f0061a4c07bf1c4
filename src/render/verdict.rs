//! A verdict as text. Orchestrators parse these lines, so additions go on lines of their own.

use std::path::Path;

use super::{BAD, CAUTION, GOOD, indented, paint, single_line};
use crate::error::Failure;
use crate::gate::hooks::decision::{Refusal, RefusalCause};
use crate::model::{BeadId, Cause, CriterionResult, Reuse, Status, Verdict};
use crate::spec::Severity;
use crate::text::{count, quote, some_of};

/// What `timeout(1)` exits with, which the YAML block reports for a timeout.
const TIMEOUT_EXIT: i32 = 124;

fn subject(beads: &[BeadId]) -> String {
    if beads.is_empty() { "(repository-wide criteria)".into() } else { beads.join(", ") }
}

pub fn opening(beads: &[BeadId], worktree: &Path, count: usize) -> String {
    format!(
        "[verify] Starting verification for bead: {}\n[verify] Worktree: {}\n[verify] Running {count} acceptance criteria...\n\n",
        subject(beads),
        single_line(&worktree.to_string_lossy()),
    )
}

/// Says whose criteria follow, in a run that has those of more than one owner.
#[derive(Default)]
pub struct Groups {
    /// `None` stands for the repository.
    current: Option<BeadId>,
    started: bool,
    has_beads: bool,
}

impl Groups {
    pub fn new(beads: &[BeadId]) -> Self {
        let only = if let [bead] = beads { Some(bead.clone()) } else { None };
        Self { started: only.is_some(), current: only, has_beads: !beads.is_empty() }
    }

    pub fn heading(&mut self, result: &CriterionResult) -> String {
        if !self.has_beads || (self.started && self.current == result.bead) {
            return String::new();
        }
        self.started = true;
        self.current.clone_from(&result.bead);
        match &result.bead {
            Some(bead) => format!("[verify] Criteria of {bead}:\n"),
            None => "[verify] Repository-wide criteria:\n".into(),
        }
    }
}

pub fn result(result: &CriterionResult) -> String {
    let failed = paint(if result.severity == Severity::Required { BAD } else { CAUTION }, "FAIL");
    let word = match (result.status, result.cause) {
        (Status::Passed, _) => paint(GOOD, "PASS"),
        (Status::Skipped, _) => "SKIPPED".into(),
        (_, Some(Cause::Timeout)) => format!("{failed} ({})", result.output),
        _ => failed,
    };
    let mut text = format!("[verify] {} ({}): {word}\n", result.name, result.severity);
    if result.status == Status::Failed {
        text += &match (result.cause, result.exit_code) {
            (Some(Cause::NeedsSignOff), _) => format!(
                "  A person must sign off{}\n{}",
                if result.excerpt.is_empty() { '.' } else { ':' },
                indented(&result.excerpt, 4)
            ),
            (Some(Cause::NeedsReview), _) => {
                format!(
                    "  The reviewer or a person must judge this:\n{}",
                    indented(&result.excerpt, 4)
                )
            }
            (Some(Cause::OnHold), _) => format!("  It is held: {}.\n", single_line(&result.output)),
            (Some(Cause::ChecksChanged), _) => {
                format!(
                    "  The bead {}\n{}",
                    single_line(&result.output),
                    indented(&result.excerpt, 4)
                )
            }
            (Some(Cause::ProtectedPath), _) => format!("  The bead {}\n", result.excerpt),
            // Agents read this, so it does not say how a finding is waived.
            (Some(Cause::TestsSilenced), _) => format!(
                "  The bead silences tests of the target:\n{}  Restore them and make them pass, or ask a person.\n",
                indented(&result.excerpt, 4)
            ),
            (Some(Cause::TestsRewritten), _) => format!(
                "  The bead changes what tests of the target expect:\n{}  Unless the task asks for that, restore them or ask a person.\n",
                indented(&result.excerpt, 4)
            ),
            (Some(Cause::NotProven), _) => format!("  Not proven: {}.\n", result.output),
            (Some(Cause::Timeout), _) | (_, None) => output(result),
            (_, Some(0)) => format!("  Exit code: 0, but {}\n{}", result.output, output(result)),
            (_, Some(code)) => format!("  Exit code: {code}\n{}", output(result)),
        };
    }
    if result.status == Status::Failed && !result.failing_tests().is_empty() {
        let names: Vec<String> =
            result.failing_tests().iter().map(|test| test.name.clone()).collect();
        text += &format!("  Failing tests: {}\n", some_of(&names));
    }
    if result.status == Status::Skipped && !result.excerpt.is_empty() {
        text += &format!("  Judged only in a loop:\n{}", indented(&result.excerpt, 4));
    }
    if result.flaky {
        text += &format!("  Flaky: it passed on attempt {}.\n", result.attempts);
    }
    if result.reused == Some(Reuse::Inputs) {
        text += "  Not run on this tree: its declared inputs are unchanged since it passed.\n";
    }
    result
        .warnings
        .iter()
        .fold(text, |text, warning| text + &format!("  Warning: {}\n", single_line(warning)))
}

fn output(result: &CriterionResult) -> String {
    let exited_badly = result.cause == Some(Cause::ExitCode) && result.exit_code != Some(0);
    let (label, text) = match (&*result.excerpt, &*result.output) {
        ("", output) if exited_badly && !output.is_empty() => ("Output", output),
        // With nothing printed, the command itself is the only clue.
        ("", _) => ("No output from", result.command.as_deref().unwrap_or_default()),
        (excerpt, _) => ("Output", excerpt),
    };
    format!("  {label}:\n{}", indented(text, 4))
}

pub fn closing(verdict: &Verdict) -> String {
    let failures: Vec<&CriterionResult> = verdict.blocking().collect();
    let warnings: Vec<&CriterionResult> =
        verdict.criteria.iter().filter(|result| result.failed_at(Severity::Recommended)).collect();
    let passed = verdict.criteria.iter().filter(|result| result.status == Status::Passed).count();
    let mut tally = count(failures.len(), "required failure");
    if failures.is_empty() || !warnings.is_empty() {
        tally += &format!(", {}", count(warnings.len(), "warning"));
    }
    let mut text =
        format!("\n[verify] Results: {passed}/{} passed ({tally})\n", verdict.criteria.len());
    if !failures.is_empty() {
        text += "[verify] Required failures block merge.\n";
    }
    if verdict.is_held() {
        text += "[verify] Held: the commands pass, and the rest waits for a person.\n";
    }
    for warning in &warnings {
        text += &format!("[verify] Warning: {} failed but is not required.\n", warning.name);
    }
    if verdict.cached && verdict.criteria.iter().any(|result| result.reused == Some(Reuse::Tree)) {
        text +=
            "[verify] Cached: this tree ran these criteria before; --no-cache runs them again.\n";
    }
    let (style, word) = if verdict.passed() { (GOOD, "PASSED") } else { (BAD, "FAILED") };
    text += &format!("\n{}\n", paint(style, format!("VERIFICATION {word}")));
    let several = verdict.beads.len() > 1;
    text + &yaml_list("FAILED_CRITERIA", &failures, several)
        + &yaml_list("WARNINGS", &warnings, several)
}

fn yaml_list(key: &str, results: &[&CriterionResult], with_beads: bool) -> String {
    let item = |result: &&CriterionResult| {
        let without_exit = if result.cause == Some(Cause::Timeout) { TIMEOUT_EXIT } else { 1 };
        let exit_code = result.exit_code.unwrap_or(without_exit);
        let mut item = format!(
            "  - type: {}\n    severity: {}\n    exit_code: {exit_code}\n    output: {}\n",
            yaml_word(&result.kind),
            result.severity,
            serde_json::json!(result.output)
        );
        if result.name != *result.kind {
            item += &format!("    name: {}\n", yaml_word(&result.name));
        }
        if let Some(bead) = result.bead.as_ref().filter(|_| with_beads) {
            item += &format!("    bead: {}\n", yaml_word(bead));
        }
        item
    };
    if results.is_empty() {
        String::new()
    } else {
        format!("{key}:\n{}", results.iter().map(item).collect::<String>())
    }
}

/// Bare if every YAML reader takes it for a string, else quoted.
fn yaml_word(word: &str) -> String {
    let plain = word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
        && !["true", "false", "yes", "no", "on", "off", "null", "y", "n"]
            .contains(&word.to_lowercase().as_str());
    if plain { word.to_owned() } else { serde_json::json!(word).to_string() }
}

pub fn could_not_verify(bead: &str, failure: &Failure) -> String {
    format!(
        "[verify] ERROR: Cannot verify bead {}\n[verify] Reason: {}\n\n{}\nERROR: {}\n",
        single_line(bead),
        single_line(&failure.message),
        paint(BAD, "VERIFICATION FAILED"),
        failure.code,
    )
}

/// It never names the override: agents read this.
pub fn refusal(refusal: &Refusal) -> String {
    let Refusal { action, beads, cause, aftermath } = refusal;
    let mut text = format!("\n{} refused {action}", paint(BAD, "git-ralph"));
    text += &match (cause, beads.last()) {
        (RefusalCause::Error(failure), _) => {
            format!(": {}\n{}", single_line(&failure.message), super::detail_and_hint(failure))
        }
        (RefusalCause::Pull, Some(last)) => format!(
            ": the commits that you pulled broke {}, which had landed\n{}",
            beads.join(" and "),
            super::hint(&format!(
                "commit a fix and push again, or update an outdated criterion with `git ralph spec edit {}`",
                quote(last)
            ))
        ),
        (RefusalCause::Held, Some(_)) => format!(
            ": {} is held\n{}",
            beads.join(" or "),
            super::hint(&format!(
                "a person decides, with `git ralph review {}`",
                beads.iter().map(|bead| quote(bead)).collect::<Vec<_>>().join(" ")
            ))
        ),
        (_, Some(last)) => format!(
            ": a required criterion of {} failed\n{}",
            beads.join(" or "),
            super::hint(&format!(
                "fix the bead, then check it with `git ralph verify {}`",
                quote(last)
            ))
        ),
        (_, None) => format!(
            ": a repository-wide criterion failed\n{}",
            super::hint("see its output with `git ralph log --output`")
        ),
    };
    text + &aftermath.as_deref().map(super::hint).unwrap_or_default()
}
