//! YAML to a `Node`, within limits, and from a place in that tree back to its line.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;

use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, EnumAccess, IgnoredAny, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::node::{Node, Place};
use super::source::{MAX_BYTES, Problem};

/// What aliases may expand to, counting a node as `NODE_COST` bytes.
const MAX_EXPANDED: usize = 4 * MAX_BYTES;
const NODE_COST: usize = 40;
/// The scanner takes quadratic time in the depth of brackets.
const MAX_OPEN_BRACKETS: usize = 2000;

pub fn parse(yaml: &str) -> Result<Node, Problem> {
    check_brackets(yaml)?;
    let budget = Cell::new(MAX_EXPANDED);
    let mut root = Build(&budget)
        .deserialize(serde_yaml::Deserializer::from_str(yaml))
        .map_err(|error| explain(yaml, &error))?;
    Respell(&mut root)
        .deserialize(serde_yaml::Deserializer::from_str(yaml))
        .map_err(|error| explain(yaml, &error))?;
    Ok(root)
}

/// Makes JSON valid YAML. Only surrogate pairs such as `\ud83d\ude00` need rewriting.
pub fn from_json(text: String) -> String {
    if !(text.trim_start().starts_with('{') && text.contains("\\u"))
        || serde_json::from_str::<IgnoredAny>(&text).is_err()
    {
        return text;
    }
    let mut yaml = String::new();
    let mut rest = text.as_str();
    while let Some(at) = rest.find('\\') {
        let pair = rest
            .get(at..at + 12)
            .and_then(|pair| serde_json::from_str::<char>(&format!("\"{pair}\"")).ok());
        yaml += &rest[..if pair.is_some() { at } else { at + 2 }];
        yaml.extend(pair);
        rest = &rest[at + if pair.is_some() { 12 } else { 2 }..];
    }
    yaml + rest
}

fn check_brackets(yaml: &str) -> Result<(), Problem> {
    let mut depth = 0_usize;
    for (offset, byte) in yaml.bytes().enumerate() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_OPEN_BRACKETS {
            let message =
                format!("more than {MAX_OPEN_BRACKETS} brackets are open, which is past the limit");
            return Err(Problem::at(crate::text::line_of(yaml, offset), message));
        }
    }
    Ok(())
}

fn explain(yaml: &str, error: &serde_yaml::Error) -> Problem {
    let line = error.location().map_or(1, |at| at.line());
    let full = error.to_string();
    let cause = full.split(" at line ").next().unwrap_or(&full);
    let source = yaml.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let message = if cause.contains("repetition limit") || cause.contains("aliases expand") {
        "its aliases expand past the limit; write the values out".to_owned()
    } else if let Some((_, key)) = cause.split_once("duplicate key ") {
        format!("duplicate key {key}; remove one, or start a new criterion with `- `")
    } else if source.chars().take_while(|c| c.is_whitespace()).any(|c| c != ' ') {
        "it is indented with a tab or a special space; use plain spaces".to_owned()
    } else {
        format!(
            "this is not valid YAML ({cause}); check the indentation, and quote values that hold `: ` or start with a symbol"
        )
    };
    Problem::at(line, message)
}

/// Builds the tree, refusing duplicate keys and runaway aliases.
#[derive(Clone, Copy)]
struct Build<'a>(&'a Cell<usize>);

impl Build<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.0.set(
            self.0.get().checked_sub(bytes).ok_or_else(|| E::custom("aliases expand too far"))?,
        );
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Build<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        self.spend(NODE_COST)?;
        deserializer.deserialize_any(self)
    }
}

/// Visitor methods for scalars that YAML has already converted; `Respell` recovers their text.
macro_rules! literals {
    ($($method:ident: $kind:ty),*) => {
        $(fn $method<E: de::Error>(self, _: $kind) -> Result<Node, E> {
            Ok(Node::Literal(String::new()))
        })*
    };
}

impl<'de> Visitor<'de> for Build<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    literals!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.spend(text.len())?;
        Ok(Node::Text(text.to_owned()))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Node, A::Error> {
        tagged.variant::<IgnoredAny>()?.1.newtype_variant_seed(self)?;
        Ok(Node::Tagged)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let mut entries = Vec::new();
        let mut seen = HashSet::new();
        while let Some(key) = map.next_key_seed(NewKey(&mut seen))? {
            self.spend(key.len())?;
            entries.push((key, map.next_value_seed(self)?));
        }
        Ok(Node::Map(entries))
    }
}

/// Fails while it is at the key, so that the error has the key's line.
struct NewKey<'a>(&'a mut HashSet<String>);

impl<'de> DeserializeSeed<'de> for NewKey<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for NewKey<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        if self.0.insert(key.to_owned()) {
            Ok(key.to_owned())
        } else {
            Err(E::custom(format!("duplicate key `{key}`")))
        }
    }
}

/// A second pass that reads each number and boolean as text, so that `1.10` stays `1.10`.
struct Respell<'a>(&'a mut Node);

impl<'de> DeserializeSeed<'de> for Respell<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.0 {
            Node::Literal(text) => String::deserialize(deserializer).map(|spelt| *text = spelt),
            Node::List(_) | Node::Map(_) => deserializer.deserialize_any(self),
            _ => IgnoredAny::deserialize(deserializer).map(drop),
        }
    }
}

impl<'de> Visitor<'de> for Respell<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        let Node::List(items) = self.0 else { return Ok(()) };
        items.iter_mut().try_for_each(|item| seq.next_element_seed(Respell(item)).map(drop))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Node::Map(entries) = self.0 else { return Ok(()) };
        entries.iter_mut().try_for_each(|(_, value)| {
            map.next_key::<IgnoredAny>()?;
            map.next_value_seed(Respell(value))
        })
    }
}

/// The library gives positions only with errors, so this walks to the place and fails there.
pub fn line_of(yaml: &str, place: &Place) -> usize {
    let failed = FailAt(&place.0).deserialize(serde_yaml::Deserializer::from_str(yaml)).err();
    failed.and_then(|error| error.location()).map_or(1, |at| at.line())
}

/// The line of a value in JSON, given its position at each level.
pub fn json_line_of(json: &str, path: &[usize]) -> usize {
    let failed = FailAt(path).deserialize(&mut serde_json::Deserializer::from_str(json)).err();
    failed.map_or(1, |error| error.line().max(1))
}

struct FailAt<'a>(&'a [usize]);

impl<'de> DeserializeSeed<'de> for FailAt<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for FailAt<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("nothing")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        if let Some((index, rest)) = self.0.split_first() {
            for _ in 0..*index {
                seq.next_element::<IgnoredAny>()?;
            }
            seq.next_element_seed(FailAt(rest))?;
        }
        Err(de::Error::custom("here"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        if let Some((index, rest)) = self.0.split_first() {
            for _ in 0..*index {
                map.next_entry::<IgnoredAny, IgnoredAny>()?;
            }
            if rest.is_empty() {
                map.next_key_seed(FailAt(rest))?;
            } else if map.next_key::<IgnoredAny>()?.is_some() {
                map.next_value_seed(FailAt(rest))?;
            }
        }
        Err(de::Error::custom("here"))
    }
}
