//! What kind of project a tree is, and the config that suits it.
//!
//! `detect`, `jvm`, `node` and `python` read its files, and `starter` writes the config. `init`
//! asks them about the checkout, and the gate asks about a `committed` tree.

pub mod checks;
mod committed;
mod detect;
mod files;
mod jvm;
mod model;
mod node;
mod python;
mod scripts;
pub mod starter;

pub use committed::{has_tests, with_detected, with_setup};
pub use detect::projects;
pub use files::{MANIFESTS, is_named_like_a_test, steers_tests};
pub use model::{ALL_PATHS, Check, Project};
