//! Getting started: `init`, `install`, `doctor` and `demo`.

pub mod demo;
pub mod doctor;
pub mod import;
pub mod init;
pub mod install;
