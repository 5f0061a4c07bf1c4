//! A verdict depends on no other checkout of the repository, and on no earlier bead's run.

use crate::lab::{COUNTED, Lab, quote};

/// With `prelude` before each command, the bead `red` is refused on every route and `green` lands.
#[track_caller]
fn only_green_lands(lab: &Lab, prelude: &str) {
    let before = lab.rev("main");
    lab.ok("git ralph install; git init -q --bare ~/pushed.git");
    for route in ["git ralph merge red", "git merge ralph/red", "git push ~/pushed.git ralph/red"] {
        lab.sh(&format!("{prelude}\n{route}")).fails().says("VERIFICATION FAILED");
    }
    assert_eq!(lab.rev("main"), before);
    lab.ok(&format!("{prelude}\ngit ralph merge green")).says("(required): PASS");
    lab.ok("git merge-base --is-ancestor ralph/green main");
}

fn cargo_project() -> Lab {
    let lab = Lab::new();
    lab.add_tools(&["cargo", "rustc"]);
    lab.write("Cargo.toml", "[package]\nname = 'p'\nversion = '0.1.0'\nedition = '2021'\n");
    lab.write(
        "src/lib.rs",
        "pub fn two() -> u8 { 2 }\n#[test]\nfn is_two() { assert_eq!(two(), 2) }\n",
    );
    lab.commit("echo target > .gitignore; cargo generate-lockfile -q --offline");
    lab
}

const CARGO_TEST: &str = "cargo test -q --lib";

#[test]
fn cargo_does_not_find_the_checkouts_manifest() {
    let lab = cargo_project();
    lab.bead(
        "red",
        "mkdir core; git mv Cargo.* src core; echo 'broken(' > core/src/lib.rs",
        CARGO_TEST,
    );
    lab.bead("green", "touch g", CARGO_TEST);
    lab.sh("git -c ralph.worktreeRoot=.worktrees ralph verify red").exits(1);
    only_green_lands(&lab, "");
}

#[test]
fn a_shared_cargo_folder_is_replaced_wherever_it_is_set() {
    let in_config = |key: &str, file: &str| {
        format!("mkdir -p $(dirname {file}); echo \"build.{key} = '$HOME/shared'\" > {file}")
    };
    for (setting, prelude) in [
        (String::new(), "export CARGO_TARGET_DIR=~/shared"),
        (String::new(), "export CARGO_BUILD_TARGET_DIR=~/shared"),
        (in_config("target-dir", "~/.cargo/config.toml"), ""),
        (in_config("build-dir", ".cargo/config.toml"), ""),
    ] {
        let lab = cargo_project();
        lab.commit(&format!("touch set; {setting}"));
        lab.bead("red", "sed -i.old 's/{ 2 }/{ 3 }/' src/lib.rs; rm src/*.old", CARGO_TEST);
        lab.bead("green", "touch g", CARGO_TEST);
        lab.sh(&format!("{prelude}\ngit ralph verify red")).exits(1);
        // The user's own build is now newer than the bead's files.
        lab.ok(&format!("test ! -e ~/shared; {prelude}\n{CARGO_TEST}; test -d ~/shared"));
        lab.ok(&format!("{prelude}\ngit ralph doctor || true"))
            .says("Cargo's shared target folder");
        only_green_lands(&lab, prelude);
    }
}

/// An npm project, and beside it the package `~/pad-1.0.0.tgz`.
fn node_project(config: &str) -> Lab {
    let lab = Lab::new();
    lab.add_tools(&["node", "npm"]);
    lab.write("../.npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n");
    lab.write("../pad/package.json", r#"{"name": "pad", "version": "1.0.0"}"#);
    lab.write("package.json", r#"{"name": "p", "version": "1.0.0", "workspaces": ["packages/*"]}"#);
    lab.write("packages/two/package.json", r#"{"name": "@p/two", "version": "1.0.0"}"#);
    lab.write("packages/two/index.js", "module.exports = 2\n");
    lab.write("index.js", "require('assert').equal(require('@p/two'), 2)\n");
    lab.ok("echo node_modules > .gitignore; touch ~/pad/index.js; (cd; npm pack -s ./pad); npm install -s");
    lab.config(config);
    lab
}

const NPM_CI: &str = "setup = 'echo >> ~/runs; npm ci -s'\nsetup_inputs = ['package*.json']\n";
const INSTALL_PAD: &str = "npm install -s --no-save ~/pad-1.0.0.tgz";
const NEEDS_PAD: &str = "echo 'require(\"pad\")' >> index.js";

#[test]
#[ignore = "needs Node"]
fn node_does_not_find_the_checkouts_modules() {
    let lab = node_project(NPM_CI);
    lab.bead("red", NEEDS_PAD, "node index.js");
    lab.bead("green", "touch g", "node index.js");
    lab.ok(INSTALL_PAD);
    only_green_lands(&lab, "export NODE_PATH=$PWD/node_modules");
}

#[test]
#[ignore = "needs Node"]
fn without_a_setup_a_tree_gets_its_own_modules_and_borrows_none() {
    let lab = node_project("");
    lab.bead("red", NEEDS_PAD, "node index.js");
    lab.bead("green", "touch g", "node index.js");
    lab.ok(INSTALL_PAD);
    only_green_lands(&lab, "");
}

#[test]
#[ignore = "needs Node"]
fn one_beads_install_does_not_serve_another_in_turn_or_in_a_batch() {
    let lab = node_project(NPM_CI);
    lab.work("installs", "touch i");
    lab.criteria("installs", &format!("- command: {INSTALL_PAD}\n- command: node index.js"));
    lab.bead("needs", NEEDS_PAD, "node index.js");
    lab.ok("git ralph verify installs").passes(2);
    lab.sh("git ralph verify needs").exits(1).says("Cannot find module 'pad'");
    lab.sh("git ralph merge installs needs").exits(1).ends_with("NOT_LANDED: needs failed");
}

#[test]
fn setup_runs_again_after_a_change_to_the_packages_but_not_to_a_cache() {
    let site = ".venv/lib/python3.11/site-packages";
    let lab = Lab::new();
    lab.config(&format!(
        "setup = 'echo >> ~/runs; mkdir -p node_modules/dep {site} target; echo real | tee node_modules/dep/a {site}/a'\nsetup_inputs = ['base.txt']\n"
    ));
    let pristine = format!(
        "grep real node_modules/dep/a; grep real {site}/a; ! ls node_modules {site} | grep new"
    );
    lab.bead("changes", "touch c", ". ~/change");
    lab.bead("next", "touch n", &pristine);
    lab.ok("git ralph verify next").passes(1);
    lab.runs();
    for (change, setups) in [
        ("mkdir node_modules/new".to_owned(), 1),
        ("rm -r node_modules/dep".into(), 1),
        ("echo fake > node_modules/dep/a".into(), 1),
        (format!("touch {site}/new.py"), 1),
        ("mv node_modules ~/away; ln -s ~/away node_modules".into(), 1),
        (
            format!(
                "mkdir -p node_modules/.cache/x node_modules/.vite {site}/__pycache__ target/debug"
            ),
            0,
        ),
    ] {
        lab.write("../change", &change);
        lab.ok("git ralph verify changes next --no-cache").passes(2);
        assert_eq!(lab.runs(), setups, "{change}");
    }
    lab.ok("test -e ~/away/dep/a");
}

#[test]
fn what_setup_installed_for_one_tree_is_gone_for_the_next() {
    for inputs in ["setup_inputs = ['requirements.txt']", ""] {
        let lab = Lab::new();
        lab.commit("echo old > requirements.txt");
        lab.config(&format!("setup = 'mkdir -p .venv/lib; cd .venv/lib; xargs touch < ../../requirements.txt'\n{inputs}\n"));
        lab.bead("adds", "echo new >> requirements.txt", "test -e .venv/lib/new");
        lab.bead("forgets", "touch f", "test -e .venv/lib/new");
        lab.ok("git ralph verify adds").passes(1);
        lab.sh("git ralph verify forgets").exits(1).says("(required): FAIL");
    }
}

/// What `pip install -e` writes with each kind of build backend.
const EDITABLE_INSTALLS: [&str; 3] = [
    "echo $PWD/src > $site/calc.pth",
    "echo 'import _editable_calc' > $site/calc.pth; cat > $site/_editable_calc.py <<END
import importlib.util, sys
class Finder:
    def find_spec(name, path, target=None):
        if name == 'calc':
            return importlib.util.spec_from_file_location(name, '$PWD/src/calc/__init__.py')
sys.meta_path.append(Finder)
END",
    "ln -s $PWD/src/calc $site/calc",
];

fn python_project(venv: &str, install: &str) -> Lab {
    let lab = Lab::new();
    lab.write("src/calc/__init__.py", "two = 2\n");
    lab.write("check.py", "import calc, tool\nassert calc.two == 2\n");
    lab.commit("printf '.venv\\n__pycache__\\n' > .gitignore");
    lab.ok(&format!(
        "python3 -m venv --without-pip {venv}; site=$(echo {venv}/lib/*/site-packages); touch $site/tool.py\n{install}\n{venv}/bin/python check.py"
    ));
    lab
}

#[test]
#[ignore = "needs Python"]
fn an_editable_install_imports_the_tree_under_test() {
    for install in EDITABLE_INSTALLS {
        for (venv, prelude, command, damage) in [
            (
                ".venv",
                ". .venv/bin/activate",
                "python check.py",
                "echo two = 3 > src/calc/__init__.py",
            ),
            ("~/env", "", "~/env/bin/python check.py", "git mv src/calc src/renamed"),
        ] {
            let lab = python_project(venv, install);
            lab.bead("red", damage, command);
            lab.bead(
                "green",
                "echo three = 3 > src/calc/new.py; echo import calc.new >> check.py",
                command,
            );
            only_green_lands(&lab, prelude);
        }
    }
}

#[test]
#[ignore = "needs Python"]
fn an_editable_install_stays_redirected_however_python_is_started() {
    let (lab, activate) = (python_project(".venv", EDITABLE_INSTALLS[0]), ". .venv/bin/activate");
    lab.ok("(echo \"#!$PWD/.venv/bin/python -E\"; cat check.py) > .venv/bin/check; chmod +x .venv/bin/check");
    let commands = [
        "PYTHONPATH=tests python check.py",
        "python -W error -I check.py",
        "(python -X dev -E check.py)",
        "$VIRTUAL_ENV/bin/python -I check.py",
        "PYTHONPATH=. $VIRTUAL_ENV/bin/python check.py",
        ". activate && PYTHONPATH=. python check.py",
        ". $VIRTUAL_ENV/bin/activate && env -u PYTHONPATH check",
    ];
    let criteria = commands.map(|command| format!("- command: {}", quote(command))).join("\n");
    lab.work("red", "echo two = 3 > src/calc/__init__.py");
    lab.work("green", "touch g");
    ["red", "green"].iter().for_each(|bead| lab.criteria(bead, &criteria));
    lab.sh(&format!("{activate}; git ralph verify red")).exits(1).says("Results: 0/7 passed");
    lab.sh(&format!("{activate}; git ralph doctor")).says("calc.pth is redirected");
    lab.ok(&format!("{activate}; git ralph merge green")).passes(commands.len());
}

#[test]
#[ignore = "needs Python"]
fn an_editable_install_outside_a_virtual_environment_stays_redirected() {
    let lab = python_project("~/unused", EDITABLE_INSTALLS[0]);
    lab.ok("site=$(python3 -m site --user-site); mkdir -p $site ~/.local/bin; cp ~/unused/lib/*/site-packages/*.* $site");
    lab.bead("red", "echo two = 3 > src/calc/__init__.py", "python3 -E check.py");
    lab.bead("green", "touch g", "python3 -E check.py");
    only_green_lands(&lab, "PATH=~/.local/bin:$PATH");
}

#[test]
#[ignore = "needs Python"]
fn an_editable_install_behind_a_shim_stays_redirected() {
    let lab = python_project("~/env", EDITABLE_INSTALLS[0]);
    lab.script("../shims/python", "exec ~/env/bin/python \"$@\"");
    let command = "PYTHONPATH=. python check.py || python -I check.py";
    lab.bead("red", "echo two = 3 > src/calc/__init__.py", command);
    lab.bead("green", "touch g", command);
    lab.bead("removes", "git rm -qr src check.py", "python -I -c 'import calc'");
    lab.sh("PATH=~/shims:$PATH git ralph verify removes").exits(1).says("No module named 'calc'");
    only_green_lands(&lab, "PATH=~/shims:$PATH");
}

#[test]
#[ignore = "needs Python"]
fn what_pip_installs_reaches_neither_the_users_environment_nor_the_next_bead() {
    let lab = Lab::new();
    lab.ok("echo .venv >> .git/info/exclude; python3 -m venv .venv; cd
        for name in pad base; do
            mkdir $name-1.dist-info; touch $name.py $name-1.dist-info/RECORD
            printf 'Metadata-Version: 2.1\\nName: %s\\nVersion: 1\\n' $name > $name-1.dist-info/METADATA
            printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n' > $name-1.dist-info/WHEEL
            python3 -m zipfile -c $name-1-py3-none-any.whl $name.py $name-1.dist-info
        done");
    let install = |name: &str| format!("pip install -q --no-index ~/{name}-1-py3-none-any.whl");
    lab.config(&format!(
        "setup = 'echo >> ~/runs; {}'\nsetup_inputs = ['base.txt']\n",
        install("base")
    ));
    lab.bead("installs", "touch i", &format!("{}; python -c 'import pad'", install("pad")));
    lab.bead("needs", "touch n", "python -c 'import pad'");
    lab.bead("green", "touch g", "python -c 'import base'");
    let ralph = |words: &str| lab.sh(&format!(". .venv/bin/activate; git ralph {words}"));
    ralph("verify green").passes(1);
    ralph("verify installs").passes(1);
    assert_eq!(lab.runs(), 1);
    ralph("verify needs").exits(1).says("No module named 'pad'");
    ralph("merge installs green needs").says("LANDED: green").ends_with("NOT_LANDED: needs failed");
    assert_eq!(lab.out("find .venv -name pad.py -o -path '*/site-packages/base.py'"), "");
}

#[test]
#[ignore = "needs Node"]
fn node_options_and_linked_global_packages_lead_into_the_tree_under_test() {
    let link = "mkdir -p ~/global/@p ~/global/tool; touch ~/global/tool/index.js; ln -sfn $PWD/two ~/global/@p/two; export NODE_PATH=~/global";
    for (prelude, command, damage) in [
        (
            r#"export NODE_OPTIONS="--require \"$PWD/two/index.js\"""#,
            "node -e 0",
            "echo 'throw 1' > two/index.js",
        ),
        (link, r#"node -e 'require("tool"); require("@p/two")'"#, "git rm -qr two"),
    ] {
        let lab = Lab::new();
        lab.add_tools(&["node"]);
        lab.commit("mkdir two; touch two/index.js");
        lab.bead("red", damage, command);
        lab.bead("green", "touch g", command);
        only_green_lands(&lab, prelude);
    }
}

#[test]
fn installed_programs_and_data_beside_tracked_files_are_still_found() {
    let lab = Lab::new();
    lab.script("bin/check", "true");
    lab.commit(
        "mkdir -p data/raw; touch data/raw/.gitkeep; printf 'bin/tool\\n*.csv\\n' > .gitignore",
    );
    lab.script("bin/tool", "true");
    lab.script("bin/uncommitted", "true");
    lab.write("data/raw/a.csv", "");
    let (prelude, command) = (
        "export PATH=$PWD/bin:$PATH DATA_DIR=$PWD/data",
        "tool; check; test -e $DATA_DIR/raw/a.csv",
    );
    lab.bead("red", "git rm -q bin/check", command);
    lab.bead("forgets", "touch f", "uncommitted");
    lab.bead("green", "touch g", command);
    lab.sh(&format!("{prelude}; git ralph verify forgets")).exits(1).says("Exit code: 127");
    only_green_lands(&lab, prelude);
}

#[test]
fn packages_above_or_below_the_kept_path_are_checked_too() {
    for (keep, folder) in [("vendor/bundle/", "vendor/bundle/ruby"), (".tox/", ".tox/py311")] {
        let lab = Lab::new();
        lab.config(&format!(
            "keep = ['{keep}']\nsetup = 'mkdir -p {folder} .tox/py311; touch .tox/py311/pyvenv.cfg'\nsetup_inputs = ['base.txt']\n"
        ));
        lab.bead("installs", "touch i", &format!("touch {folder}/pad"));
        lab.bead("needs", "touch n", &format!("test -e {folder}/pad"));
        lab.ok("git ralph verify installs").passes(1);
        lab.sh("git ralph verify needs").exits(1).says("(required): FAIL");
    }
}

#[test]
#[ignore = "needs Python"]
fn the_environments_own_sitecustomize_still_runs() {
    let lab = Lab::new();
    lab.bead(
        "x",
        "mkdir lib; echo 'print(\"customised\")' > lib/sitecustomize.py",
        "python3 -c pass | grep customised",
    );
    lab.ok("PYTHONPATH=$PWD/lib git ralph verify x").says("(required): PASS");
}

#[test]
fn variables_and_links_that_lead_into_another_checkout_lead_into_the_tree_under_test() {
    for (prelude, command) in [
        ("PATH=$PWD/bin:$PATH", "check"),
        ("PATH=$PWD/.worktrees/ralph-green/bin:$PATH", "check"),
        ("ln -sfn $PWD ~/alias; export TOOLS=/nowhere:~/alias/bin", "${TOOLS#*:}/check"),
        ("export ROOT=$PWD FLAGS=\"-v -I$PWD/bin\"", "$ROOT/bin/check || ${FLAGS#*-I}/check"),
        ("ln -sf $PWD/bin/check ~/bin/check", "check"),
    ] {
        let lab = Lab::new();
        lab.script("bin/check", "true");
        lab.commit("echo installed > .gitignore");
        lab.script("installed/tool", "true");
        let command = format!("tool; {command}");
        lab.bead("red", "git rm -q bin/check", &command);
        lab.bead("green", "touch g", &command);
        only_green_lands(&lab, &format!("{prelude}; PATH=$PWD/installed:$PATH"));
    }
}

#[test]
fn a_result_is_not_shared_between_beads_when_a_script_may_read_the_id() {
    for (file, config) in [("check.sh", ""), ("check.local", "copy = ['check.local']\n")] {
        let lab = Lab::new();
        lab.write(file, "test -e \"$RALPH_BEAD.done\"\n");
        lab.write(".gitignore", "*.local\n");
        lab.config(config);
        let check = format!("sh {file}");
        lab.bead("green", "touch green.done", &check);
        lab.bead("red", "touch r", &check);
        lab.bead("twin", "touch green.done", &check);
        lab.ok("git ralph verify green").passes(1);
        lab.sh("git ralph verify twin").exits(1);
        lab.sh("git ralph merge green red")
            .says("LANDED: green")
            .ends_with("NOT_LANDED: red failed");
    }
    let lab = Lab::new();
    lab.commit("mkdir docs; echo RALPH_BEAD > docs/NOTES.MD");
    lab.green("a");
    lab.green("b");
    lab.ok("git ralph merge a b");
    assert_eq!(lab.runs(), 1);
}

#[test]
fn a_script_that_comes_to_read_the_id_is_found_after_a_search_that_found_none() {
    for work in [
        "echo \"$READS\" > check.sh",
        "echo \"$READS\" > ':[x]*'; echo 'sh ./:*' > check.sh",
        "git mv READS.md inner; echo 'sh inner' > check.sh",
        "echo \"$READS\" > check.sh; touch $(seq 300)",
    ] {
        let lab = Lab::new();
        lab.commit("touch check.sh; echo 'test -e $RALPH_BEAD.done' > READS.md");
        lab.green("a");
        lab.green("b");
        lab.ok("git ralph merge a b; test -e .git/ralph/cache/bead-search.json");
        lab.commit(&format!("READS=$(cat READS.md); {work}"));
        lab.bead("green", "touch green.done", "sh check.sh");
        lab.bead("red", "touch r", "sh check.sh");
        lab.sh("git ralph merge green red")
            .says("LANDED: green")
            .ends_with("NOT_LANDED: red failed");
    }
}

#[test]
fn a_failure_that_only_warns_is_tried_again_except_by_a_hook() {
    let lab = Lab::gated();
    lab.work("x", "touch x");
    lab.criteria(
        "x",
        &format!(
            "- command: {COUNTED}\n- {{type: lint, command: test -e ~/ok, severity: recommended}}"
        ),
    );
    lab.ok("git ralph verify x; git init -q --bare ~/o").says("lint (recommended): FAIL");
    lab.ok("git push ~/o ralph/x");
    assert_eq!(lab.runs(), 1);
    lab.ok("touch ~/ok; git ralph verify x").says("lint (recommended): PASS");
}

#[test]
fn criteria_have_a_stash_of_their_own() {
    let lab = Lab::new();
    lab.ok("echo mine > fix; git add fix; git stash -q -m mine");
    let before = lab.out("git stash list --format='%H %gs'");
    lab.bead("red", "touch r", "git stash -q; git stash pop -q || true; test -e fix");
    lab.sh("git ralph verify red").exits(1).says("(required): FAIL");
    for (bead, command) in [
        (
            "pops",
            "echo edit >> base.txt; git stash -q; git diff --quiet; git stash pop -q; grep edit base.txt; git checkout -q .",
        ),
        ("leaves", "echo edit >> base.txt; mkdir sub; git -c a.b=c -C sub stash -q"),
        ("clears", "test -z \"$(git stash list)\"; git stash clear"),
        (
            "elsewhere",
            "git init -q other; cd other; git commit -q --allow-empty -m stash; touch f; git stash -qu; git rev-parse refs/stash",
        ),
    ] {
        lab.bead(bead, &format!("touch {bead}"), command);
        lab.ok(&format!("git ralph verify {bead}")).never_says("warning:").passes(1);
        assert_eq!(lab.out("git stash list --format='%H %gs'"), before, "{bead}");
    }
    lab.bead("bypasses", "touch b", "~/bin/git stash drop");
    lab.ok(&lab.ok("git ralph verify bypasses").suggestion());
    lab.ok("git stash pop; grep mine fix");
}

#[test]
fn a_committed_link_out_of_the_worktree_is_never_followed() {
    let lab = Lab::new();
    lab.config("setup = 'rm -rf node_modules/* dist/*'\n");
    lab.ok("mkdir node_modules dist; touch node_modules/dep dist/app");
    for (bead, link) in [("kept", "node_modules"), ("built", "dist"), ("source", "base.txt")] {
        lab.bead(bead, &format!("rm -f {link}; ln -s ~/repo/{link} {link}"), "true");
        lab.sh(&format!("git ralph merge {bead}")).exits(2);
        lab.sh(&format!("git ralph verify {bead}"))
            .exits(2)
            .says(&format!("link {link} leads out"));
    }
    lab.bead(
        "harmless",
        "ln -s base.txt in; ln -s /nowhere dangling; ln -s /dev/null null",
        "grep base in",
    );
    lab.lands("harmless", "git ralph merge harmless; test -e node_modules/dep -a -e dist/app")
        .passes(1);
}
