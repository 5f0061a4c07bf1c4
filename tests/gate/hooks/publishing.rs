//! A push after a pull: landed beads that the remote lacks are judged on their new base.

use crate::lab::{COUNTED, Lab};

fn landed(landing: &str) -> Lab {
    let lab = Lab::gated();
    lab.remote();
    lab.bead("x", "echo work > x", &format!("{COUNTED}; test -e x"));
    lab.ok(&format!("git ralph spec add x 'test -e notes.txt'; {landing}"));
    lab
}

fn teammate(lab: &Lab, change: &str) {
    lab.ok(&format!("rm -rf ~/mate; git clone -q ~/origin.git ~/mate; cd ~/mate; {change}; git add -A; git commit -qm theirs; git push -q"));
}

#[test]
fn a_bead_that_a_pull_broke_is_not_published_however_it_landed() {
    for landing in [
        "git ralph merge x",
        "git ralph merge x --no-ff --cleanup",
        "git ralph merge x --squash --cleanup; git ralph spec remove x",
        "git commit -q --allow-empty -m mine; git ralph merge x --rebase --cleanup",
        "git merge --squash ralph/x; git commit -qm squashed",
    ] {
        for pull in ["git pull -q --rebase", "git pull -q --no-rebase"] {
            let lab = landed(landing);
            teammate(&lab, "touch bug");
            let before = lab.out("git -C ~/origin.git rev-parse main");
            lab.sh(&format!("{pull}; git push"))
                .fails()
                .says("the commits that you pulled broke x");
            assert_eq!(lab.out("git -C ~/origin.git rev-parse main"), before);
            lab.commit("rm bug");
            lab.ok("git push; git -C ~/origin.git cat-file -e main:x");
        }
    }
}

#[test]
fn a_harmless_pull_costs_one_run_and_a_published_bead_none() {
    let lab = landed("git ralph merge x");
    teammate(&lab, "touch one");
    lab.runs();
    lab.ok("git pull -q --rebase; git push");
    assert_eq!(lab.runs(), 1);
    teammate(&lab, "touch bug");
    lab.commit("touch mine");
    lab.ok("git pull -q --rebase; git push");
    assert_eq!(lab.runs(), 0);
}

#[test]
fn criteria_that_the_users_own_work_outdated_do_not_hold_the_push_back() {
    let rename = "git mv x renamed; git commit -qm rename";
    let pull = "git pull -q --rebase";
    for (steps, change, is_refused) in [
        ([rename, pull], "touch one", false),
        ([pull, rename], "touch one", false),
        // Its other criterion still held before the pull.
        ([rename, pull], "rm notes.txt", true),
    ] {
        let lab = landed("git ralph merge x");
        teammate(&lab, change);
        let push = lab.sh(&format!("{}; git push", steps.join("; ")));
        assert_eq!(push.stderr.contains("pulled broke x"), is_refused, "{push:?}");
        assert_eq!(push.code != 0, is_refused, "{push:?}");
        let published = lab.out("git -C ~/origin.git rev-parse main") == lab.rev("main");
        assert_eq!(published, !is_refused, "{push:?}");
    }
}

#[test]
fn a_second_pull_or_a_lost_reflog_does_not_hide_the_break_and_a_new_spec_clears_it() {
    let lab = landed("git ralph merge x");
    teammate(&lab, "touch bug");
    lab.ok("git pull -q --rebase");
    teammate(&lab, "touch two");
    lab.sh("git pull -q --rebase; git push").fails().says("pulled broke x");
    lab.sh("rm -r .git/logs; git push").fails().says("pulled broke x");
    lab.criteria("x", "- command: test -e x");
    lab.ok("git push; git -C ~/origin.git cat-file -e main:x");
}

#[test]
fn a_pull_from_another_branch_or_remote_counts_too() {
    for pull in [
        "git pull -q --no-rebase origin feat",
        "git pull -q --rebase ~/origin.git feat",
        "git remote add second ~/origin.git; git fetch -q second; git merge second/feat",
        "git fetch -q; git rebase -q origin/feat",
    ] {
        let lab = landed("git ralph merge x");
        teammate(&lab, "git switch -qc feat; git config push.default current; touch bug");
        lab.sh(&format!("{pull}; git push")).fails().says("pulled broke x");
        lab.commit("git rm -q bug x");
        lab.sh("git push").fails().says("pulled broke x");
        lab.commit("git checkout HEAD~ x");
        lab.ok("git push; git -C ~/origin.git cat-file -e main:x");
    }
}

#[test]
fn a_bead_is_still_known_when_a_pull_drops_its_last_commit() {
    let lab = Lab::gated();
    lab.remote();
    lab.bead("x", "echo work > x", COUNTED);
    lab.ok("cd .worktrees/ralph-x; echo fix > fix; git add fix; git commit -qm 'a fix'");
    lab.ok("git ralph merge x --cleanup");
    teammate(&lab, "echo fix > fix; touch bug");
    lab.ok("git pull -q --rebase");
    assert_eq!(lab.out("git log -1 --format=%s"), "work on x");
    lab.sh("git push").fails().says("pulled broke x");
}
