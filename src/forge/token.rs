//! Finding the user's token. It is never logged or stored.

use std::process::Command;
use std::time::Duration;

use anyhow::bail;

use super::address::{Address, Kind};
use crate::error::{Code, Result};
use crate::run::{Exit, Supervised};

pub struct Token {
    pub secret: String,
    /// Where it came from, for messages.
    pub source: &'static str,
}

pub fn find(address: &Address) -> Result<Token> {
    let (variables, hint): (&[&str], &str) = match address.kind {
        Kind::Gitea => (&["GITEA_TOKEN"], "set GITEA_TOKEN"),
        Kind::GitHub if address.api.ends_with("/v3") => (
            &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"],
            "set GH_TOKEN, or run `gh auth login`",
        ),
        Kind::GitHub => (&["GH_TOKEN", "GITHUB_TOKEN"], "set GH_TOKEN, or run `gh auth login`"),
    };
    let token = |source, secret: String| {
        Some(Token { secret: secret.trim().to_owned(), source }).filter(|it| !it.secret.is_empty())
    };
    let found = variables.iter().find_map(|name| token(name, std::env::var(name).ok()?));
    match found.or_else(|| token("`gh auth token`", ask_gh(address)?)) {
        Some(token) if token.secret.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(token),
        Some(Token { source, .. }) => bail!(
            Code::ForgeFailed
                .because(format!("the token from {source} has spaces or other odd characters"))
                .hint("copy it again")
        ),
        None => {
            bail!(
                Code::ForgeFailed
                    .because(format!("there is no token for {}", address.host))
                    .hint(hint)
            )
        }
    }
}

fn ask_gh(address: &Address) -> Option<String> {
    let mut command =
        Command::new(which::which("gh").ok().filter(|_| address.kind == Kind::GitHub)?);
    command.args(["auth", "token", "--hostname", &address.host]);
    let mut output = Vec::new();
    let gh = Supervised {
        stderr: Some(tempfile::tempfile().ok()?.into()),
        ..Supervised::new(command, Duration::from_secs(30))
    };
    let exit = gh.run(&mut |chunk| {
        output.extend_from_slice(chunk);
        Ok(())
    });
    String::from_utf8(output).ok().filter(|_| exit.is_ok_and(|exit| exit == Exit::Code(0)))
}
