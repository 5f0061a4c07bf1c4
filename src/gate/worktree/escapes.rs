//! Trees that would lead tools out of the gate worktree. They are refused before anything runs.

use std::fs;

use anyhow::bail;

use super::checkouts::Checkouts;
use super::location::resolve;
use crate::error::{Code, Result};
use crate::git::{Checkout, Repo};
use crate::model::Oid;
use crate::spec::{Config, Globs};

/// Refuses a committed link out of the worktree if a verdict would rest on another checkout's
/// source, or if an installer might write or delete through it.
pub fn require_safe_links(
    repo: &Repo,
    checkouts: &Checkouts<'_>,
    checkout: &Checkout,
    config: &Config,
    base: Option<&Oid>,
) -> Result<()> {
    for link in checkout.tracked_links()? {
        let full = checkout.path.join(&link);
        // With `core.symlinks` off, git writes a plain file.
        let Ok(text) = fs::read_link(&full) else { continue };
        let target = resolve(&full.with_file_name("").join(&text));
        if target.starts_with(&checkout.path) {
            continue;
        }
        let name = link.to_string_lossy();
        let on_base = base.map(|base| repo.file_at(base, &name)).transpose()?.flatten();
        let is_new = on_base.as_deref() != Some(text.as_os_str().as_encoded_bytes());
        let is_kept = |keep: &[String]| Globs::new(keep).map(|keep| keep.matches(&link));
        if is_kept(&config.keep)?
            || is_kept(&Config::default().keep)?
            || config.setup.is_some() && is_new && target.is_dir()
            || checkouts.redirect(&target).is_some()
        {
            bail!(
                Code::NotSealed
                    .because(format!(
                        "the committed link {name} leads out of the worktree, to {}",
                        text.display()
                    ))
                    .hint("remove the link with `git rm`, or make it relative and keep it inside the tree")
            );
        }
    }
    Ok(())
}
