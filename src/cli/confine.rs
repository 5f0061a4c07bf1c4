use std::ffi::OsString;
use std::process::Command;

use super::ui::Exit;
use crate::agent::confine::{self, Grants};
use crate::error::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    grants: Grants,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    confine::enter(&args.grants, command).map(|()| Exit::Error)
}
