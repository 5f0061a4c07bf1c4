//! Adding a criterion or keys to the text of a spec, keeping the rest as its author wrote it.

use super::bead::Spec;
use super::fields::normalise;
use super::node::Node;
use super::source::Problem;
use super::{locate, yaml};

/// The keys and values of a criterion, in the order to write them.
pub struct NewCriterion(pub Vec<(&'static str, String)>);

impl NewCriterion {
    fn node(&self) -> Node {
        let entry = |(key, value): &(&str, String)| ((*key).to_owned(), Node::Text(value.clone()));
        Node::Map(self.0.iter().map(entry).collect())
    }

    fn lines(&self, indent: &str) -> Vec<String> {
        let line = |(index, (key, value)): (usize, &(&str, String))| {
            let plain = serde_yaml::to_string(value).unwrap_or_default();
            let value = if plain.lines().count() == 1 {
                plain.trim_end().to_owned()
            } else {
                serde_json::json!(value).to_string()
            };
            format!("{indent}{} {key}: {value}", if index == 0 { '-' } else { ' ' })
        };
        self.0.iter().enumerate().map(line).collect()
    }
}

/// The spec `text`, or a new one, with one more criterion at the end of its list.
pub fn append(text: Option<&str>, new: &NewCriterion) -> Result<String, Problem> {
    let Some(text) = text else {
        return Ok(format!(
            "---\nralph_spec:\n  acceptance_criteria:\n{}\n---\n",
            new.lines("    ").join("\n")
        ));
    };
    let before = Spec::parse(text)?;
    let found = locate::find(text)?;
    let lines: Vec<String> = text.lines().map(str::to_owned).collect();
    if let Some((at, indent)) = end_of_list(&lines, &found) {
        let mut edited = lines.clone();
        edited.splice(at..at, new.lines(&indent));
        let edited = edited.join("\n") + "\n";
        let commands = |spec: &Spec| {
            spec.criteria.iter().map(|criterion| criterion.command.clone()).collect::<Vec<_>>()
        };
        let only_added = |after: Spec| {
            commands(&after).split_last().is_some_and(|(_, old)| old == commands(&before))
        };
        if Spec::parse(&edited).is_ok_and(only_added) {
            return Ok(edited);
        }
    }
    // JSON and flow lists have no line to add, so their YAML is written anew.
    rewrite(text, |root| push(root, &new.node()))
}

/// The spec `text` with these keys of `ralph_spec` set.
pub fn with_keys(text: &str, keys: &serde_json::Value) -> Result<String, Problem> {
    let new = match yaml::parse(&yaml::from_json(keys.to_string()))? {
        Node::Map(new) if !new.is_empty() => new,
        _ => return Ok(text.to_owned()),
    };
    rewrite(text, |root| set(root, new))
}

fn rewrite(text: &str, change: impl FnOnce(&mut Node)) -> Result<String, Problem> {
    let found = locate::find(text)?;
    let mut root = yaml::parse(&found.yaml)?;
    change(&mut root);
    let rewritten =
        serde_yaml::to_string(&root).map_err(|error| Problem::at(1, error.to_string()))?;
    let mut lines: Vec<&str> = text.lines().collect();
    lines.splice(found.lines, rewritten.lines());
    Ok(lines.join("\n") + "\n")
}

fn set(node: &mut Node, new: Vec<(String, Node)>) {
    let Node::Map(entries) = node else { return };
    if let Some((_, inner @ Node::Map(_))) =
        entries.iter_mut().find(|(key, _)| normalise(key) == "ralph_spec")
    {
        return set(inner, new);
    }
    entries.retain(|(key, _)| new.iter().all(|(name, _)| *name != normalise(key)));
    entries.extend(new);
}

/// The line after the last criterion of a block list, and the indentation of its items.
fn end_of_list(lines: &[String], found: &locate::Found) -> Option<(usize, String)> {
    let key = found
        .lines
        .clone()
        .find(|at| normalise(&lines[*at]).starts_with("acceptance_criteria:"))?;
    let is_comment = |at: &usize| lines[*at].trim_start().starts_with('#');
    let mut content = (key + 1..found.lines.end)
        .filter(|at| !lines[*at].trim().is_empty())
        .skip_while(is_comment);
    let first = content.next()?;
    let (indent, _) =
        lines[first].split_once("- ").filter(|(indent, _)| indent.trim().is_empty())?;
    let inside = |at: &usize| {
        lines[*at].strip_prefix(indent).is_some_and(|rest| rest.starts_with([' ', '-']))
    };
    let last = content.take_while(|at| inside(at) || is_comment(at)).filter(inside).last();
    Some((last.unwrap_or(first) + 1, indent.to_owned()))
}

fn push(node: &mut Node, criterion: &Node) {
    let Node::Map(entries) = node else { return };
    for (key, value) in entries {
        match (normalise(key).as_str(), value) {
            ("acceptance_criteria", Node::List(items)) => items.push(criterion.clone()),
            ("ralph_spec", inner) => push(inner, criterion),
            _ => {}
        }
    }
}
