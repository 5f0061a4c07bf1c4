//! No pass comes from what an earlier run left behind, or from the caller's own shell.

use crate::lab::{COUNTED, Lab};

#[test]
fn a_target_folder_stays_only_for_cargo_unless_the_config_lists_it() {
    for (config, code) in [("", 1), ("keep = ['target/']", 0)] {
        let lab = Lab::new();
        lab.config(config);
        lab.bead("builds", "touch b", "mkdir -p target/classes; touch target/classes/renamed");
        lab.bead("needs", "touch n", "test -e target/classes/renamed");
        lab.ok("git ralph verify builds");
        lab.sh("git ralph verify needs").exits(code);
    }
}

#[test]
fn cargo_keeps_what_it_compiled_but_not_its_programs() {
    let lab = Lab::new();
    lab.add_tools(&["cargo", "rustc"]);
    lab.write("Cargo.toml", "[package]\nname = 'tool'\nedition = '2021'\n");
    lab.write("src/main.rs", "fn main() {}");
    lab.write("examples/demo.rs", "fn main() {}");
    lab.commit("printf 'target\\nCargo.lock' > .gitignore");
    let (build, run) =
        ("cargo build --bins --examples", "target/debug/tool || target/debug/examples/demo");
    lab.bead("builds", "touch b", &format!("{build}; {run}"));
    lab.bead("forgets", "touch f", run);
    lab.bead("again", "touch a", &format!("{build} 2> ~/said; {run}"));
    lab.ok("git ralph verify builds");
    lab.sh("git ralph verify forgets").exits(1).says("Exit code: 127");
    lab.ok("git ralph verify again");
    assert!(lab.trace("said").trim().starts_with("Finished"), "{}", lab.trace("said"));
    lab.sh("git ralph merge builds forgets").exits(1).ends_with("NOT_LANDED: forgets failed");
}

#[test]
#[ignore = "needs Go"]
fn go_runs_its_tests_afresh_whatever_the_command_says() {
    let lab = Lab::new();
    lab.add_tools(&["go"]);
    // Compiling the standard library takes long, so its cache outlives the lab.
    let settings =
        format!("GOCACHE={}/go CGO_ENABLED=0 GOTOOLCHAIN=local", env!("CARGO_TARGET_TMPDIR"));
    lab.ok(&format!(
        "go env -w {settings} GOFLAGS=-tags=saved; go telemetry off; echo true > check.sh"
    ));
    lab.write("go.mod", "module app\n");
    // Go does not see that a child process reads the script.
    lab.write(
        "app_test.go",
        r#"package app
import ("os/exec"; "testing")
func TestRuns(t *testing.T) { if exec.Command("sh", "check.sh").Run() != nil { t.Fatal("broken") } }"#,
    );
    lab.commit("");
    let commands = [
        "go test -vet=off ./...",
        "GOFLAGS=-tags=own go test -vet=off ./...",
        "~/bin/go test -vet=off ./...",
    ];
    let criteria =
        commands.map(|command| format!("- {{type: test, command: {command}}}")).join("\n");
    lab.work("green", "touch g");
    lab.work("red", "echo false > check.sh");
    lab.criteria("green", &format!("{criteria}\n- command: go env GOFLAGS | grep tags=saved"));
    lab.criteria("red", &criteria);
    lab.ok("git ralph verify green").passes(4);
    lab.sh("git ralph verify red").exits(1).says("Results: 0/3 passed");
    lab.bead(
        "evades",
        "touch e",
        "for _ in 1 2; do GOFLAGS= ~/bin/go test -vet=off ./...; sleep 2; done",
    );
    lab.sh("sleep 2; git ralph verify evades").exits(1).says("Go replayed a cached result");
}

#[test]
fn a_pass_and_a_setup_count_only_in_an_equal_environment() {
    let lab = Lab::gated();
    lab.config("setup = 'echo $FLAVOUR > made'\nsetup_inputs = ['base.txt']\n");
    lab.bead("red", "touch r", "test -n \"$SKIP\" || grep lax made");
    for variable in ["SKIP=1", "FLAVOUR=lax"] {
        lab.ok(&format!("{variable} git ralph verify red"));
        lab.sh("git ralph merge red").exits(1);
    }
    lab.bead("green", "touch g", COUNTED);
    lab.ok("TERM=xterm CLAUDECODE=1 git-ralph verify green");
    lab.lands("green", "git -c user.name=Other pull --no-ff --no-rebase . ralph/green");
    assert_eq!(lab.runs(), 1);
}

#[test]
fn criteria_do_not_see_that_an_agent_runs_them() {
    let lab = Lab::new();
    let marks = ["CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE", "AI_AGENT"];
    lab.bead("x", "touch x", &format!("test -z \"${}\"", marks.join("$")));
    lab.ok(&format!(
        "export {}=1; git ralph verify x; git ralph verify x --in-place",
        marks.join("=1 ")
    ))
    .passes(2);
}

#[test]
fn a_go_that_looks_for_the_next_on_path_does_not_find_our_shim_again() {
    let lab = Lab::new();
    lab.script("../wrapper/go", r#"PATH=$(echo "$PATH" | sed "s|$HOME/wrapper:||"); exec go "$@""#);
    lab.script("../bin/go", "echo $GOFLAGS");
    lab.work("x", "touch x");
    lab.criteria("x", "- {command: GOFLAGS=-v go test | grep count=1, timeout: 60}");
    lab.ok("PATH=~/wrapper:$PATH git ralph verify x").passes(1);
}
