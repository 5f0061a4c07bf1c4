//! What `init`, `install`, `doctor`, `clean` and `demo` have to say.

use super::{BAD, CAUTION, GOOD, STRONG, paint, single_line};
use crate::gate::worktree::clean::CleanReport;
use crate::overview::status::Leftovers;
use crate::setup::demo::Line;
use crate::setup::doctor::{Finding, Level};
use crate::setup::init::{FirstRun, Starter, UnnamedTests};
use crate::setup::install::{Action, Change};
use crate::spec::CONFIG_FILE;
use crate::text::count;

pub fn changes(changes: &[Change]) -> String {
    let change = |Change { hook, action, path, lines }: &Change| match action {
        Action::Installed => format!("Installed {path}\n"),
        Action::Chained => format!("Installed {path}; the hook that was there runs first\n"),
        Action::Integrated => format!("{path} calls {hook} already\n"),
        Action::Removed => format!("Removed {path}\n"),
        Action::Restored => format!("Restored the earlier {path}\n"),
        // Not indented: a here-document's end must stand at the margin.
        Action::NeedsLines => format!(
            "\n{}\n\n{}\n",
            paint(CAUTION, format!("Add these lines to {path}, ahead of its other commands:")),
            lines.as_deref().unwrap_or_default()
        ),
    };
    let (manual, done): (Vec<&Change>, Vec<&Change>) =
        changes.iter().partition(|change| change.action == Action::NeedsLines);
    done.into_iter().chain(manual).map(change).collect()
}

pub fn finding(finding: &Finding) -> String {
    let (style, word) = match finding.level {
        Level::Ok => (GOOD, "ok     "),
        Level::Warning => (CAUTION, "warning"),
        Level::Problem => (BAD, "problem"),
    };
    let remedy = finding
        .remedy
        .as_deref()
        .map(|remedy| format!("         {}\n", single_line(remedy)))
        .unwrap_or_default();
    format!("{}  {}\n{remedy}", paint(style, word), single_line(&finding.message))
}

pub fn diagnosis(findings: &[Finding], gate_on: bool) -> String {
    let problems = findings.iter().filter(|finding| finding.level == Level::Problem).count();
    let verdict = match (gate_on, problems) {
        (true, 0) => paint(GOOD, "The gate is on."),
        (true, _) => paint(BAD, format!("The gate is on, with {}.", count(problems, "problem"))),
        (false, _) => paint(BAD, "The gate is off."),
    };
    format!("{}\n{verdict}\n", findings.iter().map(finding).collect::<String>())
}

pub fn leftovers(Leftovers { beads, command }: &Leftovers) -> String {
    let (has, them) = if beads.len() == 1 { ("has", "it") } else { ("have", "them") };
    let beads = count(beads.len(), "landed bead");
    format!("{beads} still {has} a worktree or branch; remove {them} with `{command}`.\n")
}

pub fn cleaned(report: &CleanReport) -> String {
    let loops = match report.loops {
        0 => String::new(),
        loops => format!("Removed the records of {}.\n", count(loops, "finished loop")),
    };
    let trash = match report.trash {
        0 => String::new(),
        beads => format!("Emptied the trash of {}.\n", count(beads, "bead")),
    };
    let removed = format!(
        "Removed {}, the logs of {} and {}.\n{loops}{trash}Freed {}.\n",
        count(report.worktrees.len(), "gate worktree"),
        count(report.runs, "run"),
        count(report.cache_entries, "cached result"),
        indicatif::DecimalBytes(report.freed_bytes),
    );
    report.kept.iter().fold(removed, |text, kept| {
        text + &format!("Kept {}: {}.\n", single_line(&kept.path), kept.reason)
    })
}

pub fn demo(line: &Line<'_>) -> String {
    match line {
        Line::Heading(text) => format!("\n{}\n", paint(CAUTION, format!("# {text}"))),
        Line::Command(command) => format!("{}\n", paint(STRONG, format!("$ {command}"))),
        Line::Output(output) => (*output).to_owned(),
    }
}

pub fn starter(starter: &Starter) -> String {
    if !starter.written {
        return format!("{CONFIG_FILE} exists, and is left as it is.\n");
    }
    if starter.criteria.is_empty() {
        return format!(
            "Wrote {CONFIG_FILE}. No build or test command was recognised, so it says `detect = true`:\n\
             the gate is on once a bead has made a project that `init` knows. Or add your own commands.\n"
        );
    }
    let setup =
        starter.setup.as_ref().map(|setup| format!("  setup: {setup}\n")).unwrap_or_default();
    let weaker = |UnnamedTests { command, remedy }: &UnnamedTests| {
        format!("  `{command}` may give no test names; to get them, {remedy}.\n")
    };
    let guard = match (&starter.test_paths, starter.unnamed_tests.as_slice()) {
        (None, _) => String::new(),
        (_, []) => "The test guard is on: no bead may skip or remove a test to pass.\n".to_owned(),
        (_, unnamed) => {
            "The test guard is on, but weaker: without names it sees only counts or an exit code.\n"
                .to_owned()
                + &unnamed.iter().map(weaker).collect::<String>()
        }
    };
    format!(
        "Wrote {CONFIG_FILE} for {}:\n{setup}{}{guard}",
        starter.projects.join(" and "),
        super::specs::criteria(&starter.criteria)
    )
}

pub fn first_run(run: &FirstRun) -> String {
    let mut text = match (run.green, run.tests_passed) {
        (true, Some(passed)) => format!(
            "\n{} {} passed.\n",
            paint(GOOD, "The project is green:"),
            count(passed as usize, "test")
        ),
        (true, None) => format!("\n{}\n", paint(GOOD, "The project is green.")),
        (false, _) => format!(
            "\n{} No bead lands until it passes; fix it, or edit {CONFIG_FILE}.\n",
            paint(BAD, "The project is red.")
        ),
    };
    text.extend(run.failures.iter().map(|failure| format!("  {}\n", single_line(failure))));
    text.extend(
        run.warnings
            .iter()
            .map(|failure| format!("  {}, which only warns\n", single_line(failure))),
    );
    if run.tests_skipped > 0 {
        let skipped = count(run.tests_skipped as usize, "test");
        text += &paint(CAUTION, format!("It skips {skipped}, and a skipped test guards nothing."));
        text += "\n";
    }
    if let Some(id) = run.run.as_ref().filter(|_| !run.green || !run.warnings.is_empty()) {
        text += &super::hint(&format!(
            "`git ralph log --run {id} --output` shows all that was printed"
        ));
    }
    text
}

pub fn next_steps(commands: &[String]) -> String {
    commands.iter().fold(format!("\n{}\n", paint(STRONG, "Next:")), |text, command| {
        text + "  " + command + "\n"
    })
}
