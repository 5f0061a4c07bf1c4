//! GitHub, Gitea and Forgejo, through their REST APIs. Nothing that they answer is more than text.

mod access;
mod address;
mod client;
pub mod feedback;
mod issues;
pub mod pulls;
mod token;

use anyhow::bail;

use crate::error::{Code, Result};
use crate::git::Repo;
use crate::model::Observer;
use address::{Address, Kind};
use client::Client;

/// One project on a forge, and the fork from which we send it pull requests.
pub struct Forge<'a> {
    client: Client<'a>,
    base: Address,
    /// The same as `base`, unless our branches go to a fork.
    head: Address,
}

impl<'a> Forge<'a> {
    /// For two of the repository's remotes. It finds the token, and asks the forge nothing.
    pub fn of(repo: &Repo, [base, head]: [&str; 2], observer: &'a dyn Observer) -> Result<Self> {
        let addresses = [Address::of(repo, base)?, Address::of(repo, head)?];
        if addresses[0].api != addresses[1].api {
            bail!(Code::Usage.because(format!("{head} and {base} are on different forges")).hint(
                "name the remote for pull requests with `git config ralph.forgeRemote REMOTE`"
            ));
        }
        let [base, head] = addresses;
        Ok(Self { client: Client::new(&base, token::find(&base)?, observer), base, head })
    }

    fn is_github(&self) -> bool {
        self.base.kind == Kind::GitHub
    }

    fn is_from_fork(&self) -> bool {
        !self.base.is_called(&self.head.full_name())
    }
}
