//! Whoever puts a loop into words. A loop hands over its state, and writes no text for people itself.

use super::state::State;
use super::state::record::Iteration;

pub trait Narrator: Sync {
    fn iterated(&self, state: &State, iteration: &Iteration);

    /// The loop has stopped, and its bead is free.
    fn ended(&self, state: &State);

    /// How the loop stands or ended, as Markdown for another tool. `last` is its last iteration.
    fn describe(&self, state: &State, last: Option<&Iteration>) -> String;
}
