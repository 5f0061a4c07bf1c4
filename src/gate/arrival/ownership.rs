//! Whose commit is it? git does not record that, so we weigh what the reflogs and the shape of
//! the history say. A bead loses a commit only to a branch with a better claim: in doubt, the
//! commit is the bead's, and the bead is judged.

use std::collections::{HashMap, HashSet};

use crate::git::{Branch, Graph, Moved, ReflogEntry};
use crate::model::Oid;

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

/// How a branch came by the commit that it moved to, and by the commits below that one.
fn origins(reason: &Moved, branch: &Branch) -> (Origin, Origin) {
    match reason {
        Moved::Committed | Moved::Applied => (Origin::Made, Origin::Unknown),
        Moved::Merged => (Origin::Made, Origin::Borrowed),
        Moved::Rebased { .. } => (Origin::Made, Origin::Made),
        Moved::Fetched => (Origin::Fetched, Origin::Fetched),
        // From its own copy on a remote.
        Moved::Created { from } if from.ends_with(&format!("/{}", branch.name)) => {
            (Origin::Fetched, Origin::Fetched)
        }
        Moved::Created { .. } | Moved::Reset | Moved::Forwarded => {
            (Origin::Borrowed, Origin::Borrowed)
        }
        Moved::Renamed { .. } | Moved::Copied | Moved::Unknown => {
            (Origin::Unknown, Origin::Unknown)
        }
    }
}

/// Whether the reflog proves that nothing was ever committed on the branch.
pub fn never_committed(branch: &Branch, reflog: &[ReflogEntry]) -> bool {
    let made_nothing = |entry: &ReflogEntry| {
        origins(&entry.reason, branch).0 == Origin::Borrowed
            || entry.reason == Moved::Rebased { onto: Some(entry.new.clone()) }
    };
    branch.remote.is_none()
        && reflog.first().is_some_and(|first| matches!(first.reason, Moved::Created { .. }))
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
            let (own, others) = origins(&entry.reason, &branch);
            let (from, borrowed) = match &entry.reason {
                Moved::Created { from } => (Some(from.clone()), Vec::new()),
                Moved::Rebased { onto: Some(onto) } => (None, graph.walk(onto, &mut seen)),
                _ => (None, Vec::new()),
            };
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
        let created =
            reflog.first().filter(|entry| matches!(entry.reason, Moved::Created { .. })).cloned();
        Self { branch, role, claims, created }
    }

    pub fn made(&self, commit: &Oid) -> bool {
        self.claims.get(commit).is_some_and(|claim| claim.origin == Origin::Made)
    }

    pub fn borrowed(&self, commit: &Oid) -> bool {
        self.claims.get(commit).is_some_and(|claim| claim.origin == Origin::Borrowed)
    }

    /// Whether `other` is a plain branch that was made beside this one, as for an experiment:
    /// it is no older, and this one was not started from it.
    fn has_side_branch(&self, other: &Self) -> bool {
        let Some((ours, theirs)) = self.created.as_ref().zip(other.created.as_ref()) else {
            return false;
        };
        let is_parent = other.claims.contains_key(&ours.new) && theirs.new != ours.new
            || matches!(&ours.reason, Moved::Created { from } if other.branch.is_called(from));
        other.role == Role::Other && theirs.time >= ours.time && !is_parent
    }

    /// Whether this branch has `commit` only because it was started from, or caught up with, `rival`.
    pub fn inherited(&self, commit: &Oid, rival: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (self.claims.get(commit), rival.claims.get(commit)) else {
            return false;
        };
        let created_from = |claim: &Claim, other: &Branch| {
            claim.from.as_ref().is_some_and(|from| other.is_called(from))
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The commits `1`, `2` and `3`, each on top of the one before.
    fn holder(name: &str, role: Role, tip: char, reflog: &[(char, &str)]) -> Holder {
        let commit = |(id, parent)| (Oid::sample(id), vec![Oid::sample(parent)]);
        let graph = Graph::new([('3', '2'), ('2', '1'), ('1', 'f')].map(commit));
        let entry = |(new, message): &(char, &str)| ReflogEntry {
            new: Oid::sample(*new),
            time: 0,
            reason: Moved::parse(message),
            is_pull: false,
        };
        let branch = Branch { name: name.into(), remote: None, tip: Oid::sample(tip) };
        Holder::new(&graph, branch, role, &reflog.iter().map(entry).collect::<Vec<_>>())
    }

    fn inherited(ours: &Holder, rival: &Holder) -> String {
        "123".chars().filter(|id| ours.inherited(&Oid::sample(*id), rival)).collect()
    }

    const NEW: (char, &str) = ('f', "branch: Created from main");

    #[test]
    fn a_stacked_bead_inherits_the_commits_below_it_and_not_the_other_way_round() {
        let lower = holder("a", Role::Bead, '2', &[NEW, ('1', "commit: x"), ('2', "commit: y")]);
        let rebased = format!("rebase (finish): refs/heads/b onto {}", Oid::sample('2'));
        for reflog in [
            &[('2', "branch: Created from a"), ('3', "commit: z")][..],
            &[NEW, ('3', &rebased)],
            &[],
        ] {
            let upper = holder("b", Role::Bead, '3', reflog);
            assert_eq!([inherited(&upper, &lower), inherited(&lower, &upper)], ["12", ""]);
        }
    }

    #[test]
    fn a_bead_keeps_its_commits_when_a_plain_branch_takes_them_or_nothing_is_known() {
        let took = holder("copy", Role::Other, '3', &[NEW, ('3', "merge a: Fast-forward")]);
        let part = holder("part", Role::Other, '1', &[]);
        let bead = holder("a", Role::Bead, '3', &[]);
        assert_eq!([inherited(&bead, &took), inherited(&bead, &part)], ["", ""]);
    }
}
