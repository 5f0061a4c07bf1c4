//! `ralph.notify`.

use serde_json::{Value, json};

use super::{FINISHED, HOLD, PROMISE, finish};
use crate::lab::Lab;

fn listen(lab: &Lab) {
    lab.ok("git config ralph.notify 'cat >> ~/events; echo noise'");
}

fn events(lab: &Lab) -> Vec<Value> {
    lab.trace("events").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn messages(lab: &Lab) -> Vec<Value> {
    events(lab).iter().map(|event| event["message"].clone()).collect()
}

#[test]
fn it_hears_of_each_landing_of_each_loops_end_and_of_the_runs_end() {
    let lab = Lab::new();
    listen(&lab);
    ["a", "b"].iter().for_each(|bead| lab.task(bead, &format!("{FINISHED}-{bead}")));
    lab.agent(&format!(
        "if [ $RALPH_BEAD = a ]; then touch finished-a; {PROMISE}; else echo 'Which $(port)?'; echo '<promise>BLOCKED</promise>'; fi"
    ));
    lab.sh("git ralph loop start a b --merge --jobs 1").exits(4).never_says("noise");
    assert_eq!(
        messages(&lab),
        [
            "a landed on main",
            "a: complete: the agent gave its promise",
            "b: blocked: Which $(port)?",
            "The run of 2 beads ended: 1 landed, 1 unfinished"
        ]
    );
    let [landing, _, blocked, run] = &events(&lab)[..] else { panic!() };
    let pick =
        |event: &Value, keys: &[&str]| keys.iter().map(|key| event[key].clone()).collect::<Value>();
    assert_eq!(
        pick(landing, &["event", "beads", "commit", "repository"]),
        json!(["landing", ["a"], lab.rev("main"), lab.repo])
    );
    assert_eq!(
        pick(blocked, &["event", "status", "next"]),
        json!(["loop_ended", "blocked", "git ralph loop resume b"])
    );
    assert_eq!(
        pick(run, &["event", "exit_code", "landed", "unfinished"]),
        json!(["run_ended", 4, ["a"], ["b"]])
    );
}

#[test]
fn it_hears_of_a_landing_once_by_every_route_and_never_of_a_refusal() {
    for route in ["git ralph merge x --squash", "git merge ralph/x", "git merge --no-ff ralph/x"] {
        Lab::in_both(Lab::gated, |lab| {
            listen(lab);
            lab.red("x");
            lab.sh(route).fails();
            lab.work("x", "rm bug");
            lab.ok(&format!("git merge --abort || true; {route}"));
            assert_eq!(messages(lab), ["x landed on main"], "{route}");
            lab.ok("git ralph merge x");
            assert_eq!(events(lab).len(), 1, "{route}");
        });
    }
}

#[test]
fn its_failure_is_a_warning() {
    let lab = Lab::new();
    lab.ok("git config ralph.notify 'echo no network >&2; exit 7'");
    lab.green("x");
    lab.lands("x", "git ralph merge x")
        .says("warning: ralph.notify failed: it exited with 7: no network");
}

#[test]
fn a_run_that_is_told_to_end_still_says_so() {
    let lab = Lab::looping(HOLD);
    listen(&lab);
    let child = lab.run_until_reached("start a");
    lab.ok(&format!("kill {}", child.id()));
    finish(child).exits(130);
    assert_eq!(messages(&lab), ["The run of 1 bead ended: 0 landed, 1 unfinished"]);
}
