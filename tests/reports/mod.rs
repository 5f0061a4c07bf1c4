//! Test results from real runs, the verification files, and the report that aggregates them.

mod results;
