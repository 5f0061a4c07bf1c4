//! A snapshot of git config.

use std::collections::BTreeMap;
use std::path::Path;

use super::Git;
use crate::error::Result;

/// In the config of an agent's private git: the git directory that its worktree really has.
pub(super) const LENDER: &str = "ralph.privateof";

/// The last value of each key. Section and value names are in lower case.
#[derive(serde::Serialize)]
pub struct GitConfig(BTreeMap<String, String>);

impl GitConfig {
    pub(super) fn from_gix(repo: &gix::Repository) -> Self {
        let mut values = BTreeMap::new();
        for section in repo.config_snapshot().plumbing().sections() {
            let header = section.header();
            let mut prefix = header.name().to_string().to_lowercase();
            if let Some(subsection) = header.subsection_name() {
                prefix = format!("{prefix}.{subsection}");
            }
            for name in section.value_names() {
                let value =
                    section.value(&name).map_or_else(|| "true".into(), |value| value.to_string());
                values.insert(format!("{prefix}.{}", name.to_lowercase()), value);
            }
        }
        Self(values)
    }

    pub(super) fn from_git(git_dir: &Path) -> Result<Self> {
        let git = Git::inherited().env("GIT_DIR", git_dir);
        let entries = git.args(["config", "--list", "-z"]).fields()?;
        let split = |entry: &String| {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            (key.to_owned(), value.to_owned())
        };
        Ok(Self(entries.iter().map(split).collect()))
    }

    /// An empty value counts as unset.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The settings that may affect a run or a new commit. Those of single branches do not, and gix
    /// makes up a section of its own from the environment.
    pub fn shared_settings(&self) -> Vec<(&String, &String)> {
        let is_left_out = |key: &str| key.starts_with("branch.") || key.starts_with("gitoxide.");
        self.0.iter().filter(|(key, _)| !is_left_out(key)).collect()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        match self.get(key)?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    /// The filters through which a checkout writes files, such as git-crypt's while it is unlocked.
    pub fn filters(&self) -> String {
        let filters = self.0.iter().filter(|(key, _)| key.starts_with("filter."));
        filters.flat_map(|(key, value)| [key, "=", value, "\n"]).collect()
    }

    /// The names in `[section "NAME"]` under which `key` is set.
    pub fn subsections(&self, section: &str, key: &str) -> Vec<&str> {
        let prefix = format!("{section}.");
        let suffix = format!(".{key}");
        let names =
            self.0.range(prefix.clone()..).map_while(|(name, _)| name.strip_prefix(&prefix));
        names.filter_map(|name| name.strip_suffix(&suffix)).collect()
    }
}
