//! Has it landed? This folder is the only one that answers, and it asks the target each time.
//!
//! `standing` says how a bead stands to a branch. For that it reads our own landings and the `shared`
//! ones of other clones, looks for work that arrived `unrecorded`, and for reverts. `lasting` says
//! what a landed bead must go on passing, and `prerequisites` what other beads still wait for.

pub mod lasting;
pub mod prerequisites;
mod shared;
pub mod sharing;
pub mod standing;
mod unrecorded;
