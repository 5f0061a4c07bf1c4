//! Storing specs, and finding them again.

use crate::lab::{Lab, NO_BUG, quote};

const SPEC: &str = "---\nbead_id: x\nralph_spec:\n  acceptance_criteria:\n    - type: test\n      command: |\n        test ! -e bug   \n\n\n        # kept\n---\nThe task.\n";

#[test]
fn a_spec_is_stored_byte_for_byte_before_its_branch_exists() {
    Lab::in_both(Lab::new, |lab| {
        lab.write("../spec.md", SPEC);
        lab.ok("git ralph spec set x -F ../spec.md");
        assert_eq!(lab.ok("git ralph spec show ralph/x").stdout, SPEC);
        assert_eq!(
            lab.ok("git notes --ref ralph show $(printf x | git hash-object --stdin)").stdout,
            SPEC
        );
    });
}

#[test]
fn the_beads_note_survives_amend_gc_prune_and_foreign_notes() {
    let lab = Lab::new();
    lab.red("x");
    lab.ok("git -C .worktrees/ralph-x commit -q --amend -m other; git notes --ref ralph add -m hello main");
    lab.ok("git reflog expire --expire=now --all; git gc -q --prune=now; git notes --ref ralph prune; git fsck");
    lab.sh("git ralph verify x").exits(1).says("(required): FAIL");
}

#[test]
fn a_bad_spec_gives_its_cause_and_line_and_stores_nothing() {
    let lab = Lab::new();
    lab.write("../bad.md", SPEC.replace("type: test", "severity: requried"));
    for command in ["spec set x -F ../bad.md", "spec check -F ../bad.md", "start x -F ../bad.md"] {
        lab.sh(&format!("git ralph {command}"))
            .exits(2)
            .says("line 5")
            .says("did you mean `required`");
    }
    assert_eq!(lab.out("git for-each-ref --format='%(refname)'"), "refs/heads/main");
}

#[test]
fn a_note_on_a_commit_or_a_description_is_a_spec_too() {
    for attach in [
        "git notes add -F ../spec.md topic~1",
        "git notes --ref ralph add -F ../spec.md topic",
        "git notes add -F ../spec.md main",
        "git config branch.topic.description \"$(cat ../spec.md)\"",
    ] {
        let lab = Lab::gated();
        lab.write("../spec.md", SPEC.replace("bead_id: x", "bead_id: topic"));
        lab.ok("git switch -qc topic");
        lab.commit("touch bug");
        lab.commit("touch more");
        lab.ok(&format!("git switch -q main; {attach}"));
        lab.sh("git ralph verify topic").exits(1).says("(required): FAIL");
        lab.sh("git merge topic").fails().says("VERIFICATION FAILED");
        lab.ok("git ralph spec show topic").says("The task.");
        lab.ok("git ralph spec remove topic; git merge -q topic");
        assert_eq!(lab.rev("main"), lab.rev("topic"));
    }
}

#[test]
fn a_note_on_the_fork_point_counts_only_for_the_bead_that_it_names() {
    let lab = Lab::new();
    lab.write("../spec.md", SPEC);
    lab.ok("git notes add -F ../spec.md main");
    lab.work("y", "touch y");
    lab.ok("git notes add -m 'reviewed, looks fine' ralph/y");
    lab.sh("git ralph verify y").exits(2).ends_with("ERROR: spec_not_found");
}

#[test]
fn the_first_source_wins_with_a_warning() {
    let lab = Lab::new();
    lab.bead("x", "touch bug", "true");
    lab.write("../spec.md", SPEC);
    lab.ok("git notes add -F ../spec.md ralph/x");
    lab.ok("git ralph verify x").says("has a different spec in the note on");
}

#[test]
fn a_lost_note_never_opens_the_gate() {
    let lab = Lab::gated();
    lab.write("../spec.md", SPEC);
    lab.ok("git switch -qc amended; touch bug; git add bug; git commit -qm bug; git notes add -F ../spec.md; git commit -q --amend -m other");
    lab.ok("git switch -qc wiped main; touch bug; git add bug; git commit -qm bug2; git switch -q main");
    lab.ok(&format!(
        "git ralph spec add wiped {}; git update-ref -d refs/notes/ralph",
        quote(NO_BUG)
    ));
    for bead in ["amended", "wiped"] {
        lab.sh(&format!("git merge {bead}")).fails().says("had a spec, which is gone");
    }
    lab.ok("git ralph spec remove amended; git merge -q amended");
    assert_eq!(lab.rev("main"), lab.rev("amended"));
}

#[test]
fn add_keeps_comments_and_the_task() {
    let lab = Lab::new();
    lab.write("../spec.md", SPEC.replace("ralph_spec:", "owner: me # mine\nralph_spec:"));
    lab.ok("git ralph spec set x -F ../spec.md; git ralph spec add x '! grep -q \"a: b\" f # x' --type lint --severity optional");
    lab.ok("git ralph spec show x").says("owner: me # mine").says("The task.");
    let spec = lab.ok("git ralph spec show x --format json").json();
    assert_eq!(spec["spec"]["acceptance_criteria"][1]["command"], "! grep -q \"a: b\" f # x");
    lab.sh("git ralph spec add x ' '").exits(2).says("`command` is empty");
}

#[test]
fn edit_stores_a_good_text_and_keeps_a_bad_one_in_its_file() {
    let lab = Lab::new();
    lab.write("../spec.md", SPEC);
    lab.ok("GIT_EDITOR='cp ../spec.md' git ralph spec edit x");
    lab.write("../spec.md", SPEC.replace("type:", "tpye:") + "An hour of writing.\n");
    let refused = lab
        .sh("GIT_EDITOR='cp ../spec.md' git ralph spec edit x")
        .exits(2)
        .says("did you mean `type`");
    assert_eq!(lab.ok("git ralph spec show x").stdout, SPEC);
    lab.ok(&format!(
        "for f in .git/ralph/drafts/*; do sed s/tpye/type/ $f > ~/t; cp ~/t $f; done; {}",
        refused.suggestion()
    ));
    lab.ok("git ralph spec show x").says("An hour of writing.");
}

#[test]
fn thirty_parallel_writers_keep_thirty_specs() {
    let lab = Lab::new();
    lab.write("../spec.md", SPEC);
    lab.ok("for n in $(seq 30); do git ralph spec set b$n -F ../spec.md & git ralph spec add shared \"echo $n\" & done; wait");
    assert_eq!(lab.out("git notes --ref ralph list").lines().count(), 31);
    lab.ok("git ralph spec check shared").says("30 criteria");
}

#[test]
fn input_past_a_limit_is_refused_with_the_limit() {
    let lab = Lab::new();
    lab.sh("yes | git ralph spec set x -F -").exits(2).says("limit of 1 MiB");
    lab.write("../many.md", format!("acceptance_criteria:\n{}", "- command: x\n".repeat(1001)));
    lab.sh("git ralph spec set x -F ../many.md").exits(2).says("limit of 1,000");
    let laughs = (1..30).fold("a0: &a0 [x]\n".to_owned(), |all, n| {
        all + &format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)
    });
    lab.write("../laughs.md", format!("---\n{laughs}acceptance_criteria: [x]\n---\n"));
    lab.sh("git ralph spec set x -F ../laughs.md").exits(2).says("aliases expand past the limit");
    lab.write("../deep.md", format!("acceptance_criteria: {}", "[".repeat(500_000)));
    lab.sh("git ralph spec set x -F ../deep.md").exits(2).says("past the limit");
}

#[test]
fn a_bead_id_is_only_ever_text() {
    let lab = Lab::gated();
    for bad in ["../up", "--help=x", "a b", "gate-1", "a\nLANDED:", "x.lock", "", &"n".repeat(300)]
    {
        lab.sh(&format!("git ralph start -- {}", quote(bad))).exits(2).says("cannot be a bead");
    }
    for odd in ["$(touch${IFS}pwned)", "a;b'c\"d`id`", "é/ü", "bd-a3f8.1.1"] {
        lab.bead(odd, "date > \"f$RANDOM$RANDOM\"", "printf %s \"$RALPH_BEAD\" > ~/seen");
        lab.ok(&format!("git ralph merge --no-ff --cleanup {}", quote(odd)));
        assert_eq!(lab.trace("seen"), odd);
    }
    assert_eq!(lab.out("find ~ -name pwned"), "");
}

#[test]
fn start_makes_a_branch_and_a_worktree_that_status_does_not_show() {
    let lab = Lab::new();
    lab.write("../spec.md", SPEC);
    lab.ok("git ralph start x -F ../spec.md").says("Started ralph/x");
    assert_eq!(
        lab.out("git -C .worktrees/ralph-x branch --show-current; git status --porcelain"),
        "ralph/x"
    );
    lab.work("x", "touch x");
    lab.ok("git ralph start y --from x; test -e .worktrees/ralph-y/x");
    lab.ok("rm -rf .worktrees/ralph-y; git ralph start y; test -e .worktrees/ralph-y/x");
    lab.sh("git ralph start z --from nowhere").exits(2).says("names no commit");
    lab.sh("mkdir .worktrees/ralph-z; touch .worktrees/ralph-z/mine; git ralph start z")
        .exits(2)
        .says("is not a checkout");
}

#[test]
fn utf16_without_a_byte_order_mark_is_refused_and_never_ignored() {
    let lab = Lab::new();
    lab.write("../spec.md", SPEC.bytes().flat_map(|byte| [byte, 0]).collect::<Vec<_>>());
    lab.sh("git ralph spec set x -F ../spec.md").exits(2).says("not UTF-8 text");
    lab.red("x");
    lab.ok("git notes --ref ralph add -f -C $(git hash-object -w ../spec.md) $(printf x | git hash-object --stdin)");
    lab.sh("git ralph verify x").exits(2).says("not UTF-8 text");
}

#[test]
fn status_lines_up_its_columns_after_a_wide_id() {
    let lab = Lab::new();
    lab.red("日本語");
    lab.red("abcdef");
    lab.ok("git ralph status").says("\n日本語  1 ").says("\nabcdef  1 ");
}
