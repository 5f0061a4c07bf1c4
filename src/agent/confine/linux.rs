//! Landlock.

use std::os::unix::process::CommandExt;
use std::process::Command;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    Scope, path_beneath_rules,
};

use super::grants::Grants;
use crate::error::{Code, Result};

/// The next version's one new right is that to connect to a socket, which stays open like the network.
const NEWEST: ABI = ABI::V8;

/// Becomes the command, confined. It returns only with an error.
pub fn enter(grants: &Grants, mut command: Command) -> Result<()> {
    restrict(grants).map_err(|error| {
        Code::NotConfined
            .because(format!("Landlock, of Linux 5.19 or later, cannot be used: {error}"))
    })?;
    let error = command.exec();
    Err(Code::Usage
        .because(format!("cannot start {}: {error}", command.get_program().display()))
        .into())
}

fn restrict(grants: &Grants) -> Result<(), RulesetError> {
    let writes = AccessFs::from_write(NEWEST);
    // With the rights of version 1 alone, no file could be moved to another folder.
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(ABI::V2))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(writes)?;
    if !grants.signals {
        ruleset = ruleset.scope(Scope::Signal)?;
    }
    ruleset
        .create()?
        .add_rules(path_beneath_rules(&grants.writable, writes))?
        .add_rules(path_beneath_rules(&grants.folders, AccessFs::MakeDir | AccessFs::RemoveDir))?
        .restrict_self()
        .map(drop)
}
