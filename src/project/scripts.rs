//! Which files a command runs in order to check the code. Pure.
//!
//! The reading follows wrappers, make, a package's scripts and shell scripts. On the way it also meets
//! the program under test, which must stay the bead's. So a file that the command does not run itself
//! counts only if it is named like a check, or if nothing but its exit code is used.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::Value;

const SHELLS: [&str; 6] = [".", "bash", "dash", "sh", "source", "zsh"];
const INTERPRETERS: [&str; 6] = ["bun", "node", "perl", "python", "ruby", "tsx"];
const PACKAGE_MANAGERS: [&str; 4] = ["bun", "npm", "pnpm", "yarn"];
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
/// Words that stand before the program of a command.
const WRAPPERS: &str = "! { command cross-env do elif else env exec if nice nohup stdbuf sudo then \
                        time timeout until while xvfb-run";
const CHECK_WORDS: &str =
    "assert check checks ci coverage e2e lint runtests smoke spec specs test tests verify";

/// From the least certain to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// It is run like a check, but may be the program under test.
    Guess,
    Makefile,
    Script,
}

/// The files that `command` runs when started in `folder`, from the root of the tree. `text_of` gives
/// the content of a tracked file.
pub fn run_by(
    command: &str,
    folder: &str,
    text_of: &dyn Fn(&str) -> Option<String>,
) -> HashMap<String, Kind> {
    let mut reader = Reader { text_of, found: HashMap::new(), seen: HashSet::new() };
    reader.read(command, Place::new(Origin::Criterion, folder, folder));
    reader.found
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Criterion,
    /// A rule of a Makefile, or one of a package's scripts.
    Recipe,
    Script,
}

/// Where some lines of shell come from, and the folders in which their paths may start.
struct Place {
    origin: Origin,
    current: String,
    start: String,
    /// The folder of the file that holds the lines.
    home: String,
}

impl Place {
    fn new(origin: Origin, start: &str, home: &str) -> Self {
        let start = joined(start, "");
        Self { origin, current: start.clone(), start, home: home.to_owned() }
    }
}

/// One command of a list or a pipeline.
struct Call<'a> {
    words: Vec<&'a str>,
    /// Its input is given or its output is taken, as with a program under test.
    is_wired: bool,
}

/// A file that a call runs.
struct Program {
    path: String,
    text: String,
    /// It is the call's first word, or the first after an interpreter that is no option.
    is_plain: bool,
    has_arguments: bool,
    interpreter: String,
}

struct Reader<'a> {
    text_of: &'a dyn Fn(&str) -> Option<String>,
    found: HashMap<String, Kind>,
    /// The lines that have been read, each with the folder of its file, since scripts may call each other.
    seen: HashSet<(String, String)>,
}

impl Reader<'_> {
    fn read(&mut self, lines: &str, mut place: Place) {
        if !self.seen.insert((lines.to_owned(), place.home.clone())) {
            return;
        }
        for call in calls(&expanded(&tidied(lines))) {
            let words = unwrapped(&call.words);
            match words {
                [] | ["echo" | "printf", ..] => {}
                ["cd" | "pushd", to] if !to.contains('$') => {
                    place.current = joined(&place.current, to);
                }
                _ => {
                    for program in self.programs(&call.words, &place) {
                        self.take(&program, call.is_wired, &place);
                    }
                    self.follow_make(words, &place);
                    self.follow_package(words, &place);
                }
            }
        }
    }

    /// The path and the text of the tracked file that a word names. A variable at its start is taken
    /// for a folder of the place.
    fn file(&self, word: &str, place: &Place) -> Option<(String, String)> {
        let (word, folders) = match word.starts_with('$') {
            true => (word.split_once('/')?.1, [&place.home, &place.current, &place.start]),
            false => (word, [&place.current, &place.start, &place.home]),
        };
        folders.into_iter().find_map(|folder| {
            let path = joined(folder, word);
            let text = (self.text_of)(&path)?;
            Some((path, text))
        })
    }

    fn programs(&self, all: &[&str], place: &Place) -> Vec<Program> {
        let words = unwrapped(all);
        let mut programs = Vec::new();
        for (at, word) in words.iter().enumerate() {
            let rest = &words[at + 1..];
            let name = program_name(word);
            if *word == "." && at > 0 {
                continue;
            }
            if is_interpreter(name) || *word == "run" {
                programs.extend(self.script_of(name, rest, place));
            }
            if at == 0
                && word.contains('/')
                && let Some((path, text)) = self.file(word, place)
            {
                let is_plain = all.iter().find(|word| !word.contains('=')) == Some(word);
                let has_arguments = !rest.is_empty();
                let interpreter = interpreter_of(&path, &text).to_owned();
                programs.push(Program { path, text, is_plain, has_arguments, interpreter });
            }
        }
        programs
    }

    /// What an interpreter, or a tool's `run`, does with these arguments.
    fn script_of(&self, interpreter: &str, arguments: &[&str], place: &Place) -> Option<Program> {
        let mut is_plain = true;
        let mut option = "";
        for (at, word) in arguments.iter().enumerate() {
            if word.starts_with('-') {
                option = word;
                continue;
            }
            let is_shell = SHELLS.contains(&interpreter);
            if is_shell && option.ends_with('c') && !option.starts_with("--") {
                return self.programs(&arguments[at..], place).into_iter().next();
            }
            let is_module = interpreter == "python" && option == "-m";
            let file = if is_module {
                let module = word.replace('.', "/");
                let mut endings = [".py", "/__main__.py"].into_iter();
                endings.find_map(|ending| self.file(&format!("{module}{ending}"), place))
            } else if interpreter == "run" && !word.contains('.') {
                None
            } else {
                self.file(word, place)
            };
            if let Some((path, text)) = file {
                return Some(Program {
                    path,
                    text,
                    is_plain: is_plain && !is_module,
                    has_arguments: at + 1 < arguments.len(),
                    interpreter: interpreter.to_owned(),
                });
            }
            // Only the value of an option may stand before the script.
            if option.is_empty() || is_module || interpreter == "run" {
                return None;
            }
            is_plain &= word.contains('=');
            option = "";
        }
        None
    }

    fn take(&mut self, program: &Program, is_wired: bool, place: &Place) {
        let Some(kind) = kind_of(program, is_wired, place.origin) else { return };
        self.note(&program.path, kind);
        if SHELLS.contains(&&*program.interpreter)
            && (!is_wired || is_named_like_a_check(&program.path))
        {
            let home = joined(&program.path, "..");
            self.read(&program.text, Place::new(Origin::Script, &place.current, &home));
        }
    }

    fn note(&mut self, path: &str, kind: Kind) {
        let known = self.found.entry(path.to_owned()).or_insert(kind);
        *known = kind.max(*known);
    }

    fn follow_make(&mut self, words: &[&str], place: &Place) {
        let Some(at) = words.iter().position(|word| program_name(word) == "make") else { return };
        let arguments = &words[at + 1..];
        let to = value_of(arguments, &["-C", "--directory"]);
        let chosen = value_of(arguments, &["-f", "--file"]);
        let folder = joined(&place.current, to.unwrap_or_default());
        // Any other use of make may only build the program under test.
        let is_own = place.origin != Origin::Script && folder == place.start;
        if !is_own && !is_named_like_a_check(&format!("{folder} {}", arguments.join(" "))) {
            return;
        }
        let names = chosen.map_or(MAKEFILES.to_vec(), |name| vec![name]);
        let inside = Place::new(Origin::Recipe, &folder, &folder);
        let Some((path, mut text)) = names.into_iter().find_map(|name| self.file(name, &inside))
        else {
            return;
        };
        self.note(&path, Kind::Makefile);
        let lists = text.lines().filter_map(|line| {
            line.strip_prefix("include ").or_else(|| line.strip_prefix("-include "))
        });
        let included: Vec<_> =
            lists.flat_map(words_of).filter_map(|name| self.file(name, &inside)).collect();
        for (path, more) in included {
            self.note(&path, Kind::Guess);
            text = text + "\n" + &more;
        }
        let home = joined(&path, "..");
        self.read(&recipes(&expanded(&tidied(&text)), arguments), Place { home, ..inside });
    }

    fn follow_package(&mut self, words: &[&str], place: &Place) {
        let Some(at) = words.iter().position(|word| PACKAGE_MANAGERS.contains(word)) else {
            return;
        };
        let to = value_of(&words[at..], &["--prefix", "-C", "--dir", "--cwd", "-w", "--workspace"]);
        let in_folder = to.and_then(|to| self.file(&format!("{to}/package.json"), place));
        let Some((path, text)) = in_folder.or_else(|| self.file("package.json", place)) else {
            return;
        };
        let package: Value = serde_json::from_str(&text).unwrap_or_default();
        let mut rules = Vec::new();
        for (name, script) in package["scripts"].as_object().into_iter().flatten() {
            let main = name.strip_prefix("pre").or_else(|| name.strip_prefix("post"));
            let names = main.into_iter().chain([name.as_str()]).collect();
            let lines = script.as_str().unwrap_or_default().to_owned();
            rules.push(Rule { names, needs: "", lines });
        }
        let folder = joined(&path, "..");
        for lines in reached(rules, &words[at..]) {
            self.read(&lines, Place::new(Origin::Recipe, &folder, &folder));
        }
    }
}

/// `None` for what may well be the program under test.
fn kind_of(program: &Program, is_wired: bool, origin: Origin) -> Option<Kind> {
    static FUNCTION: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^(function\s|[\w:-]+\s*\(\))"));
    if is_named_like_a_check(&program.path) || program.is_plain && origin == Origin::Criterion {
        return Some(Kind::Script);
    }
    // To source a file of functions is to import it.
    let is_library =
        matches!(&*program.interpreter, "." | "source") && FUNCTION.is_match(&program.text);
    let is_step = !program.has_arguments || program.is_plain && origin == Origin::Recipe;
    let is_runnable = !program.interpreter.is_empty();
    (is_runnable && is_step && !is_wired && !is_library).then_some(Kind::Guess)
}

fn is_named_like_a_check(path: &str) -> bool {
    let path = path.to_lowercase();
    path.split(|c: char| !c.is_alphanumeric()).any(|word| is_among(CHECK_WORDS, word))
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Without its folder and its version: `python` for `.venv/bin/python3.12`.
fn program_name(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word);
    if name.starts_with("python") { "python" } else { name }
}

fn is_interpreter(name: &str) -> bool {
    SHELLS.contains(&name) || INTERPRETERS.contains(&name)
}

/// What runs a file that is started by its own name. Empty if it is no script.
fn interpreter_of<'a>(path: &str, text: &'a str) -> &'a str {
    match text.lines().next().and_then(|line| line.strip_prefix("#!")) {
        Some(line) => {
            words_of(line).map(program_name).find(|name| is_interpreter(name)).unwrap_or("other")
        }
        None if text.contains('\0') => "",
        None if Path::new(path).extension().is_none_or(|extension| extension == "sh") => "sh",
        None => "",
    }
}

/// The command from its program on, without settings and wrappers such as `timeout -s KILL 60`.
fn unwrapped<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    let is_before = |word: &str| {
        is_among(WRAPPERS, program_name(word))
            || word.contains('=')
            || word.starts_with('-')
            || !word.contains('/') && word.starts_with(|c: char| c.is_ascii_digit())
            || word.chars().all(|c| c.is_ascii_uppercase() || c == '_')
    };
    &words[words.iter().take_while(|word| is_before(word)).count()..]
}

/// The value of one of these options, after a space or an `=`.
fn value_of<'a>(words: &[&'a str], options: &[&str]) -> Option<&'a str> {
    let mut parts = words.iter().flat_map(|word| word.splitn(2, '='));
    parts.find(|part| options.contains(part))?;
    parts.next()
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

fn words_of(lines: &str) -> impl Iterator<Item = &str> {
    lines
        .split(|c: char| c.is_whitespace() || ";&|()\"'".contains(c))
        .filter(|word| !word.is_empty())
}

/// Without comments, quotes, continued lines, and redirections that only drop or log the output.
fn tidied(lines: &str) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"(?m)(^|[ \t])#.*|\d?>&\d|[\d&]?>\s*/dev/null|\|\s*tee\s[^\n;&|]*|["']|"?\$[@*]"#)
    });
    static OWN_FOLDER: LazyLock<Regex> =
        LazyLock::new(|| regex(r"\$\((dirname|git rev-parse) [^()]*\)"));
    let lines = lines.replace("\\\n", " ");
    OWN_FOLDER.replace_all(&NOISE.replace_all(&lines, ""), "$$FOLDER").into_owned()
}

/// With the variables that the lines set to plain words. One such as `PYTHON` or `MAKE` stands for the
/// program of that name.
fn expanded(lines: &str) -> String {
    const LONGEST: usize = 1000;
    static SETTING: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?m)^[ \t]*(?:export )?(\w+)[ \t]*[:?]*=[ \t]*(.*)$"));
    static USE: LazyLock<Regex> = LazyLock::new(|| regex(r"\$\((\w+)\)|\$\{(\w+)[^}]*\}|\$(\w+)"));
    let expand = |text: &str, values: &HashMap<String, String>| {
        let value = |found: &Captures<'_>| {
            let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
            let program = name.to_lowercase().replace("shell", "sh");
            if program == "make" || is_interpreter(program_name(&program)) {
                return program;
            }
            values.get(name).cloned().unwrap_or_else(|| format!("${name}"))
        };
        USE.replace_all(text, value).into_owned()
    };
    let mut values = HashMap::new();
    for setting in SETTING.captures_iter(lines) {
        let value = expand(&setting[2], &values);
        if value.len() <= LONGEST && !value.contains(['(', '`', ';', '&']) {
            values.insert(setting[1].to_owned(), value);
        }
    }
    expand(lines, &values)
}

fn calls(lines: &str) -> Vec<Call<'_>> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| regex(r"([^\n;&|()`]*)(\|\||[\n;&|()`]|$)"));
    let mut calls = Vec::new();
    let mut is_captured = false;
    let mut is_piped = false;
    for found in CALL.captures_iter(lines) {
        let text = found.get(1).map_or("", |text| text.as_str());
        let end = &found[2];
        let is_wired = is_captured || is_piped || end == "|" || text.contains(['<', '>']);
        calls.push(Call { words: words_of(text).collect(), is_wired });
        is_piped = end == "|";
        match end {
            "(" => is_captured |= text.ends_with(['$', '<']),
            ")" => is_captured = false,
            "`" => is_captured = !is_captured,
            _ => {}
        }
    }
    calls
}

/// A rule of a Makefile, or one of a package's scripts.
struct Rule<'a> {
    names: Vec<&'a str>,
    needs: &'a str,
    lines: String,
}

/// The lines of each rule that the words name, and of those that these name.
fn reached(mut rules: Vec<Rule<'_>>, words: &[&str]) -> Vec<String> {
    let mut named: HashSet<String> = words.iter().map(|word| (*word).to_owned()).collect();
    let mut found = Vec::new();
    while let Some(at) = rules.iter().position(|rule| {
        rule.names.iter().any(|name| named.contains(*name) || name.contains(['%', '$']))
    }) {
        let rule = rules.swap_remove(at);
        named.extend(words_of(rule.needs).chain(words_of(&rule.lines)).map(str::to_owned));
        found.push(rule.lines);
    }
    found
}

/// The lines that make runs for these arguments.
fn recipes(makefile: &str, arguments: &[&str]) -> String {
    let mut rules: Vec<Rule<'_>> = Vec::new();
    let mut default = None;
    for line in makefile.lines() {
        if let Some(command) = line.strip_prefix('\t') {
            if let Some(rule) = rules.last_mut() {
                rule.lines += &format!("{}\n", command.trim_start_matches(['@', '-', '+']));
            }
        } else if let Some(goal) = line.strip_prefix(".DEFAULT_GOAL") {
            default = words_of(goal).last();
        } else if let Some((names, rest)) = line.split_once(':')
            && !names.contains('=')
            && !rest.starts_with('=')
        {
            let (needs, command) = rest.split_once(';').unwrap_or((rest, ""));
            let names: Vec<&str> = words_of(names).collect();
            default = default.or(names.iter().copied().find(|name| !name.starts_with('.')));
            rules.push(Rule { names, needs, lines: format!("{command}\n") });
        }
    }
    let is_goal = |word: &&str| rules.iter().any(|rule| rule.names.contains(word));
    let mut goals = arguments.to_vec();
    if !goals.iter().any(is_goal) {
        goals.extend(default);
    }
    reached(rules, &goals).concat()
}

fn joined(folder: &str, path: &str) -> String {
    let mut whole = PathBuf::new();
    for part in Path::new(folder).join(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(whole.pop()),
            other => whole.push(other),
        }
    }
    whole.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const EMPTY: &str = "check.sh check.py tools/check.py step.sh app.sh app.py src/app.py main.c \
                         web/t.sh web/ci/run web/tools/lint.py web/data/f ci/step.sh";

    /// In order of their names, with a `?` after each guess.
    fn found(command: &str, folder: &str, files: &[(&str, &str)]) -> String {
        let text_of = |path: &str| {
            let file = files.iter().find(|(name, _)| *name == path);
            file.map(|(_, text)| (*text).to_owned()).or(is_among(EMPTY, path).then(String::new))
        };
        let mark = |(path, kind)| if kind == Kind::Guess { path + "?" } else { path };
        let mut paths: Vec<String> =
            run_by(command, folder, &text_of).into_iter().map(mark).collect();
        paths.sort();
        paths.join(" ")
    }

    #[test]
    fn a_script_is_what_a_command_runs_and_not_what_it_reads() {
        let scripts = |lines| found(lines, "web", &[]);
        assert_eq!(scripts("test -f done && grep -q one data/f"), "");
        assert_eq!(scripts("CI=1 ./ci/run --all | sh -e ../check.sh x"), "check.sh web/ci/run");
        assert_eq!(scripts("cd tools; uv run lint.py"), "web/tools/lint.py");
    }

    #[test]
    fn wrappers_and_options_hide_no_script() {
        for (command, expected) in [
            ("bash -euo pipefail check.sh", "check.sh"),
            ("timeout -s KILL 60 ./check.sh --all", "check.sh"),
            ("env -u HOME CI=1 ./check.sh | tail", "check.sh"),
            ("if ! ./check.sh; then exit 1; fi", "check.sh"),
            ("bash -ec 'nice ./check.sh'", "check.sh"),
            (".venv/bin/python3.12 -W error check.py", "check.py"),
            ("\"${PYTHON:-python3}\" -m tools.check", "tools/check.py"),
            ("poetry run python app.py", "app.py"),
            ("timeout 60 ./step.sh 2>&1 | tee log", "step.sh?"),
        ] {
            assert_eq!(found(command, "", &[]), expected, "{command}");
        }
    }

    #[test]
    fn the_program_under_test_is_no_check() {
        for line in [
            "timeout 5 ./app.sh | diff expected -",
            "timeout 5 ruff check . src/app.py",
            "python3 -m ruff check src/app.py",
            "python3 -m app > out",
            "python3 -m app --version",
            "sh -c 'gcc main.c'",
            "test \"$(env A=1 ./app.sh)\" = 5",
            "make -C src",
        ] {
            let script = format!("{line}\n# ./step.sh\n. ./lib.sh\npython3 app.py 2 3");
            let files = [("ci.sh", &*script), ("lib.sh", "add() { :; }"), ("src/Makefile", "")];
            assert_eq!(found(line, "", &files), "", "{line}");
            assert_eq!(found("./ci.sh", "", &files), "ci.sh", "{line}");
        }
        assert_eq!(found("python3 t.py", "", &[("t.py", "import app\n./step.sh")]), "t.py");
    }

    #[test]
    fn scripts_are_followed_also_in_a_circle() {
        let all =
            "#!/usr/bin/env bash\n. \"$(dirname \"$0\")/step.sh\"\nsource ./app.sh\n./check.sh -v";
        let files = [("ci/all", all), ("check.sh", "ci/all")];
        assert_eq!(found("ci/all", "", &files), "app.sh? check.sh ci/all ci/step.sh");
        let files =
            [("check.sh", "cd deeper; ./check.sh"), ("Makefile", "test:; make -C lib test")];
        assert_eq!(found("./check.sh; make", "", &files), "Makefile check.sh");
    }

    #[test]
    fn make_and_packages_are_followed_as_far_as_the_goal_needs() {
        let makefile = "PY := $(VENV)/bin/python\n.PHONY: run\nall: test\nrun:\n\t$(PY) app.py\n\
                        test: style\n\t@$(PY) check.py\n\t$(MAKE) -C sub test\nstyle: ; ./step.sh -v\n";
        let files = [
            ("Makefile", makefile),
            ("sub/Makefile", "test:\n\t$(CC) ../main.c\n"),
            ("web/package.json", r#"{"scripts": {"pretest": "sh t.sh", "start": "sh ../app.sh"}}"#),
        ];
        for (command, expected) in [
            ("make", "Makefile check.py step.sh? sub/Makefile"),
            ("make -j 2 style", "Makefile step.sh?"),
            ("make -C sub test", "sub/Makefile"),
            ("cd web && npm test", "web/t.sh?"),
            ("npm --prefix=web test", "web/t.sh?"),
        ] {
            assert_eq!(found(command, "", &files), expected, "{command}");
        }
    }
}
