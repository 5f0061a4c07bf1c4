//! The requests of one turn as one batch, and each caller's part of the result.

use std::collections::{HashMap, HashSet};

use super::outcome::{BeadOutcome, MergeReport};
use super::queue::{Answer, Ticket};
use super::request::Terms;
use crate::git::Branch;
use crate::model::{BeadId, BranchName, Oid, Verdict};
use crate::store::Store;

/// What the rounds of one turn have in common.
pub struct Batch {
    /// The request of the caller who has the turn.
    own: String,
    tickets: Vec<Ticket>,
    /// What `--all` stands for; `None` until a round has found the open beads.
    pub open: Option<Vec<BeadId>>,
    /// Each bead's branch as first seen. Later commits do not land.
    pub branches: HashMap<BeadId, Branch>,
    pub report: MergeReport,
    /// What is odd about the specs that each bead brings.
    pub warnings: HashMap<BeadId, Vec<String>>,
    /// The commit that the last round built on.
    pub base: Option<Oid>,
    /// Whether that round showed its verdict as it was reached.
    pub was_live: bool,
}

impl Batch {
    pub fn new(own: &Ticket, tickets: Vec<Ticket>, target: &BranchName) -> Self {
        let report = MergeReport { target: target.clone(), ..MergeReport::default() };
        Self {
            own: own.id.clone(),
            tickets,
            open: None,
            branches: HashMap::new(),
            report,
            warnings: HashMap::new(),
            base: None,
            was_live: false,
        }
    }

    fn beads_of<'a>(&'a self, ticket: &'a Ticket) -> &'a [BeadId] {
        ticket.beads.as_deref().or(self.open.as_deref()).unwrap_or_default()
    }

    /// Those of all requests, each once.
    pub fn beads(&self) -> Vec<BeadId> {
        let mut seen = HashSet::new();
        let all = self.tickets.iter().flat_map(|ticket| self.beads_of(ticket));
        all.filter(|bead| seen.insert(*bead)).cloned().collect()
    }

    /// Those of the caller who has the turn.
    pub fn own_beads(&self) -> impl Iterator<Item = &BeadId> {
        self.tickets
            .iter()
            .filter(|ticket| ticket.id == self.own)
            .flat_map(|ticket| self.beads_of(ticket))
    }

    pub fn terms(&self) -> HashMap<BeadId, Terms> {
        self.tickets.iter().flat_map(|ticket| ticket.terms.clone()).collect()
    }

    /// The first request for every open bead, if those are not known yet.
    pub fn needs_open_beads(&self) -> Option<&Ticket> {
        self.tickets.iter().find(|ticket| self.open.is_none() && ticket.beads.is_none())
    }

    /// Drops the requests whose caller is gone or has given up, and returns whether there were any.
    pub fn drop_withdrawn(&mut self, store: &Store) -> bool {
        let before = self.tickets.len();
        self.tickets.retain(|ticket| ticket.id == self.own || ticket.is_waiting(store));
        self.tickets.len() < before
    }

    /// Leaves every other caller its answer, and returns that of the caller who has the turn.
    pub fn answer(&self, own: &Ticket, store: &Store) -> Answer {
        for ticket in self.tickets.iter().filter(|ticket| ticket.id != own.id) {
            // Without an answer that caller gets the next turn, and finds out for itself.
            ticket.answer(store, &self.answer_to(ticket)).ok();
        }
        Answer { warnings: Vec::new(), are_verdicts_shown: self.was_live, ..self.answer_to(own) }
    }

    fn answer_to(&self, ticket: &Ticket) -> Answer {
        let beads = self.beads_of(ticket);
        let mut foreign: HashSet<BeadId> = self.beads().into_iter().collect();
        beads.iter().for_each(|bead| _ = foreign.remove(bead));
        let outcomes: HashMap<&BeadId, &BeadOutcome> =
            self.report.beads.iter().map(|outcome| (&outcome.bead, outcome)).collect();
        let outcomes: Vec<BeadOutcome> =
            beads.iter().filter_map(|bead| outcomes.get(bead).copied()).cloned().collect();
        let has_landed = outcomes.iter().any(|outcome| outcome.landed && !outcome.already_landed);
        let own_part = |mut verdict: Verdict| {
            verdict.beads.retain(|bead| !foreign.contains(bead));
            verdict
                .criteria
                .retain(|result| result.bead.as_ref().is_none_or(|bead| !foreign.contains(bead)));
            verdict
        };
        let report = MergeReport {
            target: self.report.target.clone(),
            beads: outcomes,
            skipped: if ticket.beads.is_none() { self.report.skipped.clone() } else { Vec::new() },
            verdict: self.report.verdict.clone().filter(|_| has_landed).map(own_part),
            flaky: if has_landed { self.report.flaky.clone() } else { Vec::new() },
        };
        let branch = |bead: &BeadId| Some((bead.clone(), self.branches.get(bead)?.clone()));
        Answer {
            report,
            branches: beads.iter().filter_map(branch).collect(),
            base: self.base.clone(),
            warnings: beads
                .iter()
                .filter_map(|bead| self.warnings.get(bead))
                .flatten()
                .cloned()
                .collect(),
            are_verdicts_shown: false,
        }
    }
}
