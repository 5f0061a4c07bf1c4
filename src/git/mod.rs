//! The only code that touches gix or starts git.
//!
//! Single refs, objects and config are read in process, because hooks and cached verdicts must
//! be quick. Everything else, and every read that gix cannot serve, goes through the git CLI.

mod caller;
mod checkout;
mod command;
mod config;
mod crypt;
mod graph;
mod history;
mod hooks_path;
mod merge;
mod notes;
mod objects;
mod operation;
mod patch;
mod private;
mod reflog;
mod refs;
mod remote;
mod removal;
mod repo;
mod reverts;
mod rollback;
mod rules;
mod staging;
pub mod status;
mod submodules;
pub mod work;
mod worktree;

pub use caller::Caller;
pub use checkout::registry::is_orphan;
pub use checkout::{Checkout, is_redirected, remove_all, unlock};
pub use command::{Git, is_in_hook_under, scrub};
pub use config::GitConfig;
pub use graph::Graph;
pub use merge::{Authorship, Merged};
pub use notes::{NoteEdit, Notes};
pub use objects::Commit;
pub use operation::{Copied, MergeHeads, Operation, autostash};
pub use private::PrivateGit;
pub use reflog::{Moved, ReflogEntry};
pub use refs::Branch;
pub use remote::{RemoteBranch, RemoteUrl};
pub use removal::Removable;
pub use repo::Repo;
pub use reverts::Replaced;
pub use rollback::Rollback;
pub use staging::{Rewritten, Snapshot};
pub use worktree::Worktree;
