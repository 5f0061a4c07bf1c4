//! Which tests a command ran, from its report files or from its runner's output.

mod ava;
mod go;
mod jest;
mod junit;
mod lines;
mod maven;
mod mocha;
mod node;
mod pytest;
mod reports;
mod rust;
mod sources;
mod tally;
#[cfg(test)]
mod tests;
mod unittest;
mod vitest;
mod watch;

pub use watch::Watch;
