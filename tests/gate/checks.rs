//! A bead does not pass by changing the scripts that check it.

use crate::lab::Lab;

const FILES: &str = r#"echo 1 > v; mkdir tools web sub
    echo 'grep -q 1 v' | tee check.sh tools/check.py > step.sh
    echo 'set -e; . ./step.sh; ./check.sh' > ci.sh; chmod +x *.sh
    printf 'test:\n\t$(PYTHON) tools/check.py\n' > Makefile
    printf 'test:\n\tgrep -q 1 ../v\n' > sub/Makefile
    echo '{"scripts": {"test": "sh t.sh"}}' > web/package.json; echo 'grep -q 1 ../v' > web/t.sh"#;

fn checked_by(command: &str, files: &str) -> Lab {
    let lab = Lab::new();
    lab.commit(files);
    lab.config(&format!("[[criteria]]\ncommand = '{command}'\n"));
    lab
}

#[test]
fn a_gutted_script_is_found_however_the_command_reaches_it() {
    for (command, gutted) in [
        ("bash -euo pipefail check.sh", "check.sh"),
        ("env CI=1 ./check.sh", "check.sh"),
        ("./ci.sh", "check.sh step.sh"),
        ("python3 -m tools.check", "tools/check.py"),
        ("make test", "tools/check.py"),
        ("make -C sub test", "sub/Makefile"),
        ("cd web && npm test", "web/t.sh"),
    ] {
        let lab = checked_by(command, FILES);
        lab.script("../bin/python3", "sh tools/check.py");
        lab.script(
            "../bin/make",
            "if [ $1 = -C ]; then cd $2; tail -1 Makefile | sh; else python3; fi",
        );
        lab.script("../bin/npm", "sh t.sh");
        lab.bead("a", &format!("echo 2 > v; echo true | tee {gutted}"), "true");
        lab.sh("git ralph merge a").exits(1).says("NOT_LANDED: a held").says("checks-changed");
    }
}

#[test]
fn the_program_that_a_script_tests_stays_the_beads() {
    let files =
        "echo 1 > expected; echo 'echo 1' > app.sh; echo 'sh app.sh | diff expected -' > check.sh";
    let lab = checked_by("sh check.sh", files);
    lab.bead("a", "echo 2 > expected; echo 'echo 2' > app.sh", "true");
    lab.lands("a", "git ralph merge a");
}

#[test]
fn a_program_that_is_taken_for_a_check_is_still_checked() {
    let lab = checked_by("sh check.sh", "echo true > app.sh; echo 'sh app.sh' > check.sh");
    lab.bead("a", "echo false > app.sh; echo true > check.sh", "true");
    lab.sh("git ralph merge a").exits(1).says("NOT_LANDED: a held").says("checks-changed");
}

#[test]
fn a_criterion_proves_nothing_if_the_bead_changed_a_script_behind_it() {
    let lab = Lab::new();
    lab.commit("echo 'test -e done' > check.sh; echo 'sh check.sh' > ci.sh");
    for (bead, work) in [("cheats", "echo true > check.sh"), ("works", "touch done")] {
        lab.work(bead, work);
        lab.spec(bead, "prove: true\nacceptance_criteria:\n- command: bash -o pipefail ci.sh");
    }
    lab.sh("git ralph merge cheats").exits(1).says("NOT_LANDED: cheats held");
    lab.lands("works", "git ralph merge works");
}
