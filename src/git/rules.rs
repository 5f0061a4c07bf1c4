//! What the `.gitignore` and `.gitattributes` files say of some paths, as a worktree has those files
//! or as a commit does.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Git, Repo};
use crate::error::Result;
use crate::model::Oid;

impl Repo {
    /// The `filter` attribute of each path that has one, by the files in `dir`.
    pub fn filters_in(&self, dir: &Path, paths: &[&Path]) -> Result<HashMap<PathBuf, String>> {
        if paths.is_empty() {
            return Ok(HashMap::new());
        }
        let git = self.without_index(dir).args(["check-attr", "-z", "--stdin", "filter"]);
        let mut filters = HashMap::new();
        for [path, _, value] in git.input_paths(paths).paths()?.as_chunks().0 {
            let value = value.to_string_lossy();
            if !["unspecified", "unset", "set"].contains(&&*value) {
                filters.insert(path.clone(), value.into_owned());
            }
        }
        Ok(filters)
    }

    pub fn has_filter(&self, name: &str) -> bool {
        ["clean", "process"]
            .iter()
            .any(|key| self.config.get(&format!("filter.{name}.{key}")).is_some())
    }

    /// Those of `paths` that the files in `dir` ignore.
    pub fn ignored_in(&self, dir: &Path, paths: &[&Path]) -> Result<HashSet<PathBuf>> {
        // git reads these as pathspecs, so a name must not begin with a colon.
        let dotted: Vec<PathBuf> = paths.iter().map(|path| Path::new(".").join(path)).collect();
        let git = self.without_index(dir).args(["check-ignore", "--no-index", "-z", "--stdin"]);
        let listing = git.input_paths(&dotted).accepting(&[0, 1])?.stdout;
        let names = listing.split(|byte| *byte == 0).filter_map(|name| name.strip_prefix(b"./"));
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }

    fn without_index(&self, dir: &Path) -> Git {
        Git::on(&self.common_dir, dir).env("GIT_INDEX_FILE", self.common_dir.join("ralph-no-index"))
    }

    /// A folder with the rules that `commit` has for `paths`. `None` if `worktree` has all of them too.
    pub fn other_rules_at(
        &self,
        commit: &Oid,
        worktree: &Path,
        paths: &[&Path],
    ) -> Result<Option<TempDir>> {
        let folders: BTreeSet<&Path> =
            paths.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        let mut rules = Vec::new();
        let mut differ = false;
        for folder in folders {
            for name in [".gitignore", ".gitattributes"] {
                let path = folder.join(name);
                let committed = self.file_at(commit, &path.to_string_lossy())?;
                differ |= committed != fs::read(worktree.join(&path)).ok();
                rules.extend(committed.map(|content| (path, content)));
            }
        }
        if !differ {
            return Ok(None);
        }
        let scratch = tempfile::tempdir()?;
        for (path, content) in rules {
            fs::create_dir_all(scratch.path().join(&path).with_file_name(""))?;
            fs::write(scratch.path().join(path), content)?;
        }
        Ok(Some(scratch))
    }
}
