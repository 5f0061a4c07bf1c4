//! How open beads stand to each other: which conflict, and which are stacked on a red one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::gate::arrival::survey::Survey;
use crate::git::{Branch, Merged};
use crate::model::{BeadId, Oid, id_of};
use crate::store::{Record, Stored};

/// A bead is merged with at most this many of the older ones that change the same file.
const PER_FILE: usize = 8;
/// No more pairs than this are merged, the oldest first.
const MAX_PAIRS: usize = 500;

/// Another open bead that does not merge with this one.
#[derive(Serialize, JsonSchema)]
pub struct Rival {
    pub bead: BeadId,
    pub paths: Vec<String>,
}

/// The conflicting paths of each pair of tips, for one commit of the target.
#[derive(Default, Serialize, Deserialize)]
struct Known {
    base: Option<Oid>,
    by_pair: HashMap<String, Vec<String>>,
}

impl Stored for Known {
    const RECORD: Record = Record::Rivals;
}

/// For each of the `open` branches, the others that it conflicts with.
pub fn rivals(survey: &Survey<'_>, open: &[Branch]) -> Result<Vec<Vec<Rival>>> {
    let repo = &survey.gate.repo;
    let store = &survey.gate.store;
    let base = &survey.receiver.base;
    let mut known =
        store.recall::<Known>("").filter(|known| known.base == *base).unwrap_or_default();
    let mut by_pair = HashMap::new();
    let mut worked = false;
    let mut rivals: Vec<Vec<Rival>> = open.iter().map(|_| Vec::new()).collect();
    for ([newer, older], shared) in overlaps(survey, open)? {
        let ours = &open[older].tip;
        let theirs = &open[newer].tip;
        let key = format!("{ours} {theirs}");
        let mut paths = known.by_pair.remove(&key).unwrap_or_else(|| {
            worked = true;
            match repo.merge_trees(ours, theirs) {
                Ok(Merged::Conflict(paths)) => paths,
                _ => Vec::new(),
            }
        });
        crate::run::check_interrupt()?;
        by_pair.insert(key, paths.clone());
        // Any other path is a conflict with what one of them has from the target.
        paths.retain(|path| shared.contains(path));
        if !paths.is_empty() {
            rivals[older].push(Rival { bead: id_of(&open[newer].name), paths: paths.clone() });
            rivals[newer].push(Rival { bead: id_of(&open[older].name), paths });
        }
    }
    if worked {
        // Only a cache, and `.git` may be read-only.
        store.save("", &Known { base: base.clone(), by_pair }).ok();
    }
    Ok(rivals)
}

/// Pairs of positions in `open`, the later one first, with files that both change.
fn overlaps(
    survey: &Survey<'_>,
    open: &[Branch],
) -> Result<BTreeMap<[usize; 2], BTreeSet<String>>> {
    let graph = &survey.graph;
    // Each commit's own change, so that what a bead merged in from the target is left out.
    let change = |commit| match graph.parents(commit) {
        [parent] => Some([parent, commit]),
        _ => None,
    };
    let mut seen = HashSet::new();
    // A commit counts for the oldest bead that has it, so a stack is walked once.
    let changes: Vec<Vec<[&Oid; 2]>> = (open.iter())
        .map(|branch| graph.walk(&branch.tip, &mut seen).into_iter().filter_map(change).collect())
        .collect();
    let mut pairs: BTreeMap<[usize; 2], BTreeSet<String>> = BTreeMap::new();
    if changes.iter().filter(|own| !own.is_empty()).count() < 2 {
        return Ok(pairs);
    }
    let replaced = survey.gate.repo.replaced_by_each(&changes.concat())?;
    let mut first_to_change: HashMap<&String, Vec<usize>> = HashMap::new();
    for (index, own) in changes.iter().enumerate() {
        let files = own.iter().flat_map(|change| &replaced[change]).map(|(path, _)| path);
        for path in files.collect::<BTreeSet<_>>() {
            let older = first_to_change.entry(path).or_default();
            for pair in older.iter().map(|other| [index, *other]) {
                if pairs.len() < MAX_PAIRS || pairs.contains_key(&pair) {
                    pairs.entry(pair).or_default().insert(path.clone());
                }
            }
            older.extend((older.len() < PER_FILE).then_some(index));
        }
    }
    Ok(pairs)
}

/// For each commit above the tip of a `red` bead, the lowest such bead.
pub fn above_red<'a>(
    survey: &'a Survey<'_>,
    red: &HashMap<Oid, BeadId>,
) -> HashMap<&'a Oid, BeadId> {
    let mut found: HashMap<&Oid, BeadId> = HashMap::new();
    for commit in survey.graph.commits().iter().rev() {
        let mut parents = survey.graph.parents(commit).iter();
        let below = parents.find_map(|parent| found.get(parent).or(red.get(parent))).cloned();
        found.extend(below.map(|bead| (commit, bead)));
    }
    found
}
