//! The agent programs that `--agent` knows by name.

use super::adapter::Adapter;
use super::aider::Aider;
use super::claude::Claude;
use super::codex::Codex;
use super::copilot::Copilot;
use super::gemini::Gemini;
use super::opencode::Opencode;
use super::pi::Pi;
use super::qwen::Qwen;

pub const PRESETS: [&dyn Adapter; 8] =
    [&Claude, &Codex, &Gemini, &Aider, &Opencode, &Copilot, &Qwen, &Pi];

pub fn preset(agent: &str) -> Option<&'static dyn Adapter> {
    PRESETS.into_iter().find(|preset| preset.name().eq_ignore_ascii_case(agent.trim()))
}

pub fn preset_names() -> String {
    PRESETS.map(Adapter::name).join(", ")
}

/// The preset whose program a command starts with, as when it is written out with other flags.
pub(super) fn program_in(command: &str) -> Option<&'static dyn Adapter> {
    let program = shlex::Shlex::new(command).find(|word| !word.contains('='))?;
    preset(program.rsplit('/').next()?)
}

/// The same, if that program is all of the command. A script may do anything before and after it.
pub fn one_program(command: &str) -> Option<&'static dyn Adapter> {
    program_in(command).filter(|_| !command.trim().contains([';', '&', '|', '\n']))
}
