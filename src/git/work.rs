//! Committing and comparing the work in a bead's worktree.
