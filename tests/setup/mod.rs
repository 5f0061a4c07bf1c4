//! Turning the gate on: `init`, `install`, `doctor`, `demo` and the templates.

mod demo;
mod hook_managers;
mod init;
mod install;
mod templates;
