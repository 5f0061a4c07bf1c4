//! The README's picture and sample output come from real runs. `RALPH_UPDATE=1` rewrites them.

use std::fs;
use std::path::Path;

use regex_lite::{Captures, Regex};

use crate::lab::Lab;
use crate::suite::{FOCUS, GUARD, SUITE};

/// Fixed times give fixed commit ids.
const CLOCK: &str =
    "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'";

fn red_bead() -> Lab {
    let lab = Lab::empty();
    lab.ok(&format!(
        "{CLOCK}; git init -q; echo 'echo Hello' > greet.sh; echo 'Hello, World' > expected; git add .; git commit -qm start; git ralph install
        bead() {{ git ralph start $1; git ralph spec add $1 \"$3\"; (cd .worktrees/ralph-$1; eval \"$2\"; git add .; git commit -qm $1); }}
        bead greet \"echo 'echo Hello \\$1' > greet.sh\" 'sh greet.sh World | diff expected -'"
    ));
    lab
}

fn transcript(lab: &Lab, settings: &str, commands: &[&str]) -> String {
    let play = |command: &&str| {
        format!(
            "$ {command}\n{}",
            lab.sh(&format!("{CLOCK}; {settings}\n{{ {command}; }} 2>&1")).stdout
        )
    };
    commands
        .iter()
        .map(play)
        .collect::<Vec<_>>()
        .join("\n")
        .replace(&lab.repo.to_string_lossy().into_owned(), "/project")
}

fn picture(transcript: &str) -> String {
    const LINE: usize = 19;
    let mut rows = String::new();
    for (index, line) in transcript.lines().enumerate() {
        let mut line = line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        if line.starts_with('$') {
            line = format!("<tspan fill=\"#79c0ff\">{line}</tspan>");
        }
        for (codes, colour) in [
            ("\x1b[1m\x1b[31m", "#ff7b72"),
            ("\x1b[1m\x1b[32m", "#7ee787"),
            ("\x1b[1m\x1b[33m", "#e3b341"),
            ("\x1b[1m", "#ffffff"),
        ] {
            line = line.replace(codes, &format!("<tspan font-weight=\"bold\" fill=\"{colour}\">"));
        }
        rows += &format!(
            "<text x=\"14\" y=\"{}\" xml:space=\"preserve\">{}</text>\n",
            26 + index * LINE,
            line.replace("\x1b[0m", "</tspan>")
        );
    }
    assert!(!rows.contains('\x1b'), "a colour is missing from the picture: {rows:?}");
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"700\" height=\"{}\" font-family=\"Menlo, Consolas, DejaVu Sans Mono, monospace\" font-size=\"13\" fill=\"#c9d1d9\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#0d1117\"/>\n{rows}</svg>\n",
        22 + transcript.lines().count() * LINE
    )
}

#[track_caller]
fn is_current(file: &str, update: impl Fn(&str) -> String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    let actual = fs::read_to_string(&path).unwrap_or_default();
    if std::env::var_os("RALPH_UPDATE").is_some() {
        fs::write(path, update(&actual)).unwrap();
    } else {
        assert_eq!(actual, update(&actual), "{file} is stale; run `RALPH_UPDATE=1 cargo test`");
    }
}

/// The second task is done by changing what a test expects.
const NIGHT: &str = r#"
printf -- '- [ ] %s\n' 'Add a greeting' 'Round the sum' 'Write the licence' |
  sed 's/.*] \(.*\)/{"id": "\1", "title": "\1", "dependsOn": []}/; s/"id": "[A-Za-z]* [a-z]* /"id": "/' |
  paste -sd, - | sed 's/.*/{"project": "shop", "userStories": [&]}/' > ~/prd.json
git config ralph.agent 'if [ $RALPH_ROLE = review ]; then echo "MET 1: it does what the task asks"; exit; fi
  case $RALPH_BEAD in
  *sum) echo 5 > sum; sed -i.old "s/q 4/q 5/" tests/sum.t; rm tests/*.old; echo "The old test expected 4.";;
  *) touch $RALPH_BEAD; echo $RALPH_BEAD test -e $RALPH_BEAD > tests/$RALPH_BEAD.t;;
  esac; echo "<promise>COMPLETE</promise>"'
"#;

#[test]
fn the_picture_is_of_a_real_run() {
    let lab = Lab::with_suite(&[GUARD, SUITE, FOCUS]);
    lab.ok(NIGHT);
    lab.sh("git ralph run ~/prd.json -j1").exits(4);
    let screen =
        transcript(&lab, "export CLICOLOR_FORCE=1", &["git ralph summary", "git ralph review"]);
    // What differs from run to run.
    let screen = Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d").unwrap().replace(&screen, "yesterday");
    let screen = Regex::new(r", \d+s,").unwrap().replace(&screen, ", 1s,");
    let screen = Regex::new(r" +\d+s\b")
        .unwrap()
        .replace_all(&screen, |it: &Captures<'_>| format!("{:>1$}", "1s", it[0].len().max(3)));
    let svg = picture(&screen);
    is_current("docs/night.svg", |_| svg.clone());
}

#[test]
fn the_sample_output_is_of_a_real_run() {
    let sample = transcript(&red_bead(), "", &["git ralph verify greet"]);
    is_current("README.md", |readme| {
        let (before, rest) = readme.split_once("```console\n").unwrap();
        format!("{before}```console\n{sample}```{}", rest.split_once("```").unwrap().1)
    });
}
