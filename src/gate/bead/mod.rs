//! A bead's branch, spec, records and approvals.

pub mod approvals;
pub mod branch;
pub mod edit;
pub mod flakes;
pub mod left_out;
pub mod loan;
pub mod records;
pub mod specs;
pub mod start;
pub mod subject;
pub mod sync;
