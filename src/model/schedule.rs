//! The order in which beads take their turns: prerequisites first, then by priority. Pure.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use super::names::{BeadId, id_of};
use crate::spec::Spec;

const DEFAULT_PRIORITY: u32 = 2;

/// A bead's place in a schedule.
#[derive(Clone, Debug)]
pub struct Task {
    pub bead: BeadId,
    /// Lower goes first. Among equals, the earlier task does.
    pub priority: u32,
    /// The beads that must land first. They need not be tasks themselves.
    pub waits_for: Vec<BeadId>,
}

impl Task {
    /// It waits for all of the spec's prerequisites.
    pub fn new(bead: &BeadId, spec: &Spec) -> Self {
        Self {
            bead: bead.clone(),
            priority: spec.priority.unwrap_or(DEFAULT_PRIORITY),
            waits_for: spec.depends_on.iter().map(|name| id_of(name)).collect(),
        }
    }
}

/// Hands out each task once, as its index, when all that it waits for has landed.
pub struct Schedule<'a> {
    tasks: &'a [Task],
    /// The tasks that wait for each bead that has not landed.
    dependents: HashMap<&'a BeadId, Vec<usize>>,
    /// How many landings each task still waits for.
    missing: Vec<usize>,
    ready: BinaryHeap<Reverse<(u32, usize)>>,
}

impl<'a> Schedule<'a> {
    pub fn new(tasks: &'a [Task]) -> Self {
        let (mut dependents, mut ready) = (HashMap::<_, Vec<_>>::new(), BinaryHeap::new());
        for (index, task) in tasks.iter().enumerate() {
            task.waits_for.iter().for_each(|bead| dependents.entry(bead).or_default().push(index));
            ready.extend(task.waits_for.is_empty().then_some(Reverse((task.priority, index))));
        }
        let missing = tasks.iter().map(|task| task.waits_for.len()).collect();
        Self { tasks, dependents, missing, ready }
    }

    /// The most urgent task that may start now.
    pub fn take(&mut self) -> Option<usize> {
        self.ready.pop().map(|Reverse((_, index))| index)
    }

    pub fn landed(&mut self, bead: &BeadId) {
        for index in self.dependents.remove(bead).unwrap_or_default() {
            self.missing[index] -= 1;
            if self.missing[index] == 0 {
                self.ready.push(Reverse((self.tasks[index].priority, index)));
            }
        }
    }

    /// All the tasks in order. Those that could never start come last.
    pub fn order_with_cycles(self) -> Vec<usize> {
        let all = 0..self.tasks.len();
        let mut order = self.order();
        let started: HashSet<usize> = order.iter().copied().collect();
        order.extend(all.filter(|at| !started.contains(at)));
        order
    }

    /// The tasks that would start, in order, if each landed at once.
    pub fn order(mut self) -> Vec<usize> {
        std::iter::from_fn(|| self.take().inspect(|index| self.landed(&self.tasks[*index].bead)))
            .collect()
    }
}

/// Some tasks that wait for each other, as `a -> b -> a`.
pub fn cycle(tasks: &[Task]) -> Option<String> {
    let mut stuck: HashMap<&BeadId, &Task> = tasks.iter().map(|task| (&task.bead, task)).collect();
    let mut schedule = Schedule::new(tasks);
    let outside = tasks.iter().flat_map(|task| &task.waits_for);
    outside.filter(|bead| !stuck.contains_key(bead)).for_each(|bead| schedule.landed(bead));
    for index in schedule.order() {
        stuck.remove(&tasks[index].bead);
    }
    // Each stuck task waits for another, so following them must come round.
    let mut task = tasks.iter().find(|task| stuck.contains_key(&task.bead))?;
    let mut path = Vec::new();
    let mut places = HashMap::new();
    loop {
        path.push(&*task.bead);
        if let Some(first) = places.insert(&task.bead, path.len() - 1) {
            return Some(path[first..].join(" -> "));
        }
        task = task.waits_for.iter().find_map(|bead| stuck.get(bead))?;
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const BEADS: usize = 24;

    fn name(index: usize) -> BeadId {
        index.to_string().into()
    }

    fn number(bead: &str) -> usize {
        bead.parse().unwrap()
    }

    /// With cycles, repeated names and names that are no task.
    fn graphs() -> impl Strategy<Value = Vec<Task>> {
        let task = (0..4_u32, vec(0..BEADS, 0..3), prop::bool::weighted(0.9));
        vec(task, 1..BEADS).prop_map(|tasks| {
            let make =
                |(index, (priority, mut before, is_tame)): (usize, (u32, Vec<usize>, bool))| {
                    before.retain(|other| !is_tame || *other < index);
                    Task {
                        bead: name(index),
                        priority,
                        waits_for: before.into_iter().map(name).collect(),
                    }
                };
            tasks.into_iter().enumerate().map(make).collect()
        })
    }

    /// Whether `to` is among the prerequisites of `from`, at any depth.
    fn needs(tasks: &[Task], from: usize, to: usize, seen: &mut [bool; BEADS]) -> bool {
        let before = tasks.get(from).into_iter().flat_map(|task| &task.waits_for);
        before.map(|bead| number(bead)).any(|next| {
            next == to || !std::mem::replace(&mut seen[next], true) && needs(tasks, next, to, seen)
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn each_bead_starts_once_after_its_prerequisites_and_a_stop_holds_back_only_dependents(
            tasks in graphs(),
            lands in vec(prop::bool::weighted(0.8), BEADS),
            endings in vec(any::<usize>(), BEADS),
            jobs in 1..5_usize,
        ) {
            let mut schedule = Schedule::new(&tasks);
            let mut started = [false; BEADS];
            let mut landed = [false; BEADS];
            let mut running = Vec::new();
            for ending in endings {
                while running.len() < jobs {
                    let ready = (0..tasks.len()).filter(|index| {
                        !started[*index] && tasks[*index].waits_for.iter().all(|bead| landed[number(bead)])
                    });
                    let next = schedule.take();
                    prop_assert_eq!(next, ready.min_by_key(|index| tasks[*index].priority));
                    let Some(index) = next else { break };
                    started[index] = true;
                    running.push(index);
                }
                if !running.is_empty() {
                    let index = running.remove(ending % running.len());
                    if lands[index] {
                        landed[index] = true;
                        schedule.landed(&name(index));
                        schedule.landed(&name(index));
                    }
                }
            }
            let needs = |from, to| needs(&tasks, from, to, &mut [false; BEADS]);
            let never_lands = |it: usize| it >= tasks.len() || !lands[it] || needs(it, it);
            for (index, started) in started.into_iter().enumerate().take(tasks.len()) {
                prop_assert_eq!(started, !(0..BEADS).any(|other| never_lands(other) && needs(index, other)));
            }
        }

        #[test]
        fn a_cycle_is_shown_exactly_when_there_is_one(tasks in graphs()) {
            let exists = (0..tasks.len()).any(|task| needs(&tasks, task, task, &mut [false; BEADS]));
            let shown = cycle(&tasks);
            prop_assert_eq!(shown.is_some(), exists);
            let path: Vec<usize> = shown.iter().flat_map(|cycle| cycle.split(" -> ")).map(number).collect();
            prop_assert_eq!(path.first(), path.last());
            prop_assert!(path.windows(2).all(|pair| tasks[pair[0]].waits_for.contains(&name(pair[1]))));
        }
    }
}
