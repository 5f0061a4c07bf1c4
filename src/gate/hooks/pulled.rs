//! A landed bead passed on the tree that it landed on. If a pull has since put other people's
//! commits under or beside it, the push that publishes it judges it again.

use std::collections::{HashMap, HashSet};

use crate::context::Gate;
use crate::error::{Code, Context, Result};
use crate::gate::arrival::lookup;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::records;
use crate::gate::bead::subject::Subject;
use crate::gate::engine::{Job, Options, judge};
use crate::git::Repo;
use crate::model::{BeadId, EventKind, Observer, Oid, ProgressOnly, StoredSpec, Verdict};
use crate::spec::Criterion;
use crate::store::Landing;

/// A landed bead that the remote lacks, with commits beside it that it never met.
pub struct Outrun {
    pub subject: Subject,
    landing: Landing,
}

/// The published commits that `commit` builds on.
fn published_below(repo: &Repo, commit: &Oid, published: &[Oid]) -> Result<Vec<Oid>> {
    published.iter().filter_map(|tip| repo.merge_base(commit, tip).transpose()).collect()
}

fn holds_all(repo: &Repo, commit: &Oid, others: &[Oid]) -> Result<bool> {
    others.iter().try_fold(true, |all, other| Ok(all && repo.is_ancestor(other, commit)?))
}

/// The author, date and subject of the last commit at or below `commit` that is no merge. A rebase
/// leaves them as they are. `None` once git has pruned the commit.
fn last_work(repo: &Repo, commit: &Oid) -> Option<String> {
    let mut read = repo.commit(commit).ok()?;
    while let [first, _, ..] = read.parents.as_slice() {
        read = repo.commit(first).ok()?;
    }
    Some(read.authored)
}

/// The landings whose work is among `arriving`, as it landed or as a rebased copy.
fn landings_among(gate: &Gate, arriving: &HashSet<&Oid>) -> Result<Vec<Landing>> {
    let tips = records::landed_tips(&gate.store)?;
    let mut authored = HashSet::new();
    for commit in arriving.iter().filter(|_| !tips.is_empty()) {
        authored.insert(gate.repo.commit(commit)?.authored);
    }
    let arrives = |commit: &Oid| {
        arriving.contains(commit)
            || last_work(&gate.repo, commit).is_some_and(|work| authored.contains(&work))
    };
    let mut found = Vec::new();
    for tip in tips {
        // A damaged record is an error only for a push that holds its bead.
        let landing = if arrives(&tip) {
            records::load_landing(&gate.store, &tip)?
        } else {
            records::landing_of_tip(&gate.store, &tip)
        };
        let is_squash = |landing: &Landing| {
            gate.repo.commit(&landing.commit).is_ok_and(|commit| commit.parents.len() == 1)
        };
        found.extend(landing.filter(|it| arrives(&tip) || is_squash(it) && arrives(&it.commit)));
    }
    Ok(found)
}

/// The landed beads that a push of `pushed` would publish on a base that they never met.
pub fn outrun(survey: &Survey<'_>, arriving: &HashSet<&Oid>, pushed: &Oid) -> Result<Vec<Outrun>> {
    let (gate, repo, published) = (survey.gate, &survey.gate.repo, &survey.receiver.settled);
    let mut landings = landings_among(gate, arriving)?;
    if landings.is_empty() {
        return Ok(Vec::new());
    }
    let below = published_below(repo, pushed, published)?;
    let commits = landings.iter().map(|landing| &landing.commit);
    let unpublished = repo.graph(commits.filter(|commit| repo.has_commit(commit)), published)?;
    let mut by_tip = HashMap::new();
    for landing in landings.drain(..) {
        if !repo.has_commit(&landing.commit)
            || unpublished.contains(&landing.commit) && !holds_all(repo, &landing.commit, &below)?
        {
            by_tip.insert(landing.tip.clone(), landing);
        }
    }
    let mut found: Vec<Outrun> = Vec::new();
    let history = if by_tip.is_empty() { Vec::new() } else { gate.store.history()? };
    for entry in history.into_iter().rev() {
        let (EventKind::Landing { tip, .. }, [bead]) = (entry.kind, &entry.beads[..]) else {
            continue;
        };
        // Of a bead that landed twice, the later landing stands.
        if let Some(landing) = by_tip.remove(&tip)
            && !found.iter().any(|other| other.subject.bead == *bead)
        {
            found.push(Outrun { subject: subject(gate, bead, &landing)?, landing });
        }
    }
    // The history has lost their names.
    for (tip, landing) in by_tip {
        found.push(Outrun { subject: subject(gate, &tip.short().into(), &landing)?, landing });
    }
    found.retain(|bead| !bead.subject.spec.criteria.is_empty());
    found.reverse();
    Ok(found)
}

/// The bead with the criteria that must go on passing: by its spec as it is now, so that the user
/// can update one that the pull outdated, or else by the spec that it landed with.
fn subject(gate: &Gate, bead: &BeadId, landing: &Landing) -> Result<Subject> {
    let stored = match (lookup::raw_spec(gate, bead)?, &landing.spec) {
        (Some(raw), _) => Some(raw.parse(bead)?),
        (None, Some(text)) => {
            Some(StoredSpec::parse(text.as_bytes(), Some(bead)).map_err(|problem| {
                Code::SpecInvalid.because(format!("the spec that {bead} landed with, {problem}"))
            })?)
        }
        (None, None) => None,
    };
    // As a plain branch, so that the repository's sign-offs are not asked for again.
    let mut subject = Subject { spec_text: None, ..Subject::new(bead, &landing.tip, stored) };
    subject.spec.criteria.retain(Criterion::outlasts_landing);
    Ok(subject)
}

/// The branch before and after each pull since the landing, the latest first. If the reflog does
/// not tell, all that happened since counts as one pull.
fn pulls(survey: &Survey<'_>, landing: &Landing, pushed: &Oid) -> Result<Vec<[Oid; 2]>> {
    let (repo, published) = (&survey.gate.repo, &survey.receiver.settled);
    let reflog = repo.reflog(&format!("refs/heads/{}", landing.target))?;
    let mut tips: Vec<&Oid> = reflog.iter().map(|entry| &entry.new).collect();
    tips.push(pushed);
    let mut found = Vec::new();
    for pair in tips.windows(2).rev() {
        let (before, after) = (pair[0], pair[1]);
        if !repo.has_commit(before) || !repo.has_commit(&landing.commit) {
            break;
        }
        if repo.is_ancestor(&landing.commit, after)?
            && !repo.is_ancestor(&landing.commit, before)?
        {
            if found.is_empty() {
                break;
            }
            return Ok(found);
        }
        if !holds_all(repo, before, &published_below(repo, after, published)?)? {
            found.push([before.clone(), after.clone()]);
        }
    }
    Ok(vec![[landing.commit.clone(), pushed.clone()]])
}

/// The names of the bead's own required criteria that failed.
fn failures(verdict: &Verdict, bead: &BeadId) -> HashSet<String> {
    let own =
        verdict.blocking().filter(|it| !it.repository_wide && it.bead.as_deref() == Some(bead));
    own.map(|result| result.name.clone()).collect()
}

/// The beads that a pull broke, with the verdict on the pushed commit, which is `job`'s. A
/// criterion that the user's own work made fail, before or after a pull, does not count.
pub fn broken(
    survey: &Survey<'_>,
    beads: &[Outrun],
    job: Job<'_>,
    observer: &dyn Observer,
) -> Result<Option<(Vec<BeadId>, Verdict)>> {
    if beads.is_empty() {
        return Ok(None);
    }
    let judge = |commit: &Oid, subjects: &[Subject]| {
        let options = Options { accepts_warnings: true, ..Options::default() };
        judge::commit(
            survey.gate,
            Job { commit, subjects, options, ..job },
            &ProgressOnly(observer),
        )
    };
    let subjects: Vec<Subject> = beads.iter().map(|bead| bead.subject.clone()).collect();
    observer.note("verifying the landed beads again, since a pull has brought new commits");
    let verdict = judge(job.commit, &subjects)?;
    let mut broken = Vec::new();
    for Outrun { subject, landing } in beads {
        let mut failing = failures(&verdict, &subject.bead);
        if failing.is_empty() {
            continue;
        }
        let failing_at = |commit: &Oid| -> Result<HashSet<String>> {
            // It passed there, and a flake now must not excuse the pull.
            if *commit == landing.commit {
                return Ok(HashSet::new());
            }
            let verdict = judge(commit, std::slice::from_ref(subject))
                .with_context(|| format!("cannot judge {} at {commit}", subject.bead))?;
            Ok(failures(&verdict, &subject.bead))
        };
        for [before, after] in pulls(survey, landing, job.commit)? {
            if after != *job.commit {
                failing = &failing & &failing_at(&after)?;
            }
            if failing.is_empty() {
                break;
            }
            if !failing.is_subset(&failing_at(&before)?) {
                broken.push(subject.bead.clone());
                break;
            }
        }
    }
    Ok((!broken.is_empty()).then_some((broken, verdict)))
}
