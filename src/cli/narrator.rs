//! Putting a loop into words: for the terminal, for `ralph.notify` and for other tools.

use crate::context::Gate;
use crate::loops::Narrator;
use crate::loops::state::State;
use crate::loops::state::record::Iteration;
use crate::model::EventKind;
use crate::overview::loop_view::next_after;
use crate::render::reporter::Reporter;
use crate::{notify, render};

pub struct Teller<'a> {
    pub gate: &'a Gate,
    pub reporter: &'a Reporter,
}

impl Narrator for Teller<'_> {
    fn iterated(&self, state: &State, iteration: &Iteration) {
        self.reporter.print_loop(
            &state.bead,
            &render::loops::iteration(state, iteration),
            &render::loops::iterated(state, iteration),
        );
    }

    fn ended(&self, state: &State) {
        let next = next_after(self.gate, state);
        let summary = render::loops::ending(state, next.as_ref());
        let failure = state.failure();
        if let Some(failure) = &failure {
            self.reporter.print_loop_error(failure);
        }
        self.reporter.print_loop(
            &state.bead,
            &summary,
            &render::loops::ended(state, next.as_ref()),
        );
        let ended = EventKind::LoopEnded {
            status: state.status(false).to_string(),
            reason: state.reason().to_owned(),
            next: next.map(|next| next.command),
            summary,
            failure,
        };
        notify::send(&self.gate.repo, &ended.of(std::slice::from_ref(&state.bead)), self.reporter);
    }

    fn describe(&self, state: &State, last: Option<&Iteration>) -> String {
        if state.is_undecided() {
            return render::loops::progress(state, last);
        }
        render::loops::ending(state, next_after(self.gate, state).as_ref())
    }
}
