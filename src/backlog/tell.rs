//! Telling the tracker of refusals and landings. Its failure changes nothing.

use super::bd;
use super::issue::COMMENT_PREFIX;
use crate::error::Failure;
use crate::git::Repo;
use crate::model::{BeadId, Observer, Oid, Verdict};
use crate::spec::Config;

fn tell(repo: &Repo, bead: &BeadId, args: &[&str], observer: &dyn Observer) {
    if let Err(error) = bd::exact_issue(repo, bead).and_then(|_| bd::bd(repo, args)) {
        observer.warn(&format!("the tracker was not told: {}", Failure::of(&error)));
    }
}

pub fn refusal(
    repo: &Repo,
    config: &Config,
    bead: &BeadId,
    why: &str,
    verdict: Option<&Verdict>,
    observer: &dyn Observer,
) {
    if config.comment_on_refusal {
        let failures = verdict.into_iter().flat_map(Verdict::blocking).take(20);
        let text = failures.fold(format!("{COMMENT_PREFIX} refused {why}"), |text, result| {
            format!("{text}\n- {}: {}", result.name, result.output)
        });
        tell(repo, bead, &["comments", "add", bead, &text], observer);
    }
}

pub fn landing(repo: &Repo, bead: &BeadId, target: &str, commit: &Oid, observer: &dyn Observer) {
    let reason = format!("Landed on {target} at {commit}");
    // `bd` refuses while an epic that blocks the issue is open, even if all of that has landed.
    tell(repo, bead, &["close", bead, "--force", "--reason", &reason], observer);
}
