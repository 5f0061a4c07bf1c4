//! Landing beads with `merge`.

mod batches;
mod crashes;
mod merge;
mod order;
mod push;
mod queue;
mod search;
