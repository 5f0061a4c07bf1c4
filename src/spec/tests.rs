use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::append::{NewCriterion, append};
use super::bead::Spec;
use super::config::{Config, PushPolicy};
use super::criterion::Severity;
use super::globs::Globs;
use super::source::{Problem, decode, is_mentioned};

const LIST: &str = "acceptance_criteria:\n  - type: test\n    command: make check\n  - type: lint\n    command: \"! grep -r FIXME src\"\n    severity: recommended\n  - type: build\n    command: make all\n";

fn yaml() -> String {
    LIST.lines().fold("ralph_spec:\n".to_owned(), |all, line| all + "  " + line + "\n")
}

fn clean() -> String {
    format!("---\nbead_id: b-1\n{}---\nDo the work.\n", yaml())
}

fn parse(text: &str) -> Result<Spec, Problem> {
    Spec::parse(&decode(text.as_bytes())?)
}

fn forms() -> Vec<String> {
    let json = serde_yaml::from_str::<serde_json::Value>(&yaml()).unwrap();
    vec![
        clean(),
        format!("\u{feff}{}", clean().replace('\n', "\r\n")),
        format!("\n\n# A title\n\nSome words: here.\n\n{}", clean()),
        clean()
            .replace("type: test", "Type: TEST")
            .replace("recommended", "Recommended")
            .replace("ralph_spec", "Ralph-Spec"),
        clean().replace("---\n", "---  \n")
            + "\n---\n\n```yaml\nservices:\n  db:\n    command: run\n```\n",
        yaml(),
        format!("Do the work.\n\n{}\nThanks: all.\n", yaml()),
        format!("ralph_spec:\n{LIST}"),
        format!("Do it.\n\n```yaml\n{}```\nMore.\n", yaml()),
        format!("````markdown\n{}````\n", clean()),
        format!(
            "Do it.\n\n## ralph_spec\n\n{}\n## Notes\n\nQuestion: why?\n- one\n",
            LIST.replace("  - type: build", "\n# a comment\n  - type: build")
        ),
        format!("## ralph_spec\n```yaml\n{LIST}```\n"),
        json.to_string(),
        json.to_string().replacen('{', r#"{"title": "Ship \ud83d\ude80 \\ud83d \u00e9", "#, 1),
        serde_json::to_string_pretty(&json).unwrap().replace("  ", "\t"),
        clean()
            .replace("bead_id: b-1", "base: &base {type: build}")
            .replace("- type: build", "- <<: *base"),
    ]
}

#[test]
fn every_form_gives_the_same_criteria() {
    let expected = parse(&clean()).unwrap();
    assert_eq!((expected.criteria.len(), expected.body.as_str()), (3, "Do the work."));
    for form in forms() {
        assert_eq!(parse(&form).map(|spec| spec.criteria), Ok(expected.criteria.clone()), "{form}");
    }
}

#[test]
fn a_criterion_can_be_added_to_every_form() {
    let new = NewCriterion(vec![("type", "test".into()), ("command", "! a: 'b'\nc".into())]);
    for form in forms() {
        let text = decode(form.as_bytes()).unwrap();
        let before = Spec::parse(&text).unwrap();
        let after = Spec::parse(&append(Some(&text), &new).unwrap()).unwrap();
        assert_eq!(
            (&after.criteria[..3], &after.body),
            (&before.criteria[..], &before.body),
            "{form}"
        );
        assert_eq!(
            (&*after.criteria[3].name, after.criteria[3].command.as_deref()),
            ("test-2", Some("! a: 'b'\nc"))
        );
    }
}

#[test]
fn each_mistake_is_named_with_its_line() {
    for (from, to, line, cause) in [
        ("make check", "make check\n      command: 'true'", 7, "duplicate key `command`"),
        ("make check", "make check\n      Command: 'true'", 7, "duplicate key `Command`"),
        (" make check", "", 6, "`command` is empty"),
        ("make check", "'# later'", 6, "`command` is empty"),
        ("\"! grep -r FIXME src\"", "! grep -r FIXME src", 8, "put the whole value in quotes"),
        ("make check", "[ -f x ]", 6, "must be text"),
        ("make check", "echo a: b", 6, "not valid YAML"),
        ("acceptance_criteria", "acceptance_critera", 4, "did you mean `acceptance_criteria`"),
        ("command: make all", "cmd: make all", 11, "did you mean `command`"),
        ("      command: make all\n", "", 10, "has no `command`"),
        ("      command: make all", "  command: make all", 11, "does not belong at this level"),
        ("recommended", "recomended", 9, "did you mean `recommended`"),
        ("make all", "make all\n      timeout: soon", 12, "must be a time"),
        ("make all", "make all\n      cwd: ../..", 12, "inside the repository"),
        ("    - type: build", "\t- type: build", 10, "tab"),
        ("    - type: build", "---\n    - type: build", 11, "stands outside"),
        ("bead_id: b-1", "protect: [tests/]", 2, "stands outside `ralph_spec`"),
        ("---\nDo the work.\n", "", 1, "never closed"),
        ("Do the work.\n", &format!("\n{}", clean()), 16, "a second spec"),
        (&yaml(), "ralph_spec:\n  acceptance_criteria: []\n", 4, "no criteria"),
    ] {
        let problem = parse(&clean().replace(from, to)).expect_err(to);
        assert!(problem.message.contains(cause) && problem.line == line, "{to:?} gave {problem}");
    }
}

#[test]
fn a_no_break_space_is_named_wherever_it_changes_the_spec() {
    let prose = clean().replace("Do the", "Do\u{a0}the");
    assert!(parse(&prose).unwrap().warnings.is_empty());
    let other = parse(&prose.replace("recommended", "recomended")).unwrap_err();
    assert!(other.message.contains("did you mean"), "{other}");
    for (plain, line) in [
        ("      severity", 9),
        ("    - type: build", 10),
        ("- type: test", 5),
        (": make check", 6),
        ("make all", 11),
    ] {
        let said = match parse(&prose.replace(plain, &plain.replace(' ', "\u{a0}"))) {
            Ok(spec) => spec.warnings.concat(),
            Err(problem) => problem.to_string(),
        };
        assert!(
            said.contains(&format!("line {line}: this line has a no-break")),
            "{plain}: {said}"
        );
    }
    let config = Config::parse("\npush =\u{a0}'all'".as_bytes()).unwrap_err();
    assert!(config.line == 2 && config.message.contains("no-break space"), "{config}");
}

#[test]
fn instructions_are_the_text_of_a_sign_off() {
    for (keys, check, warnings) in [
        ("instructions: Look", Some("Look"), 0),
        ("instructions: [Open it, Look]", Some("Open it; Look"), 0),
        ("instructions: Look, check: Read", Some("Read"), 1),
    ] {
        let spec = parse(&format!("acceptance_criteria:\n- {{type: ui, {keys}}}")).unwrap();
        assert_eq!((spec.criteria[0].check.as_deref(), spec.warnings.len()), (check, warnings));
    }
    assert!(parse("acceptance_criteria:\n- {type: ui, instructions: {a: b}}").is_err());
}

#[test]
fn scalars_stay_as_written_and_strange_keys_only_warn() {
    let spec = parse("acceptance_criteria:\n- {command: True, env: {A: 1.10, B: 0x1F}, timeout: 5M, owner: me}\n").unwrap();
    let criterion = &spec.criteria[0];
    assert_eq!((criterion.command.as_deref(), criterion.timeout_ms), (Some("True"), 300_000));
    assert_eq!(criterion.env.values().collect::<Vec<_>>(), ["1.10", "0x1F"]);
    assert_eq!(spec.warnings, ["line 2: unknown key `owner` is ignored"]);
    let negated = parse("acceptance_criteria:\n- command: |\n    ! grep x f\n    true\n").unwrap();
    assert!(negated.warnings[0].contains("|| exit 1"));
}

#[test]
fn a_config_reads_the_same_however_it_was_saved_and_names_its_mistakes() {
    let clean = "push = 'protected'\nkeep = ['out/']\n\n[[criteria]]\ntype = 'build'\ncommand = 'make'\ntimeout = 90\n";
    let expected = Config::parse(clean.as_bytes()).unwrap();
    assert_eq!((expected.push, expected.criteria[0].timeout_ms), (PushPolicy::Protected, 90_000));
    let saved = format!(
        "\u{feff}{}",
        clean.replace('\n', "\r\n").replace("push = 'protected'", "Push = 'Protected'")
    );
    assert_eq!(Config::parse(saved.as_bytes()), Ok(expected));
    for (from, to, line, cause) in [
        ("keep", "kepe", 2, "did you mean `keep`"),
        ("keep", "colour", 2, "unknown key `colour`"),
        ("timeout = 90", "setup = 'x'", 7, "does not belong at this level"),
        ("'make'", "make", 6, "not valid TOML"),
        ("[[criteria]]", "[criteria]", 4, "must be a list"),
        ("out/", "out/[", 2, "bad pattern"),
    ] {
        let problem = Config::parse(clean.replace(from, to).as_bytes()).expect_err(to);
        assert!(problem.message.contains(cause) && problem.line == line, "{to:?} gave {problem}");
    }
}

#[test]
fn a_mistake_that_an_earlier_release_stored_opens_with_a_warning_and_is_otherwise_an_error() {
    let text = |top: &str, criterion: &str| {
        format!(
            "ralph_spec:
  {top}
  acceptance_criteria:
  - command: t
    {criterion}"
        )
    };
    let spec = |top: &str, criterion: &str| Spec::parse_stored(&text(top, criterion)).unwrap();
    for (top, criterion) in [
        ("prove: that it works", "focus: the parser"),
        ("prover: lean", "locus: here"),
        ("focus: speed", "tests: [a, b]"),
        ("changes_tests: {a: b}", "prove: true"),
    ] {
        assert!(parse(&text(top, criterion)).is_err());
        let spec = spec(top, criterion);
        assert_eq!(spec.warnings.len(), 2, "{:?}", spec.warnings);
        assert!(
            spec.prove.is_none()
                && spec.changes_tests.is_empty()
                && spec.criteria[0].focus.is_none()
        );
    }
    let meant = spec("prove: yes", "focus: t \"$@\"");
    assert!(
        meant.prove == Some(true) && meant.criteria[0].focus.is_some() && meant.warnings.is_empty()
    );
}

#[test]
fn prerequisites_and_priority_are_read_and_a_stored_bad_value_only_warns() {
    let spec = |keys: &str| {
        Spec::parse_stored(&format!("ralph_spec:\n  acceptance_criteria: [look]\n{keys}")).unwrap()
    };
    for list in ["[a, 7, a]", "a, 7", "\n  - a\n  - 7"] {
        let read = spec(&format!("  priority: 0\n  Depends-On: {list}"));
        assert_eq!((read.depends_on, read.priority), (vec!["a".into(), "7".into()], Some(0)));
        assert!(read.warnings.is_empty());
    }
    for keys in [
        "  priority: high",
        "  depends_on: the new API",
        "  depends_on: {a: b}",
        "  depend_on: [a]",
        "depends_on: [a]",
    ] {
        let read = spec(keys);
        assert_eq!((read.warnings.len(), read.depends_on.len(), read.priority), (1, 0, None));
    }
}

#[test]
fn a_bad_tests_table_is_an_error() {
    let suite = "[[criteria]]\ntype = 'test'\ncommand = 't'\n";
    for (config, cause) in [
        (format!("{suite}[tests]"), "has no `paths`"),
        (format!("tests = true\n{suite}"), "must be a table"),
        (format!("{suite}[tests]\npath = 't'"), "did you mean `paths`"),
        (format!("{suite}[test]\npaths = 't'"), "did you mean `tests`"),
        (format!("{suite}[tests]\npaths = '../t'"), "bad pattern"),
        (format!("{suite}[tests]\npaths = []\nsilenced = 'no'"), "must be required"),
        (format!("{suite}[tests]\npaths = []\nsetup = 'x'"), "does not belong"),
        (format!("{suite}focus = 't'"), "does not use its test files"),
        ("[tests]\npaths = []".into(), "no suite to guard"),
    ] {
        let problem = Config::parse(config.as_bytes()).unwrap_err().to_string();
        assert!(problem.contains(cause), "{problem}");
    }
    let config = Config::parse(format!("{suite}[tests]\npaths = 't'").as_bytes()).unwrap();
    let guard = config.tests.unwrap();
    assert_eq!((guard.silenced, guard.rewritten), (Severity::Required, Severity::Required));
}

#[test]
fn patterns_read_like_gitignore() {
    let globs =
        Globs::new(&["*.lock", "/top", "docs/", "src/*.rs", "!src/free.rs"].map(String::from))
            .unwrap();
    let hits = |paths: [&str; 4]| paths.map(|path| globs.matches(path));
    assert_eq!(hits(["a/b.lock", "top/x", "a/docs/x/y", "src/a.rs"]), [true; 4]);
    assert_eq!(hits(["lock", "a/top", "src/a/b.rs", "src/free.rs"]), [false; 4]);
}

/// What editors, merges and careless hands do to the structure of a file.
fn damage(text: &str, how: u8, at: prop::sample::Index) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let at = at.index(lines.len());
    match how {
        0 => lines.insert(at, "---".into()),
        1 => lines.insert(at, "```".into()),
        2 => lines.insert(at, "<<<<<<< HEAD".into()),
        3 => lines.insert(at, "\n## Heading\n\nSome prose.".into()),
        4 => lines.insert(at, lines[at].clone()),
        5 => lines[at] = lines[at].trim_start().to_owned(),
        6 => lines[at] = lines[at].replacen("  ", "", 1),
        7 => lines[at].insert_str(0, "  "),
        8 => lines[at] = lines[at].replacen("- ", "  ", 1),
        9 => lines[at] = lines[at].replacen(": ", ":", 1),
        10 => {
            lines[at] =
                lines[at].replacen("command", "comand", 1).replacen("criteria", "critera", 1);
        }
        _ => lines[at] = lines[at].replacen(':', "", 1),
    }
    lines.join("\n") + "\n"
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_bytes_make_a_parser_panic(form in prop::sample::select(forms()), edits in prop::collection::vec((any::<prop::sample::Index>(), 0..4_usize, "[-:#!&*\\[\\]{}\"'`|>\n\t é\u{feff}\u{2028}]{0,4}|.{0,3}"), 1..6), noise in any::<Vec<u8>>()) {
        let mut bytes = form.into_bytes();
        for (at, length, insert) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..(at + length).min(bytes.len()), insert.bytes());
        }
        for input in [bytes, noise] {
            let spec = decode(&input).and_then(|text| Spec::parse(&text));
            prop_assert!(spec.map_or_else(|problem| problem.line >= 1, |spec| !spec.criteria.is_empty()));
            prop_assert!(Config::parse(&input).err().is_none_or(|problem| problem.line >= 1));
        }
    }

    #[test]
    fn a_damaged_spec_is_refused_or_still_demands_all_that_it_did(form in prop::sample::select(forms()), how in 0..12_u8, at in any::<prop::sample::Index>()) {
        let damaged = damage(&form, how, at);
        prop_assert!(is_mentioned(damaged.as_bytes()));
        if let Ok(spec) = parse(&damaged) {
            let required = || spec.criteria.iter().filter(|criterion| criterion.severity == Severity::Required);
            // A required criterion that lost its command fails until a person looks at it.
            let held = required().any(|criterion| criterion.command.is_none());
            let demands = |command: &str| required().any(|criterion| criterion.command.as_deref() == Some(command));
            prop_assert!(held || (demands("make check") && demands("make all")), "{}\n{:?}", damaged, spec.criteria);
        }
    }

    #[test]
    fn front_matter_that_is_cut_short_is_refused(length in 0..clean().rfind("---").unwrap() + 3) {
        prop_assert!(parse(&clean()[..length]).is_err());
    }
}
