//! The one migration: from what releases 0.1 and 0.2 stored to what this release reads.
//!
//! A record whose shape has changed is converted each time it is read, so it also opens where `.git`
//! is read-only, and is written in the new format when it next changes.

use serde_json::{Value, json};

use super::contents::Record;

/// A record of format 1 in today's format.
pub(super) fn record(kind: Record, key: &str, mut old: Value) -> Option<Value> {
    old.as_object()?;
    match kind {
        Record::Bead => old["refusal"] = old["last_refusal"].as_str().map(refusal).into(),
        Record::Journal => {
            old["key"] = key.into();
            if old["stage"].is_null() {
                old["stage"] = json!({"moving": {"checkout": null, "is_pushed": false}});
            }
        }
        Record::LoopState => return Some(loop_state(&old)),
        _ => {}
    }
    Some(old)
}

/// A refusal was a sentence: `REASON`, `REASON: CAUSE` or `REASON with BEAD: CAUSE`.
fn refusal(sentence: &str) -> Value {
    let (head, cause) = sentence.split_once(": ").unwrap_or((sentence, ""));
    match head.split_once(" with ") {
        Some((reason, other)) => json!({"reason": reason, "other": other, "cause": cause}),
        None => json!({"reason": head, "cause": cause}),
    }
}

/// A loop's settings and progress were one flat record. Each part now reads its own keys from it.
fn loop_state(old: &Value) -> Value {
    let mut settings = old.clone();
    let mut progress = old.clone();
    // Only the run of `--all` was stored.
    settings["runs"] = if old["in_backlog"] == true { json!(["all"]) } else { json!([]) };
    progress["open"] = old["turn"].clone();
    progress["companions"] = json!({
        "named": old["companions"],
        "since": old["fork"],
        "outdated": old["outdated"].as_array().unwrap_or(&Vec::new()),
    });
    json!({
        "bead": old["bead"],
        "settings": settings,
        "progress": progress,
        "ending": ending(old),
        "outside": old["mirrored"],
    })
}

/// An ending was a status and a reason, with its cause in other fields.
fn ending(old: &Value) -> Value {
    let reason = old["reason"].as_str().unwrap_or_default();
    let limit = |limit: &str| json!({"kind": "limit", "limit": limit, "reason": reason});
    match old["status"].as_str().unwrap_or_default() {
        "running" => Value::Null,
        "complete" => {
            json!({"kind": "complete", "reason": reason, "delivery": delivery(&old["landing"])})
        }
        "blocked" if old["last"]["blocker"].is_string() => {
            json!({"kind": "asked", "question": reason})
        }
        "blocked" => json!({"kind": "held", "reason": reason}),
        "agent_failed" => {
            let said = old["agent_error"].as_str().unwrap_or_default();
            json!({"kind": "agent_failed", "reason": reason, "said": said})
        }
        "max_iterations_reached" => limit("iterations"),
        "max_time_reached" => limit("time"),
        "max_cost_reached" if reason.contains("--budget") => limit("budget"),
        "max_cost_reached" => limit("cost"),
        status @ ("paused" | "stalled" | "rate_limited") => limit(status),
        status => json!({"kind": status, "reason": reason}),
    }
}

fn delivery(landing: &Value) -> Value {
    if landing.is_null() {
        json!({"kind": "on_branch"})
    } else if landing["commit"].is_null() {
        json!({"kind": "refused", "reason": landing["reason"].as_str().unwrap_or("error")})
    } else {
        json!({"kind": "landed", "commit": landing["commit"], "spec_changed": landing["spec_changed"]})
    }
}
