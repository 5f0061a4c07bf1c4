//! The ignored files, such as `.env`, that `copy` and `.worktreeinclude` bring into a worktree.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::location;
use crate::error::{Context, Result};
use crate::gate::policy;
use crate::git::{Repo, Worktree, is_redirected};
use crate::model::Oid;
use crate::spec::{Config, Globs};
use crate::store::{digest, digest_bytes, write_atomically};
use crate::text;

const INCLUDE_FILE: &str = ".worktreeinclude";

#[derive(Default)]
pub struct CopiedFiles {
    from: PathBuf,
    /// Each path, with a digest of its content.
    files: Vec<(PathBuf, String)>,
}

impl CopiedFiles {
    /// What `.worktreeinclude` and `copy` ask for, as ignore patterns.
    fn patterns(repo: &Repo, config: &Config, base: Option<&Oid>) -> Result<Vec<String>> {
        let committed = base.map(|base| repo.file_at(base, INCLUDE_FILE)).transpose()?.flatten();
        let listed =
            committed.or_else(|| fs::read(repo.root().join(INCLUDE_FILE)).ok()).unwrap_or_default();
        let listed = text::decode_lossy(&listed);
        let included = listed
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with('#') && Globs::check(line).is_ok());
        let copied = config.copy.iter().map(|pattern| match pattern.strip_prefix('!') {
            Some(rest) => format!("!/{}", rest.trim_start_matches("./").trim_start_matches('/')),
            None => format!("/{}", pattern.trim_start_matches("./").trim_start_matches('/')),
        });
        Ok(included.map(str::to_owned).chain(copied).collect())
    }

    /// The ignored files of a checkout that match any of `patterns`.
    fn matching(worktree: &Worktree, patterns: &[String]) -> Result<Vec<PathBuf>> {
        let mut pathspecs = Vec::new();
        for pattern in patterns.iter().filter(|pattern| !pattern.starts_with('!')) {
            pathspecs.extend(Globs::for_git(pattern)?.iter().map(|glob| format!(":(glob){glob}")));
        }
        if pathspecs.is_empty() {
            return Ok(Vec::new());
        }
        let globs = Globs::new(patterns)?;
        let mut paths = worktree.ignored(&pathspecs)?;
        paths.retain(|path| globs.matches(path));
        Ok(paths)
    }

    /// The files come from the main checkout, never from a bead's.
    pub fn find(repo: &Repo, config: &Config, base: Option<&Oid>) -> Result<Self> {
        let from = repo.root();
        let patterns = Self::patterns(repo, config, base)?;
        if patterns.is_empty() {
            return Ok(Self::default());
        }
        let from = match repo.config.flag("core.bare") {
            Some(true) => match policy::target_name(repo)?
                .map(|target| repo.worktree_of(&target))
                .transpose()?
                .flatten()
            {
                Some(worktree) => worktree.path,
                None => return Ok(Self::default()),
            },
            _ => from,
        };
        let root = location::worktree_root(repo);
        let mut files = Vec::new();
        for path in Self::matching(&Worktree::at(&from), &patterns)? {
            let full = from.join(&path);
            if full.is_file() && (from.starts_with(&root) || !full.starts_with(&root)) {
                let content =
                    fs::read(&full).with_context(|| format!("cannot read {}", full.display()))?;
                files.push((path, digest_bytes(&content)));
            }
        }
        Ok(Self { from, files })
    }

    /// The files in the main checkout.
    pub fn sources(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(|(path, _)| self.from.join(path))
    }

    pub fn digest(&self) -> String {
        digest(
            &self
                .files
                .iter()
                .map(|(path, content)| (path.to_string_lossy(), content))
                .collect::<Vec<_>>(),
        )
    }

    /// Copies the files into a checkout of `commit`. What that commit tracks always wins.
    pub fn place(&self, repo: &Repo, worktree: &Path, commit: &Oid) -> Result<()> {
        let tree = repo.tree_of(commit)?;
        for (path, _) in &self.files {
            let source = self.from.join(path);
            let target = worktree.join(path);
            // A tracked link could lead the copy out of the worktree.
            if is_redirected(worktree, path)
                || repo.lookup(&tree, &path.to_string_lossy())?.is_some()
            {
                continue;
            }
            let content =
                fs::read(&source).with_context(|| format!("cannot read {}", source.display()))?;
            if fs::read(&target).ok().as_ref() != Some(&content) {
                write_atomically(&target, &content, source.metadata()?.permissions().mode())?;
            }
        }
        Ok(())
    }
}
