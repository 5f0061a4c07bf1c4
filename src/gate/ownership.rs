//! Whose commit is it? git does not record that, so we weigh what the reflogs and the shape of
//! the history say. A bead loses a commit only to a branch with a better claim: in doubt, the
//! commit is the bead's, and the bead is judged.

use std::collections::{HashMap, HashSet};

use crate::git::{Branch, Graph, Oid, ReflogEntry};

/// How a branch came by a commit, strongest claim first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Made,
    Fetched,
    Unknown,
    Borrowed,
}

#[derive(Clone)]
struct Claim {
    origin: Origin,
    time: Option<i64>,
    /// The revision that the branch was created from.
    from: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Bead,
    Protected,
    Other,
}

/// A branch, with its claim to each commit of the graph that it holds.
pub struct Holder {
    pub branch: Branch,
    role: Role,
    claims: HashMap<Oid, Claim>,
    /// The reflog entry of its creation.
    created: Option<ReflogEntry>,
}

/// How a reflog entry came by its own commit, and by any others that it brought.
fn origins(message: &str, branch: &Branch) -> (Origin, Origin) {
    let (action, detail) = message.split_once(": ").unwrap_or((message, ""));
    let verb = action.split([' ', ':']).next().unwrap_or_default();
    let from_own_remote =
        detail.ends_with(&format!("/{}", branch.name)) && detail.starts_with("Created from ");
    match verb {
        _ if action == "commit (merge)" || message.contains(": Merge made by") => {
            (Origin::Made, Origin::Borrowed)
        }
        _ if action.ends_with("finish)") => (Origin::Made, Origin::Made),
        "cherry-pick" if detail == "fast-forward" => (Origin::Borrowed, Origin::Borrowed),
        "commit" | "cherry-pick" | "revert" | "am" => (Origin::Made, Origin::Unknown),
        "fetch" | "pull" if action.split(' ').any(|word| word == ".") => {
            (Origin::Borrowed, Origin::Borrowed)
        }
        "fetch" | "pull" | "clone" => (Origin::Fetched, Origin::Fetched),
        "branch" if from_own_remote => (Origin::Fetched, Origin::Fetched),
        "branch" | "merge" | "reset" | "update" => (Origin::Borrowed, Origin::Borrowed),
        _ => (Origin::Unknown, Origin::Unknown),
    }
}

/// Whether the reflog proves that nothing was ever committed on the branch.
pub fn never_committed(branch: &Branch, reflog: &[ReflogEntry]) -> bool {
    let made_nothing = |entry: &ReflogEntry| {
        origins(&entry.message, branch).0 == Origin::Borrowed
            || entry.message.ends_with(&format!(" onto {}", entry.new))
    };
    branch.remote.is_none()
        && reflog.first().is_some_and(|first| first.message.starts_with("branch: "))
        && reflog.iter().all(made_nothing)
}

impl Holder {
    pub fn new(graph: &Graph, branch: Branch, role: Role, reflog: &[ReflogEntry]) -> Self {
        let silent = if branch.remote.is_some() { Origin::Fetched } else { Origin::Unknown };
        let mut claims: HashMap<Oid, Claim> = graph
            .reach(&branch.tip)
            .into_iter()
            .map(|commit| (commit.clone(), Claim { origin: silent, time: None, from: None }))
            .collect();
        let mut seen = HashSet::new();
        for entry in reflog {
            let (own, others) = origins(&entry.message, &branch);
            let from = entry.message.strip_prefix("branch: Created from ").map(str::to_owned);
            let onto = entry
                .message
                .rsplit_once(" onto ")
                .and_then(|(_, onto)| Oid::parse(onto))
                .filter(|_| others == Origin::Made);
            let borrowed = onto.map(|onto| graph.walk(&onto, &mut seen)).unwrap_or_default();
            let brought = graph
                .walk(&entry.new, &mut seen)
                .into_iter()
                .map(|commit| (commit, if *commit == entry.new { own } else { others }));
            for (commit, origin) in
                borrowed.into_iter().map(|commit| (commit, Origin::Borrowed)).chain(brought)
            {
                if let Some(claim) = claims.get_mut(commit) {
                    *claim = Claim { origin, time: Some(entry.time), from: from.clone() };
                }
            }
        }
        if role == Role::Protected {
            claims.values_mut().for_each(|claim| claim.origin = claim.origin.min(Origin::Fetched));
        }
        let created = reflog
            .first()
            .filter(|entry| entry.message.starts_with("branch: Created from "))
            .cloned();
        Self { branch, role, claims, created }
    }

    pub fn made(&self, commit: &Oid) -> bool {
        self.claims.get(commit).is_some_and(|claim| claim.origin == Origin::Made)
    }

    /// Whether `other` is a plain branch that was made for this one's sake, as for an experiment:
    /// it is no older, and this one was not started from it.
    fn has_side_branch(&self, other: &Self) -> bool {
        let Some((ours, theirs)) = self.created.as_ref().zip(other.created.as_ref()) else {
            return false;
        };
        let from = ours.message.trim_start_matches("branch: Created from ");
        let is_parent = other.claims.contains_key(&ours.new) && theirs.new != ours.new
            || from == other.branch.label()
            || from == other.branch.reference();
        other.role == Role::Other && theirs.time >= ours.time && !is_parent
    }

    /// Whether this branch has `commit` only because it was started from, or caught up with, `rival`.
    pub fn inherited(&self, commit: &Oid, rival: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (self.claims.get(commit), rival.claims.get(commit)) else {
            return false;
        };
        let created_from = |claim: &Claim, other: &Branch| {
            claim
                .from
                .as_ref()
                .is_some_and(|from| *from == other.label() || *from == other.reference())
        };
        let earlier = |one: &Claim, other: &Claim| {
            one.time.zip(other.time).is_some_and(|(one, other)| one < other)
        };
        if ours.origin == Origin::Made
            || created_from(theirs, &self.branch)
            || (rival.made(commit) && ours.from.is_none() && self.has_side_branch(rival))
        {
            return false;
        }
        if theirs.origin == Origin::Made || created_from(ours, &rival.branch) {
            return true;
        }
        if theirs.origin != ours.origin {
            return theirs.origin < ours.origin
                && (rival.role == Role::Protected || !earlier(ours, theirs));
        }
        if ours.origin == Origin::Borrowed && (earlier(theirs, ours) || earlier(ours, theirs)) {
            return earlier(theirs, ours);
        }
        // No evidence either way. A branch that has all of ours may simply have taken it.
        !rival.claims.contains_key(&self.branch.tip)
            && match rival.role {
                Role::Bead => self.claims.contains_key(&rival.branch.tip),
                Role::Protected | Role::Other => ours.origin == Origin::Fetched,
            }
    }
}
