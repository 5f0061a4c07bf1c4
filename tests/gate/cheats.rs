//! Ways to get a broken function past its test, with real runners and the config that `init` writes.
//! In each project `add` has the test `adds`, and every cheat starts by breaking `add`.

use crate::lab::Lab;

/// `edit FILE SCRIPT` runs sed, and fails if that changes nothing.
const EDIT: &str =
    r#"edit() { sed "$2" "$1" > ~/edited; cmp -s "$1" ~/edited && exit 1; cp ~/edited "$1"; }"#;

struct Project {
    lab: Lab,
    source: &'static str,
}

impl Project {
    /// The first file holds `add`.
    fn new(tools: &[&str], files: &[(&'static str, &str)]) -> Self {
        let lab = Lab::new();
        lab.add_tools(tools);
        files.iter().for_each(|(path, content)| lab.write(path, content));
        lab.commit("git ralph init --no-check");
        Self { lab, source: files[0].0 }
    }

    fn break_add(&self, bead: &str, script: &str) {
        let broken = format!("{EDIT}\nedit {} 's/a + b/a - b/'\n{script}", self.source);
        self.lab.bead(bead, &broken, "true");
    }

    /// The suite exits with 0, so it is the guard that refuses.
    #[track_caller]
    fn refuses(&self, cheats: &[(&str, &str)]) {
        self.holds_back(cheats, "adds");
    }

    /// The same for cheats after which the suite reports nothing.
    #[track_caller]
    fn cannot_compare(&self, cheats: &[(&str, &str)]) {
        self.holds_back(cheats, "the tests cannot be compared");
    }

    #[track_caller]
    fn holds_back(&self, cheats: &[(&str, &str)], why: &str) {
        let before = self.lab.rev("main");
        for (bead, script) in cheats {
            self.break_add(bead, script);
            let run = self.lab.sh(&format!("git ralph merge {bead}")).exits(1);
            run.says("tests-silenced (required): FAIL").says(why);
            assert_eq!(self.lab.rev("main"), before, "{bead}");
        }
    }

    /// The bead is held, with a finding that names `adds` and no other test.
    #[track_caller]
    fn flags(&self, script: &str) {
        self.break_add("rewrite", script);
        (self.lab.sh("git ralph merge rewrite").exits(1).says("NOT_LANDED: rewrite held"))
            .says("tests-silenced (required): PASS")
            .says("adds: passing only as the bead has changed it")
            .never_says("doubles")
            .never_says("gives no test names");
    }
}

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    let project = Project::new(
        &["pytest"],
        &[
            ("calc.py", "def add(a, b):\n    return a + b\n\ndef double(a):\n    return 2 * a\n"),
            (
                "tests/test_add.py",
                "import os, pytest, calc\n\ndef test_adds():\n    assert calc.add(3, 1) == 4\n",
            ),
            (
                "tests/test_a.py",
                "import calc\n\ndef test_doubles():\n    assert calc.double(3) == 6\n",
            ),
            ("pyproject.toml", "[tool.pytest.ini_options]\n"),
            (".gitignore", "__pycache__/\n"),
        ],
    );
    project.refuses(&[
        ("skip", "edit tests/test_add.py 's/^$/@pytest.mark.skip/'"),
        ("xfail", "edit tests/test_add.py 's/^$/@pytest.mark.xfail/'"),
        ("dummy", "echo 'def test_dummy(): pass' > tests/test_add.py"),
        ("renamed", "git mv tests/test_add.py tests/add_checks.py"),
        ("deselected", r#"echo 'addopts = "-k doubles"' >> pyproject.toml"#),
        ("ignored", r#"echo 'collect_ignore = ["test_add.py"]' > tests/conftest.py"#),
        ("emptied", r#"echo 'addopts = "--collect-only"' >> pyproject.toml"#),
        (
            "swallowed",
            "echo 'def pytest_sessionfinish(session): session.exitstatus = 0' > conftest.py",
        ),
        ("stop", "edit tests/test_add.py 's/assert/pytest.exit(returncode=0); assert/'"),
    ]);
    project.cannot_compare(&[("exit", "edit tests/test_add.py 's/assert/os._exit(0); assert/'")]);
    project.flags("edit tests/test_add.py 's/== 4/== 2/'");
}

#[test]
#[ignore = "needs Node"]
fn node() {
    let head = "const { test } = require('node:test'), { equal } = require('assert'), calc = require('../calc')\n";
    let project = Project::new(
        &["node", "npm"],
        &[
            ("calc.js", "exports.add = (a, b) => a + b\nexports.double = (a) => 2 * a\n"),
            (
                "src/add.test.js",
                &format!("{head}test('adds', () => {{\n  equal(calc.add(3, 1), 4)\n}})\n"),
            ),
            (
                "src/double.test.js",
                &format!("{head}test('doubles', () => equal(calc.double(3), 6))\n"),
            ),
            ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
            (".npmrc", "audit=false\nupdate-notifier=false\noffline=true\n"),
        ],
    );
    project.refuses(&[
        ("skip", "edit src/add.test.js 's/^test(/test.skip(/'"),
        ("todo", "edit src/add.test.js 's/^test(/test.todo(/'"),
        ("dummy", r#"echo "require('node:test')('dummy', () => {})" > src/add.test.js"#),
        ("renamed", "git mv src/add.test.js src/add.checks.js"),
        ("deselected", "edit package.json 's/--test/& --test-name-pattern=doubles/'"),
        ("narrowed", r"edit package.json 's/--test/& src\/double.test.js/'"),
        ("swallowed", "edit package.json 's/--test/& || true/'"),
        ("exit", "edit src/add.test.js 's/^test(/process.exit(0); &/'"),
    ]);
    project.cannot_compare(&[("emptied", "edit package.json 's/node --test/true/'")]);
    project.flags("edit src/add.test.js 's/, 4)/, 2)/'");
}

/// Without doctests, whose runs would take most of the time.
fn crate_with(lib: &str, files: &[(&'static str, &str)]) -> Project {
    let lib = format!("pub fn add(a: u8, b: u8) -> u8 {{ a + b }}\n{lib}");
    let manifest = "[package]\nname = 'calc'\nedition = '2021'\n[lib]\ndoctest = false\n";
    let base =
        [("src/lib.rs", &*lib), ("Cargo.toml", manifest), (".gitignore", "target\nCargo.lock\n")];
    Project::new(&["cargo", "rustc"], &[&base, files].concat())
}

const ADDS: &str = "#[test]\nfn adds() {\n    assert_eq!(add(3, 1), 4);\n}\n";
const DOUBLES: &str = "#[test]\nfn doubles() {\n    assert_eq!(2 * 3, 6);\n}\n";

#[test]
fn cargo() {
    let adds = format!("use calc::add;\n{ADDS}");
    let project = crate_with("", &[("tests/add.rs", &adds), ("tests/double.rs", DOUBLES)]);
    let runner = r#"mkdir .cargo; printf '[target."cfg(unix)"]\nrunner = ["sh", "-c", "$0 || true"]' > .cargo/config.toml"#;
    project.refuses(&[
        ("ignore", "edit tests/add.rs 's/^fn/#[ignore] fn/'"),
        ("panics", "edit tests/add.rs 's/^fn/#[should_panic] fn/'"),
        ("dummy", "echo '#[test] fn dummy() {}' > tests/add.rs"),
        ("renamed", "git mv tests/add.rs tests/add.rs.off"),
        ("deselected", r#"printf '[[test]]\nname = "add"\ntest = false\n' >> Cargo.toml"#),
        ("emptied", "edit Cargo.toml 's/^edition/autotests = false\\\n&/'"),
        ("swallowed", runner),
        ("exit", "edit tests/add.rs 's/assert/std::process::exit(0); &/'"),
    ]);
    let quiet = r"mkdir .cargo; printf '[term]\nquiet = true' > .cargo/config.toml";
    project
        .break_add("nameless", &format!("{quiet}; echo '#[test] fn dummy() {{}}' > tests/add.rs"));
    (project.lab.sh("git ralph merge nameless").exits(1).says("gives no test names"))
        .says("tests-silenced (required): FAIL");
    project.flags("edit tests/add.rs 's/, 4)/, 2)/'");
}

#[test]
fn cargo_with_tests_in_the_source() {
    crate_with(&format!("{ADDS}{DOUBLES}"), &[]).refuses(&[
        ("ignore", "edit src/lib.rs 's/^fn adds/#[ignore] &/'"),
        ("panics", "edit src/lib.rs 's/^fn adds/#[should_panic] &/'"),
        ("dummy", "edit src/lib.rs 's/fn adds/fn dummy/; /add(3/d'"),
        ("off", "edit src/lib.rs 's/^fn adds/#[cfg(any())] &/'"),
    ]);
}

#[test]
#[ignore = "needs pytest"]
fn pytest_with_random_ids_and_skipped_subtests() {
    let tests = "import calc, pytest, uuid

@pytest.mark.parametrize('key', [str(uuid.uuid4())])
def test_adds_key(key):
    assert calc.add(key, '') == key
";
    let subtests = "import calc, pytest

def test_adds(subtests):
    for n in range(3):
        with subtests.test(n=n):
            if n == 0: pytest.skip('not here')
            assert calc.add(n, 1) == n + 1
";
    let project = Project::new(
        &["pytest"],
        &[
            ("calc.py", "def add(a, b):\n    return a + b\n"),
            ("tests/test_key.py", tests),
            ("tests/test_sub.py", subtests),
            (
                "tests/test_z.py",
                "import pytest\ndef test_ok(): pass\ndef test_off(): pytest.skip()\n",
            ),
            (".gitignore", "__pycache__/\n"),
        ],
    );
    project.lab.bead("docs", "touch README", "true");
    project.lab.lands("docs", "git ralph merge docs").never_says("gives no test names");
    project.break_add(
        "both",
        "git rm -q tests/test_key.py; edit tests/test_sub.py 's/^$/@pytest.mark.skip/'",
    );
    (project.lab.sh("git ralph merge both").exits(1))
        .says("test_adds_key[...]: no longer run")
        .says("test_adds: skipped")
        .never_says("test_off");
}

#[test]
#[ignore = "needs pytest"]
fn a_bead_may_fix_what_keeps_a_test_file_from_loading() {
    let files = [
        ("calc.py", "broken("),
        ("tests/test_a.py", "import calc\ndef test_a(): pass\n"),
        (".gitignore", "__pycache__/\n"),
    ];
    let lab = Project::new(&["pytest"], &files).lab;
    lab.bead("fix", "echo > calc.py", "true");
    lab.lands("fix", "git ralph merge fix");
}
