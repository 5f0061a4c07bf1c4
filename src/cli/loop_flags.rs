//! The options that `run`, `loop start` and `loop resume` share.

use std::path::PathBuf;
use std::time::Duration;

use crate::gate::land::combine::Strategy;
use crate::loops::Options;
use crate::loops::state::settings::MAX_ITERATIONS;
use crate::spec;

#[derive(clap::Args)]
pub struct StartFlags {
    /// The task [default: the text of the bead's spec]
    #[arg(long, value_name = "TEXT", conflicts_with = "prompt_file", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Read the task from a file
    #[arg(long, value_name = "FILE")]
    prompt_file: Option<PathBuf>,
    /// The prompt template [default: .ralph/prompts/template.md, else the built-in one]
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// The text that the agent puts in a promise tag when it is done
    #[arg(long, value_name = "TEXT")]
    completion_promise: Option<String>,
    /// Stop after this many iterations [default: as the config or the spec says, else 50]
    #[arg(long, value_name = "N", value_parser = iterations())]
    max_iterations: Option<u32>,
    #[command(flatten)]
    run: RunFlags,
}

impl StartFlags {
    pub fn options(&self) -> Options {
        Options {
            prompt: self.prompt.clone(),
            prompt_file: self.prompt_file.clone(),
            template: self.template.clone(),
            promise: self.completion_promise.clone(),
            max_iterations: self.max_iterations,
            ..self.run.options()
        }
    }
}

#[derive(clap::Args)]
pub struct RunFlags {
    /// Take every planned or open bead, each once its prerequisites have landed
    #[arg(long)]
    all: bool,
    /// A shell command, or claude, codex, gemini, aider, opencode, copilot, qwen or pi [default: git config ralph.agent]
    #[arg(long, value_name = "COMMAND|PRESET")]
    agent: Option<String>,
    /// The model that a preset is to use
    #[arg(long, value_name = "NAME", value_parser = name)]
    model: Option<String>,
    /// Who judges what commands cannot; none leaves that to you [default: git config ralph.reviewer, else the agent]
    #[arg(long, value_name = "COMMAND|PRESET")]
    reviewer: Option<String>,
    /// Hold each finished bead until you have seen it
    #[arg(long)]
    hold: bool,
    /// Let a preset run any command, not only the criteria, and trust the folder
    #[arg(long)]
    allow_shell: bool,
    /// Land each finished bead through the gate
    #[arg(long)]
    merge: bool,
    /// Land each bead as one commit
    #[arg(long, conflicts_with = "rebase")]
    squash: bool,
    /// Land each bead by replaying its commits on the target
    #[arg(long)]
    rebase: bool,
    /// Land each bead, and remove its branch and its worktree
    #[arg(long)]
    cleanup: bool,
    /// Land each bead on the target's upstream first
    #[arg(long)]
    push: bool,
    /// Deliver each finished bead by pull request, and leave the target here as it is
    #[arg(long, conflicts_with_all = ["push", "rebase"])]
    pr: bool,
    /// How many loops run at once [default: 4]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    jobs: Option<u8>,
    /// The most that all agents together may cost; none starts that it might not cover
    #[arg(long, value_name = "USD", value_parser = amount)]
    budget: Option<f64>,
    /// The same in tokens, for a program that reports no cost
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    budget_tokens: Option<u64>,
    /// Stop when a loop has run this long in all, such as 90m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    max_time: Option<Duration>,
    /// Stop when a loop's agent has reported this many dollars in all
    #[arg(long, value_name = "USD", value_parser = amount)]
    max_cost: Option<f64>,
    /// The longest that one run of the agent, a hook or a signer may take [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// The first wait after an outage, or a rate limit with no reset time; later ones double [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    rate_limit_wait: Option<Duration>,
    /// The Archon server, if the config names a project [default: `ARCHON_URL`]
    #[arg(long, value_name = "URL")]
    archon_url: Option<String>,
}

pub fn iterations() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=i64::from(MAX_ITERATIONS))
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    spec::parse_duration(text).ok_or("give a time such as 300, 90s, 5m or 2h")
}

fn name(text: &str) -> Result<String, &'static str> {
    spec::is_plain_name(text).then(|| text.to_owned()).ok_or("give a name of one word")
}

fn amount(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().ok();
    amount.filter(|usd| usd.is_finite() && *usd > 0.0).ok_or("give an amount such as 5 or 2.50")
}

impl RunFlags {
    pub fn options(&self) -> Options {
        Options {
            agent: self.agent.clone(),
            allow_shell: self.allow_shell,
            model: self.model.clone(),
            reviewer: self.reviewer.clone(),
            hold: self.hold,
            merge: self.merge || self.squash || self.rebase || self.cleanup || self.push || self.pr,
            all: self.all,
            strategy: (self.squash.then_some(Strategy::Squash))
                .or(self.rebase.then_some(Strategy::Rebase)),
            cleanup: self.cleanup,
            push: self.push,
            pr: self.pr,
            jobs: self.jobs.map(usize::from),
            budget: self.budget,
            budget_tokens: self.budget_tokens,
            max_time: self.max_time,
            max_cost: self.max_cost,
            timeout: self.timeout,
            rate_limit_wait: self.rate_limit_wait,
            archon_url: self.archon_url.clone(),
            ..Options::default()
        }
    }
}
