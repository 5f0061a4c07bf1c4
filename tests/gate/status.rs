//! `status` and `log`.

use crate::lab::Lab;

#[test]
fn status_shows_each_open_bead_and_runs_nothing() {
    let lab = Lab::gated();
    lab.ok("git ralph status").says("No bead is open");
    lab.green("a-landed");
    lab.bead("b-clash", "echo theirs > base.txt", "true");
    lab.green("c-stale");
    lab.ok("git ralph verify c-stale; git ralph merge --squash a-landed");
    lab.commit("echo ours > base.txt");
    lab.green("d-green");
    lab.red("e-red");
    lab.ok("git ralph start f-bare; git ralph verify d-green e-red || true");
    lab.runs();
    let expected = "\
BEAD     SPEC     AHEAD  VERDICT        CONFLICT  LOOP  NEXT
b-clash  1        1      -              yes       -     resolve
c-stale  1        1      passed, stale  -         -     verify
d-green  1        1      passed         -         -     merge
e-red    1        1      failed         -         -     mend
f-bare   missing  0      -              -         -     add spec

Next: git ralph merge d-green";
    let sorted =
        |text: &str| text.lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
    for _ in 0..2 {
        assert_eq!(sorted(&lab.out("git ralph status")), sorted(expected));
    }
    assert_eq!(lab.runs(), 0);
    let status = lab.ok("git ralph spec add d-green true; git ralph status --format json > ~/s; git ralph status").says("d-green  2        1      passed, stale");
    lab.ok(status.stdout.rsplit_once("Next: ").unwrap().1);
    assert_eq!(lab.ok("cat ~/s").json()["beads"][0]["conflicts"][0], "base.txt");
}

#[test]
fn status_fits_80_columns_and_sends_a_fresh_clone_to_sync() {
    let lab = Lab::new();
    lab.green("short");
    lab.green(&"long".repeat(12));
    lab.remote();
    lab.ok("git push -q origin --all; git ralph sync; git clone -q -b main ~/origin.git ~/fresh");
    let table = lab.out("cd ~/fresh; git ralph status");
    assert!(
        table.lines().all(|line| line.len() <= 80) && table.ends_with("Next: git ralph sync"),
        "{table}"
    );
    lab.ok("cd ~/fresh; git ralph sync -y; git ralph status").says("Next: git ralph verify");
}

#[test]
fn log_lists_runs_and_shows_all_that_they_printed() {
    let lab = Lab::new();
    lab.bead("x", "touch bug", "seq 1000; test ! -e bug");
    lab.sh("git ralph merge x").exits(1).never_says("\n    500\n");
    lab.work("x", "rm bug; touch x");
    lab.ok("git ralph merge x");
    let log = lab.ok("git ralph log x --format json").json();
    let events: Vec<_> = log["entries"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["event"].as_str().unwrap())
        .collect();
    assert_eq!(events, ["landing", "verdict", "verdict"]);
    lab.ok(&format!("git ralph log --run {}", log["entries"][2]["run"]))
        .says("\n    500\n")
        .says("VERIFICATION FAILED");
    lab.ok("printf '{\"half' >> .git/ralph/history.jsonl; git ralph verify x; git ralph log x")
        .says("LANDED")
        .says("cached");
}
