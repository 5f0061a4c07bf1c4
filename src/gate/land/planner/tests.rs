//! The planner against a model of beads, their faults and a flaky suite.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Debug, Default)]
struct World {
    /// These break the shared suite.
    bad: Vec<usize>,
    /// These fail a criterion of their own.
    red: Vec<usize>,
    /// Groups that break the suite together.
    clashes: Vec<Vec<usize>>,
    conflicts: Vec<Vec<usize>>,
    /// The target is red until this bead is in.
    fixer: Option<usize>,
    /// The numbers of the runs that fail for no reason.
    flakes: Vec<usize>,
    /// Every narrow run fails.
    needs_whole_runs: bool,
    /// Without it, a narrow run has the whole suite.
    has_focus: bool,
    landed: Vec<usize>,
    /// The beads of the batch, by position.
    batch: Vec<usize>,
    runs: Vec<(Run, Trial)>,
}

impl World {
    fn tree(&self, members: &[usize]) -> Vec<usize> {
        self.landed.iter().copied().chain(members.iter().map(|at| self.batch[*at])).collect()
    }

    /// What is broken in a tree. Each fault has a test of its own.
    fn faults(&self, members: &[usize]) -> Vec<Vec<usize>> {
        let tree = self.tree(members);
        let single = self.bad.iter().chain(&self.red).map(|bead| vec![*bead]);
        let mut faults: Vec<Vec<usize>> = single.chain(self.clashes.clone()).collect();
        faults.retain(|group| group.iter().all(|bead| tree.contains(bead)));
        faults.extend(self.fixer.filter(|fixer| !tree.contains(fixer)).map(|_| Vec::new()));
        faults
    }

    fn mergeable(&self, members: &[usize]) -> Vec<usize> {
        let mut kept = Vec::new();
        for member in members {
            kept.push(*member);
            let tree = self.tree(&kept);
            if self.conflicts.iter().any(|pair| pair.iter().all(|bead| tree.contains(bead))) {
                kept.pop();
            }
        }
        kept
    }

    fn trial(&mut self, run: &Run) -> Trial {
        let mut faults = self.faults(&run.members);
        let mut is_false_alarm = self.flakes.contains(&self.runs.len());
        if let Scope::Narrow(failed) = &run.scope {
            faults.retain(|fault| !self.has_focus || self.faults(failed).contains(fault));
            is_false_alarm |= self.needs_whole_runs;
        }
        let mut suspects = run.members.clone();
        suspects.retain(|at| self.red.contains(&self.batch[*at]));
        let trial = match faults.is_empty() && !is_false_alarm {
            true => Trial::Passed,
            false => Trial::Failed { repository_wide: suspects.is_empty(), suspects },
        };
        self.runs.push((run.clone(), trial.clone()));
        trial
    }

    fn plan(&mut self, batch: impl IntoIterator<Item = usize>) -> Plan {
        self.batch = batch.into_iter().collect();
        let mut planner = Planner::new(self.batch.len());
        loop {
            match planner.next() {
                Ok(plan) => return plan,
                Err(Question::Mergeable(it)) => planner.tell_mergeable(&it, self.mergeable(&it)),
                Err(Question::Trial(run)) => planner.tell_trial(run.clone(), self.trial(&run)),
            }
        }
    }

    fn whole_runs(&self) -> usize {
        self.runs.iter().filter(|(run, _)| !matches!(run.scope, Scope::Narrow(_))).count()
    }
}

fn failing_alone(plan: &Plan) -> Vec<usize> {
    let alone = plan.left_out.iter().filter(|(_, why)| matches!(why, LeftOut::FailsAlone(_)));
    alone.map(|(bead, _)| *bead).collect()
}

#[test]
fn one_bad_bead_in_sixteen_takes_two_whole_runs_and_seven_in_all_wherever_it_stands() {
    for bad in 0..16 {
        let mut world = World { bad: vec![bad], ..World::default() };
        let plan = world.plan(0..16);
        assert_eq!((failing_alone(&plan), plan.members().len()), (vec![bad], 15));
        assert_eq!(world.whole_runs(), 2);
        assert!(world.runs.len() <= 7, "{} runs with the bad bead at {bad}", world.runs.len());
    }
}

#[test]
fn a_bead_whose_own_criterion_fails_is_found_without_bisecting() {
    let mut world = World { red: vec![9], ..World::default() };
    assert_eq!(world.plan(0..16).members().len(), 15);
    assert_eq!(world.runs.len(), 3);
}

#[test]
fn beads_held_back_by_a_red_target_land_after_the_one_that_fixes_it() {
    let mut world = World { bad: vec![3], fixer: Some(2), ..World::default() };
    assert_eq!(world.plan(0..4).members(), [2, 0, 1]);
    let plan = World { bad: vec![0], fixer: Some(2), ..World::default() }.plan(0..3);
    assert_eq!((failing_alone(&plan), plan.members()), (vec![0], &[1, 2][..]));
}

#[test]
fn one_flake_blames_nobody_but_a_lone_bead_gets_no_retry() {
    for size in 2..10 {
        let plan = World { flakes: vec![0], ..World::default() }.plan(0..size);
        assert_eq!(plan.landing, Some(Run::new(&(0..size).collect::<Vec<_>>(), &Scope::Again)));
    }
    assert_eq!(failing_alone(&World { flakes: vec![0], ..World::default() }.plan(0..1)), [0]);
}

#[test]
fn tests_that_fail_in_every_narrow_run_are_searched_with_whole_ones() {
    let plan = World { bad: vec![5], needs_whole_runs: true, ..World::default() }.plan(0..8);
    assert_eq!((failing_alone(&plan), plan.members().len()), (vec![5], 7));
}

#[test]
fn three_beads_that_fail_only_together_are_named_together() {
    let plan = World { clashes: vec![vec![0, 1, 3]], ..World::default() }.plan(0..5);
    let clash = LeftOut::Clash(Run::new(&[0, 1, 3], &Scope::Whole));
    assert_eq!(plan.left_out, HashMap::from([(3, clash)]));
}

const BEADS: usize = 14;

fn groups(most: usize, sizes: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Vec<usize>>> {
    prop::collection::vec(
        prop::sample::subsequence((0..BEADS).collect::<Vec<_>>(), sizes),
        0..=most,
    )
}

prop_compose! {
    fn worlds()(
        bad in prop::collection::vec(0..BEADS, 0..3),
        red in prop::collection::vec(0..BEADS, 0..3),
        clashes in groups(4, 2..4),
        conflicts in groups(3, 2..3),
        has_focus in any::<bool>(),
    ) -> World {
        World { bad, red, clashes, conflicts, has_focus, ..World::default() }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_plan_is_what_landing_one_by_one_would_give(size in 1..BEADS, mut world in worlds()) {
        let plan = world.plan(0..size);
        let mut expected: Vec<usize> = Vec::new();
        for bead in 0..size {
            let next = [expected.as_slice(), &[bead]].concat();
            if world.mergeable(&next) == next && world.faults(&next).is_empty() {
                expected = next;
            }
        }
        prop_assert_eq!(plan.members(), &expected);
        prop_assert_eq!(expected.len() + plan.left_out.len(), size);
        for (bead, why) in plan.left_out {
            prop_assert!(match &why {
                LeftOut::FailsAlone(_) => !world.faults(&[bead]).is_empty(),
                LeftOut::Clash(run) => {
                    let lands = |other: &usize| *other == bead || *other < bead && expected.contains(other);
                    !world.faults(&run.members).is_empty() && run.members.iter().all(lands)
                }
                LeftOut::Conflict => world.mergeable(&[&expected[..], &[bead]].concat()) == expected,
                LeftOut::TargetRed(_) => false,
            }, "bead {} is wrongly {:?}", bead, why);
        }
    }

    /// Each bead arrives once so many runs have ended. A turn takes all that are waiting.
    #[test]
    fn with_flakes_and_late_arrivals_only_passed_trees_land_and_all_blame_has_a_failed_run(
        world in worlds(),
        flakes in prop::collection::vec(0..30_usize, 0..8),
        fixer in prop::option::weighted(0.2, 0..BEADS),
        arrivals in prop::collection::vec(0..20_usize, 1..BEADS),
    ) {
        let mut world = World { fixer, flakes, ..world };
        let mut waiting: Vec<usize> = (0..arrivals.len()).collect();
        while let Some(first) = waiting.iter().map(|bead| arrivals[*bead]).min() {
            let earlier = world.runs.len();
            let plan = world.plan(waiting.extract_if(.., |bead| arrivals[*bead] <= earlier.max(first)));
            let runs = &world.runs[earlier..];
            let result = |wanted: &Run| runs.iter().find(|(run, _)| run == wanted).map(|(_, trial)| trial);
            prop_assert_eq!(plan.members().len() + plan.left_out.len(), world.batch.len());
            if let Some(run) = &plan.landing {
                prop_assert!(matches!(run.scope, Scope::Whole | Scope::Again));
                prop_assert_eq!(result(run), Some(&Trial::Passed));
                prop_assert!(world.faults(&run.members).is_empty());
            }
            for (bead, why) in &plan.left_out {
                let (run, size) = match why {
                    LeftOut::FailsAlone(run) | LeftOut::TargetRed(run) => (run, 1..2),
                    LeftOut::Clash(run) => (run, 2..BEADS),
                    LeftOut::Conflict => continue,
                };
                prop_assert!(size.contains(&run.members.len()) && run.members.last() == Some(bead));
                let has_failed = matches!(result(run), Some(Trial::Failed { .. }));
                prop_assert!(has_failed, "no failed run shows {:?}", why);
            }
            for (at, (run, _)) in runs.iter().enumerate().filter(|(_, (run, _))| run.scope == Scope::Again) {
                prop_assert!(run.members.len() > 1);
                prop_assert!(runs[at + 1..].iter().all(|(later, _)| later.members != run.members));
            }
            world.landed = world.tree(plan.members());
        }
    }
}
