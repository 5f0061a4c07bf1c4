//! A landed bead passed on the tree that it landed on. If a pull has since put other people's
//! commits under or beside it, the push that publishes it judges it again.

use std::collections::{HashMap, HashSet};

use crate::error::{Context, Result};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::records;
use crate::gate::bead::subject::Subject;
use crate::gate::engine::{Job, Options, judge};
use crate::gate::landed::lasting;
use crate::git::{Commit, Graph, Moved, ReflogEntry, Repo};
use crate::model::{BeadId, EventKind, Observer, Oid, ProgressOnly, Verdict};
use crate::store::Landing;

/// A landed bead that the remote lacks, and that was not verified with the commits pulled since.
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

/// Whether the branch took in other people's commits when it moved from `before` to `entry`. A
/// rebase onto new commits counts, since that is all the reflog says of a pull that had conflicts.
fn is_pull(repo: &Repo, before: &Oid, entry: &ReflogEntry) -> Result<bool> {
    Ok(match &entry.reason {
        Moved::Rebased { onto: Some(onto) } if !entry.is_pull => {
            repo.has_commit(onto) && repo.has_commit(before) && !repo.is_ancestor(onto, before)?
        }
        _ => entry.is_pull,
    })
}

/// The unpublished commits that the branch held at any time before its last pull.
fn held_before_a_pull(survey: &Survey<'_>, branch: &str) -> Result<Graph> {
    let repo = &survey.gate.repo;
    let mut reflog = repo.reflog(&format!("refs/heads/{branch}"))?;
    while let Some(entry) = reflog.pop() {
        if reflog.last().map_or(Ok(false), |before| is_pull(repo, &before.new, &entry))? {
            break;
        }
    }
    let tips = reflog.iter().map(|entry| &entry.new).filter(|tip| repo.has_commit(tip));
    repo.graph(tips, &survey.receiver.settled)
}

/// The landings that have any commit among `arriving`, as it landed or as a rebased copy.
fn landings_among(survey: &Survey<'_>, arriving: &HashSet<&Oid>) -> Result<Vec<Landing>> {
    let repo = &survey.gate.repo;
    let store = &survey.gate.store;
    let tips = records::landed_tips(store);
    if tips.is_empty() || arriving.is_empty() {
        return Ok(Vec::new());
    }
    let authored = arriving.iter().map(|commit| Ok(repo.commit(commit)?.authored));
    let authored = authored.collect::<Result<HashSet<String>>>()?;
    // Merges are too alike to be known by their author, date and subject.
    let arrives = |commit: &Oid| {
        let is_copied = |it: Commit| it.parents.len() < 2 && authored.contains(&it.authored);
        arriving.contains(commit) || repo.commit(commit).is_ok_and(is_copied)
    };
    let mut landings = Vec::new();
    for tip in tips {
        // A damaged record is an error only for a push that holds its bead.
        landings.extend(match records::load_landing(store, &tip) {
            Err(_) if !arrives(&tip) => None,
            loaded => loaded?,
        });
    }
    let ends = landings
        .iter()
        .flat_map(|landing| [&landing.base, &landing.tip])
        .filter(|commit| repo.has_commit(commit));
    let graph = repo.graph(ends, &survey.receiver.settled)?;
    landings.retain(|Landing { base, tip, commit, .. }| {
        let is_squash = || repo.commit(commit).is_ok_and(|found| found.parents.len() == 1);
        arrives(tip)
            || is_squash() && arrives(commit)
            || graph.between(base, tip).into_iter().any(arrives)
    });
    Ok(landings)
}

/// The landed beads that a push of `pushed` would publish together with commits pulled since.
pub fn outrun(survey: &Survey<'_>, arriving: &HashSet<&Oid>, pushed: &Oid) -> Result<Vec<Outrun>> {
    let gate = survey.gate;
    let repo = &survey.gate.repo;
    let published = &survey.receiver.settled;
    let landings = landings_among(survey, arriving)?;
    if landings.is_empty() {
        return Ok(Vec::new());
    }
    let below = published_below(repo, pushed, published)?;
    let commits = landings.iter().map(|landing| &landing.commit);
    let unpublished = repo.graph(commits.filter(|commit| repo.has_commit(commit)), published)?;
    let targets: HashSet<&str> = landings.iter().map(|landing| &*landing.target).collect();
    let held = targets.into_iter().map(|target| held_before_a_pull(survey, target));
    let held = held.collect::<Result<Vec<Graph>>>()?;
    let mut by_tip = HashMap::new();
    for landing in landings {
        if !repo.has_commit(&landing.commit)
            || held.iter().any(|commits| commits.contains(&landing.commit))
            || unpublished.contains(&landing.commit) && !holds_all(repo, &landing.commit, &below)?
        {
            by_tip.insert(landing.tip.clone(), landing);
        }
    }
    let mut named: Vec<(BeadId, Landing)> = Vec::new();
    let history = if by_tip.is_empty() { Vec::new() } else { gate.store.history()? };
    for entry in history.into_iter().rev() {
        let (EventKind::Landing { tip, .. }, [bead]) = (entry.kind, &entry.beads[..]) else {
            continue;
        };
        // Of a bead that landed twice, the later landing stands.
        if let Some(landing) = by_tip.remove(&tip)
            && named.iter().all(|(other, _)| other != bead)
        {
            named.push((bead.clone(), landing));
        }
    }
    // The history no longer names these beads, so each goes by its tip.
    named.extend(by_tip.into_iter().map(|(tip, landing)| (tip.short().into(), landing)));
    let mut found = Vec::new();
    for (bead, landing) in named {
        if let Some(subject) = lasting::criteria(gate, &bead, &landing)? {
            found.push(Outrun { subject, landing });
        }
    }
    found.retain(|bead| !bead.subject.spec.criteria.is_empty());
    found.reverse();
    Ok(found)
}

/// The branch before and after each pull since the landing, the latest first. If the reflog does
/// not tell, all that happened since counts as one pull.
fn pulls(survey: &Survey<'_>, landing: &Landing, pushed: &Oid) -> Result<Vec<[Oid; 2]>> {
    let repo = &survey.gate.repo;
    let published = &survey.receiver.settled;
    let reflog = repo.reflog(&format!("refs/heads/{}", landing.target))?;
    let mut tips: Vec<&Oid> = reflog.iter().map(|entry| &entry.new).collect();
    tips.push(pushed);
    let mut found = Vec::new();
    for (index, pair) in tips.windows(2).enumerate().rev() {
        let before = pair[0];
        let after = pair[1];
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
        if reflog.get(index + 1).map_or(Ok(false), |entry| is_pull(repo, before, entry))?
            || !holds_all(repo, before, &published_below(repo, after, published)?)?
        {
            found.push([before.clone(), after.clone()]);
        }
    }
    Ok(vec![[landing.commit.clone(), pushed.clone()]])
}

/// The names of the bead's own required criteria that failed.
fn failures(verdict: &Verdict, bead: &BeadId) -> HashSet<String> {
    let own = verdict
        .blocking()
        .filter(|result| !result.repository_wide && result.bead.as_deref() == Some(bead));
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
