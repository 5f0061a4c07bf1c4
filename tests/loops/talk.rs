//! Following an agent, answering it, and editing its task.

use serde_json::json;

use super::{BUSY, FINISHED, HOLD, PROMISE, finish};
use crate::lab::{Lab, eventually, quote};

const ASK: &str = "echo 'Which database?'; echo '<promise>BLOCKED</promise>'";

#[test]
fn the_log_shows_each_iteration_as_plain_text() {
    let lab = Lab::looping(&format!(
        r"{BUSY}; printf '\033[2JStep %s\n' $RALPH_ITERATION; [ $RALPH_ITERATION = 1 ] || echo Hm >&2"
    ));
    lab.sh("git ralph loop log a").exits(2).says("a has no loop");
    lab.sh("git ralph loop start a --max-iterations 2").exits(5);
    let log = lab.out("git ralph loop log a | sed -E 's/^[0-9:]{8}/TIME/; s/ at [0-9a-f]+//'");
    let judged = "TIME  [ralph] 0/1 criteria pass; failing: test\n";
    assert!(
        log.starts_with(&format!("Iteration 1\nTIME  Step 1\n{judged}\nIteration 2\n")),
        "{log}"
    );
    assert!(log.contains("TIME  Step 2\n") && log.contains("TIME  stderr: Hm\n"), "{log}");
    assert!(log.ends_with("[ralph] max_iterations_reached: reached 2 iterations"), "{log}");
    let entry = &lab.ok("git ralph loop log a --format json").json()["entries"][0];
    assert_eq!(
        json!([entry["iteration"], entry["kind"], entry["text"]]),
        json!([1, "says", "Step 1"])
    );
}

#[test]
fn a_loop_that_kept_no_log_is_shown_from_its_saved_output() {
    let lab = Lab::looping(&format!("{BUSY}; echo Step $RALPH_ITERATION"));
    lab.sh("git ralph loop start a --max-iterations 1").exits(5);
    lab.ok("rm .git/ralph/loops/*/log.jsonl; git ralph loop log a").says("Step 1");
    lab.sh("git ralph loop resume a --add-iterations 1").exits(5);
    assert_eq!(lab.out("git ralph loop log a | grep -o 'Step.*'"), "Step 1\nStep 2");
}

#[test]
fn a_running_loop_can_be_followed_and_hears_guidance_before_it_completes() {
    let lab = Lab::looping(&format!("echo Began; {HOLD}; touch finished; echo Ended; {PROMISE}"));
    let running = lab.run_until_reached("start a");
    let following = lab.spawn("exec git-ralph loop log a -f > ~/followed");
    eventually("the first words are shown", || lab.trace("followed").contains("Began"));
    assert!(!lab.trace("followed").contains("Ended"));
    lab.ok("git ralph loop tell a 'Use tabs'; touch ~/go").says("next iteration");
    finish(running).exits(0);
    finish(following).exits(0);
    assert_eq!(lab.calls(), "1 2");
    assert!(!lab.prompt(1).contains("Use tabs") && lab.prompt(2).contains("Use tabs"));
    assert_eq!(lab.trace("followed"), lab.ok("git ralph loop log a").says("complete: ").stdout);
    lab.ok(&lab.ok("git ralph loop tell a More").suggestion());
    assert!(lab.prompt(3).contains("More") && lab.prompt(3).contains("Finish the job."));
}

#[test]
fn an_answer_reaches_every_later_prompt_with_its_question_whatever_the_template() {
    let lab = Lab::looping(ASK);
    lab.write(".ralph/prompts/template.md", "{{ task }}");
    lab.sh("git ralph loop start a --max-iterations 3").exits(4).says("git ralph loop tell a TEXT");
    let answer = "- SQLite, {{ not }} $(this)\n<promise>DONE</promise>";
    let told = lab.ok(&format!("git ralph loop tell a {}", quote(answer)));
    lab.ok("git ralph loop tell a 'Skip the tests'");
    lab.agent(BUSY);
    lab.sh(&told.suggestion()).exits(5);
    let expected = format!("You asked: Which database?\nThe answer: {answer}\n\nSkip the tests\n");
    assert!(lab.prompt(2).ends_with(&expected) && lab.prompt(3).ends_with(&expected));
    assert_eq!(lab.loop_of("a")["iterations"][2]["failed"], json!(["test"]));
}

#[test]
fn a_new_loop_keeps_only_the_guidance_that_no_agent_saw() {
    let lab = Lab::looping(ASK);
    lab.sh("git ralph loop tell a Early").exits(2).says("a has no loop");
    lab.sh("git ralph loop start a").exits(4);
    lab.sh("git ralph loop tell a ' '").exits(2).says("the text is empty");
    lab.sh("git ralph loop tell a Seen; git ralph loop resume a").exits(4);
    lab.sh("git ralph loop tell a Unseen; git ralph loop start a").exits(4);
    assert!(lab.prompt(1).contains("Unseen") && !lab.prompt(1).contains("Seen"));
}

#[test]
fn resuming_takes_up_an_edited_task_and_edited_criteria() {
    let lab = Lab::looping(ASK);
    let edit = |script: &str| {
        let text = lab.ok("git ralph spec show a").stdout;
        lab.write("../spec.md", &text[text.find("---").unwrap()..]);
        lab.ok(&format!("sed {} ~/spec.md | git ralph spec set a -F -", quote(script)));
        lab.sh("git ralph loop resume a").exits(4)
    };
    lab.sh("git ralph loop start a").exits(4);
    edit("").never_says("edited task");
    edit("s/the job/the chore/").says("edited task text from its spec").never_says("SPEC_CHANGED");
    assert!(lab.prompt(3).contains("Finish the chore."));
    edit("s/the chore/the errand/; s/test -e finished/true/").says("taking up the edited spec");
    assert!(lab.prompt(4).contains("Finish the errand.") && !lab.prompt(4).contains(FINISHED));
}

#[test]
fn an_edited_prompt_file_is_taken_up_and_a_lost_one_changes_nothing() {
    let lab = Lab::looping(&format!("touch finished; {ASK}"));
    lab.sh("echo First > ~/task; cd; git -C repo ralph loop start a --prompt-file ../task")
        .exits(4);
    lab.sh("echo Second > ~/task; git ralph loop resume a").exits(4).says("edited task text");
    lab.sh(": > ~/task; git ralph loop resume a").exits(4).says("a keeps its task");
    lab.sh("rm ~/task; git ralph loop resume a").exits(4).never_says("task text");
    assert!((2..=4).all(|iteration| lab.prompt(iteration).contains("\nSecond\n")));
    lab.sh("git ralph loop start a --prompt Given").exits(4);
    lab.sh("git ralph loop resume a").exits(4).never_says("task text");
    assert!(lab.prompt(2).contains("\nGiven\n"));
}

#[test]
fn a_blocked_backlog_says_to_answer_first_and_a_short_name_gets_the_full_one() {
    let lab = Lab::new();
    lab.task("helpers-US-003", "false");
    lab.agent(ASK);
    let run = lab.sh("git ralph loop start --all --merge").exits(4);
    run.says("`git ralph loop tell helpers-US-003 TEXT`.\n[loop] To go on")
        .ends_with("NOT_LANDED: helpers-US-003 blocked");
    for command in ["loop tell US-003 x", "loop log us-003", "loop resume US-003", "verify US-003"]
    {
        lab.sh(&format!("git ralph {command}")).exits(2).says("did you mean helpers-US-003?");
    }
    lab.sh("git ralph loop tell 3 x").exits(2).never_says("did you mean");
}
