//! What a loop does to the world. A step reads the loop's state and returns what happened; only the
//! driver changes the state.

pub mod admission;
pub mod agent_run;
pub mod assess;
pub mod base;
pub mod baseline;
pub mod commit;
pub mod conflicts;
pub mod context;
pub mod finish;
pub mod pause;
pub mod preparation;
pub mod prompt;
pub mod review;
