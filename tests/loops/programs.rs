//! The presets, on the output that `scripts/check-agents --record` saved from the real programs.

use serde_json::json;

use super::PROMISE;
use crate::lab::{FIXTURES, Lab, quote};

const PROGRAMS: [&str; 8] =
    ["claude", "codex", "gemini", "aider", "opencode", "copilot", "qwen", "pi"];

/// A loop whose agent plays one recording in each iteration. With no recorded exit code, the
/// program was still waiting when the loop ended it.
fn replaying(program: &str, recordings: &str) -> Lab {
    let lab = Lab::looping("");
    let folder = quote(&format!("{FIXTURES}/agents/{program}"));
    let script = format!(
        r"set -- {recordings}; shift $((RALPH_ITERATION - 1))
        [ $1 = promise ] && touch finished; [ $1 = edit ] && touch begun
        cd {folder}; [ -e $1.out -o -e $1.err ] || exit 99
        [ -e $1.out ] && cat $1.out; [ -e $1.err ] && cat $1.err >&2
        [ -e $1.exit ] && exit $(cat $1.exit); exec sleep 1000"
    );
    lab.script(&format!("../bin/{program}"), &script);
    lab.ok(&format!("git config ralph.agent {program}"));
    lab
}

#[test]
fn each_programs_reply_cost_tokens_and_denials_are_read() {
    for (program, tokens, has_cost, denies) in [
        ("claude", [8000, 800], true, true),
        ("codex", [8000, 800], false, false),
        ("gemini", [8000, 800], false, true),
        ("aider", [9200, 55], true, false),
        ("opencode", [8000, 800], true, false),
        ("copilot", [8000, 800], false, true),
        ("qwen", [8000, 800], false, true),
        ("pi", [8000, 800], true, true),
    ] {
        let lab = replaying(program, "edit promise");
        let run = lab.ok("git ralph loop start a --max-iterations 2");
        lab.assert_complete("a");
        let view = lab.loop_of("a");
        let summaries = [0, 1].map(|n| &view["iterations"][n]["summary"]);
        assert_eq!(summaries, ["Wrote the first file.", "Wrote the second file."], "{program}");
        assert_eq!(view["tokens"], json!({"input": tokens[0], "output": tokens[1]}), "{program}");
        assert_eq!(view["cost_usd"].as_f64().is_some_and(|usd| usd > 0.0), has_cost, "{program}");
        // These two have no rule for the criterion.
        let runs_criterion = !["copilot", "pi"].contains(&program);
        let mut denied = Vec::new();
        if !runs_criterion {
            denied.push("sh test.sh | cat && sh tools/lint.sh 'a b'");
        }
        if denies {
            denied.push("sh tools/other.sh");
        }
        assert_eq!(view["iterations"][0]["denied"], json!(denied), "{program}");
        assert_eq!(run.stderr.contains("sh tools/other.sh; --allow-shell"), denies, "{run:?}");
        let log = lab.ok("git ralph loop log a").says("first.txt").never_says("{\"");
        assert_eq!(log.stdout.contains("red-42"), runs_criterion, "{log:?}");
        assert_eq!(log.stdout.contains("  $ sh test.sh | cat"), program != "aider", "{log:?}");
    }
}

#[test]
fn each_programs_question_is_read_and_nothing_around_it() {
    let recordings = PROGRAMS.map(|program| (program, "blocked"));
    for (program, recording) in recordings.into_iter().chain([("gemini", "json")]) {
        let lab = replaying(program, recording);
        lab.sh("git ralph loop start a").exits(4);
        assert_eq!(lab.loop_of("a")["reason"], "Which database should I use?", "{program}");
    }
}

#[test]
fn each_programs_429_is_a_limit_with_the_reset_time_that_it_gives() {
    let check = |program: &str| {
        let lab = replaying(program, "429");
        // With an API key, Claude Code names no time. Codex names a time of day, which is stale here.
        let (time, reason) = match program {
            "claude" => ("1h", "after 8 waits"),
            "codex" => ("50s", "rate limited"),
            _ => ("119m", "past --max-time"),
        };
        lab.sh(&format!("git ralph loop start a --max-time {time} --rate-limit-wait 1ms")).exits(5);
        let view = lab.loop_of("a");
        assert!(view["reason"].as_str().unwrap().contains(reason), "{program}: {view}");
        assert_eq!(view["current_iteration"], 0);
    };
    std::thread::scope(|scope| {
        PROGRAMS.map(|program| scope.spawn(move || check(program))).map(drop)
    });
}

#[test]
fn each_programs_401_is_a_failure_in_the_servers_words_whatever_its_exit_code() {
    for program in PROGRAMS {
        let lab = replaying(program, "401");
        let run = lab.sh("git ralph loop start a").exits(2).says("The key is not valid");
        run.never_says("rate limited").never_says("WARNING").never_says("    at ");
        assert_eq!(lab.loop_of("a")["status"], "agent_failed");
    }
}

#[test]
fn gemini_in_a_folder_that_it_does_not_trust_fails_with_the_remedy() {
    let lab = replaying("gemini", "untrusted");
    let error =
        lab.sh("git ralph loop start a --format json").exits(2).json()["loops"][0]["error"].take();
    assert!(error["detail"].as_str().unwrap().contains("--allow-shell"), "{error}");
    lab.write(
        "../.gemini/trustedFolders.json",
        json!({lab.repo.to_str().unwrap(): "TRUST_FOLDER"}).to_string(),
    );
    // The worktree is not inside the folder that the user has trusted.
    lab.script(
        "../bin/gemini",
        &format!("test $GEMINI_CLI_TRUST_WORKSPACE = true && touch finished; {PROMISE}"),
    );
    lab.ok("git ralph loop resume a").never_says("--allow-shell");
    lab.task("b", "test -e finished");
    lab.ok("git ralph loop start b --agent 'gemini --yolo' --reviewer none");
}

/// Not recorded: these need a subscription. The texts are the program's.
#[test]
fn claudes_usage_limits_are_waited_for_until_the_time_in_their_text() {
    let reset = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(3);
    let reset = reset.in_tz("Asia/Tokyo").unwrap().strftime("%-I:%M%P (%Q)");
    for (text, status) in
        [("You've hit your session limit", 429), ("You're out of extra usage", 400)]
    {
        let result = json!({"type": "result", "subtype": "success", "is_error": true,
            "api_error_status": status, "result": format!("{text} · resets {reset}")});
        let lab = Lab::looping(&format!("echo {}; exit 1", quote(&result.to_string())));
        lab.sh("git ralph loop start a --max-time 2h --rate-limit-wait 1ms")
            .exits(5)
            .says("past --max-time");
        assert_eq!(lab.calls(), "1");
    }
}

#[test]
fn json_that_a_script_prints_on_its_way_is_not_its_reply() {
    let lab = Lab::looping(&format!(
        r#"echo '{{"result": "ok", "is_error": true}}'; seq 30; touch finished; {PROMISE}"#
    ));
    lab.ok("git ralph loop start a --max-iterations 1").never_says("failed");
    lab.assert_complete("a");
}
