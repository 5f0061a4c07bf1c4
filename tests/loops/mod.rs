//! The loop, with scripted agents as real processes.

mod agents;
mod archon;
mod backlog;
mod commits;
mod confinement;
mod endings;
mod guard;
mod held;
mod input;
mod landing;
mod notify;
mod plans;
mod private_git;
mod programs;
mod resume;
mod runs;
mod scenario;
mod server;
mod shortcuts;
mod spending;
mod summary;
mod table;
mod talk;
mod work;

use std::process::Child;

use serde_json::{Value, json};

use crate::lab::{Lab, Run, eventually, quote};

const PROMISE: &str = "echo '<promise>DONE</promise>'";
/// Work that changes the tree and never satisfies `FINISHED`.
const BUSY: &str = "echo $RALPH_ITERATION >> steps";
const FINISHED: &str = "test -e finished";
/// The bead's worktree, from the main one.
const PLACE: &str = ".worktrees/ralph-a";

/// The start of an agent's script that, as the reviewer, finds every check met.
const APPROVES: &str =
    r#"[ "$RALPH_ROLE" = work ] || { seq $RALPH_CHECKS | sed 's/.*/MET &: seen/'; exit; }"#;

impl Lab {
    /// A spec with a task, the promise `DONE`, and these further lines inside `ralph_spec`.
    fn task_with(&self, bead: &str, yaml: &str) {
        let inner = yaml.lines().fold(String::new(), |all, line| all + "  " + line + "\n");
        let spec = format!(
            "---\ntitle: Finish {bead}\nralph_spec:\n  completion_promise: DONE\n{inner}---\nFinish the job.\n"
        );
        self.ok(&format!("printf %s {} | git ralph spec set {bead} -F -", quote(&spec)));
    }

    fn task(&self, bead: &str, command: &str) {
        self.task_with(
            bead,
            &format!("acceptance_criteria:\n- type: test\n  command: {}", json!(command)),
        );
    }

    /// Installs `agent` as the default. It counts its calls and keeps each iteration's prompt.
    fn agent(&self, body: &str) {
        let script = format!(
            "{APPROVES}\necho $RALPH_ITERATION >> ~/calls\ncat > ~/prompt-$RALPH_BEAD-$RALPH_ITERATION\n{body}"
        );
        self.script("../bin/agent", &script);
        self.ok("git config ralph.agent agent");
    }

    /// The bead `a`, which passes once it has a file called `finished`.
    fn looping(agent: &str) -> Self {
        let lab = Self::new();
        lab.task("a", FINISHED);
        lab.agent(agent);
        lab
    }

    /// Lands `a` with an agent that does this, finishes and promises.
    fn night(&self, work: &str, options: &str) -> Run {
        self.task("a", FINISHED);
        self.agent(&format!("{work}\ntouch finished; {PROMISE}"));
        self.sh(&format!("git ralph loop start a --merge --max-iterations 3 {options}"))
    }

    /// The files on `main`, but for the two that every lab has.
    fn landed_files(&self) -> String {
        self.out("git ls-tree -r --name-only main | grep -v '^base.txt$\\|^notes.txt$' | xargs")
    }

    /// A loop on `a` from the config, with these keys added.
    fn configure(&self, keys: &Value) {
        let mut config =
            json!({"loop_id": "a", "completion_promise": "DONE", "validation": {"test": FINISHED}});
        config.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        self.write(".ralph/config.json", config.to_string());
        self.write(".ralph/prompts/current.md", "# The job\n\nFinish the job.\n");
    }

    fn calls(&self) -> String {
        self.trace("calls").split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn prompt(&self, iteration: u32) -> String {
        self.trace(&format!("prompt-a-{iteration}"))
    }

    fn loop_of(&self, bead: &str) -> Value {
        self.ok(&format!("git ralph loop status {bead} --format json")).json()["loops"][0].take()
    }

    /// The loop ended as complete, and the gate agrees with it.
    #[track_caller]
    fn assert_complete(&self, bead: &str) {
        assert_eq!(self.loop_of(bead)["status"], "complete");
        self.ok(&format!("git ralph verify {bead}")).says("(required): PASS");
    }

    /// Starts a loop, and returns once something has written `~/reached`.
    fn run_until_reached(&self, arguments: &str) -> Child {
        let child = self.spawn(&format!("exec git-ralph loop {arguments}"));
        eventually("the step is reached", || !self.trace("reached").is_empty());
        child
    }

    /// Kills the loop alone, and waits until its bead is free.
    fn kill(&self, mut child: Child) {
        child.kill().unwrap();
        child.wait().unwrap();
        self.ok("touch ~/go");
        eventually("the bead is free", || self.loop_of("a")["live"] == false);
    }
}

/// Stands still the first time that it runs, until `~/go` exists or the lab is gone.
const HOLD: &str = "if [ ! -e ~/reached ]; then echo $$ > ~/reached; while [ -e ~/reached ] && [ ! -e ~/go ]; do sleep 0.05; done; fi";

fn finish(child: Child) -> Run {
    Run::of("the loop", &child.wait_with_output().unwrap())
}
