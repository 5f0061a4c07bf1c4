//! Asking a person at a terminal: a page to read, one key, or a line.

use std::io::{IsTerminal, Write};
use std::process::{Command, Stdio};

use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex};

use super::{err, out};
use crate::error::Result;
use crate::git::Repo;

const CTRL_C: u8 = 3;
const CTRL_D: u8 = 4;

pub fn is_there() -> bool {
    std::io::stdin().is_terminal() && std::io::stdout().is_terminal()
}

/// Shows text in git's pager, with the settings that git would give it.
pub fn page(text: &str) -> Result<()> {
    let mut pager = Command::new("sh");
    pager.args(["-c", &Repo::pager()?]).stdin(Stdio::piped());
    pager.envs(
        [("LESS", "FRX"), ("LV", "-c")]
            .into_iter()
            .filter(|(name, _)| std::env::var_os(name).is_none()),
    );
    let mut pager = pager.spawn()?;
    let has_colour =
        anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never;
    let shown =
        if has_colour { text.to_owned() } else { anstream::adapter::strip_str(text).to_string() };
    // The reader may quit before the end.
    pager.stdin.take().map(|mut input| input.write_all(shown.as_bytes()));
    if pager.wait()?.code() == Some(crate::model::COMMAND_NOT_FOUND) {
        out(text);
    }
    Ok(())
}

/// Waits for one of `keys`. `None` for Ctrl-C and the end of the input.
pub fn key(question: &str, keys: &str) -> Result<Option<char>> {
    let input = std::io::stdin();
    let usual = termios::tcgetattr(&input)?;
    let mut direct = usual.clone();
    direct.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG;
    direct.special_codes[SpecialCodeIndex::VMIN] = 1;
    termios::tcsetattr(&input, OptionalActions::Now, &direct)?;
    err(question);
    let pressed = loop {
        let mut byte = [0];
        match rustix::io::read(&input, &mut byte).map(|read| (read, byte[0].to_ascii_lowercase())) {
            Ok((0, _) | (_, CTRL_C | CTRL_D)) | Err(_) => break None,
            Ok((_, byte)) if keys.contains(char::from(byte)) => break Some(char::from(byte)),
            Ok(_) => {}
        }
    };
    termios::tcsetattr(&input, OptionalActions::Now, &usual)?;
    err(&format!("{}\n", pressed.unwrap_or(' ')));
    Ok(pressed)
}

pub fn line(question: &str) -> String {
    err(question);
    std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default().trim().to_owned()
}

/// Asks a person; `None` if there is no terminal to ask on.
pub fn confirm(question: &str) -> Option<bool> {
    if !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
        return None;
    }
    let answer = line(&format!("{question} [y/N] "));
    Some(matches!(answer.to_lowercase().as_str(), "y" | "yes"))
}
