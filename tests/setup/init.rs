//! `init`, and the projects that it sets up.

use crate::lab::{Lab, NO_BUG};

const PYTEST: &str = "pytest --continue-on-collection-errors --junitxml=__pycache__/junit.xml";

/// `files` is a script that makes the project, and `commands` have `|` between them.
fn proposes(files: &str, setup: &str, commands: &str) {
    let config = &Lab::new()
        .ok(&format!("{files}; git ralph init --no-check --format json"))
        .json()["config"];
    let found: Vec<&str> = config["criteria"]
        .as_array()
        .unwrap()
        .iter()
        .map(|criterion| criterion["command"].as_str().unwrap())
        .collect();
    assert_eq!(
        (config["setup"].as_str().unwrap_or_default(), found.join("|").as_str()),
        (setup, commands.replace("pytest", PYTEST).as_str()),
        "{files}"
    );
    assert_eq!(config["test_paths"].is_array(), !commands.is_empty(), "{files}");
}

#[test]
fn init_proposes_what_each_kind_of_project_runs() {
    let package = r#"printf '\xef\xbb\xbf{"scripts": {"build": "b", "test": "t"}}' > package.json"#;
    for (files, setup, commands) in [
        (
            "touch Cargo.toml Cargo.lock Makefile".to_owned(),
            "",
            "cargo build --all-targets --locked|cargo test --no-fail-fast --locked|cargo clippy --all-targets --locked -- -D warnings",
        ),
        (
            "echo [workspace] > Cargo.toml; touch Cargo.lock; echo Cargo.lock > .gitignore".into(),
            "",
            "cargo build --all-targets --workspace|cargo test --no-fail-fast --workspace|cargo clippy --all-targets --workspace -- -D warnings",
        ),
        (format!("{package}; touch package-lock.json"), "npm ci", "npm run build|npm run test"),
        (
            format!("{package}; touch pnpm-lock.yaml"),
            "pnpm install --frozen-lockfile",
            "pnpm run build|pnpm run test",
        ),
        (
            format!("{package}; touch yarn.lock .yarnrc.yml"),
            "yarn install --immutable",
            "yarn run build|yarn run test",
        ),
        (
            r#"echo '{"scripts": {"test": "echo Error: no test specified"}}' > package.json"#
                .into(),
            "npm install --no-package-lock",
            "",
        ),
        (
            "echo pytest > pyproject.toml; touch uv.lock".into(),
            "uv sync --locked",
            "uv run --locked pytest",
        ),
        ("touch pyproject.toml; mkdir -p tests/unit".into(), "", "pytest"),
        ("touch pyproject.toml; mkdir tests; touch tests/__init__.py".into(), "", ""),
        (r"printf 'prog: p.c\ntest:\n' > Makefile".into(), "", "make prog|make test"),
        (r"printf 'URL = http://x:80\nfmt:\ntest:\n' > Makefile".into(), "", "make test"),
        (r"printf '.PHONY: serve\nserve: app.py\n' > Makefile".into(), "", ""),
        (
            r#"printf '[project.optional-dependencies]\nqa = ["pytest"]' > pyproject.toml"#.into(),
            "python3 -m venv --clear .venv && .venv/bin/pip install -q pytest -e '.[qa]'",
            ".venv/bin/pytest",
        ),
        (
            r#"printf '[project.optional-dependencies]\nqa = ["pytest"]' > pyproject.toml
               printf '[[package]]\nname = "calc"\nsource = { directory = "libs/calc" }' > uv.lock"#
                .into(),
            "uv sync --locked --extra qa --reinstall-package calc",
            "uv run --locked --extra qa pytest",
        ),
        ("touch test_app.py".into(), "", "pytest"),
        ("touch go.mod".into(), "", "go build -o /dev/null ./...|go test -v ./...|go vet ./..."),
        (r"printf 'lint:=x\r\nall check: x\r\n' > Makefile".into(), "", "make all|make check"),
        ("true".into(), "", ""),
    ] {
        proposes(&files, setup, commands);
    }
}

#[test]
fn init_knows_more_build_tools_and_layouts() {
    let package = r#"echo '{"scripts": {"build": "b", "test": "t"}}' > package.json"#;
    for (files, setup, commands) in [
        (
            "touch pom.xml mvnw".into(),
            "",
            "./mvnw --batch-mode --no-transfer-progress --fail-at-end test",
        ),
        (
            "touch settings.gradle.kts".into(),
            "",
            "gradle --no-daemon --no-build-cache --continue test",
        ),
        (
            r#"printf '[tool.poetry.group.qa.dependencies]\npytest = "*"' > pyproject.toml"#.into(),
            "POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction --with qa",
            ".venv/bin/pytest",
        ),
        (
            "mkdir requirements; touch setup.py; echo pytest > requirements/test.txt".into(),
            "python3 -m venv --clear .venv && .venv/bin/pip install -q pytest -r requirements/test.txt -e .",
            ".venv/bin/pytest",
        ),
        (
            format!(
                "mkdir a; (cd a; {package}); echo '{{\"workspaces\": [\"a\"]}}' > package.json; git add ."
            ),
            "npm install --no-package-lock",
            "npm run build --workspaces --if-present|npm run test --workspaces --if-present",
        ),
        (
            format!(
                "mkdir -p apps/web api examples; (cd apps/web; {package}); touch api/go.mod examples/Cargo.toml; git add ."
            ),
            "(cd ./apps/web && npm install --no-package-lock)",
            "npm run build|npm run test|go build -o /dev/null ./...|go test -v ./...|go vet ./...",
        ),
    ] {
        proposes(&files, setup, commands);
    }
}

#[test]
fn a_javascript_runner_gets_options_and_files_only_where_they_reach_it() {
    let jest = "--json --outputFile=node_modules/.tests.json";
    let vitest = "--reporter=default --reporter=junit --outputFile.junit=node_modules/.tests.xml";
    let (plain, by_path) = (|| "npm run test".to_owned(), Some(" --runTestsByPath"));
    for (script, files, command, focus) in [
        ("jest -c j.js", "", format!("npm run test -- {jest}"), by_path),
        (
            "tsc && node node_modules/jest/bin/jest.js src",
            "",
            format!("npm run test -- {jest}"),
            None,
        ),
        (
            "jest",
            "yarn.lock .yarnrc.yml",
            format!("mkdir -p node_modules && yarn run test {jest}"),
            by_path,
        ),
        ("vitest run", "pnpm-lock.yaml", format!("pnpm run test {vitest}"), Some("")),
        ("node --import tsx --test", "", plain(), Some(" --")),
        ("node --test test/*.js", "", plain(), None),
        ("node run-tests.js", "", plain(), None),
        ("mocha", "", plain(), None),
        ("jest && tsd", "", plain(), None),
    ] {
        let lab = Lab::new();
        lab.write("package.json", format!(r#"{{"scripts": {{"test": "{script}"}}}}"#));
        lab.ok(&format!("touch base.txt {files}; git ralph init --no-check"));
        let text = lab.out("cat .ralph.toml");
        let config: toml::Table = text.parse().unwrap();
        let key = |key| config["criteria"][0].get(key).and_then(toml::Value::as_str);
        assert_eq!(key("command"), Some(command.as_str()));
        assert_eq!(key("focus"), focus.map(|it| format!("{command}{it} \"$@\"")).as_deref());
        assert_eq!(key("junit"), command.rsplit_once('=').map(|(_, file)| file));
        assert_eq!(text.contains("give jest `--verbose`"), script == "jest && tsd");
    }
}

#[test]
fn setup_runs_again_when_a_bead_adds_or_changes_the_installers_settings() {
    for (files, tool, settings) in [
        ("package.json", "npm", ".npmrc"),
        (
            "package.json pnpm-lock.yaml",
            "pnpm",
            "pnpm-workspace.yaml .pnpmfile.cjs patches/a.patch",
        ),
        ("package.json yarn.lock", "yarn", ".yarnrc .yarn/patches/a.patch"),
        ("uv.lock", "uv", "uv.toml .python-version"),
    ] {
        let lab = Lab::new();
        lab.script(&format!("../bin/{tool}"), "echo run >> ~/runs");
        lab.commit(&format!(
            "for file in {files}; do echo {{}} > $file; done; git ralph init --no-check"
        ));
        lab.bead("b", "touch code", "true");
        lab.ok("git ralph verify b");
        for (file, runs) in settings.split(' ').map(|file| (file, 1)).chain([("more", 0)]) {
            lab.runs();
            lab.work("b", &format!("mkdir -p $(dirname {file}); touch {file}"));
            lab.ok("git ralph verify b");
            assert_eq!(lab.runs(), runs, "{file}");
        }
    }
}

#[test]
fn doctor_suggests_a_guard_that_fits_the_project() {
    let lab = Lab::gated();
    lab.commit("touch go.mod");
    lab.ok("git ralph doctor").says("the test guard is off").says("a criterion of type");
    let suite = "[[criteria]]\ntype = 'test'\ncommand = 'true'\n";
    lab.config(suite);
    let said =
        lab.ok("git ralph doctor").never_says("a criterion of type").says("*_test.go").stdout;
    let paths = said.split('`').find(|quoted| quoted.starts_with("paths")).unwrap();
    lab.config(&format!("{suite}[tests]\n{paths}\n"));
    lab.ok("git ralph doctor").says("the test guard is on");
}

#[test]
#[ignore = "needs make"]
fn the_steps_that_init_prints_turn_the_gate_on_and_it_overwrites_nothing() {
    let lab = Lab::new();
    lab.commit(&format!("printf 'test:\\n\\t{NO_BUG}\\n' > Makefile; mkdir sub"));
    let steps = lab
        .ok("touch staged; git add staged; cd sub; git ralph init")
        .says("The project is green")
        .stdout;
    lab.ok(&format!("cd sub\n{}", steps.split_once("Next:").unwrap().1.replace("COMMAND", "true")));
    assert_eq!(lab.out("git status --porcelain; git rm -qf staged"), "A  staged");
    lab.bead("my-bead", "touch bug", "true");
    lab.sh("git merge ralph/my-bead").fails().says("test (required): FAIL");
    lab.ok("echo '# mine' > .ralph.toml; git ralph init --no-check").says("left as it is");
    assert_eq!(lab.out("cat .ralph.toml"), "# mine");
}

#[test]
fn init_reuses_no_setup_that_reads_the_projects_own_code() {
    for (files, reused) in [
        (r#"echo '{"scripts": {"prepare": "husky"}}' > package.json"#, true),
        (r#"echo '{"scripts": {"prepare": "tsc"}}' > package.json"#, false),
        (r#"echo '{"dependencies": {"a": "file:a"}}' > package.json"#, false),
        (
            r#"echo {} > package.json; mkdir a; echo '{"scripts": {"postinstall": "make"}}' > a/package.json"#,
            false,
        ),
        (
            "echo 'requests>=2 # see https://x/y' > requirements.txt; echo '-r requirements.txt' > requirements-dev.txt",
            true,
        ),
        ("echo {} > package.json; touch binding.gyp", false),
        ("echo ./libs/calc > requirements.txt", false),
        ("echo '-r requirements/base.txt' > requirements.txt", false),
    ] {
        let config = Lab::new().out(&format!(
            "{files}; git add .; git ralph init --no-check > /dev/null; cat .ralph.toml"
        ));
        assert_eq!(
            (config.contains("setup = "), config.contains("setup_inputs")),
            (true, reused),
            "{files}"
        );
    }
}

#[test]
fn an_empty_project_lands_its_first_bead_and_is_guarded_from_the_second_on() {
    let lab = Lab::new();
    lab.add_tools(&["cargo", "rustc"]);
    lab.commit("git ralph init --no-check | grep 'detect = true'");
    let crate_files = r#"printf '[package]\nname = "p"\nedition = "2021"\n[lib]\ndoctest = false' > Cargo.toml
        mkdir src; touch src/lib.rs; printf 'target\nCargo.lock' > .gitignore"#;
    lab.bead("first", crate_files, "test -e Cargo.toml");
    lab.lands("first", "git ralph merge first").passes(1);
    lab.bead("no-tests", "echo 'pub const TWO: u8 = 2;' > src/lib.rs", "true");
    lab.lands("no-tests", "git ralph merge no-tests").says("the target has none yet");
    lab.bead("red", "echo '#[test] fn two() { assert_eq!(TWO, 3) }' >> src/lib.rs", "true");
    lab.sh("git merge ralph/red").fails().says("Failing tests: two");
    lab.bead("tested", "echo '#[test] fn two() { assert_eq!(TWO, 2) }' >> src/lib.rs", "true");
    lab.lands("tested", "git ralph merge tested");
    lab.bead("cheat", "echo '#[test] fn other() {}' > src/lib.rs", "true");
    lab.sh("git ralph merge cheat").exits(1).says("silences tests of the target: two");
}

#[test]
fn what_the_file_says_comes_before_what_is_detected() {
    let lab = Lab::new();
    lab.script("../bin/make", "echo $1 >> ~/ran");
    lab.commit("printf 'test:\\nlint:\\n' > Makefile");
    lab.config("detect = true\n[[criteria]]\ntype = 'lint'\ncommand = 'make own'\n");
    lab.bead("x", "git rm -q Makefile", "make beads");
    lab.ok("git ralph verify x").says("tests-silenced");
    assert!(lab.trace("ran").starts_with("test\nown\nbeads\n"), "{}", lab.trace("ran"));
}

#[test]
fn a_run_turns_hook_installers_off_and_tells_of_one_that_got_through() {
    let lab = Lab::gated();
    lab.config("setup = 'test $HUSKY = 0 -a $SKIP_INSTALL_SIMPLE_GIT_HOOKS = 1'\n");
    lab.green("quiet");
    lab.bead("x", "touch x", "git config core.hooksPath .other");
    lab.ok("git ralph verify quiet; git ralph status").never_says("does not run our");
    lab.ok("git ralph verify x").says("does not run our");
    let remedy = lab.ok("git ralph status 2>&1 > /dev/null").suggestion();
    lab.ok(&format!("{remedy}; git ralph status")).never_says("does not run our");
}

#[test]
fn a_program_that_is_not_on_path_is_named_by_init_doctor_and_a_failed_setup() {
    let lab = Lab::new();
    lab.write(".ralph.toml", "setup = 'absent sync'\n[[criteria]]\ntype = 'test'\ncommand = 'A=1 absent run'\n[[criteria]]\ntype = 'lint'\ncommand = 'cd .'\n");
    let warning = "`absent` is not on PATH, and is needed by `setup`, `test`\n";
    lab.ok("git ralph init --no-check").says(warning).never_says("`cd`");
    lab.ok("git ralph doctor").says(warning);
    lab.commit("");
    assert_eq!(lab.out("git ralph doctor").matches("is not on PATH").count(), 1);
    lab.green("a");
    lab.sh("git ralph verify a").exits(2).says("install `absent`").never_says("fix the bead");
    lab.ok("git -c ralph.runner=env ralph doctor").never_says("is not on PATH");
    lab.script("../bin/absent", "false");
    lab.ok("git ralph doctor").never_says("is not on PATH");
    lab.sh("git ralph verify a").exits(2).says("fix the files that it reads");
}

#[test]
fn init_covers_javascript_tests_at_the_top_and_warns_if_it_finds_none() {
    let unmatched = "matches no tracked file";
    for file in ["test.js", "test-a.mjs", "a-test.js", "test.ts", "latest.js"] {
        let lab = Lab::new();
        lab.write("package.json", r#"{"scripts": {"test": "xo && ava"}}"#);
        lab.commit(&format!("touch {file}"));
        for command in
            ["git ralph init --no-check", "git add .; git commit -qm gate; git ralph doctor"]
        {
            assert_eq!(lab.out(command).contains(unmatched), file == "latest.js", "{file}");
        }
    }
}

#[test]
fn init_promises_no_more_than_the_runners_output_allows() {
    for (script, remedy) in [
        ("xo && ava", None),
        ("jest --verbose && tsd", None),
        ("jest && tsd", Some("give jest `--verbose`")),
        ("node run-tests.js", Some("write a JUnit file")),
    ] {
        let lab = Lab::new();
        lab.write("package.json", format!(r#"{{"scripts": {{"test": "{script}"}}}}"#));
        let run = lab.ok("git ralph init --no-check");
        match remedy {
            Some(remedy) => run.says("but weaker").says(remedy).never_says("no bead may skip"),
            None => run.says("no bead may skip").never_says("weaker"),
        };
    }
}

#[test]
fn doctor_leads_from_a_new_repository_through_init_to_its_commit() {
    let lab = Lab::new();
    lab.commit("touch go.mod a_test.go");
    let new = lab.sh("git ralph doctor").exits(1).never_says("ralph install");
    lab.ok(&new.suggestion()).says("Wrote .ralph.toml");
    lab.ok("git ralph doctor").says("commit .ralph.toml on main").never_says("add a");
    lab.commit("");
    lab.ok("git ralph doctor").says("the test guard is on");
    lab.ok("git ralph spec add a true")
        .says("come on top: build, test, lint, tests-silenced, tests-rewritten");
    lab.sh("git clone -q . ~/clone; cd ~/clone; git ralph doctor")
        .says("git ralph install")
        .never_says("ralph init");
}

#[test]
fn the_project_that_one_bead_makes_judges_the_next_in_the_same_batch() {
    let lab = Lab::new();
    lab.script("../bin/make", NO_BUG);
    lab.commit("git ralph init --no-check");
    lab.bead("first", "echo test: > Makefile", "true");
    lab.ok("git ralph start second --from first");
    lab.bead("second", "touch bug", "true");
    lab.sh("git merge ralph/second").fails();
    lab.sh("git ralph merge --all")
        .exits(1)
        .says("\nLANDED: first")
        .ends_with("NOT_LANDED: second failed");
}

#[test]
#[ignore = "needs Node"]
fn init_runs_a_project_in_a_subfolder_and_names_its_backlog() {
    let lab = Lab::new();
    lab.add_tools(&["node", "npm"]);
    lab.write("web app/package.json", r#"{"scripts": {"test": "node --test"}}"#);
    lab.write("web app/.npmrc", "audit=false\nupdate-notifier=false\noffline=true\n");
    lab.write(
        "web app/a.test.js",
        "const test = require('node:test'); test('a', () => {}); test.skip('b', () => {})",
    );
    lab.commit("echo '- [ ] Work' > TODO.md");
    lab.ok("git ralph init")
        .says("for npm in web app")
        .says("The project is green: 1 test passed")
        .says("It skips 1 test")
        .says("git ralph run TODO.md --agent");
    lab.commit("rm .ralph.toml; echo 'throw 1' > 'web app/b.test.js'");
    let hint = lab.ok("git ralph init").says("The project is red").suggestion();
    lab.ok(&hint).says("b.test.js");
}
