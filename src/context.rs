//! The repository and the store, for functions that need both.

use crate::git::Repo;
use crate::store::Store;

/// A repository, with what we store about it. It gets no further methods: a module offers
/// functions, and takes only the `Repo` or the `Store` if that is enough.
pub struct Gate {
    pub repo: Repo,
    pub store: Store,
}

impl Gate {
    pub fn of(repo: Repo) -> Self {
        Self { store: Store::new(&repo.common_dir), repo }
    }
}
