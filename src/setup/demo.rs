//! A tour in a throwaway repository, with this very binary, real git and real hooks.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::bail;

use crate::agent::confine;
use crate::error::{Code, Result};
use crate::run::{self, Exit, Supervised};
use crate::text;

pub enum Line<'a> {
    Heading(&'a str),
    Command(&'a str),
    Output(&'a str),
}

enum Step {
    Say(&'static str),
    /// Stagecraft, not shown.
    Quietly(&'static str),
    Succeeds(&'static str),
    /// It exits with another code than 0.
    Refused(&'static str),
}

use Step::{Quietly, Refused, Say, Succeeds};

const TOUR: &[Step] = &[
    Quietly(
        "git init -q -b main && git config user.name demo && git config user.email demo@example.invalid",
    ),
    Quietly(
        "echo 'echo Hello' > greet.sh && echo 'Hello, World' > expected && git add . && git commit -qm 'Add the greeter'",
    ),
    Say("Install the hooks, and start a bead with one acceptance criterion."),
    Succeeds("git ralph install"),
    Succeeds("git ralph start beads-123"),
    Succeeds("git ralph spec add beads-123 'sh greet.sh World | diff expected -'"),
    Say("The work is committed with a bug in it, and the gate refuses it."),
    Quietly(
        "cd .worktrees/ralph-beads-123 && echo 'echo \"Hello $1\"' > greet.sh && git commit -qam 'Greet by name'",
    ),
    Refused("git ralph merge beads-123"),
    Say("Plain git is refused too, even for a fast-forward."),
    Refused("git merge --ff-only ralph/beads-123"),
    Say("With the bug fixed, the bead lands."),
    Quietly(
        "cd .worktrees/ralph-beads-123 && echo 'echo \"Hello, $1\"' > greet.sh && git commit -qam 'Add the comma'",
    ),
    Succeeds("git ralph merge --cleanup beads-123"),
    Succeeds("git log --oneline"),
    Say("Now a small backlog: five specs, one of which depends on two others."),
    Quietly(STAGE_BACKLOG),
    Succeeds("git ralph status"),
    Say("Agents work through it. Here the agent and the reviewer are a short script, not a model."),
    Refused("git ralph run > ~/log 2>&1"),
    Succeeds("grep LANDED: ~/log"),
    Say("An early promise and a conflict went back to the agent. Two beads need you."),
    Succeeds("git ralph summary"),
    Say(
        "One is held, since the reviewer is unsure. On a terminal, `review` takes your decision as one key.",
    ),
    Succeeds("git ralph review"),
    Succeeds(
        "git ralph approve polite --yes && git ralph merge --squash --cleanup polite | tail -n 1",
    ),
];

/// `farewell` and `shout` both add to one file. The agent's first try at `farewell` is wrong, and it
/// has a question about `translate`. The reviewer doubts `polite`.
const STAGE_BACKLOG: &str = r#"
bead() {
  printf -- '---\ntitle: %s\nralph_spec:\n  depends_on: [%s]\n  completion_promise: DONE\n  acceptance_criteria:\n    - type: test\n      command: %s\n---\n' "$2" "$4" "$3" |
    git ralph spec set "$1" -F -
}
bead farewell 'Say goodbye' 'grep Goodbye farewell.sh'
bead shout 'Greet loudly' 'grep A-Z shout.sh'
bead usage 'List the features in the README' 'grep farewell README && grep shout README' 'farewell, shout'
bead translate 'Greet in a second language' 'test -e translate.sh'
printf -- '---\ntitle: Greet politely\nralph_spec:\n  acceptance_criteria:\n    - command: grep dear polite.sh\n    - check: The greeting suits a formal letter\n      by: reviewer\n---\n' |
  git ralph spec set polite -F -
git config ralph.agent scripted-agent
cat > ~/bin/scripted-agent <<'AGENT'
#!/bin/sh
if [ "$RALPH_ROLE" = review ]; then
  echo 'UNSURE 1: "Howdy" may be too casual for some readers'
  exit
elif [ "$RALPH_BEAD" = polite ]; then
  echo 'echo "Howdy, dear $1"' > polite.sh
  did='added polite.sh'
elif grep -qs '^<<<<<<<' FEATURES; then
  both=$(grep -v '^[<=>]' FEATURES | sort)
  echo "$both" > FEATURES
  did='kept both sides of the conflict'
elif [ "$RALPH_BEAD" = translate ]; then
  echo 'Which language should it be?'
  echo '<promise>BLOCKED</promise>'
  exit
elif [ "$RALPH_BEAD" = usage ]; then
  cp FEATURES README
  did='wrote the README'
elif [ "$RALPH_BEAD" = shout ]; then
  echo 'sh greet.sh | tr a-z A-Z' > shout.sh
  echo shout >> FEATURES
  did='added shout.sh'
elif [ "$RALPH_ITERATION" = 1 ]; then
  echo 'echo Godbye' > farewell.sh
  echo farewell >> FEATURES
  did='added farewell.sh'
else
  echo 'echo Goodbye' > farewell.sh
  did='fixed the spelling'
fi
echo "Summary: the scripted agent $did"
echo '<promise>DONE</promise>'
AGENT
chmod +x ~/bin/scripted-agent
"#;

/// Fails if any step turns out otherwise than the tour says.
pub fn run(show: &dyn Fn(Line<'_>)) -> Result<()> {
    let scratch = tempfile::Builder::new().prefix("ralph-demo-").tempdir()?;
    let home = scratch.path().canonicalize()?;
    for dir in ["bin", "repo"] {
        std::fs::create_dir(home.join(dir))?;
    }
    std::os::unix::fs::symlink(std::env::current_exe()?, home.join("bin/git-ralph"))?;
    if confine::trial().is_err() {
        show(Line::Heading("This machine cannot confine agents, so the demo leaves that out."));
        std::fs::write(home.join(".gitconfig"), "[ralph]\n\tconfine = false\n")?;
    }
    for step in TOUR {
        let (script, expected) = match step {
            Say(text) => {
                show(Line::Heading(text));
                continue;
            }
            Quietly(script) | Succeeds(script) => (script, true),
            Refused(script) => (script, false),
        };
        let mut output = Vec::new();
        let exit = Supervised::new(isolated(script, &home)?, Duration::from_mins(2)).run(
            &mut |chunk| {
                output.extend_from_slice(chunk);
                Ok(())
            },
        )?;
        let output = text::plain(&output).replace(&format!("{}/repo/", home.display()), "");
        if !matches!(step, Quietly(_)) {
            show(Line::Command(script));
            show(Line::Output(&output));
        }
        if (exit == Exit::Code(0)) != expected {
            bail!(
                Code::Io
                    .because(format!("the demo did not go as planned at `{script}`"))
                    .detail(output)
                    .hint("check that `git version` is 2.38 or later")
            );
        }
    }
    show(Line::Heading("That repository is gone again. In your own, begin with `git ralph init`."));
    Ok(())
}

/// A script that sees neither the user's git config nor their repository.
fn isolated(script: &str, home: &Path) -> Result<Command> {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(
        std::iter::once(home.join("bin")).chain(std::env::split_paths(&inherited)),
    )?;
    let mut command = run::shell(script, None);
    command
        .env_clear()
        .env("PATH", path)
        .env("HOME", home)
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .current_dir(home.join("repo"));
    Ok(command)
}
