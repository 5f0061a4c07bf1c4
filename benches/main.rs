//! `cargo bench`: git-ralph and its peers, side by side in one run.
//!
//! `cargo bench -- NAME` runs only the sections whose name contains NAME. `RALPH_BIN` names another
//! binary to measure, such as a debug build.

#![expect(clippy::print_stdout, reason = "the figures are the product")]

mod click;
mod features;
mod gate;
mod peers;
mod repos;
mod sandbox;
mod scale;
mod sharing;

use sandbox::Sandbox;

type Section = (&'static str, fn(&Sandbox));

fn main() {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let sections: &[Section] = &[
        ("verify", gate::verify),
        ("merge", gate::merge),
        ("batch", gate::batch),
        ("click", click::pull_requests),
        ("hooks", gate::hooks),
        ("everyday", scale::everyday),
        ("landing", scale::landing),
        ("scale-stack", scale::stack),
        ("scale-batches", scale::batches),
        ("scale-branches", scale::branches),
        ("scale-landed", scale::landed),
        ("memory", features::memory),
        ("suite", features::suite),
        ("status", features::status),
        ("report", features::report),
        ("loop", features::iterations),
        ("backlog", features::backlog),
        ("evidence", features::evidence),
        ("sharing", sharing::setup),
    ];
    let sandbox = Sandbox::new();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    println!("{}, {cores} cores", sandbox.sh(&sandbox.home, "git version"));
    for (name, measure) in sections {
        if wanted.is_empty() || wanted.iter().any(|word| name.contains(word)) {
            println!("\n## {name}");
            measure(&sandbox);
        }
    }
}
