//! Submodules in a gate worktree that is used again and again.

use crate::lab::Lab;

const ADD: &str = "git submodule add -q ~/lib vendor";

fn with_library() -> Lab {
    let lab = Lab::new();
    lab.ok("git config --global protocol.file.allow always; git init -q ~/lib; cd ~/lib; echo v1 > version; git add .; git commit -qm v1");
    lab
}

#[test]
fn a_gitlink_that_a_clone_would_leave_empty_is_empty() {
    let lab = with_library();
    lab.bead("declared", ADD, "test -f vendor/version");
    lab.bead("embedded", "git clone -q ~/lib vendor", "test -f vendor/version");
    lab.bead(
        "skipped",
        "git init -q vendor; git -C vendor commit -q --allow-empty -m private
         printf '[submodule \"v\"]\\npath = vendor\\nurl = ./nowhere\\nupdate = none\\n' > .gitmodules",
        "test -z \"$(ls -A vendor)\"",
    );
    lab.sh("git ralph verify declared; git ralph merge embedded")
        .exits(1)
        .says("NOT_LANDED: embedded failed");
    lab.ok("git ralph verify declared skipped --no-cache").passes(2);
}

#[test]
fn the_users_own_submodule_is_never_reset_through_the_gates() {
    for shortcut in [
        "rm -rf vendor; ln -s ~/repo/vendor vendor",
        "rm -rf vendor/.git; echo gitdir: ~/repo/.git/modules/vendor > vendor/.git",
        "rm -rf vendor/.git; ln -s ~/repo/.git/modules/vendor vendor/.git",
    ] {
        let lab = with_library();
        lab.commit(ADD);
        lab.config("may_modify = ['vendor']\n");
        lab.bead("a", "touch a", shortcut);
        lab.bead("b", "touch b", "test ! -e vendor/new; ! grep mine vendor/version");
        lab.ok("echo mine >> vendor/version; touch vendor/new");
        lab.ok("git ralph verify a b; git ralph merge a b").passes(4);
        assert_eq!(
            lab.out("git -C vendor status -sb"),
            "## main...origin/main\n M version\n?? new"
        );
    }
}

#[test]
fn what_setup_builds_in_a_submodule_stays_and_a_dead_lock_goes() {
    let lab = with_library();
    lab.commit(ADD);
    lab.config("setup = 'echo >> ~/runs; touch vendor/lib.a'\nsetup_inputs = ['base.txt']\n");
    lab.bead("x", "touch x", "test -f vendor/lib.a -a ! -e vendor/out; touch vendor/out");
    lab.ok("git ralph verify x; touch .worktrees/ralph-gate-1/vendor/.git/index.lock; git ralph verify x --no-cache").passes(2);
    assert_eq!(lab.runs(), 1);
}

#[test]
fn one_beads_output_in_a_submodule_cannot_make_another_pass() {
    let lab = with_library();
    lab.commit(ADD);
    lab.bead("a", "touch a", "touch vendor/out");
    lab.bead("b", "touch b", "test -f vendor/out");
    lab.sh("git ralph merge a b").exits(1).says("LANDED: a").ends_with("NOT_LANDED: b failed");
}

#[test]
fn a_nested_submodule_that_the_user_never_cloned_is_filled() {
    let lab = with_library();
    lab.ok(&format!("git init -q ~/outer; cd ~/outer; {ADD}; git commit -qm outer"));
    lab.commit("git submodule add -q ~/outer outer");
    lab.bead(
        "x",
        "touch x",
        "grep v1 outer/vendor/version; test ! -e outer/vendor/out; touch outer/vendor/out",
    );
    lab.ok("git ralph verify x; git ralph verify x --no-cache").passes(2);
}

#[test]
fn a_submodule_that_is_removed_or_changes_its_attributes_leaves_no_stale_file() {
    let lab = with_library();
    lab.ok("cd ~/lib; mkdir target; touch target/x.c; git add .; git commit -qm target");
    lab.commit(ADD);
    lab.ok("cd vendor; echo 'version eol=crlf' > .gitattributes; git add .; git commit -qm crlf; git tag crlf; git checkout -q HEAD~1");
    lab.green("warm");
    lab.bead("drops", "git rm -q vendor", "test ! -e vendor");
    let moves = "git update-index --cacheinfo 160000,$(git -C ~/repo/vendor rev-parse crlf),vendor";
    lab.bead("moves", moves, "grep $'\\r' vendor/version");
    lab.ok("git ralph verify warm drops; git ralph verify warm moves --no-cache").passes(4);
}

#[test]
fn a_submodule_is_cloned_again_from_a_new_address() {
    let lab = with_library();
    lab.commit(&format!(
        "{ADD}; git commit -qm add; rm -rf .git/modules vendor; mkdir vendor; touch later"
    ));
    lab.ok("git init -q ~/fork; cd ~/fork; echo forked > version; git add .; git commit -qm fork");
    lab.green("warm");
    let moves = "git config -f .gitmodules submodule.vendor.url ~/fork; git update-index --cacheinfo 160000,$(git -C ~/fork rev-parse HEAD),vendor";
    lab.bead("moves", moves, "grep forked vendor/version");
    lab.ok("git config --remove-section submodule.vendor; git ralph verify warm moves").passes(2);
}

#[test]
fn a_result_is_not_shared_when_a_submodules_script_may_read_the_beads_id() {
    for then in ["true", "git submodule deinit -q --all"] {
        let lab = with_library();
        lab.ok(
            "cd ~/lib; echo 'test -e $RALPH_BEAD.done' > check.sh; git add .; git commit -qm check",
        );
        lab.commit(ADD);
        lab.bead("green", "touch green.done", "sh vendor/check.sh");
        lab.bead("red", "touch r", "sh vendor/check.sh");
        lab.sh(&format!("{then}; git ralph merge green red"))
            .says("LANDED: green")
            .ends_with("NOT_LANDED: red failed");
    }
}
