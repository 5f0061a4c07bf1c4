//! Finding, in few runs, which beads of a batch can land together. Pure: beads are positions in
//! the batch, and the planner only asks questions and is told the answers.

use std::collections::{HashMap, HashSet};

#[derive(Clone, Debug, PartialEq)]
pub enum Trial {
    Passed,
    Failed {
        /// The beads with a failed criterion that is theirs alone.
        suspects: Vec<usize>,
        /// Whether only repository-wide criteria failed.
        repository_wide: bool,
    },
}

/// What the planner must know to go on. Each names beads to add to the target, in order.
#[derive(Debug, PartialEq)]
pub enum Question {
    /// Which of them are left, without each that does not merge with those kept before it?
    Mergeable(Vec<usize>),
    /// Does the target pass with them? With none, that is the target itself.
    Trial(Vec<usize>),
}

type Result<T> = std::result::Result<T, Question>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeftOut {
    FailsAlone,
    TargetRed,
    /// It passes alone, but fails once this other bead is in.
    Clash(usize),
    Conflict,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// Exactly the members of a trial that passed, or empty.
    pub landing: Vec<usize>,
    pub left_out: HashMap<usize, LeftOut>,
}

pub struct Planner {
    size: usize,
    mergeable: HashMap<Vec<usize>, Vec<usize>>,
    trials: HashMap<Vec<usize>, Trial>,
}

impl Planner {
    pub fn new(size: usize) -> Self {
        Self { size, mergeable: HashMap::new(), trials: HashMap::new() }
    }

    pub fn tell_mergeable(&mut self, members: &[usize], kept: Vec<usize>) {
        self.mergeable.insert(members.to_vec(), kept);
    }

    pub fn tell_trial(&mut self, members: &[usize], trial: Trial) {
        self.trials.insert(members.to_vec(), trial);
    }

    /// The plan, or the next question. The search starts over each time, with the answers so far.
    pub fn next(&self) -> Result<Plan> {
        let (asked, plan, pending) = (HashSet::new(), Plan::default(), (0..self.size).collect());
        let mut search = Search { answers: self, asked, plan, pending };
        search.settle()?;
        // A bead that fixed the target gives another chance to those that the red target held back.
        if !search.plan.landing.is_empty() {
            let held_back = search.plan.left_out.extract_if(|_, why| *why == LeftOut::TargetRed);
            search.pending = held_back.map(|(bead, _)| bead).collect();
            search.pending.sort_unstable();
            search.settle()?;
        }
        Ok(search.plan)
    }
}

struct Search<'a> {
    answers: &'a Planner,
    /// The trials used so far. Using a later answer early would change the questions.
    asked: HashSet<Vec<usize>>,
    plan: Plan,
    pending: Vec<usize>,
}

impl Search<'_> {
    fn trial(&mut self, members: &[usize]) -> Result<Trial> {
        self.asked.insert(members.to_vec());
        self.answers.trials.get(members).cloned().ok_or_else(|| Question::Trial(members.to_vec()))
    }

    fn leave_out(&mut self, bead: usize, why: LeftOut) {
        self.pending.retain(|other| *other != bead);
        self.plan.left_out.insert(bead, why);
    }

    fn accept(&mut self, members: &[usize]) {
        self.pending.retain(|bead| !members.contains(bead));
        self.plan.landing = members.to_vec();
    }

    fn settle(&mut self) -> Result<()> {
        while !self.pending.is_empty() {
            // Asked anew each round: what a bead conflicted with may have been left out since.
            let all = [self.plan.landing.as_slice(), &self.pending].concat();
            let members =
                self.answers.mergeable.get(&all).cloned().ok_or(Question::Mergeable(all))?;
            let accepted = self.plan.landing.len();
            if members.len() <= accepted {
                break;
            }
            let Trial::Failed { suspects, .. } = self.trial(&members)? else {
                self.accept(&members);
                break;
            };
            let before = self.pending.len();
            for suspect in
                suspects.into_iter().filter(|suspect| members[accepted..].contains(suspect))
            {
                if let Some(why) = self.fails_alone(suspect)? {
                    self.leave_out(suspect, why);
                }
            }
            if self.pending.len() == before {
                self.bisect(&members)?;
            }
        }
        for bead in std::mem::take(&mut self.pending) {
            self.plan.left_out.insert(bead, LeftOut::Conflict);
        }
        Ok(())
    }

    /// The least `n` in `good + 1..=bad` for which `members(n)` fails, given that `bad` does.
    fn first_failing(
        &mut self,
        mut good: usize,
        mut bad: usize,
        members: impl Fn(usize) -> Vec<usize>,
    ) -> Result<usize> {
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            if self.trial(&members(middle))? == Trial::Passed {
                good = middle;
            } else {
                bad = middle;
            }
        }
        Ok(bad)
    }

    /// Accepts the longest run of `members` from the first that passes, and leaves out the bead after it.
    fn bisect(&mut self, members: &[usize]) -> Result<()> {
        let accepted = self.plan.landing.len();
        // On a red target nearly every trial fails, so halving would only add runs.
        let red =
            accepted == 0 && self.asked.contains(&Vec::new()) && self.trial(&[])? != Trial::Passed;
        let (good, bad) = match red {
            true if self.trial(&members[..1])? == Trial::Passed => (1, members.len()),
            true => (0, 1),
            false => (accepted, members.len()),
        };
        let length = self.first_failing(good, bad, |n| members[..n].to_vec())?;
        let (before, culprit) = (&members[..length - 1], members[length - 1]);
        self.accept(before);
        let why = match self.fails_alone(culprit)? {
            // With the target fixed by `before`, the fault is the bead's own.
            Some(LeftOut::TargetRed) if !before.is_empty() => LeftOut::FailsAlone,
            Some(why) => why,
            None => LeftOut::Clash(
                before[self
                    .first_failing(0, before.len(), |n| [&before[..n], &[culprit]].concat())?
                    - 1],
            ),
        };
        self.leave_out(culprit, why);
        Ok(())
    }

    fn fails_alone(&mut self, bead: usize) -> Result<Option<LeftOut>> {
        let Trial::Failed { repository_wide, .. } = self.trial(&[bead])? else { return Ok(None) };
        // Once something has passed, a red target is no excuse, and not worth a run.
        let red =
            repository_wide && self.plan.landing.is_empty() && self.trial(&[])? != Trial::Passed;
        Ok(Some(if red { LeftOut::TargetRed } else { LeftOut::FailsAlone }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[derive(Clone, Debug, Default)]
    struct World {
        /// These break the shared suite.
        bad: Vec<usize>,
        /// These fail a criterion of their own.
        red: Vec<usize>,
        clashes: Vec<(usize, usize)>,
        conflicts: Vec<(usize, usize)>,
        /// The target is red until this bead is in.
        mender: Option<usize>,
        runs: usize,
    }

    fn paired(pairs: &[(usize, usize)], a: usize, b: usize) -> bool {
        a != b && (pairs.contains(&(a, b)) || pairs.contains(&(b, a)))
    }

    fn plan(size: usize, world: &mut World) -> Plan {
        let mut planner = Planner::new(size);
        loop {
            match planner.next() {
                Ok(plan) => return plan,
                Err(Question::Mergeable(it)) => planner.tell_mergeable(&it, world.mergeable(&it)),
                Err(Question::Trial(it)) => planner.tell_trial(&it, world.trial(&it)),
            }
        }
    }

    impl World {
        fn mergeable(&self, members: &[usize]) -> Vec<usize> {
            let mut kept = Vec::new();
            for bead in members {
                if !kept.iter().any(|other| paired(&self.conflicts, *bead, *other)) {
                    kept.push(*bead);
                }
            }
            kept
        }

        fn trial(&mut self, members: &[usize]) -> Trial {
            self.runs += 1;
            let suspects: Vec<usize> =
                members.iter().copied().filter(|bead| self.red.contains(bead)).collect();
            let broken = members.iter().any(|a| {
                self.bad.contains(a) || members.iter().any(|b| paired(&self.clashes, *a, *b))
            }) || self.mender.is_some_and(|mender| !members.contains(&mender));
            if broken || !suspects.is_empty() {
                Trial::Failed { repository_wide: suspects.is_empty(), suspects }
            } else {
                Trial::Passed
            }
        }
    }

    #[test]
    fn one_bad_bead_in_sixteen_takes_at_most_seven_runs_wherever_it_stands() {
        for bad in 0..16 {
            let mut world = World { bad: vec![bad], ..World::default() };
            let plan = plan(16, &mut world);
            assert_eq!(plan.left_out, HashMap::from([(bad, LeftOut::FailsAlone)]));
            assert!(world.runs <= 7, "{} runs with the bad bead at {bad}", world.runs);
        }
    }

    #[test]
    fn a_bead_whose_own_criterion_fails_is_found_without_bisecting() {
        let mut world = World { red: vec![9], ..World::default() };
        assert_eq!(plan(16, &mut world).landing.len(), 15);
        assert_eq!(world.runs, 3);
    }

    #[test]
    fn beads_held_back_by_a_red_target_land_after_the_one_that_mends_it() {
        let mut world = World { bad: vec![3], mender: Some(2), ..World::default() };
        assert_eq!(plan(4, &mut world).landing, [2, 0, 1]);
        let mut world = World { bad: vec![0], mender: Some(2), ..World::default() };
        assert_eq!(plan(3, &mut world).left_out, HashMap::from([(0, LeftOut::FailsAlone)]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_plan_is_what_landing_one_by_one_would_give(
            size in 1..14_usize,
            bad in prop::collection::vec(0..14_usize, 0..3),
            red in prop::collection::vec(0..14_usize, 0..3),
            clashes in prop::collection::vec((0..14_usize, 0..14_usize), 0..5),
            conflicts in prop::collection::vec((0..14_usize, 0..14_usize), 0..4),
        ) {
            let mut world = World { bad, red, clashes, conflicts, ..World::default() };
            let plan = plan(size, &mut world);
            let mut expected: Vec<usize> = Vec::new();
            for bead in 0..size {
                let next = [expected.as_slice(), &[bead]].concat();
                if world.mergeable(&next) == next && world.trial(&next) == Trial::Passed {
                    expected = next;
                }
            }
            prop_assert_eq!(&plan.landing, &expected);
            prop_assert_eq!(plan.landing.len() + plan.left_out.len(), size);
            for (bead, why) in plan.left_out {
                let alone = world.bad.contains(&bead) || world.red.contains(&bead);
                prop_assert!(match why {
                    LeftOut::FailsAlone => alone,
                    LeftOut::Clash(other) => !alone && other < bead && expected.contains(&other) && paired(&world.clashes, bead, other),
                    LeftOut::Conflict => expected.iter().any(|other| paired(&world.conflicts, bead, *other)),
                    LeftOut::TargetRed => false,
                }, "bead {} is wrongly {:?}", bead, why);
            }
        }
    }
}
