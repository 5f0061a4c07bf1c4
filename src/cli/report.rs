use super::ui::{Exit, Ui};
use crate::error::{Code, Result};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Args, _: &Ui) -> Result<Exit> {
    Err(Code::Usage.because("this command is not built yet").into())
}
