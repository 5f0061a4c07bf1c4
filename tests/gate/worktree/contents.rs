//! The gate's worktrees: what is in them when criteria run, and what is never touched.

use crate::lab::{COUNTED, Lab, NO_BUG, eventually};

#[test]
fn nothing_in_the_users_checkout_can_mend_a_broken_commit() {
    for fix in [
        "touch fix",
        "touch fix; git add fix",
        "touch fix; echo fix > .git/info/exclude",
        "touch .worktrees/ralph-x/fix",
    ] {
        let lab = Lab::gated();
        lab.bead("x", "touch x", "test -e fix");
        lab.ok(fix);
        lab.sh("git ralph merge x").exits(1).says("VERIFICATION FAILED");
        lab.sh("git merge ralph/x").fails().says("VERIFICATION FAILED");
        lab.sh("git init -q --bare ~/o; git push ~/o ralph/x").fails().says("VERIFICATION FAILED");
    }
}

#[test]
fn only_kept_paths_survive_from_one_run_to_the_next() {
    let lab = Lab::new();
    lab.commit("echo dist > .gitignore");
    lab.bead("messy", "touch m", "mkdir -p dist/deep empty pkg/node_modules target; touch dist/deep/a pkg/b $'\\377'; chmod -R a-w dist; ln -s ~/repo link; git init -q nested");
    lab.bead("next", "touch n", "find . -mindepth 1 | sort | xargs > ~/seen");
    lab.ok("git ralph verify messy next").passes(2);
    assert_eq!(
        lab.trace("seen"),
        "./.git ./.gitignore ./base.txt ./n ./notes.txt ./pkg ./pkg/node_modules\n"
    );
    lab.ok("git ralph verify next --fresh; test -e base.txt").passes(1);
    assert_eq!(lab.trace("seen"), "./.git ./.gitignore ./base.txt ./n ./notes.txt\n");
}

#[test]
fn a_worktree_that_was_tampered_with_is_reset() {
    let lab = Lab::new();
    lab.bead(
        "x",
        "touch x",
        "grep -qx base base.txt; test -e notes.txt; test -z \"$(git status --porcelain)\"",
    );
    lab.ok("git ralph verify x; cd .worktrees/ralph-gate-1; echo fake > base.txt; git rm -q notes.txt; git update-index --assume-unchanged base.txt").passes(1);
    lab.ok("touch .git/worktrees/ralph-gate-1/ralph-index.lock; git ralph verify x --no-cache")
        .passes(1);
    lab.ok("git clean -qffdx; git ralph verify x --no-cache").says("ralph-gate-1").passes(1);
}

#[test]
fn setup_reruns_only_when_its_inputs_or_its_products_change() {
    let lab = Lab::new();
    lab.commit("echo 1 > lock");
    lab.config(
        "setup = 'echo >> ~/runs; mkdir deps; cp lock deps/version'\nsetup_inputs = ['lock']\n",
    );
    let check = "cmp lock deps/version; test ! -e deps/leftover; touch deps/leftover";
    lab.bead("a", "touch a", check);
    lab.bead("b", "touch b", check);
    lab.bead("bump", "echo 2 > lock", &format!("{check}; echo spoilt > deps/version"));
    lab.ok("git ralph verify a b").passes(2);
    assert_eq!(lab.runs(), 1);
    lab.ok("git ralph verify bump; git ralph verify bump --no-cache").passes(2);
    assert_eq!(lab.runs(), 2);
    lab.config("setup = 'echo >> ~/runs; mkdir deps; cp lock deps/version'\n");
    lab.ok("git ralph verify a b").passes(2);
    assert_eq!(lab.runs(), 2);
}

#[test]
fn a_failed_setup_is_an_error_of_its_own() {
    let lab = Lab::new();
    lab.config("setup = 'echo no network; exit 7'\n");
    lab.green("x");
    lab.sh("git ralph verify x")
        .exits(2)
        .says("exit code 7")
        .says("no network")
        .ends_with("ERROR: setup_failed");
    lab.sh("git ralph merge x").exits(2).ends_with("NOT_LANDED: x error");
    lab.ok("git ralph log x --output").says("no network");
}

#[test]
fn ignored_files_are_copied_in_and_are_part_of_the_key() {
    let lab = Lab::new().linked();
    lab.commit("printf '.env\\n*.key\\n' > .gitignore; printf '\\xef\\xbb\\xbf# secrets\\r\\n*.key\\r\\n!no.key\\r\\n' > .worktreeinclude");
    lab.config("copy = ['.env', 'untracked']\n");
    lab.ok("cd ../repo; git checkout -q --detach main; echo one > .env; mkdir conf; touch conf/a.key no.key untracked");
    lab.bead(
        "x",
        "test -e .env; touch x",
        "grep one .env; test -e conf/a.key -a ! -e no.key -a ! -e untracked",
    );
    lab.ok("git ralph verify x").passes(1);
    lab.sh("echo two > ../repo/.env; git ralph verify x").exits(1);
}

#[test]
fn a_run_that_changes_tracked_files_records_no_pass() {
    for repair in [
        "echo fixed > base.txt",
        "echo fixed > base.txt; git commit -qam fix",
        "git update-index --assume-unchanged base.txt; echo fixed > base.txt",
    ] {
        let lab = Lab::new();
        lab.work("x", "touch x");
        lab.criteria("x", &format!("- command: {repair}\n- command: grep fixed base.txt\n- command: echo base > base.txt"));
        lab.sh("git ralph verify x")
            .exits(2)
            .says("changed tracked files: base.txt")
            .ends_with("ERROR: worktree_modified");
        lab.sh("git ralph merge x").exits(2);
        lab.config("may_modify = ['base.txt']\n");
        lab.lands("x", "git ralph merge x; grep -x base base.txt").passes(3);
    }
    let lab = Lab::new();
    lab.bead("x", "touch x", "cp base.txt ~/same; mv ~/same base.txt");
    lab.ok("git ralph verify x").passes(1);
}

#[test]
fn a_folder_that_is_not_provably_ours_is_never_reset_or_deleted() {
    let lab = Lab::new();
    lab.green("x");
    lab.ok("git ralph verify x; cd .worktrees; rm ralph-gate-1/.git; mkdir ralph-gate-2; git worktree add -q --detach ralph-gate-3").passes(1);
    lab.ok("echo mine >> notes.txt; touch untracked .worktrees/ralph-gate-{1,2,3}/precious");
    let before = lab.snapshot();
    lab.ok("git ralph verify x --no-cache").says("ralph-gate-4").says("left alone").passes(1);
    lab.ok("git ralph clean")
        .says("Removed 1 gate worktree")
        .says("ralph-gate-3: it is not provably");
    lab.ok("ls .worktrees/ralph-gate-{1,2,3}/precious");
    assert_eq!(lab.snapshot(), before);
}

#[test]
fn a_criterion_that_removes_its_git_link_cannot_reach_the_users_checkout() {
    let lab = Lab::new();
    lab.bead("x", "touch x", "rm .git; git reset --hard");
    lab.sh("echo mine >> notes.txt; git ralph verify x").exits(1).says("not a git repository");
    lab.ok("grep mine notes.txt");
}

#[test]
fn clean_keeps_and_names_a_live_run_and_leaves_the_beads_alone() {
    let lab = Lab::new();
    lab.green("done");
    lab.bead("slow", "touch s", "touch ~/started; until test -e ~/go; do sleep 0.05; done");
    let slow = lab.spawn("git ralph verify slow");
    eventually("the run has started", || lab.home.join("started").exists());
    lab.ok("git ralph verify done; touch .worktrees/ralph-done/draft")
        .says("ralph-gate-2")
        .passes(1);
    lab.ok("git ralph clean --keep-logs 0")
        .says("Removed 1 gate worktree, the logs of 1 run")
        .says("ralph-gate-1: a run is using it");
    lab.ok("touch ~/go");
    assert!(slow.wait_with_output().unwrap().status.success());
    lab.ok("test -e .worktrees/ralph-done/draft; git ralph verify done; git ralph log done; test -z \"$(git stash list)\"").never_says("Cached");
}

#[test]
fn the_worktree_root_can_lie_outside_the_checkout() {
    let lab = Lab::new();
    lab.ok("git config ralph.worktreeRoot ../elsewhere");
    lab.bead("x", "touch x", &format!("{NO_BUG}; test ! -e ../../base.txt"));
    lab.lands("x", "git ralph merge x; test ! -e .worktrees -a -d ../elsewhere/ralph-x").passes(1);
}

#[test]
fn litter_never_mixes_with_what_the_next_commit_adds_or_removes() {
    let lab = Lab::new();
    let list = "find . -mindepth 1 ! -name .git ! -name '*.txt' | sort | xargs >> ~/seen";
    lab.bead(
        "a",
        "mkdir gone; touch gone/a",
        &format!("{list}; mkdir new; touch gone/litter new/litter; echo litter > file"),
    );
    lab.bead("b", "mkdir new; touch new/b", &format!("{list}; echo litter > file"));
    lab.bead("c", "echo real > file", &format!("{list}; grep real file"));
    lab.bead("d", "mkdir ~/outside; touch ~/outside/a; ln -s ~/outside gone", list);
    lab.ok("git ralph verify a b c; git ralph verify a d --no-cache; test -e ~/outside/a")
        .passes(5);
    assert_eq!(
        lab.trace("seen"),
        "./gone ./gone/a\n./new ./new/b\n./file\n./gone ./gone/a\n./gone\n"
    );
}

#[test]
fn a_change_to_the_attributes_rewrites_the_files_of_a_warm_worktree() {
    let lab = Lab::new();
    lab.bead("warm", "touch w", "mkdir -p node_modules/.cache; touch node_modules/.cache/kept");
    lab.bead(
        "x",
        "echo '*.txt text eol=crlf' > .gitattributes",
        "test -e node_modules/.cache/kept; grep -q $'\\r' base.txt",
    );
    lab.bead("back", "touch b", "! grep -q $'\\r' base.txt");
    lab.ok("git ralph verify warm x back").passes(3);
}

#[test]
fn a_file_that_predates_its_line_ending_rule_does_not_count_as_modified() {
    let lab = Lab::new();
    lab.commit(r"printf 'a\r\n' > old.dat");
    lab.ok("echo '*.dat text' > .gitattributes; git add .gitattributes; git commit -qm rule; git ralph start x; git ralph spec add x 'touch old.dat'");
    lab.ok("git ralph verify x").passes(1);
    lab.sh("git ralph spec add x 'echo b >> old.dat'; git ralph verify x").exits(2).says("old.dat");
}

#[test]
fn a_gate_worktree_in_which_a_person_works_is_left_alone() {
    let lab = Lab::new();
    lab.bead("x", "touch x", "git switch -qC by-criterion");
    lab.ok("git ralph verify x; git ralph verify x --no-cache")
        .never_says("ralph-gate-2")
        .passes(2);
    lab.ok("cd .worktrees/ralph-gate-1; git switch -qc fix; echo mine > base.txt; cd ../..; git ralph verify x --no-cache; git ralph clean").says("ralph-gate-2").passes(1);
    lab.ok("grep mine .worktrees/ralph-gate-1/base.txt");
}

/// Ways to alter `$f`, in the folder `$d`, that a quick look could miss.
const SUBTLE_CHANGES: &[&str] = &[
    "cp -p $f ~/was; printf 'fake\\n' 1<> $f; touch -r ~/was $f",
    "printf 'fake\\n' > ~/fake; touch -r $f ~/fake; mv ~/fake $f",
    "ln $f ~/link; printf 'fake\\n' 1<> ~/link; rm ~/link",
    ": > $f",
    "chmod +x $f",
    "rm $f",
    "rm $f; mkdir $f",
    "rm -rf ~/away; mv $f ~/away; ln -s ~/away $f",
    "rm -rf ~/away; mv $d ~/away; ln -s ~/away $d",
    "rm -r $d",
];

/// A repository with a folder that both beads change, and one that neither does.
fn two_folders(criterion: &str) -> Lab {
    let lab = Lab::new();
    lab.commit("for d in busy calm; do mkdir -p $d/in; echo real > $d/in/f; done");
    for bead in ["a", "b"] {
        lab.bead(bead, &format!("touch busy/in/{bead}"), criterion);
    }
    lab
}

#[test]
fn no_change_between_runs_reaches_the_next() {
    let lab = two_folders(
        "for d in busy calm; do grep -x real $d/in/f; test ! -x $d/in/f; done; test -z \"$(find . -type l)\"",
    );
    for folder in ["busy", "calm"] {
        for change in SUBTLE_CHANGES {
            lab.ok("git ralph verify a --no-cache").passes(1);
            lab.ok(&format!("cd .worktrees/ralph-gate-1; d={folder}; f=$d/in/f; {change}"));
            lab.ok("git ralph verify b --no-cache").passes(1);
        }
    }
}

#[test]
fn no_change_during_a_run_goes_unseen() {
    let lab = two_folders("d=calm; f=$d/in/f; . ~/change");
    for change in SUBTLE_CHANGES {
        lab.ok(": > ~/change; git ralph verify a --no-cache").passes(1);
        std::fs::write(lab.home.join("change"), change).unwrap();
        lab.sh("git ralph verify b --no-cache").exits(2).says("changed tracked files: calm/in/f");
    }
}

#[test]
fn a_stray_file_is_swept_from_a_folder_that_earlier_runs_found_tidy() {
    let lab = Lab::new();
    lab.commit("mkdir -p calm/deep; touch calm/deep/file");
    for bead in ["a", "b"] {
        lab.bead(bead, &format!("touch {bead}"), "test \"$(find calm -type f)\" = calm/deep/file");
    }
    lab.ok("git ralph verify --no-cache a b; git ralph verify --no-cache a b").passes(4);
    assert_ne!(lab.out("cat .git/worktrees/ralph-gate-1/ralph-tidy | wc -c"), "0");
    let hide = "cd .worktrees/ralph-gate-1/calm/deep; touch stray; touch -r file .";
    lab.ok(&format!("({hide}); git ralph verify --no-cache a")).passes(1);
}

#[test]
fn litter_that_git_would_not_list_is_swept_too() {
    let lab = two_folders(&format!(
        "test ! -e calm/pipe -a ! -e calm/.git; mkfifo calm/pipe; git init -q calm; {COUNTED}"
    ));
    lab.ok("git ralph verify a b").passes(2);
    assert_eq!(lab.runs(), 2);
}

#[test]
fn a_deleted_file_does_not_survive_under_a_kept_name() {
    for (change, damage) in [
        ("echo '*.png binary' > .gitattributes", ":"),
        (":", "rm .git/worktrees/ralph-gate-1/ralph/written.json"),
        (
            ":",
            "rm .git/worktrees/ralph-gate-1/ralph-index; echo damaged > .git/worktrees/ralph-gate-1/ralph-index",
        ),
        (":", "rm .git/worktrees/ralph-gate-1/ralph-index"),
    ] {
        let lab = Lab::new();
        lab.commit("mkdir -p src/target; touch src/target/mod.py");
        lab.green("a");
        lab.bead(
            "b",
            &format!("git rm -q src/target/mod.py; {change}"),
            "test -f src/target/mod.py",
        );
        lab.ok(&format!("git ralph verify a; {damage}")).passes(1);
        lab.sh("git ralph merge b").exits(1).says("(required): FAIL");
    }
}

#[test]
fn changes_that_git_would_even_out_count_and_are_undone() {
    let lab = Lab::new();
    lab.commit("git config core.fileMode false; echo '*.sh text eol=crlf' > .gitattributes; echo true > run.sh; mkdir sub; touch sub/f");
    let pristine = "test ! -x run.sh; grep -q $'\\r' run.sh; test $(find run.sh sub -prune -perm -644 | wc -l) = 2";
    lab.bead("next", "touch n", pristine);
    lab.bead("x", "touch x", ". ~/change");
    for (change, code) in [
        ("chmod +x run.sh", 2),
        ("echo true > run.sh", 2),
        ("chmod 400 run.sh", 0),
        ("chmod 555 sub", 0),
    ] {
        lab.write("../change", change);
        lab.sh("git ralph verify x --no-cache").exits(code);
        lab.ok("git ralph verify next --no-cache").passes(1);
    }
}

#[test]
fn a_setup_that_fetches_what_a_filter_stands_for_changes_nothing_and_runs_each_time() {
    let lab = Lab::new();
    lab.ok(
        "git config filter.large.clean 'sed s/REAL/POINTER/'; git config filter.large.smudge cat",
    );
    lab.commit("echo '*.bin filter=large' > .gitattributes; echo POINTER > a.bin");
    lab.config("setup = 'echo REAL > a.bin'\nsetup_inputs = ['base.txt']\n");
    lab.bead("x", "touch x", "grep REAL a.bin");
    lab.ok("git ralph verify x; git ralph verify x --no-cache").passes(2);
}

#[test]
fn a_worktree_left_read_only_keeps_what_it_should() {
    let lab = Lab::new();
    lab.commit("mkdir d; touch d/f");
    lab.bead("locks", "touch l", "mkdir .venv; chmod -R a-w .");
    lab.bead(
        "next",
        "touch n",
        "test -d .venv; test $(find . d d/f -prune -perm -200 | wc -l) = 3",
    );
    lab.ok("git ralph verify locks next").passes(2);
}
