//! Telling which test on one tree is which on another. Pure.

use std::collections::HashSet;
use std::hash::Hash;

use foldhash::{HashMap, HashMapExt};

use crate::model::TestCase;

/// A test's file and name. Several tests may have the same.
pub type TestId<'a> = (Option<&'a str>, &'a str);

pub fn id_of(case: &TestCase) -> TestId<'_> {
    (case.file.as_deref(), &case.name)
}

/// A name without its classes and modules, and the parameters that follow it.
pub fn own_name(name: &str) -> (&str, &str) {
    let parameters = name.find('[').filter(|_| name.ends_with(']')).unwrap_or(name.len());
    let (path, parameters) = name.split_at(parameters);
    let separator = if path.contains(" > ") { " > " } else { "::" };
    (path.rsplit(separator).next().unwrap_or(path), parameters)
}

/// The target's tests, each with what it has become on another tree.
pub struct Pairs<'a> {
    pub found: Vec<(&'a TestCase, &'a TestCase)>,
    pub gone: Vec<&'a TestCase>,
    pub added: Vec<&'a TestCase>,
    /// Those of `found` that have only a name in common with a test in another place.
    pub namesakes: HashSet<TestId<'a>>,
}

impl<'a> Pairs<'a> {
    /// Follows a test into another file, class or module.
    pub fn new(target: &'a [TestCase], tree: &'a [TestCase]) -> Self {
        let gone = target.iter().collect();
        let added = tree.iter().collect();
        let mut pairs = Self { found: Vec::new(), gone, added, namesakes: HashSet::new() };
        // Among tests of one name, those that pass are paired first.
        pairs.gone.sort_by_key(|case| case.status);
        pairs.added.sort_by_key(|case| case.status);
        pairs.join(|case| [id_of(case)], |case| [id_of(case)]);
        pairs.join(|case| [&case.name], |case| [&case.name]);
        pairs.join(|case| [own_name(&case.name)], |case| [own_name(&case.name)]);
        let moved = pairs.found.iter().filter(|(old, new)| id_of(old) != id_of(new));
        pairs.namesakes = moved.map(|(old, _)| id_of(old)).collect();
        pairs.follow_parents();
        pairs.gone.retain(|old| {
            !old.stands_for_its_file() || tree.iter().all(|new| new.file != old.file)
        });
        pairs
    }

    /// Follows a test whose body survives under a new name or in a new place. The sources are those
    /// of the files that differ, as the target and as the tree have them.
    pub fn follow_renames(&mut self, before: &[String], after: &[String]) {
        let before = Declarations::of(before);
        let after = Declarations::of(after);
        for (old, new) in &self.found {
            if self.namesakes.contains(&id_of(old))
                && before.bodies(old).iter().any(|body| after.bodies(new).contains(body))
            {
                self.namesakes.remove(&id_of(old));
            }
        }
        self.join(|case| before.bodies(case), |case| after.bodies(case));
    }

    /// Some runners list a group among the tests. It has become the group that now holds its tests.
    fn follow_parents(&mut self) {
        let parents = |name: &'a str| name.rmatch_indices(" > ").map(move |(at, _)| &name[..at]);
        let moved = self.found.iter().filter(|(old, new)| old.name != new.name);
        let renamed: HashMap<&str, &str> =
            moved.flat_map(|(old, new)| parents(&old.name).zip(parents(&new.name))).collect();
        self.join(|old| renamed.get(old.name.as_str()).copied(), |new| Some(new.name.as_str()));
    }

    /// Pairs each test that is gone with an added one that has a key in common with it.
    fn join<K: Hash + Eq, Keys: IntoIterator<Item = K>>(
        &mut self,
        keys_of_old: impl Fn(&'a TestCase) -> Keys,
        keys_of_new: impl Fn(&'a TestCase) -> Keys,
    ) {
        // Each key leads to a chain of links, and each link to a place in `added` and the next link.
        // A list for each key would mean an allocation for each test.
        let mut chains: HashMap<K, Option<usize>> = HashMap::with_capacity(self.added.len());
        let mut links: Vec<(usize, Option<usize>)> = Vec::new();
        for (at, case) in self.added.iter().enumerate().rev() {
            for key in keys_of_new(case) {
                let next = chains.entry(key).or_default().replace(links.len());
                links.push((at, next));
            }
        }
        let mut free: Vec<Option<&TestCase>> = self.added.drain(..).map(Some).collect();
        self.gone.retain(|old| {
            let new = keys_of_old(old).into_iter().find_map(|key| {
                let first = chains.get_mut(&key)?;
                let places = || {
                    let (at, next) = links[(*first)?];
                    *first = next;
                    Some(at)
                };
                std::iter::from_fn(places).find_map(|at| free[at].take())
            });
            self.found.extend(new.map(|new| (*old, new)));
            new.is_none()
        });
        self.added = free.into_iter().flatten().collect();
    }
}

/// By name: the text of each function, and of each call whose first argument is that name in quotes.
struct Declarations<'a>(HashMap<&'a str, Vec<String>>);

impl<'a> Declarations<'a> {
    fn of(sources: &'a [String]) -> Self {
        let declaration = regex_lite::Regex::new(
            r#"\b(?:fn|def|func|void) +(\w+)|^\s*[\w.]+\((?:"([^"]+)"|'([^']+)'|`([^`]+)`),"#,
        )
        .expect("the pattern is valid");
        let mut bodies: HashMap<&str, Vec<String>> = HashMap::new();
        for source in sources {
            let lines: Vec<&str> = source.lines().collect();
            for (at, line) in lines.iter().enumerate() {
                let found = declaration.captures(line);
                if let Some(name) = found.and_then(|found| found.iter().skip(1).flatten().next()) {
                    let body = body(line, name.end(), &lines[at + 1..]);
                    bodies.entry(name.as_str()).or_default().push(body);
                }
            }
        }
        Self(bodies)
    }

    /// What may be the test's body, with its parameters.
    fn bodies<'t>(&self, case: &'t TestCase) -> Vec<(&str, &'t str)> {
        let (name, parameters) = own_name(&case.name);
        let bodies = self.0.get(name).into_iter().flatten();
        bodies.map(|body| (body.as_str(), parameters)).collect()
    }
}

/// The rest of `line` and the block under it, without white space or the kind of its quotes.
fn body(line: &str, from: usize, following: &[&str]) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_inside = |next: &&&str| {
        let text = next.trim_start();
        text.is_empty() || indent(next) > indent(line) || text.starts_with([')', '{'])
    };
    let block = following.iter().take_while(is_inside).copied();
    let text = std::iter::once(&line[from..]).chain(block).flat_map(str::chars);
    text.filter(|sign| !sign.is_whitespace() && !"\"'`".contains(*sign)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::TestStatus;

    fn cases(names: &[&str]) -> Vec<TestCase> {
        let case =
            |name: &&str| TestCase { name: (*name).into(), file: None, status: TestStatus::Passed };
        names.iter().map(case).collect()
    }

    fn gone(names: [&[&str]; 2], sources: [&str; 2]) -> Vec<String> {
        let [target, tree] = names.map(cases);
        let mut pairs = Pairs::new(&target, &tree);
        pairs.follow_renames(&[sources[0].into()], &[sources[1].into()]);
        pairs.gone.iter().map(|case| case.name.clone()).collect()
    }

    #[test]
    fn a_moved_test_is_not_gone_unless_its_name_was_there_already() {
        assert!(gone([&["a::t", "A > u[x::y]"], &["b::t", "u[x::y]"]], ["", ""]).is_empty());
        assert_eq!(gone([&["a::t", "b::t"], &["b::t"]], ["", ""]), ["a::t"]);
        assert_eq!(gone([&["t", "t"], &["t", "dummy"]], ["", ""]), ["t"]);
        assert!(gone([&["A", "A > t"], &["B", "B > t"]], ["", ""]).is_empty());
        assert_eq!(gone([&["A", "A > t"], &["B", "B > u"]], ["", ""]), ["A", "A > t"]);
        assert_eq!(gone([&["t[1]"], &["t[2]"]], ["", ""]), ["t[1]"]);
    }

    #[test]
    fn a_test_in_another_place_is_a_mere_namesake_unless_its_body_survives() {
        let target = cases(&["a::t", "a::u"]);
        let tree = cases(&["b::t", "b::u"]);
        let mut pairs = Pairs::new(&target, &tree);
        pairs.follow_renames(
            &["fn t() { 1 }\nfn u() { 2 }".into()],
            &["fn t() { 1 }\nfn u() { 3 }".into()],
        );
        assert_eq!(pairs.namesakes, HashSet::from([(None, "a::u")]));
    }

    #[test]
    fn a_renamed_test_is_followed_only_if_its_body_survives() {
        for source in [
            "    #[test]\n    fn NAME() {\n        assert_eq!(add(1, 2), 3);\n    }\n",
            "#[test] fn NAME() { assert!(add(1, 2) == 3) }\n",
            "def NAME(\n    runner,\n):\n    x = add(1, 2)\n\n    assert x == 3\n\ndef other():\n",
            "test('NAME', () => {\r\n  equal(add(1, 2), 3)\r\n})\r\n",
        ] {
            let old = source.replace("NAME", "old");
            let new = source.replace("NAME", "new");
            assert!(gone([&["m::old"], &["m::new"]], [&old, &new]).is_empty(), "{source}");
            let hollow = new.replace('3', "x");
            assert_eq!(gone([&["m::old"], &["m::new"]], [&old, &hollow]), ["m::old"], "{source}");
        }
    }
}
