//! An agent writes only where it must.

use super::{FINISHED, PROMISE};
use crate::lab::{Lab, quote};

/// It leaves no traces, since it may write none in the home folder.
fn start(lab: &Lab, agent: &str) -> String {
    lab.task("a", FINISHED);
    format!(
        "git ralph loop start a --max-iterations 1 --agent {}",
        quote(&format!("{agent}; {PROMISE}"))
    )
}

#[test]
fn the_users_files_and_repository_are_out_of_reach() {
    let Some(lab) = Lab::confined() else { return };
    lab.ok("mkdir ~/notes; echo mine > ~/notes/todo; echo edit > base.txt");
    let writes = [
        "echo theirs > ~/repo/base.txt",
        "truncate -s0 ~/repo/notes.txt",
        "rm -r ~/notes",
        "mv ~/notes ~/moved",
        "mkdir ~/new",
        "echo x >> ~/.gitconfig",
        "git -C ~/repo commit -qam stray",
        "touch ~/repo/.git/objects/stray",
        "ln -s ~/notes/todo link; echo x > link",
    ];
    let tries =
        writes.map(|write| format!("sh -c {} 2>/dev/null && echo {}", quote(write), quote(write)));
    let agent = format!(
        "{{ {}; }} > succeeded; rm link; mkdir -p d ~/.cache/tool; touch d/finished ~/.cache/tool/x $(mktemp -u) && mv d/finished . && git add -A && git commit -qm own && git stash",
        tries.join("; ")
    );
    lab.ok(&start(&lab, &format!("set -o pipefail; {agent} || rm finished")));
    assert_eq!(lab.out("git show ralph/a:succeeded"), "");
    assert_eq!(
        lab.out("cat base.txt notes.txt ~/notes/todo; ls ~/.cache/tool"),
        "edit\nnotes\nmine\nx"
    );
}

#[test]
fn a_denial_is_named_with_the_setting_that_lifts_it() {
    let Some(lab) = Lab::confined() else { return };
    let command = start(&lab, "touch other; mkdir -p ~/.tool/data && touch finished");
    lab.sh(&command).exits(5).says("the agent could not write to");
    lab.ok("git cat-file -e ralph/a:other");
    let reason = lab.ok("git ralph summary --format json").json()["needs_you"][0]["reason"].clone();
    lab.ok(reason.as_str().unwrap().split('`').nth(1).unwrap());
    lab.ok(&command).never_says("could not write");
    lab.ok("git ralph install; git ralph doctor")
        .says("/.tool")
        .never_says("can write to this repository");
    lab.ok("git config --add ralph.writable '~'; git ralph doctor")
        .says("can write to this repository");
}

#[test]
fn it_is_off_by_a_setting_or_behind_a_runner() {
    for setting in ["ralph.confine false", "ralph.agentRunner env"] {
        let Some(lab) = Lab::confined() else { return };
        lab.ok(&format!("git config {setting}"));
        lab.ok(&start(&lab, "touch ~/outside && touch finished"));
    }
}

#[test]
fn of_claude_code_only_the_commands_are_confined() {
    let Some(lab) = Lab::confined() else { return };
    lab.script("../bin/claude", &format!(
        "touch ~/own-file; \"$CLAUDE_CODE_SHELL_PREFIX\" 'touch ~/outside; touch finished'; {PROMISE}"
    ));
    lab.task("a", FINISHED);
    lab.ok("git ralph loop start a --agent claude; test -e ~/own-file; test ! -e ~/outside");

    // A script is confined whole, but the program can still take its lock.
    lab.script("../bin/wrapper", &format!(
        "mkdir ~/.claude.lock && rmdir ~/.claude.lock && ! touch ~/outside && touch wrapped; {PROMISE}"
    ));
    lab.ok("git ralph loop start a --agent wrapper; git cat-file -e ralph/a:wrapped");
}

/// Landlock stacks sixteen deep, so below that many layers it is as good as absent.
#[cfg(target_os = "linux")]
#[test]
fn without_confinement_no_agent_starts_and_the_demo_says_what_it_leaves_out() {
    let Some(lab) = Lab::confined() else { return };
    let without = |command: &str| {
        let layers = "git-ralph confine --signals --write / -- ";
        let deepest = format!(
            "prefix=; while $prefix {layers} true 2>/dev/null; do prefix=\"$prefix {layers}\"; done"
        );
        lab.sh(&format!("{deepest}; $prefix {command}"))
    };
    let command = start(&lab, "touch finished");
    without(&command).exits(2).says("ralph.agentRunner").says("ralph.confine false");
    lab.ok("test ! -e .worktrees");
    without("git ralph init --no-check").says("no loop can start");
    without("git ralph doctor").says("no loop can start");
    without("git ralph demo").exits(0).says("cannot confine agents");
    lab.ok("git config ralph.confine false");
    without(&command).exits(0);
}
