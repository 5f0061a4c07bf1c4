//! What the git hooks decide. Each hook describes the update of a branch, and `decision` judges it.

pub mod decision;
mod input;
mod merge;
mod order;
mod pulled;
mod push;
mod recovery;
mod returning;
mod transaction;

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::context::Gate;
use crate::error::Result;
use crate::model::Observer;
use decision::Refusal;
pub use push::check_publication;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hook {
    PreMergeCommit,
    PrePush,
    ReferenceTransaction,
}

impl Hook {
    pub const ALL: [Self; 3] = [Self::PreMergeCommit, Self::PrePush, Self::ReferenceTransaction];
}

crate::text::display_as_serialised!(Hook);

/// `None` lets git go on.
pub fn run(
    gate: &Gate,
    hook: Hook,
    args: &[String],
    input: &str,
    observer: &dyn Observer,
) -> Result<Option<Refusal>> {
    match hook {
        Hook::PreMergeCommit => merge::before_merge_commit(gate, observer),
        Hook::PrePush => {
            let began = Instant::now();
            let refusal = push::before_push(
                gate,
                args.first().map_or("origin", String::as_str),
                input,
                observer,
            )?;
            // git has connected before it runs this hook, and a server drops a connection that idles.
            if refusal.is_none() && began.elapsed() > Duration::from_secs(1) {
                observer.note("if the connection has timed out meanwhile, push again: the pass is cached, so that is instant");
            }
            Ok(refusal)
        }
        Hook::ReferenceTransaction => match args.first().map(String::as_str) {
            Some("prepared") => transaction::before_ref_update(gate, input, observer),
            // The landing was recorded as this command began.
            Some("committed") => {
                crate::notify::send_queued(gate, observer);
                Ok(None)
            }
            _ => Ok(None),
        },
    }
}
