//! The lines that git gives a hook.

use crate::error::{Code, Failure, Result};
use crate::model::Oid;
use crate::text;

/// The object that a field of a hook's input names; `None` for the zeros of a deletion.
pub fn new_value(field: &str) -> Result<Option<Oid>, Failure> {
    let is_zero = !field.is_empty() && field.bytes().all(|byte| byte == b'0');
    if is_zero { Ok(None) } else { Oid::parse(field).map(Some).ok_or_else(|| unreadable(field)) }
}

pub fn unreadable(line: &str) -> Failure {
    Code::Usage
        .because(format!(
            "the hook cannot read its input `{}`",
            text::cut(&text::one_line(line), 200)
        ))
        .hint("pass git's input on unchanged; `git ralph doctor` shows how the hook is called")
}
