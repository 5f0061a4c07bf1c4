//! The migration of stored specs. Releases 0.1 and 0.2 stored a spec that had a mistake in one of the
//! keys below, and went on without that key. Such a spec must still open, with the same meaning.

use super::fields::{closest, normalise};
use super::node::{Fault, Node};

const KEYS: &[&str] =
    &["changes_tests", "prove", "focus", "instructions", "tests", "depends_on", "priority"];

/// Takes out the entry that `fault` is about, if it is one of those. Returns whether it did.
pub fn drop_entry(root: &mut Node, fault: &Fault) -> bool {
    let mut node = root;
    for index in &fault.place.0 {
        node = match node {
            Node::List(items) => match items.get_mut(*index) {
                Some(item) => item,
                None => return false,
            },
            Node::Map(entries) => {
                let Some((key, value)) = entries.get_mut(*index) else { return false };
                if was_tolerated(key, value) {
                    // A merge of nothing keeps the other entries at their places, and so their lines.
                    *key = "<<".into();
                    *value = Node::Map(Vec::new());
                    return true;
                }
                value
            }
            _ => return false,
        };
    }
    false
}

fn was_tolerated(key: &str, value: &Node) -> bool {
    let key = normalise(key);
    let word = key.split([':', '=']).next().unwrap_or_default();
    closest(word, KEYS).is_some() && !value.holds_criteria()
}
