//! Which protected paths each arriving bead changes.

use super::arriving::Arrival;
use super::survey::Survey;
use crate::error::Result;
use crate::gate::bead::subject::Subject;
use crate::git::Merged;
use crate::model::Oid;
use crate::spec::{Config, Globs};

/// The subjects, each with the protected paths that it changes on the way to `result`.
pub fn subjects(
    survey: &Survey<'_>,
    arrivals: Vec<Arrival>,
    config: &Config,
    result: &Oid,
) -> Result<Vec<Subject>> {
    let repo = &survey.gate.repo;
    if arrivals.is_empty() {
        return Ok(Vec::new());
    }
    let changed = match &survey.receiver.base {
        Some(base) => repo.changed(base, result)?,
        None => repo.files(result)?.into_iter().map(|(path, _)| path).collect(),
    };
    let matching = |patterns: &[String]| -> Result<Vec<String>> {
        let globs = Globs::new(patterns)?;
        let paths = if patterns.is_empty() { &[] } else { &changed[..] };
        Ok(paths.iter().filter(|path| globs.matches(path)).cloned().collect())
    };
    let guarded = matching(&config.guarded_paths())?;
    let mut subjects = Vec::new();
    for Arrival { mut subject, own, carried } in arrivals {
        // The repository's paths are guarded against all that the bead brings along.
        let answerable = [carried, own.clone()].concat();
        for (suspects, commits) in
            [(guarded.clone(), answerable), (matching(&subject.spec.protect)?, own)]
        {
            if !suspects.is_empty() {
                let key = (suspects.clone(), commits.clone(), subject.tip.clone());
                let touched = || touched_among(survey, suspects, &commits, &subject.tip);
                subject.add_violations(survey.known.violations.get(key, touched)?);
            }
        }
        subjects.push(subject);
    }
    Ok(subjects)
}

/// Those of `paths` that `commits`, which lead to `tip`, change under any name.
fn touched_among(
    survey: &Survey<'_>,
    paths: Vec<String>,
    commits: &[Oid],
    tip: &Oid,
) -> Result<Vec<String>> {
    let repo = &survey.gate.repo;
    let mut touched = repo.touched(commits)?;
    let tree = repo.tree_of(tip)?;
    // A merge follows the renames that the receiver made after the bead forked.
    let is_unknown =
        |path: &String| !touched.contains(path) && matches!(repo.lookup(&tree, path), Ok(None));
    if let Some(base) = survey.receiver.base.as_ref().filter(|_| paths.iter().any(is_unknown))
        && let Some(fork) = repo.merge_base(base, tip)?
    {
        let mut renames = repo.renames(&fork, base)?;
        renames.retain(|(old, _)| touched.contains(old));
        touched.extend(renames.into_iter().map(|(_, new)| new));
    }
    Ok(paths.into_iter().filter(|path| touched.contains(path)).collect())
}

/// Drops the violations that come only from commits of which the receiver has copies, as after
/// a `pull --rebase`, and that merging `tip` would not bring back.
pub fn excuse_copies(survey: &Survey<'_>, subjects: &mut [Subject], tip: &Oid) -> Result<()> {
    let repo = &survey.gate.repo;
    let is_accused = subjects.iter().any(|subject| !subject.violations.is_empty());
    if let Some(base) = survey.receiver.base.as_ref().filter(|_| is_accused)
        && let Ok(Merged::Clean(merged)) = repo.merge_trees(base, tip)
    {
        let mut real = repo.touched(&repo.without_copies_in(base, tip)?)?;
        real.extend(repo.changed(base, &merged)?);
        subjects
            .iter_mut()
            .for_each(|subject| subject.violations.retain(|path| real.contains(path)));
    }
    Ok(())
}
