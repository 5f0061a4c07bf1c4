//! Typed access to the keys of one map, with errors that say what was expected.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::globs::Globs;
use super::node::{Fault, Node, Place};
use crate::text;

#[derive(Clone)]
pub struct Fields<'a> {
    pub place: Place,
    entries: Vec<(String, &'a Node, Place)>,
}

/// Letter case and the choice of separator do not matter in our keys.
pub fn normalise(key: &str) -> String {
    key.trim().to_lowercase().replace(['-', ' '], "_")
}

/// The known word that `word` is probably a misspelling of.
pub fn closest<'k>(word: &str, known: &[&'k str]) -> Option<&'k str> {
    const SYNONYMS: &[(&str, &str)] = &[
        ("cmd", "command"),
        ("run", "command"),
        ("criteria", "acceptance_criteria"),
        ("acceptance_criteria", "criteria"),
        ("environment", "env"),
        ("working_directory", "cwd"),
        ("retry", "retries"),
        ("timeout_seconds", "timeout"),
        ("protected_paths", "protect"),
    ];
    let synonym = SYNONYMS.iter().find(|(other, _)| *other == word).map(|(_, ours)| *ours);
    let distance = |ours: &str| match synonym {
        Some(synonym) if synonym == ours => 0,
        _ if word.len() > 64 => usize::MAX,
        _ => strsim::damerau_levenshtein(word, ours),
    };
    known
        .iter()
        .copied()
        .filter(|ours| distance(ours) <= if ours.len() > 5 { 2 } else { 1 })
        .min_by_key(|ours| distance(ours))
}

/// A scalar's text; `what` names it in errors.
pub fn scalar(node: &Node, place: &Place, what: &str) -> Result<String, Fault> {
    match node {
        Node::Text(text) | Node::Literal(text) if text.contains('\0') => {
            Err(place.fault(format!("{what} holds a NUL character")))
        }
        Node::Text(text) | Node::Literal(text) => Ok(text.clone()),
        Node::Null => Ok(String::new()),
        Node::Tagged => Err(place.fault(format!(
            "{what} starts with `!`, which YAML reads as a tag and drops; put the whole value in \
             quotes"
        ))),
        Node::List(_) | Node::Map(_) => Err(place
            .fault(format!("{what} must be text; put it in quotes if it starts with `[` or `{{`"))),
    }
}

impl<'a> Fields<'a> {
    pub fn of(node: &'a Node, place: Place, what: &str) -> Result<Self, Fault> {
        let Node::Map(map) = node else {
            return Err(place.fault(format!("{what} must be made of `key: value` lines")));
        };
        let mut entries = Vec::new();
        let mut inherited = Vec::new();
        let mut seen = HashSet::new();
        for (index, (key, value)) in map.iter().enumerate() {
            let at = place.child(index);
            match (key.as_str(), value) {
                ("<<", Node::List(bases)) => {
                    for base in bases {
                        inherited.extend(Self::of(base, at.clone(), "`<<`")?.entries);
                    }
                }
                ("<<", base) => inherited.extend(Self::of(base, at, "`<<`")?.entries),
                _ if seen.insert(normalise(key)) => entries.push((normalise(key), value, at)),
                _ => {
                    return Err(
                        at.fault(format!("duplicate key `{}`; remove one", text::one_line(key)))
                    );
                }
            }
        }
        entries.extend(inherited.into_iter().filter(|(key, ..)| seen.insert(key.clone())));
        Ok(Self { place, entries })
    }

    /// A misspelt or `misplaced` key would silently change what is checked, so it is an error.
    /// Any other unknown key is a warning.
    pub fn check_keys(
        &self,
        known: &[&str],
        misplaced: &[&str],
        warnings: &mut Vec<Fault>,
    ) -> Result<(), Fault> {
        for (key, node, place) in
            self.entries.iter().filter(|(key, ..)| !known.contains(&key.as_str()))
        {
            let shown = text::cut(&text::one_line(key), 60);
            if let Some(ours) = closest(key, known) {
                return Err(place.fault(format!("unknown key `{shown}`; did you mean `{ours}`?")));
            }
            if let Some((ours, _)) =
                key.split_once([':', '=']).filter(|(start, _)| known.contains(start))
            {
                return Err(place.fault(format!(
                    "unknown key `{shown}`; put a colon and a space after `{ours}`"
                )));
            }
            let is_harmless = matches!(key.as_str(), "name" | "type");
            if misplaced.contains(&key.as_str()) && !is_harmless {
                return Err(place.fault(format!(
                    "`{shown}` does not belong at this level; check where it stands"
                )));
            }
            if node.holds_criteria() && !known.contains(&"command") {
                return Err(place.fault(format!("the commands under the unknown key `{shown}` would never run; move them to the criteria")));
            }
            warnings.push(place.fault(format!("unknown key `{shown}` is ignored")));
        }
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<(&'a Node, Place)> {
        self.entries
            .iter()
            .find(|(name, ..)| name == key)
            .map(|(_, node, place)| (*node, place.clone()))
    }

    /// Where the key stands, or the map if it lacks the key.
    pub fn place_of(&self, key: &str) -> Place {
        self.get(key).map_or_else(|| self.place.clone(), |(_, place)| place)
    }

    /// `None` if absent or blank.
    pub fn text(&self, key: &str) -> Result<Option<String>, Fault> {
        let Some((node, place)) = self.get(key) else { return Ok(None) };
        Ok(Some(scalar(node, &place, &format!("`{key}`"))?).filter(|text| !text.trim().is_empty()))
    }

    /// A value that `parse` understands, given it in lower case; `expected` completes "must be".
    pub fn parsed<T>(
        &self,
        key: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Fault> {
        let Some(value) = self.text(key)? else { return Ok(None) };
        parse(&value.trim().to_lowercase()).map(Some).ok_or_else(|| {
            self.place_of(key).fault(format!(
                "`{key}` is `{}`, but must be {expected}",
                text::cut(&text::one_line(&value), 60)
            ))
        })
    }

    pub fn number(&self, key: &str, range: RangeInclusive<u32>) -> Result<Option<u32>, Fault> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(key, &expected, |value| {
            value.trim_end_matches(".0").parse().ok().filter(|n| range.contains(n))
        })
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>, Fault> {
        self.parsed(key, "true or false", |value| match value {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        })
    }

    /// The entries of a list, or a single value as the only one.
    fn items(&self, key: &str) -> Option<Vec<(&'a Node, Place)>> {
        match self.get(key)? {
            (Node::Null, _) => None,
            (Node::List(items), place) => {
                Some(items.iter().enumerate().map(|(i, item)| (item, place.child(i))).collect())
            }
            single => Some(vec![single]),
        }
    }

    /// A text, or a list of texts as one; `None` if absent or blank.
    pub fn sentences(&self, key: &str) -> Result<Option<String>, Fault> {
        let items = self.items(key).into_iter().flatten();
        let texts = items.map(|(node, place)| scalar(node, &place, &format!("`{key}`")));
        let text = texts.collect::<Result<Vec<_>, _>>()?.join("; ");
        Ok(Some(text).filter(|text| !text.trim().is_empty()))
    }

    /// Names without spaces, each once: a list, or text with commas between them.
    pub fn names(&self, key: &str) -> Result<Option<Vec<String>>, Fault> {
        let Some(items) = self.items(key) else { return Ok(None) };
        let mut names = Vec::new();
        let mut seen = HashSet::new();
        for (node, place) in items {
            let entry = scalar(node, &place, &format!("an entry of `{key}`"))?;
            for name in entry.split(',').map(str::trim).filter(|name| !name.is_empty()) {
                if name.contains(|c: char| c.is_whitespace() || c.is_control()) {
                    let shown = text::cut(&text::one_line(name), 60);
                    return Err(place.fault(format!(
                        "`{key}` has no effect: `{shown}` is not a bead's name; write a list such as [schema, api]"
                    )));
                }
                names.extend(seen.insert(name.to_owned()).then(|| name.to_owned()));
            }
        }
        Ok(Some(names))
    }

    /// A list of patterns, or a single one.
    pub fn globs(&self, key: &str) -> Result<Option<Vec<String>>, Fault> {
        let Some(items) = self.items(key) else { return Ok(None) };
        let read = |(node, place): (&Node, Place)| {
            let pattern = scalar(node, &place, &format!("an entry of `{key}`"))?.trim().to_owned();
            Globs::check(&pattern)
                .map_err(|cause| place.fault(format!("`{key}` has a bad pattern: {cause}")))?;
            Ok(pattern)
        };
        items.into_iter().map(read).collect::<Result<_, _>>().map(Some)
    }
}

impl Node {
    /// Whether this is a list of what look like criteria.
    pub(super) fn holds_criteria(&self) -> bool {
        let has_command = |item: &Self| matches!(item, Self::Map(map) if map.iter().any(|(key, _)| normalise(key) == "command"));
        matches!(self, Self::List(items) if items.iter().any(has_command))
    }
}
