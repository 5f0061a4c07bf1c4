//! The decision table. Its rows overlap, so their order is part of it.

use super::model::{Conclusion, State};

/// The result, and the row that gave it. `states` starts with the build's; `grave` says whether
/// there is a Critical or High issue.
pub fn decide(states: [State; 4], grave: bool) -> (Conclusion, u8) {
    let is_error = |at: usize| {
        matches!(states[at], State::Error | State::Missing) || (at == 0 && states[0] == State::Fail)
    };
    let errors = (0..4).filter(|at| is_error(*at)).count();
    let needs_revision = states
        .iter()
        .any(|state| matches!(state, State::Fail | State::Partial | State::NeedsRevision));
    let at_best = if states.contains(&State::Unreadable) {
        Conclusion::NeedsRevision
    } else {
        Conclusion::Done
    };
    match (errors, needs_revision) {
        _ if is_error(0) || errors >= 2 => (Conclusion::Error, 1),
        (1, true) => (Conclusion::Error, 2),
        (_, true) => (Conclusion::NeedsRevision, 3),
        (1, false) if grave => (Conclusion::NeedsRevision, 4),
        (1, false) => (at_best, 4),
        _ => (at_best, 5),
    }
}
