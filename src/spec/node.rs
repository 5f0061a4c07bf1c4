//! The tree that YAML and TOML both become, so that one reader serves both.

use serde::ser::{Serialize, Serializer};

/// Scalars stay text: `command: true` is a command, and `1.10` is not `1.1`.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Null,
    Text(String),
    /// A number or a boolean, as it was written.
    Literal(String),
    /// A value that YAML took for a tag because it starts with `!`.
    Tagged,
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null | Self::Tagged => serializer.serialize_unit(),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Literal(text) => match text.parse::<serde_json::Value>() {
                Ok(value) if value.to_string().eq(text) => value.serialize(serializer),
                _ => serializer.serialize_str(text),
            },
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(entries) => {
                serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
            }
        }
    }
}

/// A way down the tree: the position of the entry or item at each level.
#[derive(Clone, Debug, Default)]
pub struct Place(pub Vec<usize>);

impl Place {
    pub fn child(&self, index: usize) -> Self {
        Self(self.0.iter().copied().chain([index]).collect())
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { place: self.clone(), message: message.into() }
    }
}

/// A problem whose line is not yet known.
#[derive(Debug)]
pub struct Fault {
    pub place: Place,
    pub message: String,
}
