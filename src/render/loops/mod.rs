//! A loop's progress and summaries.
