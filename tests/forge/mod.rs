//! Pull requests and issues: on a real Gitea, and on a stand-in for GitHub.

mod gitea;
mod gitea_server;
mod github;
mod github_server;

use serde_json::json;

use crate::lab::{Lab, Run};
use crate::suite::{FOCUS, GUARD, SUITE};

const RUN: &str = "git ralph run ~/prd.json --pr";

/// As the agent, it writes a file and a test of it, and then runs `~/BEAD.sh`. As the reviewer, it is
/// unsure of a bead if `~/doubt-BEAD` exists.
const AGENT: &str = r#"
if [ $RALPH_ROLE = review ]; then
  [ -e ~/doubt-$RALPH_BEAD ] && word=UNSURE || word=MET
  seq $RALPH_CHECKS | sed "s/.*/$word &: so @team says/"; exit
fi
echo $RALPH_BEAD >> ~/work; cat > ~/prompt-$RALPH_BEAD; env > ~/env-of-agent
echo $RALPH_ITERATION > $RALPH_BEAD; echo $RALPH_BEAD test -e $RALPH_BEAD > tests/$RALPH_BEAD.t
[ ! -e ~/$RALPH_BEAD.sh ] || . ~/$RALPH_BEAD.sh
echo '<promise>COMPLETE</promise>'"#;

impl Lab {
    /// Each task is an id, and the ids that it depends on. Its bead is `x-ID`.
    fn for_team(tasks: &[&str]) -> Self {
        let lab = Self::with_suite(&[GUARD, SUITE, FOCUS]);
        let story = |task: &&str| {
            let ids: Vec<&str> = task.split(' ').collect();
            json!({"id": ids[0], "title": format!("Build {}", ids[0]), "dependsOn": ids[1..], "acceptanceCriteria": ["It adds"]})
        };
        let stories: Vec<_> = tasks.iter().map(story).collect();
        lab.write("../prd.json", json!({"branchName": "x", "userStories": stories}).to_string());
        lab.script("../bin/agent", AGENT);
        lab.ok("git config ralph.agent agent; git ralph install");
        lab
    }

    /// With the tokens in `~/tokens`.
    fn team(&self, script: &str) -> Run {
        self.sh(&format!(". ~/tokens; {script}"))
    }

    /// The beads that agents have worked on since the last call, in the order of their names.
    fn worked(&self) -> String {
        self.out("touch ~/work; sort ~/work | xargs; rm ~/work")
    }

    /// A colleague's commit on a branch of `origin`.
    fn colleague(&self, branch: &str, script: &str) {
        self.ok(&format!(
            "rm -rf ~/theirs; git clone -q -b {branch} $(git remote get-url origin) ~/theirs; cd ~/theirs
             {script}; git add -A; git commit -qm theirs; git push -q"
        ));
    }

    /// The subjects of the commits that a branch of `origin` adds to its `main`, oldest first.
    fn commits_of(&self, branch: &str) -> String {
        self.out(&format!("git fetch -q origin; git log --reverse --first-parent --format=%s origin/main..origin/{branch} | paste -sd,  -"))
    }
}
