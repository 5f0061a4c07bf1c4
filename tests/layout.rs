//! The imports in `src/` follow the rows in ARCHITECTURE.md, and form no circle between files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex_lite::Regex;

/// From the top. A folder may use only itself and those in later rows.
const ROWS: &str = "cli > render > overview > loops report setup > gate::verify gate::hooks > \
    gate::land > gate::engine > gate::landed > gate::arrival > gate::bead > gate::worktree > gate::policy > \
    agent backlog forge notify project > context > store > git > run http > results > model > spec > error markdown > text";

/// By module, such as `crate::git::repo`.
type Graph = BTreeMap<String, BTreeSet<String>>;

/// The paths that each module names, leaving out comments and unit tests.
fn read(dir: &Path, module: &str, found: &mut BTreeMap<String, Vec<String>>) {
    let skipped = Regex::new(r"(?m)^\s*//.*|(?s)#\[cfg\(test\)\]\nmod \w+ \{.*").unwrap();
    let named = Regex::new(r"(?m)^\s*(?:pub(?:\(\w+\))? )?use ([^;]+);|(\w+(?:::\w+)+)").unwrap();
    for path in dir.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = match path.file_stem().unwrap().to_str().unwrap() {
            "mod" | "lib" => module.to_owned(),
            "main" | "generated" => continue,
            stem => format!("{module}::{stem}"),
        };
        if path.is_dir() {
            read(&path, &name, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let code = std::fs::read_to_string(path).unwrap();
            let code = skipped.replace_all(&code, "");
            let trees = named.captures_iter(&code).filter_map(|it| it.get(1).or(it.get(2)));
            found.insert(name, trees.flat_map(|tree| expand(tree.as_str())).collect());
        }
    }
}

/// `a::{b, c::{d, e}}` as `a::b`, `a::c::d` and `a::c::e`.
fn expand(tree: &str) -> Vec<String> {
    let (mut paths, mut prefixes) = (Vec::new(), Vec::new());
    for part in tree.split_inclusive(['{', '}', ',']) {
        let name = part.split(['{', '}', ',']).next().unwrap().split_whitespace().next();
        if part.ends_with('{') {
            prefixes.push(name.unwrap_or_default());
            continue;
        }
        paths.extend(name.map(|name| prefixes.concat() + name));
        if part.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

/// The module that defines what `path` names in `from`, looking through re-exports.
fn resolve(modules: &BTreeMap<String, Vec<String>>, from: &str, path: &str) -> String {
    let mut module = from.to_owned();
    for word in path.split("::") {
        let child = format!("{module}::{word}");
        match word {
            "crate" => word.clone_into(&mut module),
            "super" => module.truncate(module.rfind("::").unwrap()),
            _ if modules.contains_key(&child) => module = child,
            _ if module == from => break,
            _ => {
                let export = modules[&module].iter().find(|it| it.ends_with(&format!("::{word}")));
                let home = export.map(|export| resolve(modules, &module, export));
                return home.filter(|home| home.starts_with(&module)).unwrap_or(module);
            }
        }
    }
    module
}

fn imports() -> Graph {
    let mut modules = BTreeMap::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), "crate", &mut modules);
    let used = |(from, paths): (&String, &Vec<String>)| {
        let homes = paths.iter().map(|path| resolve(&modules, from, path));
        (from.clone(), homes.filter(|home| home != from).collect())
    };
    let graph: Graph = modules.iter().map(used).collect();
    assert!(graph["crate::context"].contains("crate::git::repo"), "imports are not followed");
    graph
}

#[test]
fn a_folder_uses_only_the_rows_below_it() {
    let place = |module: &str| {
        let rows = ROWS.split('>').enumerate();
        let mut folders = rows.flat_map(|(at, row)| row.split_whitespace().map(move |it| (at, it)));
        let found =
            folders.find(|(_, it)| format!("{module}::").starts_with(&format!("crate::{it}::")));
        found.unwrap_or_else(|| panic!("{module} is in no row"))
    };
    for (from, used) in imports().iter().filter(|(from, _)| *from != "crate") {
        for to in used {
            assert!(place(from) == place(to) || place(from).0 < place(to).0, "{from} uses {to}");
        }
    }
}

#[test]
fn files_form_no_circle() {
    fn circles<'a>(
        graph: &'a Graph,
        path: &[&'a str],
        done: &mut BTreeSet<&'a str>,
    ) -> Vec<String> {
        let mut found = Vec::new();
        for next in &graph[*path.last().unwrap()] {
            if let Some(at) = path.iter().position(|it| it == next) {
                found.push(format!("{} -> {next}", path[at..].join(" -> ")));
            } else if done.insert(next) {
                found.extend(circles(graph, &[path, &[next]].concat(), done));
            }
        }
        found
    }
    let (graph, mut done) = (imports(), BTreeSet::new());
    let found: Vec<_> = graph.keys().flat_map(|it| circles(&graph, &[it], &mut done)).collect();
    assert!(found.is_empty(), "circles: {found:#?}");
}
