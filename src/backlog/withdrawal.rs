//! Whether a task that was imported is still to be built, by what its backlog says now. Pure.

use std::collections::{HashMap, HashSet};

use super::task::{Contents, State, Task, shown};

#[derive(Clone, Debug, PartialEq)]
pub enum Withdrawal {
    Closed,
    Gone,
    /// It is gone from a checklist that has a new item, which may be this one in other words.
    Replaced,
    /// An import would leave it out for this reason, and would go on with the items after it.
    Skipped(String),
    /// An import would leave it out for this reason, with all that waits for it.
    OnHold(String),
}

impl Withdrawal {
    /// Whether the beads that wait for it go on.
    pub fn frees_others(&self) -> bool {
        matches!(self, Self::Closed | Self::Gone | Self::Skipped(_))
    }

    /// Follows the bead's name in a message.
    pub fn words(&self) -> String {
        match self {
            Self::Closed => "is closed in its backlog".into(),
            Self::Gone => "is gone from its backlog".into(),
            Self::Replaced => {
                "is gone from its backlog (if it was reworded, import that again)".into()
            }
            Self::Skipped(why) | Self::OnHold(why) => {
                format!("is left out of its backlog ({why})")
            }
        }
    }
}

/// `None` if the task of this name is to be built. `has_bead` says whether a task was ever imported.
pub fn of(contents: &Contents, name: &str, has_bead: &dyn Fn(&str) -> bool) -> Option<Withdrawal> {
    let tasks = &contents.tasks;
    let open = || tasks.iter().filter(|task| task.state == State::Open);
    let by_name: HashMap<&str, &Task> = tasks.iter().map(|task| (&*task.bead, task)).collect();
    let Some(task) = by_name.get(name) else {
        let is_replaced = contents.is_checklist && open().any(|task| !has_bead(&task.bead));
        return Some(if is_replaced { Withdrawal::Replaced } else { Withdrawal::Gone });
    };
    match &task.state {
        State::Finished => Some(Withdrawal::Closed),
        State::OnHold(why) => {
            let is_awaited = open().any(|other| other.after.contains(&task.bead));
            Some(if contents.is_checklist && !is_awaited {
                Withdrawal::Skipped(why.clone())
            } else {
                Withdrawal::OnHold(why.clone())
            })
        }
        State::Open => {
            // A prerequisite that has a bead is looked up at its own turn.
            let mut pending: Vec<&String> = task.after.iter().collect();
            let mut seen = HashSet::new();
            while let Some(name) = pending.pop() {
                let Some(needed) = by_name.get(name.as_str()) else { continue };
                match needed.state {
                    _ if has_bead(name) || !seen.insert(name) => {}
                    State::Finished => {}
                    State::Open => pending.extend(&needed.after),
                    State::OnHold(_) => {
                        let why = format!("it waits for {}, which is left out", shown(name));
                        return Some(Withdrawal::OnHold(why));
                    }
                }
            }
            None
        }
    }
}
