//! Which of the edits in a worktree a loop may commit.

use std::collections::HashSet;
use std::path::{Component, Path};

use super::conflicts::{content, digest_of};
use super::context::LoopContext;
use crate::error::Result;
use crate::gate::bead::left_out::{self, LeftOut, Why};
use crate::gate::worktree::location::LOG_COPIES;
use crate::git::status::Edit;
use crate::git::{PrivateGit, Worktree};
use crate::loops::state::record::Findings;
use crate::model::Oid;
use crate::spec::Globs;
use crate::store::Record;

const LARGEST: u64 = 5 * 1024 * 1024;
const SECRET_NAMES: [&str; 7] =
    [".env", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk", "id_rsa"];
const SECRET_ENDINGS: [&str; 7] = ["jks", "key", "keystore", "p12", "pem", "pfx", "ppk"];
const LEFTOVER_ENDINGS: [&str; 3] = ["bak", "orig", "rej"];

#[derive(Default)]
pub struct Sorted<'a> {
    pub to_stage: Vec<&'a Path>,
    pub to_untrack: Vec<&'a Path>,
    /// Those of the staged paths that neither the bead nor the target has.
    pub new: Vec<&'a Path>,
    pub left_out: Vec<LeftOut>,
}

/// What is known of one edited file.
#[derive(Default)]
struct File {
    lacks_filter: bool,
    /// It is a repository that a fresh clone could not check out.
    is_stray_repository: bool,
    /// It leads from a `keep` path out of the worktree, as when an agent borrows `node_modules`.
    is_borrowed: bool,
    is_new: bool,
    /// We put it there: a copy of one of the user's ignored files, or of a log.
    is_ours: bool,
    /// `may_add` allows it, or it has the name of a file that is deleted, and so has moved.
    may_be_added: bool,
    is_ignored_by_target: bool,
    stored_size: u64,
}

fn why_left_out(path: &Path, file: &File) -> Option<Why> {
    let is_in_doubt = file.is_new && !file.may_be_added;
    let rules = [
        (file.lacks_filter, Why::MissingFilter),
        (file.is_stray_repository, Why::Repository),
        (file.is_borrowed, Why::Link),
        (file.is_new && file.is_ours, Why::Ignored),
        (is_in_doubt && file.is_ignored_by_target, Why::Ignored),
        (is_in_doubt && has_doubtful_name(path), Why::Name),
        (is_in_doubt && file.stored_size > LARGEST, Why::TooLarge),
    ];
    rules.into_iter().find_map(|(applies, why)| applies.then_some(why))
}

fn has_doubtful_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    name == "nohup.out"
        || SECRET_NAMES.contains(&name.as_str())
        || SECRET_ENDINGS.contains(&ending)
        || LEFTOVER_ENDINGS.contains(&ending)
        || name.starts_with(".env.") && !["example", "sample", "template"].contains(&ending)
}

pub fn sort<'a>(cx: &LoopContext<'_>, tip: &Oid, edits: &'a [Edit]) -> Result<Sorted<'a>> {
    let repo = &cx.gate.repo;
    let root = &cx.settings.worktree;
    let (receiver, config) = cx.target()?;
    let target = receiver.require_base()?;
    let trees = [repo.tree_of(tip)?, repo.tree_of(target)?];
    let keep = Globs::new(&config.keep)?;
    let may_add = Globs::new(&config.may_add)?;
    let made_by_setup = cx.folder.made_by_setup()?.files;

    let paths: Vec<&Path> =
        edits.iter().filter(|edit| !edit.is_deleted).map(|edit| edit.path.as_path()).collect();
    let filters = repo.filters_in(root, &paths)?;
    // The agent may have overwritten the target's rules.
    let (ignored, filtered) = match repo.other_rules_at(target, root, &paths)? {
        Some(rules) => {
            (repo.ignored_in(rules.path(), &paths)?, repo.filters_in(rules.path(), &paths)?)
        }
        None => Default::default(),
    };

    let deleted: HashSet<_> =
        edits.iter().filter(|edit| edit.is_deleted).map(|edit| edit.path.file_name()).collect();

    let mut sorted = Sorted::default();
    for edit in edits {
        let path = edit.path.as_path();
        let name = path.to_string_lossy().into_owned();
        if made_by_setup.get(&name).is_some_and(|made| *made == digest_of(root, &name)) {
            continue;
        }
        if edit.is_deleted {
            sorted.to_untrack.push(path);
            continue;
        }
        let mut is_new = true;
        for tree in &trees {
            is_new &= repo.lookup(tree, &name)?.is_none_or(|entry| entry.is_tree);
        }
        // It came with a merge of the target.
        if edit.is_staged && !is_new {
            continue;
        }
        let filter = filters.get(path);
        let size = root.join(path).symlink_metadata().map_or(0, |meta| meta.len());
        let file = File {
            lacks_filter: filter.map_or(filtered.contains_key(path), |name| !repo.has_filter(name)),
            is_stray_repository: edit.is_gitlink && !repo.can_supply(root, path)?,
            is_borrowed: keep.matches(path)
                && leads_out(root, path)
                && repo.file_at(target, &name)? != content(root, &name),
            is_new,
            is_ours: name.starts_with(LOG_COPIES) || cx.inputs.copied.contains(&name),
            may_be_added: may_add.matches(path) || deleted.contains(&path.file_name()),
            is_ignored_by_target: ignored.contains(path),
            stored_size: if filter.is_some_and(|name| name == "lfs") { 0 } else { size },
        };
        if let Some(why) = why_left_out(path, &file) {
            sorted.left_out.push(LeftOut { path: name, why });
            sorted.to_untrack.extend((is_new && !edit.is_untracked).then_some(path));
        } else {
            sorted.to_stage.push(path);
            sorted.new.extend(is_new.then_some(path));
        }
    }
    Ok(sorted)
}

/// git never offers an ignored file for a commit. Most are build output, so this adds to those left out
/// only the ones that the agent has added by force, or that a failure names.
pub fn note_ignored(cx: &LoopContext<'_>, findings: &Findings) -> Result<()> {
    let root = &cx.settings.worktree;
    let private = cx.folder.path(Record::PrivateGit);
    let mut paths = PrivateGit::added_to(&cx.tip()?, &private, root).unwrap_or_default();
    let said: String = findings.blocking().flat_map(|result| [&result.excerpt, "\n"]).collect();
    if !said.trim().is_empty() {
        let keep = Globs::new(&cx.target()?.1.keep)?;
        let mut ignored = Worktree::at(root).loose_ignored()?;
        ignored.retain(|path| is_named_in(&said, path) && !keep.matches(path));
        paths.extend(ignored);
    }
    let mut files = left_out::of(&cx.gate.store, &cx.bead);
    for path in paths.iter().filter(|path| root.join(path).exists()) {
        let path = path.to_string_lossy().into_owned();
        let is_ours = path.starts_with(LOG_COPIES) || cx.inputs.copied.contains(&path);
        if !is_ours && files.iter().all(|file| file.path != path) {
            files.push(LeftOut { path, why: Why::Ignored });
        }
    }
    left_out::set(&cx.gate.store, &cx.bead, &files).map(drop)
}

/// Whether the name of a file or a folder is a part of a path or of a module's name in `text`.
fn is_named_in(text: &str, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    ['/', '.'].iter().any(|mark| {
        text.contains(&format!("{mark}{name}")) || text.contains(&format!("{name}{mark}"))
    })
}

/// Whether `path` is a link that leads out of `root`, or would in another checkout.
fn leads_out(root: &Path, path: &Path) -> bool {
    let link = root.join(path);
    let Ok(to) = link.read_link() else { return false };
    let depth =
        path.with_file_name("").join(to).components().try_fold(0_usize, |depth, part| match part {
            Component::Normal(_) => Some(depth + 1),
            Component::CurDir => Some(depth),
            Component::ParentDir => depth.checked_sub(1),
            Component::RootDir | Component::Prefix(_) => None,
        });
    // It may also leave by way of another link.
    let real = link.canonicalize().ok().zip(root.canonicalize().ok());
    depth.is_none() || real.is_some_and(|(end, root)| !end.starts_with(root))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_and_leftovers_are_known_by_name_and_only_new_ones_are_left_out() {
        let why = |path: &str, is_new, may_be_added| {
            why_left_out(Path::new(path), &File { is_new, may_be_added, ..File::default() })
        };
        for path in ".env a/.ENV.local id_rsa tls/a.pem a.rs.orig a.rej a.bak nohup.out".split(' ')
        {
            assert_eq!(why(path, true, false), Some(Why::Name), "{path}");
            assert_eq!(why(path, false, false), None, "{path}");
            assert_eq!(why(path, true, true), None, "{path}");
        }
        for path in ".env.example .env.test.sample .envrc id_rsa.pub key.rs a.bak/b key".split(' ')
        {
            assert_eq!(why(path, true, false), None, "{path}");
        }
    }
}
