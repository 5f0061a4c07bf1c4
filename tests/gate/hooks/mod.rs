//! Plain git under our hooks.

mod ordinary_git;
mod publishing;
mod pushes;
mod random_git;
mod routes;
mod users_work;
