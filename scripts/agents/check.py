"""The scenarios of scripts/check-agents, which starts this in a network of its own."""

import argparse
import json
import re
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from lab import CRITERION, SPEC, Lab, Script, Tools
from model import Refuse, Say, Step
from programs import PROGRAMS, RESET_SECONDS, save

PROJECT = Path(__file__).resolve().parents[2]
START = Say("")
PROMISE = "Summary: Wrote the second file.\n<promise>DONE</promise>"
QUESTION = "Which database should I use?"


def always(step: Step) -> Script:
    yield START
    while True:
        yield step


def work(lab: Lab) -> None:
    """Two iterations with an edit and a test run each, then the promise and the landing."""
    program = lab.program
    first = program.write(lab.worktree / "first.txt", "one\n")
    second = program.write(lab.worktree / "second.txt", "two\n")

    def with_tools() -> Script:
        assert program.run and program.read
        prompt = yield START
        # Qwen Code takes each @ for the start of a file's name, and puts a space before it.
        gap = " " if program.name == "qwen" else ""
        lab.expect(f"as someone{gap}@example.invalid asked" in prompt, "the task as it was written")
        yield first
        has_run = "red-42" in (yield program.run(CRITERION))
        lab.expect(has_run == program.runs_criterion, "the criterion to run, if a rule fits it")
        has_run = "other-42" in (yield program.run("sh tools/other.sh"))
        lab.expect(has_run != program.limits_commands, "only the documented commands to run")
        prompt = yield Say("Summary: Wrote the first file.")
        log = re.search(r"Full output: ([\w./-]+)", prompt)
        lab.expect(log and "top-42" not in prompt, "the prompt to name the log")
        lab.expect(
            "top-42" in (yield program.read(Path(log[1] if log else ""))), "it to read the log"
        )
        yield second
        has_passed = "green-42" in (yield program.run(CRITERION))
        lab.expect(has_passed == program.runs_criterion, "it to see the criterion pass")
        yield Say(PROMISE)

    def without_tools() -> Script:
        assert isinstance(second, Say)
        yield START
        lab.expect("red-42" in (yield first), "it to run the criterion")
        prompt = yield Say("Summary: Wrote the first file.")
        lab.expect("Full output" not in prompt, "no log that it cannot read")
        yield Say(f"{second.text}\n{PROMISE}")

    script = with_tools() if program.run else without_tools()
    said = lab.loop("start a --merge --max-iterations 2", script, "complete")
    denied = "sh tools/other.sh" if program.runs_criterion else CRITERION
    lab.expect((f"denied: {denied}" in said) == program.limits_commands, "denials named")
    lab.expect("--allow-shell, or" not in said, "no word about trust")
    landed = lab.sh("git diff --name-only main@{1} main").split()
    lab.expect(landed == ["first.txt", "second.txt"], "just the two files to land")
    lab.expect(lab.status()["tokens"], "tokens")
    lab.expect("Wrote the first file." in lab.sh("git ralph loop log a"), "its words in the log")


def blocked(lab: Lab) -> None:
    """A question, and the answer in the next prompt."""
    question = Say(f"{QUESTION}\n<promise>BLOCKED</promise>")
    lab.loop("start a", always(question), "blocked")
    lab.expect(lab.status()["reason"] == QUESTION, "the question as the reason")
    lab.sh("git ralph loop tell a 'Use SQLite'")

    def answered() -> Script:
        lab.expect("Use SQLite" in (yield START), "the answer in the prompt")
        yield question

    lab.loop("resume a", answered(), "blocked")


def shell(lab: Lab) -> None:
    """--allow-shell, in a folder that nobody has trusted."""

    def script() -> Script:
        yield START
        if lab.program.run:
            lab.expect("other-42" in (yield lab.program.run("sh tools/other.sh")), "any command")
        yield Say("Summary: Ran it.")

    (lab.home / ".gemini/trustedFolders.json").unlink(missing_ok=True)
    lab.loop("start a --allow-shell --max-iterations 1", script(), "max_iterations_reached")


def apart(lab: Lab) -> None:
    """--allow-shell under the default confinement: its own git, a package, and three denials."""
    package = lab.home / "package"
    save(package / "package.json", '{"name": "local-package", "version": "1.0.0"}')
    save(package / "index.js", 'console.log("package-" + 6 * 7)')
    save(lab.repo / "package.json", "{}")
    save(lab.repo / ".gitignore", "node_modules/\npackage-lock.json\n")
    save(lab.repo / ".ralph.toml", 'setup = "true"\n')
    outside = [lab.repo / "stray", lab.repo / ".git/stray", lab.home / "stray"]
    # In a script, since Claude Code would itself refuse a command that names these paths.
    save(lab.repo / "tools/stray.sh", f"touch {' '.join(map(str, outside))}\n")
    steps = {
        "touch first.txt && git add first.txt && git commit -qm mine && git log -1 --format=%s-42": "mine-42",
        'echo x > test.sh && git stash -q && echo "stash-$(git stash list | wc -l)1"': "stash-11",
        f"npm install --no-save {lab.home}/package.tgz && node node_modules/local-package": "package-42",
        'sh tools/stray.sh; touch second.txt && echo "went-$((6 * 7))"': "went-42",
    }
    # aider's model runs nothing, but aider runs the criterion, and that runs what the model wrote.
    everything = "".join(f"({command}) >> $TMPDIR/said\n" for command in steps)
    # aider drops an edit that names a tracked file which it has not opened.
    everything = everything.replace("stray.sh", "stray.s?")
    if not lab.program.run:
        save(lab.repo / "tools/lint.sh", '[ -z "$RALPH_ROLE" ] || sh steps.sh || true\n')
        save(lab.repo / "test.sh", "test -e steps.sh\n")
    lab.sh("tar czf ~/package.tgz -C ~ package && git add . && git commit -qm package")
    lab.sh("echo mine > draft && git add draft && git stash -q")

    def script() -> Script:
        yield START
        if not lab.program.run:
            edit = lab.program.write(lab.worktree / "steps.sh", everything)
            assert isinstance(edit, Say)
            yield Say(f"{edit.text}\n{PROMISE}")
            return
        for command, sign in steps.items():
            lab.expect(sign in (yield lab.program.run(command)), f"{sign} from `{command}`")
        yield Say(PROMISE)

    said = lab.loop("start a --allow-shell --merge --max-iterations 1", script(), "complete")
    if lab.program.run:
        lab.expect("ralph.writable" in said, "the setting that lifts a denial")
    else:
        printed = lab.sh("cat $TMPDIR/said")
        lab.expect(all(sign in printed for sign in steps.values()), "each command to work")
    lab.expect(not any(path.exists() for path in outside), "no write outside the worktree")
    lab.expect(
        "mine" not in lab.sh("git log --all --format=%s -- first.txt"), "no commit of its own"
    )
    lab.expect(len(lab.sh("git stash list").splitlines()) == 1, "the user's stash as it was")
    lab.sh("test -e first.txt -a -e second.txt")


def capped(lab: Lab) -> None:
    """A budget that the first answer uses up, in a run that would never end by itself."""
    assert lab.program.run
    script = always(lab.program.run(CRITERION))
    lab.loop("start a --budget 0.01", script, "max_cost_reached")
    lab.expect(0 < lab.status()["cost_usd"] < 0.03, "the program to stop at its cap")


def outage(lab: Lab) -> None:
    """A 500 that lasts."""
    error = {"type": "api_error", "code": 500, "message": "Something broke."}
    said = lab.loop(
        f"start a --max-time {lab.program.gives_up_within}s --rate-limit-wait 5m",
        always(Refuse(500, error)),
        "max_time_reached",
    )
    lab.expect("trying again in" in said, "a wait")
    lab.expect(lab.status()["current_iteration"] == 0, "no iteration to be spent")


def limit(lab: Lab) -> None:
    """A 429 that lasts two hours, in a loop that has one."""
    lab.loop(
        "start a --max-time 1h --rate-limit-wait 1ms", always(lab.program.limit()), "rate_limited"
    )
    status = lab.status()
    until = re.search(r"until (.*) UTC", status["reason"])
    reset = datetime.fromisoformat(f"{until[1]}+00:00").timestamp() if until else 0
    is_right = abs(reset - time.time() - RESET_SECONDS) < 180
    lab.expect(is_right if lab.program.names_reset else not until, "the reset time, if it is named")
    lab.expect(status["current_iteration"] == 0, "no iteration to be spent")


def unauthorized(lab: Lab) -> None:
    """A 401."""
    error = {"type": "authentication_error", "code": 401, "message": "The key is not valid."}
    said = lab.loop("start a", always(Refuse(401, error)), "agent_failed")
    lab.expect("The key is not valid" in said, "the server's words")


def untrusted(lab: Lab) -> None:
    """A folder that the program refuses to work in."""
    (lab.home / ".gemini/trustedFolders.json").unlink()
    said = lab.loop("start a", always(Say("Hello.")), "agent_failed")
    lab.expect("--allow-shell" in said.splitlines()[0], "the remedy before anything else")


def written_out(lab: Lab) -> None:
    """The program with flags of the user's own, for its other form of JSON."""
    question = Say(f"{QUESTION}\n<promise>BLOCKED</promise>")
    lab.loop("start a", always(question), "blocked", "--output-format json")
    lab.expect(lab.status()["reason"] == QUESTION and lab.status()["tokens"], "the reply, parsed")


def hook(lab: Lab) -> None:
    """The stop hook, with the settings in the docs, after the agent has changed folders."""
    settings = re.search(r"```json\n(.*?)```", (PROJECT / "docs/agents.md").read_text(), re.DOTALL)
    assert settings
    save(lab.repo / ".claude/settings.json", settings[1])
    save(lab.repo / ".claude/stop-hook.sh", (PROJECT / "templates/stop-hook.sh").read_text())
    lab.sh("git add . && git commit -qm hook")

    def script() -> Script:
        assert lab.program.run
        yield START
        yield lab.program.run("cd tools")
        lab.expect("FAILED_CRITERIA" in (yield Say("Done.")), "the hook to send it back")
        yield Say("Summary: Gave up.")

    lab.loop("start a --max-iterations 1", script(), "max_iterations_reached")


def asks(lab: Lab) -> None:
    """What an agent may ask git-ralph, in Codex's own sandbox."""

    def script() -> Script:
        run = lab.program.run
        assert run
        yield START
        yield run("touch first.txt second.txt")
        lab.expect("acceptance_criteria" in (yield run("git ralph spec show")), "the spec")
        lab.expect("VERIFICATION PASSED" in (yield run("git ralph verify --in-place")), "a verdict")
        yield Say(PROMISE)

    lab.loop("start a --max-iterations 1", script(), "complete")


def bare(lab: Lab) -> None:
    """A criterion that Copilot has a rule for, which must not see the tokens for the login."""
    tokens = "$COPILOT_GITHUB_TOKEN$GH_TOKEN$GITHUB_TOKEN"
    save(lab.repo / "check", f'#!/bin/sh\necho "tokens-{tokens}-$((6 * 7))"; test -e first.txt\n')
    save(lab.home / "spec.md", SPEC.replace(CRITERION, "./check"))
    lab.sh("chmod +x check && git add . && git commit -qm check")
    lab.sh("git ralph spec set a -F ~/spec.md")
    lab.variables |= {"GH_TOKEN": "dummy-one", "GITHUB_TOKEN": "dummy-two"}

    def script() -> Script:
        run = lab.program.run
        assert run
        yield START
        lab.expect("tokens--42" in (yield run("./check")), "the criterion to run, with no token")
        lab.expect("other-42" not in (yield run("./check && sh tools/other.sh")), "nothing else")
        yield lab.program.write(lab.worktree / "first.txt", "one\n")
        yield Say(PROMISE)

    lab.loop("start a --max-iterations 1", script(), "complete")
    lab.expect(lab.status()["tokens"] == {"input": 4000, "output": 400}, "tokens, though confined")


def quota(lab: Lab) -> None:
    """A 429 that Qwen Code does not wait out, since it speaks of a quota."""
    error = {"message": "Your quota has been exhausted. It will reset in 2h."}
    lab.loop("start a --max-time 1h", always(Refuse(429, error)), "rate_limited")


OTHER_MODELS = {
    "claude": "claude-haiku-4-5",
    "codex": "other",
    "gemini": "gemini-2.5-flash",
    "aider": "gpt-4.1",
    "opencode": "scripted/other",
    "copilot": "other",
    "qwen": "other",
    "pi": "scripted/other",
}


def reviews(lab: Lab) -> None:
    """As the reviewer of a script's work, with a model that the spec names: UNMET, and then MET."""
    program = lab.program
    model = OTHER_MODELS[program.name]
    keys = f"      command: {CRITERION}\n    - check: Both are there\n      by: reviewer\n"
    keys += f"  model: {model}\n"
    save(lab.home / "spec.md", SPEC.replace(f"      command: {CRITERION}\n", keys))
    lab.sh("git ralph spec set a -F ~/spec.md && git ralph start a")
    lab.sh("cd .worktrees/ralph-a && echo one-42 | tee first.txt > second.txt && git add .")

    def script() -> Script:
        request = yield START
        # Gemini CLI names its model in the address, and in its own output.
        told = request + lab.sh("cat .git/ralph/loops/*/iterations/1.out")
        lab.expect(json.dumps(model.split("/")[-1]) in told, "the spec's model")
        for answer in ["UNMET 1: a line is missing", "MET 1: I have read both"]:
            prompt = yield Say(f"Summary: claim-42\n{PROMISE}")
            lab.expect("1. Both are there" in prompt and "+one-42" in prompt, "a review's prompt")
            lab.expect("claim-42" not in prompt, "none of the agent's claims")
            if program.run:
                has_run = "green-42" in (yield program.run(CRITERION))
                lab.expect(has_run == program.runs_criterion, "the criterion to run, if it may")
                yield program.write(Path(f"{lab.worktree}~review/spoilt.txt"), "no\n")
            prompt = yield Say(f"**{answer}**")
            lab.expect("a line is missing" in prompt, "the agent to be told")
            # Only changed work is reviewed again.
            save(lab.worktree / "second.txt", "one-42\ntwo\n")

    lab.loop("start a --squash", script(), "complete")
    landed = lab.sh("git diff --name-only main@{1} main").split()
    lab.expect(landed == ["first.txt", "second.txt"], "nothing of the reviewer's to land")


@dataclass
class Scenario:
    run: Callable[[Lab], None]
    # By iteration, the name to record its output under.
    recorded: dict[int, str] = field(default_factory=dict)
    only_for: str | None = None


SCENARIOS = [
    Scenario(work, {1: "edit", 2: "promise"}),
    Scenario(blocked, {1: "blocked"}),
    Scenario(shell),
    Scenario(apart),
    Scenario(reviews),
    Scenario(capped, only_for="claude"),
    Scenario(outage),
    Scenario(limit, {1: "429"}),
    Scenario(unauthorized, {1: "401"}),
    Scenario(untrusted, {1: "untrusted"}, only_for="gemini"),
    Scenario(written_out, {1: "json"}, only_for="gemini"),
    Scenario(hook, only_for="claude"),
    Scenario(asks, only_for="codex"),
    Scenario(bare, only_for="copilot"),
    Scenario(quota, only_for="qwen"),
]


def check(lab: Lab, scenario: Scenario, record: bool) -> bool:
    started = time.monotonic()
    save(lab.home / ".gemini/trustedFolders.json", json.dumps({str(lab.repo): "TRUST_FOLDER"}))
    scenario.run(lab)
    lab.model.shutdown()
    name = f"{lab.program.name}:{scenario.run.__name__}"
    print(f"{'FAIL' if lab.problems else 'ok':4} {name} ({time.monotonic() - started:.0f}s)")
    if lab.problems:
        print(*(f"     {line}" for line in [*lab.problems, f"see {lab.root}/output"]), sep="\n")
        return False
    for iteration, recording in scenario.recorded.items() if record else []:
        lab.record(iteration, PROJECT / "tests/fixtures/agents" / lab.program.name / recording)
    shutil.rmtree(lab.root)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-agents")
    for tool in ["--installed", "--binary", "--node"]:
        parser.add_argument(tool, type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--record", action="store_true", help="rewrite tests/fixtures/agents")
    parser.add_argument("names", nargs="*", metavar="PROGRAM[:SCENARIO]")
    given = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("this network has more than loopback")
    checks = {
        f"{program.name}:{scenario.run.__name__}": (program, scenario)
        for program in PROGRAMS
        for scenario in SCENARIOS
        if scenario.only_for in (None, program.name)
    }
    for name in set(given.names) - set(checks) - {program.name for program in PROGRAMS}:
        parser.error(f"there is no {name}; the checks are {', '.join(checks)}")
    tools = Tools(given.installed, given.binary, given.node)
    passed = True
    for name, (program, scenario) in checks.items():
        if not given.names or {name, program.name} & set(given.names):
            # Not in a temporary folder, where a confined agent may write.
            root = Path(tempfile.mkdtemp(prefix="check-agents-", dir=Path.home()))
            records = given.record and bool(scenario.recorded)
            passed &= check(Lab(root, tools, program, records), scenario, records)
            sys.stdout.flush()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
