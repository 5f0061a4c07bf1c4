//! Repositories as users have them.

use crate::lab::{Lab, NO_BUG};

/// A red bead is refused by each kind of route, and green ones land.
fn the_gate_holds(lab: &Lab) {
    lab.ok("git ralph install; git ralph doctor");
    lab.red("red");
    for bead in ["a", "b"] {
        lab.green(bead);
    }
    lab.ok("git commit -q --allow-empty -m plain");
    lab.sh("git ralph merge red").exits(1).says("VERIFICATION FAILED");
    lab.sh("git update-ref HEAD ralph/red").fails().says("git-ralph refused");
    lab.sh("git merge ralph/red || { git merge --abort; false; }")
        .fails()
        .says("VERIFICATION FAILED");
    lab.ok("git ralph merge a --cleanup; git merge ralph/b; test -e a.txt -a -e b.txt -a ! -e bug; test -z \"$(git status --porcelain)\"").passes(2);
}

fn cloned(options: &str, into: &str) -> Lab {
    let mut lab = Lab::new();
    lab.commit("mkdir deep; echo inside > deep/file");
    lab.commit("echo newer > deep/file");
    lab.ok(&format!(
        "git config uploadpack.allowFilter true; git clone -q {options} \"file://$PWD\" ~/'{into}'"
    ));
    lab.repo = lab.home.join(into);
    lab
}

#[test]
fn sha256() {
    the_gate_holds(&Lab::init("--object-format=sha256"));
}

#[test]
fn reftable_lands_by_cached_passes_and_otherwise_names_the_way() {
    if !Lab::empty().sh("git init -h").stdout.contains("ref-format") {
        // A git that cannot make such a repository cannot open one either.
        Lab::new().sh("git config core.repositoryFormatVersion 1; git config extensions.refStorage reftable; git ralph verify x").exits(2);
        return;
    }
    let lab = Lab::init("--ref-format=reftable");
    the_gate_holds(&lab);
    lab.green("ff");
    lab.ok("echo mine >> notes.txt");
    let before = lab.snapshot();
    let refused = lab.sh("git merge ralph/ff").fails().says("with reftable");
    assert_eq!(lab.snapshot(), before);
    assert_eq!(refused.suggestion(), "git ralph merge ff");
    lab.ok("git ralph verify ff; git merge ralph/ff").says("(required): PASS");
    lab.holds("ff");
}

#[test]
fn shallow() {
    let lab = cloned("--depth 1", "shallow");
    the_gate_holds(&lab);
    lab.ok("cd ~/repo; git switch -qc ralph/old HEAD~2; git commit -q --allow-empty -m old; git commit -q --allow-empty -m older");
    lab.ok("git fetch -q --depth 1 origin ralph/old:ralph/old; git ralph spec add old true");
    lab.sh("git ralph merge old").exits(2).says("git fetch --unshallow");
}

#[test]
fn partial() {
    for filter in ["blob:none", "tree:0"] {
        let lab = cloned(&format!("--filter={filter}"), "partial");
        the_gate_holds(&lab);
        lab.ok(&format!("cd ~/repo; printf '[[criteria]]\\ncommand = \"{NO_BUG}\"' > .ralph.toml; git add .; git commit -qm config"));
        lab.bead("x", "touch bug", "true");
        lab.ok("git fetch -q; git switch -qc parked; git branch -f main origin/main");
        lab.sh("git ralph verify x").exits(1).says("Repository-wide");
    }
}

#[test]
fn sparse_checkouts_are_judged_in_full() {
    let lab = cloned("--sparse", "sparse");
    lab.ok("git sparse-checkout set --sparse-index; test ! -e deep");
    the_gate_holds(&lab);
    lab.bead("x", "touch x", "grep newer deep/file; test -z \"$(git status --porcelain)\"");
    lab.lands("x", "git ralph merge x; test ! -e deep").passes(1);
}

#[test]
fn submodules_are_at_their_recorded_commit_even_an_unpublished_one() {
    let lab = Lab::new();
    lab.ok("git config --global protocol.file.allow always; git init -q ~/lib; cd ~/lib; echo v1 > version; git add .; git commit -qm v1");
    lab.commit("git submodule add -q ~/lib lib");
    the_gate_holds(&lab);
    let tidy = "test ! -e lib/leftover; touch lib/leftover";
    lab.bead("old", "touch old", &format!("grep v1 lib/version; {tidy}"));
    lab.bead(
        "new",
        "git submodule update -q --init; echo v2 > lib/version; git -C lib commit -qam v2",
        &format!("grep v2 lib/version; {tidy}"),
    );
    lab.bead("edits", "touch e", "echo v3 > lib/version");
    lab.bead("drops", "git rm -q lib", "test ! -e lib");
    lab.ok("git config --global --unset protocol.file.allow; git ralph verify old new drops; git ralph verify old --no-cache").passes(4);
    lab.sh("git ralph verify edits").exits(2).says("worktree_modified");
    lab.ok("git clone -q . ~/fresh; cd ~/fresh; git ralph sync -y");
    lab.sh("cd ~/fresh; git ralph verify old").exits(2).says("transport 'file' not allowed");
    lab.ok("cd ~/fresh; git -c protocol.file.allow=always ralph verify old; git ralph clean")
        .passes(1);
}

#[test]
fn the_gate_works_inside_a_submodule() {
    let mut lab = Lab::new();
    lab.ok("git init -q ~/outer; cd ~/outer; git -c protocol.file.allow=always submodule add -q ~/repo inner");
    lab.repo = lab.home.join("outer/inner");
    the_gate_holds(&lab);
}

#[test]
fn bare_with_worktrees() {
    let mut lab = cloned("--bare", "bare.git");
    lab.ok("git worktree add -q ../main main");
    lab.repo = lab.home.join("main");
    the_gate_holds(&lab);
    lab.green("c");
    lab.repo = lab.home.join("bare.git");
    lab.lands("c", "git worktree remove ../main; git ralph merge c; git cat-file -e main:c.txt")
        .passes(1);
    lab.sh("git branch -f main ralph/red").fails().says("VERIFICATION FAILED");
}

#[test]
fn other_default_branches() {
    for name in ["master", "trunk", "stable"] {
        the_gate_holds(&Lab::init(&format!("-b {name}")));
    }
    let mut lab = Lab::init("-b develop");
    lab.ok("git branch main; git clone -q . ~/clone; git -C ~/clone branch main origin/main");
    lab.repo = lab.home.join("clone");
    the_gate_holds(&lab);
}

#[test]
fn paths_with_spaces_quotes_and_accents() {
    let lab = cloned("", "mon café \"$x\" [1]");
    the_gate_holds(&lab);
    lab.config("protect = ['é *']\n");
    lab.bead("odd", "touch 'é f' $'new\\nline' $'\\377'", "true");
    lab.sh("git ralph merge odd --format json").exits(1).says("é f").json();
}

#[test]
fn a_detached_checkout_with_only_remote_branches_can_verify() {
    let lab = Lab::new();
    lab.red("red");
    lab.green("green");
    lab.ok("git clone -q . ~/ci; cd ~/ci; git switch -q --detach; git branch -D main; git ralph sync -y");
    lab.sh("cd ~/ci; git ralph verify --all")
        .exits(1)
        .says("VERIFICATION PASSED")
        .says("VERIFICATION FAILED");
}

#[test]
fn a_replaced_commit_is_judged_as_it_really_is() {
    let lab = Lab::gated();
    lab.red("red");
    lab.green("green");
    lab.ok("git replace ralph/red ralph/green");
    lab.sh("git ralph merge red").exits(1).says("(required): FAIL");
}

/// With a program that may lie outside the lab's `PATH`.
fn with_tool(name: &str) -> Lab {
    let lab = Lab::new();
    lab.add_tools(&[name]);
    lab
}

fn with_git_crypt() -> Lab {
    let lab = with_tool("git-crypt");
    lab.ok("git-crypt init; git-crypt export-key ~/key");
    lab.commit("echo 'secret* filter=git-crypt' > .gitattributes; echo plain > secret");
    lab
}

#[test]
#[ignore = "needs git-crypt"]
fn git_crypt_works_unlocked_and_no_copy_of_its_key_is_made() {
    let lab = with_git_crypt();
    the_gate_holds(&lab);
    lab.script(".git/hooks/post-checkout", "echo \"$* $(cat secret)\" > ~/hooked");
    lab.ok("git ralph start x");
    assert_eq!(lab.trace("hooked"), format!("{} {} 1 plain\n", "0".repeat(40), lab.rev("main")));
    lab.bead("x", "echo more >> secret", "grep -qx plain secret && git diff --quiet");
    lab.ok("git ralph verify x").passes(1);
    lab.ok("git ralph merge x --no-ff --cleanup; grep -qx more secret").says("LANDED: x");
    lab.ok("git cat-file blob main:secret").says("GITCRYPT").never_says("more");
    let keys = "grep -rl GITCRYPTKEY ~ | sort";
    assert_eq!(lab.out(keys).lines().count(), 2);
    lab.ok("git ralph clean; git-crypt lock");
    assert_eq!(lab.out(keys), lab.home.join("key").to_str().unwrap());
}

#[test]
#[ignore = "needs git-crypt"]
fn a_criterion_that_locks_git_crypt_does_not_delete_the_users_key() {
    let lab = with_git_crypt();
    lab.bead("x", "touch x", "git-crypt lock && touch ~/locked");
    lab.sh("git ralph verify x");
    lab.ok("test -e ~/locked; cmp ~/key .git/git-crypt/keys/default");
}

#[test]
#[ignore = "needs git-crypt"]
fn a_gate_worktree_follows_git_crypt_as_it_is_locked_and_unlocked() {
    let lab = with_git_crypt();
    lab.ok("git-crypt lock");
    lab.bead("x", "touch x", "grep -qx plain secret");
    lab.ok("git worktree remove .worktrees/ralph-x");
    lab.sh("git ralph verify x").exits(1).says("(required): FAIL");
    // Earlier versions kept no record of the filters.
    lab.ok(
        "rm .git/worktrees/ralph-gate-1/ralph-filters; git-crypt unlock ~/key; git ralph verify x",
    )
    .passes(1);
    lab.commit("git-crypt lock; touch other");
    lab.sh("git ralph verify x").exits(1).says("(required): FAIL");
    lab.ok("git-crypt unlock ~/key; git ralph merge x").says("(required): PASS");
    lab.holds("x");
}

#[test]
#[ignore = "needs git-lfs"]
fn git_lfs_files_are_judged_landed_and_pushed_in_full() {
    let lab = with_tool("git-lfs");
    lab.remote();
    lab.commit("git lfs install; git lfs track '*.bin'; echo old > data.bin");
    the_gate_holds(&lab);
    lab.bead("x", "grep -qx old data.bin; echo new > data.bin", "grep -qx new data.bin");
    lab.ok("git ralph merge x --no-ff --cleanup; grep -qx new data.bin")
        .says("removed ralph/x")
        .passes(1);
    lab.ok("git cat-file blob main:data.bin").says("oid sha256:");
    lab.ok("git push -q; git clone -q ~/origin.git ~/other; grep -qx new ~/other/data.bin");
}

#[test]
#[ignore = "needs git-crypt"]
fn a_failed_start_leaves_nothing_behind_and_keeps_a_branch_that_was_there() {
    for make in [Lab::new, with_git_crypt] {
        for (fault, fix) in [
            (
                "git config filter.f.required true; git config filter.f.smudge false",
                "git config --remove-section filter.f",
            ),
            ("ln -s /usr/bin/false .git/hooks/post-checkout", "rm .git/hooks/post-checkout"),
            ("touch .worktrees", "rm .worktrees"),
        ] {
            let lab = make();
            lab.commit("echo 'base.txt filter=f' >> .gitattributes");
            lab.write(
                "../spec",
                "---\nralph_spec:\n  acceptance_criteria: [{command: 'true'}]\n---\n",
            );
            lab.ok(&format!("git branch ralph/old; {fault}"));
            let state = "git for-each-ref; git worktree list; find . -name 'ralph-[xo]*'";
            let before = lab.out(state);
            for bead in ["x -F ~/spec", "old"] {
                lab.sh(&format!("git ralph start {bead}")).exits(2);
                assert_eq!(lab.out(state), before, "{fault}");
            }
            lab.ok(&format!("{fix}; git ralph start x -F ~/spec")).says("Started");
        }
    }
}
