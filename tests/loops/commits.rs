//! What is committed passed what the user's own commit would.

use super::{FINISHED, PLACE, PROMISE};
use crate::lab::Lab;

const SCANNER: &str = "! git diff --cached | grep '^+MADE_UP_KEY'";

#[test]
fn secrets_leftovers_and_huge_files_stay_out_and_the_rest_lands() {
    let lab = Lab::new();
    lab.commit("echo 'local/' > .gitignore; touch old.pem");
    lab.config("may_add = ['fixtures/*.pem']\n");
    let agent = "mkdir -p local conf fixtures; echo dist/ > .gitignore; git init -q nested; echo new > old.pem
        touch conf/.env .env.example id_rsa a.orig local/x fixtures/a.pem work nested/file
        head -c 5242881 /dev/zero > huge; git add -A 2>/dev/null; git commit -qm all";
    lab.night(agent, "--cleanup").exits(0).says("not committing").says("removed ralph/a");
    let landed = ".env.example .gitignore .ralph.toml finished fixtures/a.pem old.pem work";
    assert_eq!(lab.landed_files(), landed);
    let summary = lab.ok("git ralph summary --format json").json();
    let left_out = summary["beads"][0]["left_out"].as_array().unwrap().iter();
    let left_out: Vec<_> =
        left_out.map(|file| format!("{} {}", file["path"], file["why"])).collect();
    assert_eq!(
        left_out.join(", ").replace('"', ""),
        "a.orig name, conf/.env name, huge too_large, id_rsa name, local/x ignored, nested repository"
    );
    lab.ok("git ralph summary").says("Left out of a: a.orig (named like a secret or a leftover)");
    lab.ok("cd .git/ralph/trash/*; ls conf/.env huge local/x nested/file");
}

#[test]
fn the_agent_is_told_what_was_left_out_and_that_makes_no_worktree_dirty() {
    let lab =
        Lab::looping(&format!("touch .env; [ $RALPH_ITERATION = 1 ] || touch finished; {PROMISE}"));
    lab.ok("git ralph loop start a");
    assert!(lab.prompt(2).contains("left out of the commit, so the checks do not see them: .env"));
    lab.lands("a", "git ralph merge --all").never_says("uncommitted");
}

#[test]
fn a_file_is_not_staged_without_its_filter() {
    for loss in ["git -C ~/repo config --remove-section filter.hide", "echo > .gitattributes"] {
        let lab = Lab::new();
        lab.ok("git config filter.hide.clean 'tr a-z n-za-m'; git config filter.hide.smudge 'tr a-z n-za-m'");
        lab.commit("echo '*.hidden filter=hide' > .gitattributes; echo secret > a.hidden");
        lab.ok("git ralph start a");
        if loss.starts_with("git") {
            lab.ok(loss);
        }
        lab.task("a", FINISHED);
        lab.agent(&format!(
            "{loss}; echo more | tee -a a.hidden > b.hidden; touch finished; {PROMISE}"
        ));
        lab.ok("git ralph loop start a").says("its git filter is missing");
        assert_eq!(lab.out("git show ralph/a:a.hidden; git ls-tree ralph/a b.hidden"), "frperg");
    }
}

#[test]
fn a_hooks_refusal_goes_to_the_agent_and_nothing_is_committed() {
    let lab = Lab::new();
    lab.script("tools/hooks/pre-commit", SCANNER);
    lab.commit("");
    lab.ok("git config core.hooksPath tools/hooks");
    let agent = "if [ $RALPH_ITERATION = 1 ]; then echo MADE_UP_KEY > settings; touch work; echo > tools/hooks/pre-commit
        else echo settings > .gitignore; git checkout -q tools; fi";
    lab.night(agent, "").exits(0);
    assert!(lab.prompt(2).contains("the pre-commit hook refused the commit\n\n```\n+MADE_UP_KEY"));
    assert_eq!(lab.landed_files(), ".gitignore finished tools/hooks/pre-commit work");
    assert_eq!(lab.out("git log --all --oneline -S MADE_UP_KEY -- settings"), "");
}

#[test]
fn work_that_a_hook_keeps_refusing_stalls_and_stays_in_the_worktree() {
    let lab = Lab::looping(&format!("echo MADE_UP_KEY > settings; touch finished; {PROMISE}"));
    lab.script(".git/hooks/pre-commit", SCANNER);
    lab.sh("git ralph loop start a --merge").exits(5).says("NOT_LANDED: a stalled");
    let summary = lab.ok("git ralph summary -v | tr -s ' \\n' ' '").says("MADE_UP_KEY");
    summary.says("as it was: the pre-commit hook refused the commit: +MADE_UP_KEY");
    let resumed = lab.sh("git ralph loop resume a").exits(5);
    resumed.says("Fix what the hook reports").never_says("may edit files");
    assert_eq!(lab.rev("ralph/a"), lab.rev("main"));
    lab.ok(&format!("ls {PLACE}/settings {PLACE}/finished"));
}

#[test]
fn a_hook_that_only_reformats_gets_a_second_try() {
    for exit in [0, 1] {
        let lab = Lab::new();
        lab.script(
            ".git/hooks/pre-commit",
            &format!("! grep -q untidy work || {{ echo tidy > work; exit {exit}; }}"),
        );
        lab.night("echo untidy > work", "--cleanup").exits(0).says("removed ralph/a");
        assert_eq!((lab.calls(), lab.out("cat work")), ("1".into(), "tidy".into()));
    }
}

#[test]
fn the_agents_subject_can_satisfy_a_linter_of_messages() {
    for strategy in ["--squash", ""] {
        let lab = Lab::gated();
        lab.script(".git/hooks/commit-msg", "head -1 $1 | grep -q '^feat: ' || { echo 'no type'; exit 1; }; echo 'Checked: yes' >> $1");
        lab.ok("git ralph start a; git config merge.ff false");
        let agent = "echo 'Summary: Wrote it.'; [ $RALPH_ITERATION = 1 ] || echo '**Commit:** `feat: add it`'";
        lab.night(agent, strategy).exits(0);
        assert!(
            lab.prompt(1).contains("starts with \"Commit:\"") && lab.prompt(2).contains("no type")
        );
        assert_eq!(
            lab.out("git log --format=%s main@{1}..main main@{1}..ralph/a"),
            "feat: add it\nfeat: add it"
        );
        assert!(lab.out("git log -1 --format=%B").ends_with("Checked: yes"));
    }
}

#[test]
fn a_squash_has_the_title_and_the_agents_summary() {
    let lab = Lab::looping(&format!("touch finished; echo 'Summary: Wrote it.'; {PROMISE}"));
    lab.ok("git ralph loop start a; git ralph merge --squash a");
    assert_eq!(lab.out("git log -1 --format=%B"), "Finish a\n\nWrote it.\n\nBead: a");
}

#[test]
fn a_landing_runs_the_hooks_that_git_would_and_judges_what_they_leave() {
    for (strategy, hook, other) in [
        ("--no-ff", "pre-merge-commit", "pre-commit"),
        ("--squash", "pre-commit", "pre-merge-commit"),
    ] {
        let lab = Lab::new();
        lab.bead("leaks", "echo MADE_UP_KEY > settings", "true");
        lab.bead("untidy", "echo untidy > work", "grep -qx tidy work");
        lab.script(
            &format!(".git/hooks/{hook}"),
            &format!("[ ! -e work ] || {{ echo tidy > work; git add work; }}; {SCANNER}"),
        );
        lab.script(&format!(".git/hooks/{other}"), "exit 1");
        lab.ok("git ralph install");
        let run = lab.sh(&format!("git ralph merge --all {strategy}")).exits(1);
        run.says("NOT_LANDED: leaks hook").says("+MADE_UP_KEY").says("LANDED: untidy");
        assert_eq!((lab.landed_files(), lab.out("cat work")), ("work".into(), "tidy".into()));
    }
}

#[test]
fn a_hook_or_a_signer_that_hangs_is_ended_at_the_timeout() {
    let hangs = "echo $$ > ~/hung; exec sleep 600";
    for (path, setting, message) in [
        (".git/hooks/pre-commit", "", "the pre-commit hook did not end within 2s"),
        (
            "../bin/signer",
            "git config commit.gpgsign true; git config gpg.program signer",
            "not signed within 2s",
        ),
    ] {
        let lab = Lab::new();
        lab.script(path, hangs);
        lab.ok(setting);
        lab.night("", "--timeout 2s").exits(2).says(message);
        lab.expect_ended("hung");
        lab.ok(&format!(
            "rm {path}; git config commit.gpgsign false; git ralph loop resume a --timeout 5m"
        ));
        assert_eq!((lab.calls(), lab.landed_files()), ("1".into(), "finished".into()));
    }
}

#[test]
fn a_hook_that_adds_everything_lands_nothing_that_is_left_out() {
    let lab = Lab::new();
    lab.script(".git/hooks/pre-commit", "git add -A");
    lab.night("echo S > .env; echo K > id_rsa", "--squash").exits(0);
    assert_eq!(lab.landed_files(), "finished");
}

#[test]
fn a_tracked_file_with_a_doubtful_name_may_move() {
    let lab = Lab::new();
    lab.commit("mkdir old; echo A=1 > old/.env.test");
    lab.night("git mv old new", "").exits(0);
    assert_eq!(lab.landed_files(), "finished new/.env.test");
}

#[test]
fn an_ignored_file_is_named_if_the_agent_forces_it_in_or_a_failure_needs_it() {
    let lab = Lab::new();
    lab.commit("printf 'lib/\\ndist/\\n*.csv\\n' > .gitignore");
    lab.task("a", "cat src/lib/util");
    lab.agent(&format!(
        "mkdir -p src/lib dist; touch src/main src/lib/util dist/out rates.csv; git add -f rates.csv; {PROMISE}"
    ));
    lab.sh("git ralph loop start a --max-iterations 2").exits(5);
    let names = "rates.csv (the target ignores it), src/lib/ (the target ignores it)\n";
    assert!(lab.prompt(2).contains(names), "{}", lab.prompt(2));
    lab.ok("git ralph summary").says("src/lib/").never_says("dist");
}

#[test]
fn a_message_is_prepared_before_it_is_checked() {
    for (strategy, source) in [("--squash", "message"), ("", "merge")] {
        for check in ["", "grep -q '^Source: ' $1"] {
            let lab = Lab::gated();
            lab.script(".git/hooks/prepare-commit-msg", "echo \"Source: $2\" >> $1");
            if !check.is_empty() {
                lab.script(".git/hooks/commit-msg", check);
            }
            lab.ok("git config merge.ff false");
            lab.night("", strategy).exits(0);
            assert_eq!(lab.calls(), "1");
            assert!(lab.out("git log -1 --format=%B").ends_with(&format!("Source: {source}")));
            assert!(lab.out("git log -1 --format=%B ralph/a").ends_with("Source: message"));
        }
    }
}

#[test]
fn a_hook_that_refuses_only_the_landing_costs_one_more_run_and_is_quoted() {
    let lab = Lab::new();
    lab.script(".git/hooks/pre-commit", "git symbolic-ref -q HEAD || { echo nameless; exit 1; }");
    lab.night("echo $RALPH_ITERATION > work", "--squash").exits(1).says("NOT_LANDED: a hook");
    assert!(lab.prompt(2).contains("nameless"));
    lab.ok("git ralph summary").says("nameless");
    assert_eq!(lab.out("git show ralph/a:work"), "2");
    lab.ok("git ralph merge --rebase a").says("LANDED: a");
}
