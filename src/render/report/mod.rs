//! Documents: `JUnit` and Markdown for `verify`, a feature's verification files, and their report.

pub mod completion;
pub mod junit;
mod markdown;
pub mod summary;
pub mod verification;
pub mod verifier;

use crate::error::Failure;
use crate::model::Verdict;

/// A name, and the verdict on it or why there is none.
pub type Judged<'a> = (&'a str, Result<&'a Verdict, &'a Failure>);
