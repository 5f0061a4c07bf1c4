//! The gate: which beads arrive, how they are judged, and how they land.

mod arrival;
mod bead;
mod cheats;
mod checks;
mod cost;
mod engine;
mod guard;
mod hooks;
mod land;
mod landed;
mod simulation;
mod status;
mod verify;
mod worktree;
