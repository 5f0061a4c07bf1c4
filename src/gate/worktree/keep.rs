//! Which untracked paths stay in a gate worktree from one run to the next.
//!
//! Only Cargo can be trusted with its `target/`: Maven never removes a renamed resource from its own.
//! Even there, a script could run a program that an earlier tree built. So Cargo's caches stay, and
//! the programs go. Cargo links them into place again without compiling anything.

use std::fs::Metadata;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::error::Result;
use crate::spec::{Config, Globs};

const TARGET: &str = "target";

/// The folders in which Cargo keeps what it has compiled, each under a hash of its inputs.
const CARGO_CACHES: [&str; 4] = [".fingerprint", "build", "deps", "incremental"];

pub struct Keep {
    patterns: Globs,
    /// The same, less the default's `target/`, which is meant only for Cargo.
    anywhere: Globs,
}

impl Keep {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let mut anywhere = patterns.to_vec();
        if patterns == Config::default().keep {
            anywhere.retain(|pattern| !pattern.starts_with(TARGET));
        }
        Ok(Self { patterns: Globs::new(patterns)?, anywhere: Globs::new(&anywhere)? })
    }

    /// Whether a path holds only what a tool can make again.
    pub fn covers(&self, worktree: &Path, path: &Path) -> bool {
        self.anywhere.matches(path) || self.cargo_target(worktree, path).is_some()
    }

    /// Whether a path stays, with all that is in it.
    pub fn keeps(&self, worktree: &Path, path: &Path, meta: &Metadata) -> bool {
        let Some(target) = self.cargo_target(worktree, path) else {
            return self.anywhere.matches(path);
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if meta.is_dir() {
            return CARGO_CACHES.contains(&&*name);
        }
        let is_program = meta.permissions().mode() & 0o111 != 0;
        let is_bookkeeping = name.starts_with('.') || path.parent() == Some(target);
        is_bookkeeping && !is_program || has_cargo_hash(&name)
    }

    /// The kept `target` folder beside a `Cargo.toml` that the path is, or is in.
    fn cargo_target<'a>(&self, worktree: &Path, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().find(|folder| {
            folder.ends_with(TARGET)
                && self.patterns.matches(folder)
                && worktree.join(folder).with_file_name("Cargo.toml").is_file()
        })
    }
}

/// As in `examples/demo-1f0c5e3a9b7d2c48`, from which Cargo links `examples/demo`.
fn has_cargo_hash(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default();
    let Some((_, hash)) = stem.rsplit_once('-') else { return false };
    hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit())
}
