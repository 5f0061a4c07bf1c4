//! The store's table of contents: every kind of record, and every lock.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::digest::digest;

/// A type that is kept as JSON. It names its place in the table, so a record is always read as the
/// type that it was written as.
pub trait Stored: Serialize + DeserializeOwned {
    const RECORD: Record;
}

/// What it would cost to lose a record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keeping {
    /// It cannot be worked out again, so it is on the disk before its write returns.
    Durable,
    /// A power cut may lose the latest change.
    Plain,
    /// `clean` removes it once it is old.
    UntilOld,
    /// `clean` removes it.
    Cache,
}

macro_rules! records {
    ($($name:ident, $path:literal, $keeping:ident, $content:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Record {
            $(#[doc = $content] $name,)*
        }

        impl Record {
            /// Its path below the store. Each `*` stands for a part of the record's key.
            pub(super) fn pattern(self) -> &'static str {
                match self {
                    $(Self::$name => $path,)*
                }
            }

            pub(super) fn keeping(self) -> Keeping {
                match self {
                    $(Self::$name => Keeping::$keeping,)*
                }
            }
        }

        #[cfg(test)]
        const DESCRIBED: &[(Record, &str)] = &[$((Record::$name, $content),)*];
    };
}

records! {
    History, "history.jsonl", Durable, "A line for each verdict, error, landing, approval, skip and undo. Lines are only added";
    Bead, "beads/*.json", Durable, "A bead's landing, approvals, holds, failed criteria, last verdict and last refusal";
    Landing, "landings/*.json", Durable, "Each passing landing, by the bead's tip: its spec, and the target before and after";
    LeftOut, "left-out/*.json", Plain, "The files in a bead's worktree that its loop would not commit";
    Loan, "loans/*.json", Durable, "A worktree whose git is an agent's private one, with its real `.git` file";
    Journal, "landing-*.json", Durable, "A landing that is under way, with its stage";
    Ticket, "queue/*.json", Plain, "A merge that waits for its turn";
    Answer, "queue/*.answer", Plain, "What became of that merge in another caller's turn";
    SyncJournal, "sync-*.json", Durable, "A `sync` that is under way";
    Flakes, "flakes.json", Plain, "The last 100 tests seen to flake";
    ChosenHooks, "install.json", Durable, "The hooks that were chosen";
    Imports, "imports.json", Plain, "The source, title and digest of each spec that `spec import --all` stored";
    Outbox, "outbox/*.json", Plain, "A landing that `ralph.notify` has yet to be given";
    Draft, "drafts/*", Plain, "A spec edit that could not be stored";
    Replaced, "replaced/*", Plain, "Someone else's verification file that `verify --feature` replaced";
    Trash, "trash/*", UntilOld, "What `--cleanup` saved from one worktree";
    Logs, "runs/*", UntilOld, "The output of one verdict's commands";
    Verdict, "runs/*/verdict.json", UntilOld, "That verdict";

    LoopRun, "loop-runs/*.json", Durable, "A run of loops: its beads, options, budget and spending";
    PullRequest, "pulls/*.json", Durable, "An open pull request: its beads, what the forge has been told, and its rounds of feedback";
    Pause, "pauses/*.json", Plain, "Until when one agent's loops wait for a rate limit";
    Loop, "loops/*", UntilOld, "The folder of a bead's loop. `clean` removes it only once the bead has landed or lost its branch";
    LoopState, "loops/*/state.json", Durable, "Its settings, its progress and its ending";
    LoopInputs, "loops/*/terms.json", Durable, "The task and the criteria that it is judged by";
    Guidance, "loops/*/guidance.json", Durable, "What `loop tell` added";
    MadeBySetup, "loops/*/setup.json", Durable, "The files that `setup` wrote and git does not ignore";
    Iteration, "loops/*/iterations/*.json", Durable, "The record of one iteration";
    AgentOutput, "loops/*/iterations/*.out", Plain, "The first and last 2 MiB of the agent's stdout. Its stderr is beside it, as `.err`";
    LoopLog, "loops/*/log.jsonl", Plain, "What `loop log` shows: about 4 MiB of each run of the agent, and 65,536 characters of a message";
    Prompt, "loops/*/prompt.md", Plain, "The latest prompt";
    ReviewGit, "loops/*/review-git", Plain, "The private git of the reviewer's latest run";
    PrivateGit, "loops/*/git", Plain, "The private git of the agent's latest run";
    ShellPrefix, "loops/*/confine.sh", Plain, "The script that confines the commands of Claude Code";
    Clock, "loops/*/clock", Plain, "The running time, noted every second";
    Cancel, "loops/*/cancel", Plain, "A request to stop";

    Pass, "cache/*.json", Cache, "A command's pass on one tree";
    Suite, "cache/suite-*.json", Cache, "The suite's tests on one tree";
    Guard, "cache/guard-*.json", Cache, "The test guard's pass";
    Checks, "cache/checks-*.json", Cache, "That some beads change none of the target's checks";
    Proof, "cache/proof-*.json", Cache, "What a bead's criteria do without its work";
    Prepared, "cache/plan-*.json", Cache, "The merge that `verify` last worked out for a bead";
    BeadSearch, "cache/bead-search.json", Cache, "The last tree found not to name `RALPH_BEAD`";
    Copied, "cache/copied-*.json", Cache, "Where the target has copies of a landing's commits";
    Squashed, "cache/squashed-*.json", Cache, "Whether the target has a bead's work in other commits";
    Granted, "cache/granted-*.json", Cache, "What one hook has judged, for the next hook of the same git command";
    Conflicts, "cache/conflicts.json", Cache, "Where each open bead conflicts with the target";
    Rivals, "cache/conflicting-pairs.json", Cache, "Where open beads conflict with each other";

    Slot, "slot.json", Plain, "In a gate worktree's own git directory: what `setup` left there";
    Written, "written.json", Plain, "In the same place: the commit whose files were last written";
}

impl Record {
    /// The format that this release writes. `upgrade` reads the earlier ones.
    pub(super) fn version(self) -> u32 {
        match self {
            Self::Bead | Self::Journal | Self::LoopState => 2,
            _ => 1,
        }
    }
}

/// What a lock guards. Names that come from users are given as they are.
#[derive(Clone, Copy)]
pub enum Guarded<'a> {
    /// The records of all beads, between a read and its write.
    BeadRecords,
    /// The notes that hold the specs.
    Notes,
    Sync,
    SharedLandings,
    Flakes,
    Install,
    /// git's list of worktrees, and `info/exclude`.
    Worktrees,
    /// A gate worktree, by its number.
    Slot(usize),
    /// The turn to land on a branch.
    Turn(&'a str),
    /// Shared by the hooks that are judging an update of a branch.
    Verifying(&'a str),
    /// The journals of landings by plain git.
    GitJournals,
    /// Held by a merge that waits in the queue, by the id of its ticket.
    Ticket(&'a str),
    /// Held by the process that drives a bead's loop.
    Loop(&'a str),
    /// Held by the process that runs all the beads.
    Backlog,
    /// The records of runs of loops, between a read and its write.
    LoopRuns,
    /// The records of pull requests, and their branches.
    PullRequests,
    Guidance,
    Pauses,
    /// The user's commit hooks in the beads' worktrees, which share one stash.
    CommitHooks,
    Archon,
}

impl Guarded<'_> {
    pub(super) fn file_name(self) -> String {
        match self {
            Self::BeadRecords => "beads".into(),
            Self::Notes => "notes".into(),
            Self::Sync => "sync".into(),
            Self::SharedLandings => "shared-landings".into(),
            Self::Flakes => "flakes".into(),
            Self::Install => "install".into(),
            Self::Worktrees => "worktrees".into(),
            Self::Slot(number) => format!("slot-{number}"),
            Self::Turn(branch) => format!("land-{}", digest(branch)),
            Self::Verifying(branch) => format!("verifying-{}", digest(branch)),
            Self::GitJournals => "allowed".into(),
            Self::Ticket(id) => format!("queue-{id}"),
            Self::Loop(bead) => format!("loop-{}", digest(bead)),
            Self::Backlog => "backlog".into(),
            Self::LoopRuns => "loop-runs".into(),
            Self::PullRequests => "pull-requests".into(),
            Self::Guidance => "loop-guidance".into(),
            Self::Pauses => "loop-pauses".into(),
            Self::CommitHooks => "commit-hooks".into(),
            Self::Archon => "archon".into(),
        }
    }
}

/// The table in the docs.
#[cfg(test)]
pub fn table() -> String {
    let mut table = "| Path | Content | Kept |\n|---|---|---|\n".to_owned();
    for (record, content) in DESCRIBED {
        let kept = match record.keeping() {
            Keeping::Durable => "Synced",
            Keeping::Plain => "Yes",
            Keeping::UntilOld => "Until old",
            Keeping::Cache => "Until `clean`",
        };
        table += &format!("| `{}` | {content} | {kept} |\n", record.pattern());
    }
    table
}
