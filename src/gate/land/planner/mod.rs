//! Finding, in few runs, which beads of a batch can land together. Pure: beads are positions in
//! the batch, and the planner only asks questions and is told the answers.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

/// Which commands a run has.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Whole,
    /// The second and last run of a tree whose failure no bead explains.
    Again,
    /// Only what failed in the whole run of these members.
    Narrow(Vec<usize>),
}

/// A run on the target with `members` added in order. With none, that is the target itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    pub members: Vec<usize>,
    pub scope: Scope,
}

impl Run {
    pub fn new(members: &[usize], scope: &Scope) -> Self {
        Self { members: members.to_vec(), scope: scope.clone() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Trial {
    Passed,
    Failed {
        /// The beads with a failed criterion that is theirs alone.
        suspects: Vec<usize>,
        /// Whether only repository-wide criteria failed.
        repository_wide: bool,
    },
    /// The tree cannot be built, which says nothing about any bead.
    Impossible,
}

/// What the planner must know to go on.
#[derive(Debug, PartialEq)]
pub enum Question {
    /// Which of these beads are left, without each that does not merge with those kept before it?
    Mergeable(Vec<usize>),
    Trial(Run),
}

type Result<T> = std::result::Result<T, Question>;

/// Each run here failed, and its last member is the bead.
#[derive(Clone, Debug, PartialEq)]
pub enum LeftOut {
    FailsAlone(Run),
    TargetRed(Run),
    /// It passes alone, but fails with the run's other members, which land.
    Clash(Run),
    Conflict,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// A run of every command that passed.
    pub landing: Option<Run>,
    pub left_out: HashMap<usize, LeftOut>,
}

impl Plan {
    pub fn members(&self) -> &[usize] {
        self.landing.as_ref().map_or(&[], |run| &run.members)
    }
}

pub struct Planner {
    size: usize,
    mergeable: HashMap<Vec<usize>, Vec<usize>>,
    trials: HashMap<Run, Trial>,
}

impl Planner {
    pub fn new(size: usize) -> Self {
        Self { size, mergeable: HashMap::new(), trials: HashMap::new() }
    }

    pub fn tell_mergeable(&mut self, members: &[usize], kept: Vec<usize>) {
        self.mergeable.insert(members.to_vec(), kept);
    }

    pub fn tell_trial(&mut self, run: Run, trial: Trial) {
        self.trials.insert(run, trial);
    }

    /// The plan, or the next question. The search starts over each time, with the answers so far.
    pub fn next(&self) -> Result<Plan> {
        let mut search =
            Search { answers: self, passed: Vec::new(), is_red: false, plan: Plan::default() };
        let mut order: Vec<usize> = (0..self.size).collect();
        search.settle(&order)?;
        // A bead that fixed the target gives another chance to those that the red target held back.
        if search.is_red && search.plan.landing.is_some() {
            let is_held_back = |why: &LeftOut| matches!(why, LeftOut::TargetRed(_));
            order.retain(|bead| search.plan.left_out.get(bead).is_some_and(is_held_back));
            search.plan.left_out.retain(|_, why| !is_held_back(why));
            search.settle(&[search.plan.members(), &order].concat())?;
        }
        let landing: HashSet<usize> = search.plan.members().iter().copied().collect();
        for bead in (0..self.size).filter(|bead| !landing.contains(bead)) {
            search.plan.left_out.entry(bead).or_insert(LeftOut::Conflict);
        }
        Ok(search.plan)
    }
}

/// It knows only the answers that it has asked for: using a later one would change its questions.
struct Search<'a> {
    answers: &'a Planner,
    /// The runs of every command that passed.
    passed: Vec<Run>,
    /// Whether the target is known to fail by itself.
    is_red: bool,
    plan: Plan,
}

impl Search<'_> {
    fn trial(&mut self, run: &Run) -> Result<Trial> {
        let trial = self.answers.trials.get(run).ok_or_else(|| Question::Trial(run.clone()))?;
        if *trial == Trial::Passed && !matches!(run.scope, Scope::Narrow(_)) {
            self.passed.push(run.clone());
        }
        Ok(trial.clone())
    }

    fn fails(&mut self, members: &[usize], scope: &Scope) -> Result<bool> {
        Ok(matches!(self.trial(&Run::new(members, scope))?, Trial::Failed { .. }))
    }

    /// Leaves beads of `order` out until the rest pass.
    fn settle(&mut self, order: &[usize]) -> Result<()> {
        loop {
            let members = self.members(order)?;
            self.plan.landing = self.passed.iter().find(|run| run.members == members).cloned();
            if members.is_empty() || self.plan.landing.is_some() {
                self.plan.landing.take_if(|run| run.members.is_empty());
                return Ok(());
            }
            let suspects = match self.trial(&Run::new(&members, &Scope::Whole))? {
                Trial::Passed => continue,
                Trial::Failed { suspects, .. } => suspects,
                Trial::Impossible => return Ok(()),
            };
            // A lone bead's run is all the evidence there is, and a red target fails any narrow run.
            let is_narrow = members.len() > 1 && !self.is_red;
            let scope = if is_narrow { Scope::Narrow(members.clone()) } else { Scope::Whole };
            if self.search(&members, &suspects, &scope)?.is_some()
                && self.fails(&members, &Scope::Again)?
                && let Some(group) = self.search(&members, &suspects, &Scope::Whole)?
            {
                let culprit = group[group.len() - 1];
                self.plan.left_out.insert(culprit, LeftOut::Clash(Run::new(&group, &Scope::Whole)));
            }
        }
    }

    /// The beads to try now. What one conflicted or clashed with may have been left out since.
    fn members(&mut self, order: &[usize]) -> Result<Vec<usize>> {
        loop {
            let left_out = &mut self.plan.left_out;
            let all: Vec<usize> =
                order.iter().copied().filter(|bead| !left_out.contains_key(bead)).collect();
            let members = self.answers.mergeable.get(&all).ok_or(Question::Mergeable(all))?;
            let is_free = |bead: &&usize| {
                matches!(left_out.get(bead), Some(LeftOut::Clash(run))
                    if run.members.iter().any(|other| other != *bead && !members.contains(other)))
            };
            match order.iter().find(is_free) {
                Some(bead) => left_out.remove(bead),
                None => return Ok(members.clone()),
            };
        }
    }

    /// Leaves out the beads that a run shows to be at fault. If there are none, it returns the
    /// smallest group that seems to fail.
    fn search(
        &mut self,
        members: &[usize],
        suspects: &[usize],
        scope: &Scope,
    ) -> Result<Option<Vec<usize>>> {
        let prefixes = self.passed.iter().filter(|run| members.starts_with(&run.members));
        let good = prefixes.map(|run| run.members.len()).max().unwrap_or(0);
        let mut is_found = false;
        for suspect in suspects.iter().filter(|suspect| members[good..].contains(suspect)) {
            is_found |= self.leave_out_if_it_fails_alone(*suspect, scope, good > 0)?;
        }
        if is_found {
            return Ok(None);
        }
        // On a red target nearly every run fails, so halving would only add runs.
        let bad = match self.is_red && good == 0 && self.fails(&members[..1], scope)? {
            true => 1,
            false => members.len(),
        };
        let good = if self.is_red && bad > 1 { good.max(1) } else { good };
        let length = self.first_failing(good, bad, scope, |n| members[..n].to_vec())?;
        let before = &members[..length - 1];
        let culprit = members[length - 1];
        if self.leave_out_if_it_fails_alone(culprit, scope, !before.is_empty())? {
            return Ok(None);
        }
        let with_first = |n: usize| [&before[..n], &[culprit]].concat();
        let group = with_first(self.first_failing(0, before.len(), scope, with_first)?);
        // The run that began the search may have been a flake, so it is no evidence by itself.
        if let [.., partner, _] = group[..]
            && [partner, culprit] != members
            && self.fails(&[partner, culprit], scope)?
        {
            self.plan
                .left_out
                .insert(culprit, LeftOut::Clash(Run::new(&[partner, culprit], scope)));
            return Ok(None);
        }
        Ok(Some(group))
    }

    /// The least `n` in `good + 1..=bad` for which `members(n)` fails, given that `bad` does.
    fn first_failing(
        &mut self,
        mut good: usize,
        mut bad: usize,
        scope: &Scope,
        members: impl Fn(usize) -> Vec<usize>,
    ) -> Result<usize> {
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            if self.fails(&members(middle), scope)? { bad = middle } else { good = middle }
        }
        Ok(bad)
    }

    /// Once the beads before it have passed, a red target is no excuse, and not worth a run.
    fn leave_out_if_it_fails_alone(
        &mut self,
        bead: usize,
        scope: &Scope,
        others_passed: bool,
    ) -> Result<bool> {
        let run = Run::new(&[bead], scope);
        let Trial::Failed { repository_wide, .. } = self.trial(&run)? else { return Ok(false) };
        let why = if repository_wide && !others_passed && self.fails(&[], scope)? {
            // Tests that need others to run before them fail in every narrow run.
            if !self.fails(&[], &Scope::Whole)? {
                return Ok(false);
            }
            self.is_red = true;
            LeftOut::TargetRed(run)
        } else {
            LeftOut::FailsAlone(run)
        };
        self.plan.left_out.insert(bead, why);
        Ok(true)
    }
}
