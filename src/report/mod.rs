//! Verification files for a feature, and the report that aggregates them.
