//! Spec Kit checklists and PRP plans. A finished plan says that the agent is done, but the
//! criteria must still pass. Pure.

mod document;
mod prp;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::markdown::{Kind, item};
use crate::model::{CriterionResult, Status};
use crate::spec::{Criterion, Severity};
use crate::text;
use document::Document;

/// The type of the criteria that stand for a PRP task's validation.
pub const TASK_KIND: &str = "prp task";
const MAX_TASKS: usize = 1000;
const SHOWN: usize = 20;

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub done: usize,
    pub total: usize,
}

impl Tally {
    pub fn percent(self) -> usize {
        (self.done * 100).checked_div(self.total).unwrap_or(0)
    }
}

/// How far a Spec Kit checklist or a PRP plan has come.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct PlanProgress {
    pub path: String,
    #[serde(flatten)]
    pub tally: Tally,
    /// The first few items that are not done.
    pub open: Vec<String>,
}

/// The plans as they were at the start, so that deleting an item does not count as doing it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Plans {
    pub checklist: Option<Checklist>,
    pub prp: Option<Prp>,
}

/// A Spec Kit checklist, which the agent ticks and we only read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checklist(PlanProgress);

#[derive(Clone, Serialize, Deserialize)]
pub struct Prp {
    pub path: String,
    tasks: Vec<prp::Task>,
    /// Only right after reading.
    #[serde(skip)]
    unread: Vec<String>,
}

fn progress(path: &str, items: impl Iterator<Item = (String, bool)>) -> PlanProgress {
    let (done, open): (Vec<_>, Vec<_>) = items.partition(|(_, done)| *done);
    PlanProgress {
        path: path.to_owned(),
        tally: Tally { done: done.len(), total: done.len() + open.len() },
        open: open.iter().take(SHOWN).map(|(item, _)| text::cut(item, 200)).collect(),
    }
}

/// The text of a line such as `- [x] Do this`, and whether it is ticked.
fn checkbox((kind, line): &(Kind, String)) -> Option<(String, bool)> {
    let (mark, text) = item(line)?.strip_prefix('[')?.split_once(']')?;
    // `- [x](url)` is a link.
    let is_box = matches!(mark.trim(), "x" | "X" | "") && !text.starts_with('(');
    (*kind == Kind::Prose && is_box).then(|| (text.trim().to_owned(), !mark.trim().is_empty()))
}

impl Plans {
    pub fn at_start(&self) -> Vec<PlanProgress> {
        let prp = self.prp.as_ref().map(|prp| prp.progress_by(|task| task.marked));
        self.checklist.iter().map(|checklist| checklist.0.clone()).chain(prp).collect()
    }
}

impl Checklist {
    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self, &'static str> {
        let start = Self::count(path, bytes);
        if start.tally.total == 0 {
            return Err("has no items such as `- [ ] T001 Do this`");
        }
        Ok(Self(start))
    }

    fn count(path: &str, bytes: &[u8]) -> PlanProgress {
        progress(path, Document::read(bytes).scan().iter().filter_map(checkbox))
    }

    pub fn path(&self) -> &str {
        &self.0.path
    }

    pub fn progress(&self, bytes: &[u8]) -> PlanProgress {
        let mut now = Self::count(self.path(), bytes);
        if let Some(lost @ 1..) = self.0.tally.total.checked_sub(now.tally.total) {
            now.tally.total += lost;
            now.open.push(format!("Put back what was removed: {}", text::count(lost, "item")));
        }
        now
    }
}

impl Prp {
    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self, &'static str> {
        let document = Document::read(bytes);
        let tasks = prp::tasks(&document);
        let unread = prp::unread_headings(&document);
        match tasks.len() {
            0 => Err("has no headings such as `### Task 1: Do this`"),
            1..=MAX_TASKS => Ok(Self { path: path.to_owned(), tasks, unread }),
            _ => Err("has more than the limit of 1,000 tasks"),
        }
    }

    /// What in the plan could not be read.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let unchecked = self.tasks.iter().filter(|task| task.labelled && task.validation.is_none());
        let unchecked: Vec<String> = unchecked.map(|task| task.id.clone()).collect();
        let of_validations = (!unchecked.is_empty()).then(|| {
            format!(
                "the validation of {} has no command in backticks, so the agent's mark is believed",
                text::some_of(&unchecked)
            )
        });
        let of_heading = |heading: &String| {
            format!(
                "\"{}\" in {} is not read as a task; write it as `### Task 1: Title`",
                text::cut(&text::one_line(heading), 80),
                self.path
            )
        };
        of_validations.into_iter().chain(self.unread.iter().take(SHOWN).map(of_heading))
    }

    /// Optional, because a task that is still open must not fail the bead by itself.
    pub fn validations(&self) -> impl Iterator<Item = Criterion> {
        self.tasks.iter().filter(|task| task.validation.is_some()).map(|task| Criterion {
            name: task.id.clone(),
            severity: Severity::Optional,
            ..Criterion::new(TASK_KIND, task.validation.clone())
        })
    }

    fn progress_by(&self, is_done: impl Fn(&prp::Task) -> bool) -> PlanProgress {
        let item = |task: &prp::Task| (format!("{}: {}", task.id, task.title), is_done(task));
        progress(&self.path, self.tasks.iter().map(item))
    }

    /// A task is done if its validation passed or, lacking one, if the plan marks it.
    pub fn progress(&self, bytes: &[u8], results: &[CriterionResult]) -> PlanProgress {
        let now = prp::tasks(&Document::read(bytes));
        self.progress_by(|task| {
            passed(results, task)
                .unwrap_or_else(|| now.iter().any(|other| other.id == task.id && other.marked))
        })
    }

    /// The plan with each task marked or unmarked to match its validation; `None` if unchanged.
    pub fn marked(
        bytes: &[u8],
        results: &[CriterionResult],
        iteration: u32,
        commit: &str,
    ) -> Option<Vec<u8>> {
        let mut document = Document::read(bytes);
        for task in prp::tasks(&document).iter().rev() {
            match passed(results, task) {
                Some(true) if !task.marked => task.mark(&mut document, iteration, commit),
                Some(false) if task.marked => task.unmark(&mut document),
                _ => {}
            }
        }
        Some(document.write()).filter(|edited| edited != bytes)
    }
}

fn passed(results: &[CriterionResult], task: &prp::Task) -> Option<bool> {
    let result = results.iter().find(|result| result.name == task.id)?;
    Some(result.status == Status::Passed)
}
