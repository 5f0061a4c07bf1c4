//! Typed access to a backlog's JSON, with errors that know their place.

use std::collections::BTreeSet;

use serde_json::Value;

use super::task::{Fault, Spot, shown};
use crate::text::letters;

#[derive(Clone)]
pub struct Item<'a> {
    pub value: &'a Value,
    pub spot: Spot,
}

/// Each document in a text, with its place: one for a JSON file, one a line for JSONL.
pub fn documents(text: &str) -> impl Iterator<Item = Result<(Value, Spot), Fault>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    std::iter::from_fn(move || {
        let start = Spot::at(text.len() - text[stream.byte_offset()..].trim_start().len());
        Some(stream.next()?.map(|value| (value, start.clone())).map_err(|error| {
            let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
            let mut ends = text.trim().lines().take(1).chain(text.trim().lines().next_back());
            let is_jsonl = ends.any(|line| serde_json::from_str::<Value>(line).is_ok());
            // A record that was cut short is only noticed on the line after it.
            let spot = match is_jsonl {
                true => start,
                false => Spot::at(lines.map(str::len).sum()),
            };
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            spot.fault(format!("this is not valid JSON ({cause})"))
        }))
    })
}

impl<'a> Item<'a> {
    fn child(&self, index: usize, value: &'a Value) -> Self {
        let mut spot = self.spot.clone();
        spot.path.push(index);
        Self { value, spot }
    }

    /// The entries of an object; none for anything else.
    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> {
        let entries = self.value.as_object().into_iter().flatten().enumerate();
        entries.map(|(index, (key, value))| (key.as_str(), self.child(index, value)))
    }

    /// `None` if absent or null.
    pub fn get(&self, key: &str) -> Option<Self> {
        let mut entries = self.value.as_object()?.iter().enumerate();
        let (index, (_, value)) = entries.find(|(_, (name, _))| letters(name).eq(letters(key)))?;
        (!value.is_null()).then(|| self.child(index, value))
    }

    /// The items of a list. Any other value is the only item.
    pub fn items(self) -> Vec<Self> {
        match self.value.as_array() {
            Some(items) => items.iter().enumerate().map(|(at, it)| self.child(at, it)).collect(),
            None => vec![self],
        }
    }

    pub fn list(&self, key: &str) -> Vec<Self> {
        self.get(key).map(Self::items).unwrap_or_default()
    }

    /// Text or a number, as text.
    pub fn scalar(&self, what: &str) -> Result<String, Fault> {
        match self.value {
            Value::String(text) => Ok(text.trim().to_owned()),
            Value::Number(number) => Ok(number.to_string().trim_end_matches(".0").to_owned()),
            _ => Err(self.spot.fault(format!("{what} must be text or a number"))),
        }
    }

    /// A key's text; empty if absent.
    pub fn text(&self, key: &str) -> Result<String, Fault> {
        self.get(key).map_or(Ok(String::new()), |item| item.scalar(&format!("`{key}`")))
    }

    /// A key's text, reduced to its letters and digits in lower case.
    pub fn word(&self, key: &str) -> Result<String, Fault> {
        Ok(letters(&self.text(key)?).collect())
    }

    /// A key's value for the agent to read, whatever its shape. A list becomes bullets.
    pub fn prose(&self, key: &str) -> String {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match self.get(key).map(|item| item.value) {
            None => String::new(),
            Some(Value::Array(items)) => {
                items.iter().fold(String::new(), |all, item| all + "- " + &text(item) + "\n")
            }
            Some(value) => text(value),
        }
    }

    pub fn id(&self, what: &str) -> Result<String, Fault> {
        Some(self.text("id")?)
            .filter(|id| id.chars().any(char::is_alphanumeric))
            .ok_or_else(|| self.spot.fault(format!("this {what} has no `id`")))
    }

    /// The ids in a list, or in text with commas between them.
    pub fn ids(&self, key: &str) -> Result<Vec<String>, Fault> {
        let mut ids = Vec::new();
        for item in self.list(key) {
            let entry = item.scalar(&format!("an entry of `{key}`"))?;
            ids.extend(entry.split(',').map(|id| id.trim().to_owned()).filter(|id| !id.is_empty()));
        }
        Ok(ids)
    }

    /// A value that `parse` understands, given it in lower case; `expected` completes "must be".
    fn parsed<T>(
        &self,
        key: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Fault> {
        let Some(item) = self.get(key) else { return Ok(None) };
        let text = self.prose(key).trim().to_lowercase();
        let fault =
            || item.spot.fault(format!("`{key}` is `{}`, but must be {expected}", shown(&text)));
        (!text.is_empty()).then(|| parse(&text).ok_or_else(fault)).transpose()
    }

    pub fn flag(&self, key: &str) -> Result<bool, Fault> {
        Ok(self.parsed(key, "true or false", |text| text.parse().ok())?.unwrap_or_default())
    }

    /// Lower is more urgent.
    pub fn priority(&self) -> Result<Option<f64>, Fault> {
        let expected = "a number from 0 to 1000000, or critical, high, medium or low";
        self.parsed("priority", expected, |text| match text {
            "critical" => Some(0.0),
            "high" => Some(1.0),
            "medium" => Some(2.0),
            "low" => Some(3.0),
            _ => text.trim_start_matches('p').parse().ok().filter(|n| (0.0..=1e6).contains(n)),
        })
    }
}

/// A priority as a spec holds it.
pub fn whole(priority: Option<f64>) -> Option<u32> {
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is in range")]
    priority.map(|priority| priority as u32)
}

/// A warning about the keys of these items that look like order, other than the `known` ones.
pub fn unread_order(items: &[Item<'_>], known: &[&str]) -> Option<String> {
    const SIGNS: [&str; 7] = ["depend", "deps", "block", "after", "requires", "prereq", "order"];
    let mut keys = BTreeSet::new();
    for (key, item) in items.iter().flat_map(Item::entries) {
        let word: String = letters(key).collect();
        let says_nothing =
            [Value::Null, false.into(), "".into(), Value::Array(Vec::new())].contains(item.value);
        if SIGNS.iter().any(|sign| word.contains(sign))
            && !says_nothing
            && !known.iter().any(|it| letters(it).eq(word.chars()))
        {
            keys.insert(format!("`{}`", shown(key)));
        }
    }
    let keys = Vec::from_iter(keys);
    (!keys.is_empty()).then(|| {
        format!(
            "{} may say something of order, but only `{}` is read",
            crate::text::some_of(&keys),
            known[0]
        )
    })
}
