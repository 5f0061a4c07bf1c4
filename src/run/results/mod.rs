//! What test runners report.
