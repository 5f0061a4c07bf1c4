//! A record that cannot be read stops its own bead, and no other.

use crate::lab::Lab;

/// Empties the bead's file among `records`, and returns its path.
fn damage(lab: &Lab, records: &str, bead: &str) -> String {
    let file = lab.out(&format!("grep -l '\"bead\":\"{bead}\"' $PWD/.git/ralph/{records}"));
    lab.write(&file, "");
    file
}

#[test]
fn a_damaged_record_stops_its_bead_on_every_route() {
    let lab = Lab::gated();
    lab.remote();
    lab.green("x");
    lab.ok("git ralph verify x");
    let (file, before) = (damage(&lab, "beads/*", "x"), lab.rev("main"));
    for route in [
        "git ralph verify x",
        "git ralph verify --all",
        "git ralph merge x",
        "git ralph merge --all",
        "git push origin ralph/x:main",
        "git merge --no-ff ralph/x",
        "git merge ralph/x",
    ] {
        lab.sh(route).fails().says("the record of x").says(&file);
        lab.ok("git reset -q --hard");
        assert_eq!([lab.rev("main"), lab.rev("origin/main")], [before.as_str(); 2], "{route}");
    }
    lab.ok("git ralph status").says("broken").says("Next: git ralph doctor");
    let said = lab.sh("git ralph doctor").exits(1).says("move that file away").stdout;
    assert_eq!(said.matches(&format!("the record of x: {file}")).count(), 1, "{said}");
    lab.ok(&format!("mv {file} ~; git ralph doctor; git ralph merge x")).says("LANDED: x");
    lab.holds("x");
}

#[test]
fn a_damaged_record_stops_no_other_bead() {
    let lab = Lab::gated();
    for bead in ["open", "merged", "squashed", "removed"] {
        lab.green(bead);
    }
    lab.ok("git ralph merge merged; git ralph merge --squash squashed; git ralph merge --cleanup removed");
    lab.remote();
    lab.ok("git branch plain; git ralph spec add plain true; git ralph spec remove plain");
    let damaged = ["open", "merged", "squashed", "removed", "plain"];
    let files = damaged.map(|bead| damage(&lab, "beads/*", bead));
    for bead in ["a", "b", "c"] {
        lab.green(bead);
    }
    lab.ok("git ralph status; git ralph loop status; git ralph log; git ralph verify a");
    lab.sh("git ralph verify --all").exits(2);
    assert_eq!(lab.ok("git ralph status").stdout.matches("passed").count(), 3);
    lab.ok("git merge --no-ff ralph/a; git push -q origin main ralph/b; git ralph merge b");
    lab.sh("git ralph merge --all").exits(2).says("\nLANDED: c").says("its record is damaged");
    lab.ok("test ! -e open.txt; git push -q; git ralph sync");
    lab.sh("git ralph merge merged").exits(2).says("the record of merged");
    let mut doctor = lab.sh("git ralph doctor").exits(1);
    for (bead, file) in damaged.iter().zip(&files) {
        doctor = doctor.says(&format!("the record of {bead}: {file}"));
    }
}

#[test]
fn a_damaged_loop_holds_back_only_its_bead() {
    let lab = Lab::gated();
    lab.script("../bin/agent", "touch step");
    lab.bead("x", "touch x", "test -e finished");
    lab.sh("git ralph loop start x --agent agent --prompt Go --max-iterations 1").exits(5);
    lab.work("x", "touch finished");
    lab.green("y");
    let file = damage(&lab, "loops/*/state.json", "x");
    let named = format!("the loop on x: {file}");
    lab.ok("git ralph status").says("damaged");
    lab.ok("git ralph loop status").says(&file);
    lab.sh("git ralph loop resume x").exits(2).says(&named);
    lab.sh("git ralph doctor").exits(1).says(&named).says("move that file away");
    lab.sh("git ralph merge --all").says("LANDED: y").says("its loop's state is damaged");
    lab.ok(&format!("test ! -e finished; mv {file} ~; git ralph doctor; git ralph merge --all"))
        .says("LANDED: x");
}
