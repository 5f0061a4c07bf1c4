//! What a confined command may do, and the command line that holds it to that.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use crate::error::Result;
use crate::run;
use crate::text::quote;

#[derive(Clone, Default, clap::Args)]
pub struct Grants {
    /// Files, and folders with all that is below them
    #[arg(long = "write")]
    pub writable: Vec<PathBuf>,
    /// A folder below which folders may be made and removed, though no file may be written
    #[arg(long)]
    pub folders: Option<PathBuf>,
    /// Let it signal processes that it did not start
    #[arg(long)]
    pub signals: bool,
}

impl Grants {
    /// The words to put before a command, after the path of this program.
    fn arguments(&self) -> Vec<OsString> {
        let mut words: Vec<OsString> = vec!["confine".into()];
        for path in &self.writable {
            words.extend(["--write".into(), path.into()]);
        }
        if let Some(path) = &self.folders {
            words.extend(["--folders".into(), path.into()]);
        }
        if self.signals {
            words.push("--signals".into());
        }
        words.push("--".into());
        words
    }

    pub fn around(&self, command: &Command) -> Result<Command> {
        let mut words = vec![run::own_program()?.into_os_string()];
        words.extend(self.arguments());
        Ok(run::started_by(command, &words.iter().map(OsString::as_os_str).collect::<Vec<_>>()))
    }

    /// A script that runs its one argument, a command line, confined. `inner` is a program that the
    /// user has chosen to run such lines.
    pub fn script(&self, inner: Option<&str>) -> Result<String> {
        let mut words = vec![std::env::current_exe()?.into_os_string()];
        words.extend(self.arguments());
        let words: Vec<String> =
            words.iter().map(|word| quote(&word.to_string_lossy()).into_owned()).collect();
        Ok(format!(
            "#!/bin/sh\nshell=${{CLAUDE_CODE_SHELL:-$SHELL}}\ncase $shell in *bash | *zsh) ;; *) shell=bash ;; esac\nexec {} {} \"$1\"\n",
            words.join(" "),
            inner.unwrap_or("\"$shell\" -c")
        ))
    }
}
