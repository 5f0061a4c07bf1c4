//! Filling a gate worktree's submodules, from the clones on this machine where possible.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Checkout, Git, Oid, Repo};
use crate::error::Result;

impl Checkout {
    /// Puts every submodule at its recorded commit, with nothing else in it.
    pub fn fill_submodules(&self, repo: &Repo) -> Result<()> {
        fill(&self.path, &repo.git_dirs())
    }
}

/// `homes` are git directories whose `modules/` may hold clones of the submodules of `dir`.
fn fill(dir: &Path, homes: &[PathBuf]) -> Result<()> {
    if !dir.join(".gitmodules").exists() {
        return Ok(());
    }
    let declared = Git::at(dir).args(["config", "-z", "-f", ".gitmodules", "--list"]).fields()?;
    for entry in Git::at(dir).args(["ls-files", "-z", "--stage"]).fields()? {
        let Some((commit, path)) = gitlink(&entry) else { continue };
        let name = declared.iter().find_map(|setting| {
            setting.strip_prefix("submodule.")?.strip_suffix(&format!(".path\n{path}"))
        });
        let Some(name) = name else { continue };
        let clones: Vec<PathBuf> =
            homes.iter().map(|home| home.join("modules").join(name)).collect();
        let inner = dir.join(path);
        if fetch_locally(&inner, &commit, &clones)? {
            Git::at(&inner)
                .args(["checkout", "-q", "--force", "--detach", commit.as_str()])
                .run()?;
        } else {
            fs::remove_dir_all(&inner).ok();
            // Active for this call only: `--init` would write to the user's config.
            Git::at(dir)
                .env("GIT_LITERAL_PATHSPECS", "1")
                .config(&format!("submodule.{name}.active=true"))
                .args(["submodule", "update", "-q", "--force", "--checkout", "--", path])
                .run()?;
        }
        Git::at(&inner).args(["clean", "-qffdx"]).run()?;
        fill(&inner, &clones)?;
    }
    Ok(())
}

fn gitlink(entry: &str) -> Option<(Oid, &str)> {
    let (id, path) = entry.strip_prefix("160000 ")?.split_once('\t')?;
    Some((Oid::parse(id.split(' ').next()?)?, path))
}

/// Gets `commit` into the repository at `inner` without the network, which may not even have
/// it yet: a bead's submodule commit is often unpublished.
fn fetch_locally(inner: &Path, commit: &Oid, clones: &[PathBuf]) -> Result<bool> {
    let has = |git: Git| git.args(["cat-file", "-e", commit.as_str()]).run().is_ok();
    if inner.join(".git").exists() && has(Git::at(inner)) {
        return Ok(true);
    }
    let Some(clone) = clones.iter().find(|clone| clone.is_dir() && has(Git::on(clone, clone)))
    else {
        return Ok(false);
    };
    let format = if commit.as_str().len() == 64 { "sha256" } else { "sha1" };
    fs::create_dir_all(inner)?;
    Git::at(inner).args(["init", "-q", "--template=", "--object-format", format]).run()?;
    Git::at(inner)
        .config("protocol.file.allow=always")
        .config("protocol.version=2")
        .args(["fetch", "-q", "--no-tags", "--update-shallow", "--"])
        .arg(clone)
        .arg(commit.as_str())
        .run()?;
    Ok(true)
}
