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
e-red    1        1      failed         -         -     fix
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

#[test]
fn status_keeps_why_a_bead_was_refused_until_it_passes() {
    let lab = Lab::gated();
    lab.bead("a", "touch a", "test ! -e b || { echo b is in the way; false; }");
    lab.bead("b", "touch b", "true");
    lab.bead("c", "touch c", "test -e fixed");
    lab.sh("git ralph merge a b").exits(1);
    lab.sh("git merge ralph/c").fails();
    let status =
        lab.ok("git ralph status").says("b was last refused: together with a, it fails test ");
    status.says("(b is in the way)").says("c was last refused: it fails test");
    lab.work("c", "touch fixed");
    lab.ok("git ralph verify c; git ralph status").never_says("c was last refused");
}

#[test]
fn a_bead_on_top_of_a_red_one_is_blocked_by_it() {
    let lab = Lab::new();
    lab.red("low");
    lab.ok("git ralph start top --from low");
    lab.bead("top", "touch top", "true");
    lab.sh("git ralph verify low; true").says("VERIFICATION FAILED");
    lab.ok("git ralph status").says("top is blocked by low.");
    let merge = lab.sh("git ralph merge --all").exits(1).says("low fails alone");
    merge.says("top is blocked by low").never_says("top fails alone");
    lab.work("top", "rm bug");
    lab.ok("git ralph verify top; git ralph status").never_says("blocked by");
}

#[test]
fn status_shows_conflicts_between_beads_and_its_advice_removes_them() {
    let lab = Lab::new();
    lab.commit("seq 20 > wide; echo start > 'change log'");
    for bead in ["a", "b", "c"] {
        lab.bead(bead, &format!("echo {bead} >> 'change log'"), "true");
    }
    lab.bead("first", "sed -i.old 1d wide; rm wide.old", "true");
    lab.bead("last", "echo 21 >> wide", "true");
    let status = lab.ok("git ralph status").says("b conflicts with a, c in change log.");
    let status = status.never_says("in wide").says("3 beads conflict only in change log.");
    let other = Lab::new();
    ["a", "b"]
        .iter()
        .for_each(|bead| other.bead(bead, &format!("echo {bead} >> base.txt"), "true"));
    other.ok("git ralph status").says("conflicts with b in base.txt").never_says("union");
    let advice = status.stdout.lines().find(|line| line.ends_with("merge=union")).unwrap();
    lab.write(".gitattributes", advice.trim());
    lab.commit("");
    lab.ok("git ralph status; git ralph merge --all").never_says("conflicts");
}

#[test]
fn status_and_merge_warn_of_a_target_that_is_behind_its_upstream() {
    let lab = Lab::new();
    lab.remote();
    lab.green("a");
    lab.commit("touch ahead");
    lab.ok("git ralph status").never_says("behind");
    lab.ok("git push -q; git reset -q --hard HEAD^");
    for command in ["status", "merge a"] {
        lab.ok(&format!("git ralph {command}")).says("main is behind origin/main");
    }
}

#[test]
fn a_bead_without_a_spec_can_be_given_up_as_each_hint_says() {
    let lab = Lab::gated();
    for bead in ["removed", "merged", "summed"] {
        lab.red(bead);
        lab.sh(&format!("git ralph merge {bead}")).exits(1);
        let removed = lab.ok(&format!("git ralph spec remove {bead}")).suggestion();
        let merged = lab.sh("git ralph merge --all").exits(2).says("spec add").suggestion();
        lab.ok("git ralph status").says(&format!("{bead} was last refused: {bead} has no spec"));
        let summary = lab.out("git ralph summary");
        let summed = summary.split_once("or give the bead up:\n").unwrap().1.split("\n\n").next();
        lab.ok(match bead {
            "removed" => &removed,
            "merged" => &merged,
            _ => summed.unwrap(),
        });
        lab.ok("git branch; git worktree list; git ralph merge --all").never_says(bead);
        lab.ok("git ralph summary").says("nothing needs you");
    }
    lab.commit("git switch -qc ralph/here; touch here; git ralph spec add here true");
    lab.ok(&lab.ok("git ralph spec remove here").suggestion());
    assert_eq!(lab.out("git branch"), "* main");
}

#[test]
fn clean_names_a_command_that_removes_only_the_landed_beads() {
    let lab = Lab::gated();
    ["a", "b", "open"].iter().for_each(|bead| lab.green(bead));
    lab.ok("git ralph clean").never_says("landed bead");
    lab.ok("git ralph merge a; git ralph merge b --squash; git switch -qc aside");
    let main = lab.rev("main");
    lab.ok(&lab.ok("git ralph clean").says("2 landed beads still have").suggestion());
    assert_eq!(lab.out("git branch --list 'ralph/*'"), "+ ralph/open");
    assert_eq!(lab.rev("main"), main);
    lab.ok("git ralph clean").never_says("landed bead");
}
