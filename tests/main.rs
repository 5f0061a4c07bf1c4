//! End-to-end tests: the built binary and real git, in temporary repositories.

mod lab;

mod adoption;
mod arrivals;
mod batches;
mod compatibility;
mod crashes;
mod damage;
mod hook_managers;
mod install;
mod loops;
mod merge;
mod ordinary_git;
mod patterns;
mod processes;
mod publishing;
mod pushes;
mod random_git;
mod readme;
mod reports;
mod repositories;
mod rewrites;
mod routes;
mod sealing;
mod specs;
mod submodules;
mod sync;
mod templates;
mod tracker;
mod users_work;
mod verify;
mod worktrees;
