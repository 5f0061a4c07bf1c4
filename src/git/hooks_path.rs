//! Giving linked worktrees the hooks of the main checkout.
//!
//! git looks a relative `core.hooksPath` up in each worktree. husky's folder is ignored, so a new
//! worktree lacks it, and a branch can edit a tracked one. Either way git would run no hook of ours
//! there. A conditional include gives the linked worktrees the absolute path, and leaves the user's
//! own setting as it is.

use std::fs;
use std::path::Path;

use super::{Git, Repo, Worktree};
use crate::error::Result;

/// In the repository's config, `./` is the git directory, so this matches every linked worktree.
const INCLUDE: &str = "includeif.gitdir:./worktrees/.path";
const FILE: &str = "ralph/hooks.config";

impl Repo {
    /// The folder in which git looks for hooks in the main checkout.
    pub fn main_hooks_dir(&self) -> Result<&Path> {
        if let Some(known) = self.main_hooks.get() {
            return Ok(known);
        }
        let found = match self.config.get("core.hookspath") {
            Some(_) => Worktree::at(&self.root()).hooks_dir()?,
            None => self.common_dir.join("hooks"),
        };
        Ok(self.main_hooks.get_or_init(|| found))
    }

    /// Brings the include up to date, if our hooks are installed.
    pub fn share_hooks_path(&self) -> Result<()> {
        if self.config.get("ralph.binary").is_none() {
            return Ok(());
        }
        self.include_hooks_path()
    }

    /// Adds the include if `core.hooksPath` is relative, and removes it if not.
    pub fn include_hooks_path(&self) -> Result<()> {
        let root = self.root();
        if self.config.get("core.hookspath").is_none()
            || self.config.flag("core.bare") == Some(true)
        {
            return self.drop_hooks_path();
        }
        // Our own snapshot may have the included value.
        let setting =
            Git::as_user(&root).args(["config", "--type=path", "core.hooksPath"]).optional()?;
        let Some(relative) = setting.filter(|path| !path.starts_with('/')) else {
            return self.drop_hooks_path();
        };
        let file = self.common_dir.join(FILE);
        fs::create_dir_all(file.with_file_name(""))?;
        let write = self.git().args(["config", "--file"]).arg(file);
        write.arg("core.hooksPath").arg(root.join(relative)).run()?;
        if self.config.get(INCLUDE).is_none() {
            self.set_config(INCLUDE, FILE)?;
        }
        Ok(())
    }

    pub fn drop_hooks_path(&self) -> Result<()> {
        if self.config.get(INCLUDE) == Some(FILE) {
            self.unset_config(INCLUDE)?;
            fs::remove_file(self.common_dir.join(FILE)).ok();
        }
        Ok(())
    }
}
