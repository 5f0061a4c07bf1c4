//! A bead's branch and spec.

mod specs;
mod sync;
