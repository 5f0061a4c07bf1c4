//! Finding, in few runs, which beads of a batch can land together. Pure: beads are positions in
//! the batch, and all knowledge comes from an `Oracle`.

use std::collections::HashMap;

use crate::error::Result;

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

pub trait Oracle {
    /// `members` without each one that does not merge with those kept before it. Runs nothing.
    fn mergeable(&mut self, members: &[usize]) -> Result<Vec<usize>>;

    /// Judges the target with `members` added in order; with none, the target itself.
    fn trial(&mut self, members: &[usize]) -> Result<Trial>;
}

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

pub fn plan(size: usize, oracle: &mut dyn Oracle) -> Result<Plan> {
    let mut planner = Planner {
        oracle,
        trials: HashMap::new(),
        plan: Plan::default(),
        pending: (0..size).collect(),
    };
    planner.settle()?;
    // A bead that mended the target gives another chance to those that the red target held back.
    if !planner.plan.landing.is_empty() {
        planner.pending = (0..size)
            .filter(|bead| planner.plan.left_out.get(bead) == Some(&LeftOut::TargetRed))
            .collect();
        planner.plan.left_out.retain(|_, why| *why != LeftOut::TargetRed);
        planner.settle()?;
    }
    Ok(planner.plan)
}

struct Planner<'a> {
    oracle: &'a mut dyn Oracle,
    trials: HashMap<Vec<usize>, Trial>,
    plan: Plan,
    pending: Vec<usize>,
}

impl Planner<'_> {
    fn trial(&mut self, members: &[usize]) -> Result<Trial> {
        if !self.trials.contains_key(members) {
            self.trials.insert(members.to_vec(), self.oracle.trial(members)?);
        }
        Ok(self.trials[members].clone())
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
            let members =
                self.oracle.mergeable(&[self.plan.landing.as_slice(), &self.pending].concat())?;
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

    /// Accepts the longest passing start of `members`, and leaves out the bead after it.
    fn bisect(&mut self, members: &[usize]) -> Result<()> {
        let accepted = self.plan.landing.len();
        // On a red target nearly every start fails, so halving would only add runs.
        let red = accepted == 0
            && self.trials.get(&Vec::new()).is_some_and(|trial| *trial != Trial::Passed);
        let (good, bad) = match red {
            true if self.trial(&members[..1])? == Trial::Passed => (1, members.len()),
            true => (0, 1),
            false => (accepted, members.len()),
        };
        let length = self.first_failing(good, bad, |n| members[..n].to_vec())?;
        let (before, culprit) = (&members[..length - 1], members[length - 1]);
        self.accept(before);
        let why = match self.fails_alone(culprit)? {
            // With the target mended by `before`, the fault is the bead's own.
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

    impl Oracle for World {
        fn mergeable(&mut self, members: &[usize]) -> Result<Vec<usize>> {
            let mut kept = Vec::new();
            for bead in members {
                if !kept.iter().any(|other| paired(&self.conflicts, *bead, *other)) {
                    kept.push(*bead);
                }
            }
            Ok(kept)
        }

        fn trial(&mut self, members: &[usize]) -> Result<Trial> {
            self.runs += 1;
            let suspects: Vec<usize> =
                members.iter().copied().filter(|bead| self.red.contains(bead)).collect();
            let broken = members.iter().any(|a| {
                self.bad.contains(a) || members.iter().any(|b| paired(&self.clashes, *a, *b))
            }) || self.mender.is_some_and(|mender| !members.contains(&mender));
            Ok(if broken || !suspects.is_empty() {
                Trial::Failed { repository_wide: suspects.is_empty(), suspects }
            } else {
                Trial::Passed
            })
        }
    }

    #[test]
    fn one_bad_bead_in_sixteen_takes_at_most_seven_runs_wherever_it_stands() {
        for bad in 0..16 {
            let mut world = World { bad: vec![bad], ..World::default() };
            let plan = plan(16, &mut world).unwrap();
            assert_eq!(plan.left_out, HashMap::from([(bad, LeftOut::FailsAlone)]));
            assert!(world.runs <= 7, "{} runs with the bad bead at {bad}", world.runs);
        }
    }

    #[test]
    fn a_bead_whose_own_criterion_fails_is_found_without_bisecting() {
        let mut world = World { red: vec![9], ..World::default() };
        assert_eq!(plan(16, &mut world).unwrap().landing.len(), 15);
        assert_eq!(world.runs, 3);
    }

    #[test]
    fn beads_held_back_by_a_red_target_land_after_the_one_that_mends_it() {
        let mut world = World { bad: vec![3], mender: Some(2), ..World::default() };
        let plan = plan(4, &mut world).unwrap();
        assert_eq!(plan.landing, [2, 0, 1]);
        let mut world = World { bad: vec![0], mender: Some(2), ..World::default() };
        assert_eq!(
            super::plan(3, &mut world).unwrap().left_out,
            HashMap::from([(0, LeftOut::FailsAlone)])
        );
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
            let plan = plan(size, &mut world).unwrap();
            let mut expected: Vec<usize> = Vec::new();
            for bead in 0..size {
                let next = [expected.as_slice(), &[bead]].concat();
                if world.mergeable(&next).unwrap() == next && world.trial(&next).unwrap() == Trial::Passed {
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
