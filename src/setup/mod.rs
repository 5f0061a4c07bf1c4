//! Getting started: `init`, `install`, `doctor` and `demo`.

pub mod demo;
pub mod doctor;
pub mod init;
pub mod install;
