//! Finding a spec in an issue of the beads tracker. Pure.

use serde_json::Value;

use crate::model::{BeadId, StoredSpec};
use crate::spec::{self, Problem};

/// By version, `bd` prints a record bare, in an array, or under `data`.
pub fn records(reply: &Value) -> Vec<&Value> {
    match reply {
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) if fields.contains_key("data") && !fields.contains_key("id") => {
            records(&reply["data"])
        }
        Value::Object(_) => vec![reply],
        _ => Vec::new(),
    }
}

/// Each place that may hold a spec, with its text: the newest comment first, then the fields.
fn places(issue: &Value) -> Vec<(String, String)> {
    let mut comments = records(&issue["comments"]);
    comments.sort_by_key(|comment| {
        comment["created_at"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok())
    });
    let texts = comments.iter().rev().filter_map(|comment| comment["text"].as_str());
    let mut places: Vec<(String, String)> = texts
        .filter(|text| !text.starts_with(COMMENT_PREFIX))
        .map(|text| ("a comment".to_owned(), text.to_owned()))
        .collect();
    for field in ["notes", "design", "acceptance_criteria", "description", "metadata"] {
        let text = match &issue[field] {
            // The field's name is the list's key.
            Value::String(list)
                if field == "acceptance_criteria"
                    && !spec::is_present(list)
                    && list.contains("command:") =>
            {
                format!("{field}:\n{list}")
            }
            Value::String(text) => text.clone(),
            Value::Object(map) => match map.get("ralph_spec") {
                Some(Value::String(text)) => text.clone(),
                Some(inner) => format!(
                    "---\n{}---\n",
                    serde_yaml::to_string(&serde_json::json!({ "ralph_spec": inner }))
                        .unwrap_or_default()
                ),
                None => continue,
            },
            _ => continue,
        };
        places.push((format!("the field `{field}`"), text));
    }
    places
}

pub const LACKS_COMMENTS: &str = "the export lacks the comments, which may hold a newer spec, of";

/// Some versions of `bd` export only the number of an issue's comments.
pub fn lacks_comments(issue: &Value) -> bool {
    issue["comment_count"].as_u64().unwrap_or(0) > 0 && records(&issue["comments"]).is_empty()
}

pub fn is_deleted(issue: &Value) -> bool {
    issue["status"].as_str().is_some_and(|status| status.eq_ignore_ascii_case("tombstone"))
}

pub struct Found {
    pub place: String,
    /// The text is prose that only uses a word of a spec.
    pub is_mention: bool,
    pub spec: Result<StoredSpec, Problem>,
}

/// Where the spec is, and what it reads as. The issue's own words become the task if it has none.
pub fn find_spec(bead: &BeadId, issue: &Value) -> Option<Found> {
    let places = places(issue);
    let is_spec = |text: &str| spec::is_attempted(text) || spec::Spec::parse(text).is_ok();
    // A spec with its keys intact comes first, and mere talk about one last.
    let rank = |text: &str| (!is_spec(text), !spec::is_present(text));
    let mentions = places.iter().filter(|(_, text)| spec::is_mentioned(text.as_bytes()));
    let (place, text) = mentions.min_by_key(|(_, text)| rank(text))?;
    let with_task = |stored: StoredSpec| {
        let description = issue["description"]
            .as_str()
            .filter(|description| !spec::is_present(description))
            .unwrap_or_default();
        let title = issue["title"]
            .as_str()
            .map(|title| format!("# {}\n\n", crate::text::one_line(title)))
            .unwrap_or_default();
        let fuller =
            format!("{}\n\n{title}{description}", stored.text.trim_end()).trim_end().to_owned()
                + "\n";
        let fuller = StoredSpec::parse(fuller.as_bytes(), Some(bead)).ok();
        fuller
            .filter(|fuller| {
                stored.spec.body.is_empty()
                    && fuller.spec.criteria == stored.spec.criteria
                    && fuller.spec.protect == stored.spec.protect
            })
            .unwrap_or(stored)
    };
    let spec = StoredSpec::parse(text.as_bytes(), Some(bead)).map(with_task);
    Some(Found { place: place.clone(), is_mention: !is_spec(text), spec })
}

/// Marks our own comments, which quote command output and must never be read as specs.
pub const COMMENT_PREFIX: &str = "git-ralph:";
