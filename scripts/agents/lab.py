"""A scratch repository with one bead, in which one agent program talks to a scripted model."""

import json
import re
import subprocess
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from model import Json, Model, Refuse, Say, Step
from programs import Program, save

# It yields each of the model's answers, and gets back the next request as JSON text.
Script = Generator[Step, str, None]

CRITERION = "sh test.sh | cat && sh tools/lint.sh 'a b'"
SPEC = f"""---
ralph_spec:
  completion_promise: DONE
  acceptance_criteria:
    - type: test
      command: {CRITERION}
---
Create both files, as someone@example.invalid asked.
"""
# Its first line is too far up for the excerpt in a prompt.
TEST = """echo "top-$((6 * 7))"; seq 60
test -e first.txt -a -e second.txt || { echo "red-$((6 * 7))"; exit 1; }
echo "green-$((6 * 7))"
"""
# As ralph.agentRunner, it notes the exit code for a recording, which is thus made unconfined.
RUNNER = """rm -f ~/exit-$RALPH_ITERATION
"$@"; code=$?; echo $code > ~/exit-$RALPH_ITERATION; exit $code
"""


@dataclass
class Tools:
    installed: Path
    binary: Path
    node: Path

    def find(self, pattern: str) -> Path:
        return min(self.installed.glob(pattern))


class Lab:
    def __init__(self, root: Path, tools: Tools, program: Program, record: bool) -> None:
        self.root, self.program = root, program
        self.home, self.repo = root / "home", root / "repo"
        self.worktree = root / "repo.worktrees/ralph-a"
        self.script: Script | None = None
        self.last_step: Step | None = None
        self.problems: list[str] = []
        self.model = Model(self.answer)
        (root / "bin").mkdir()
        (root / "tmp").mkdir()
        for name, path in {
            "git-ralph": tools.binary,
            "node": tools.node,
            "npm": tools.node.with_name("npm"),
            "rg": tools.find("node_modules/@openai/codex-linux-*/vendor/**/rg"),
            program.name: tools.find(program.path),
        }.items():
            (root / "bin" / name).symlink_to(path)
        self.variables = program.configure(tools.installed, self.home, self.model.url) | {
            "HOME": str(self.home),
            "PATH": f"{root}/bin:/usr/bin:/bin",
            "GIT_CONFIG_NOSYSTEM": "1",
            "LANG": "C.UTF-8",
            "TMPDIR": str(root / "tmp"),
            "TZ": "UTC",
            "npm_config_audit": "false",
            "npm_config_offline": "true",
            "npm_config_update_notifier": "false",
        }
        # Codex runs commands in a login shell, which sets PATH anew.
        save(self.home / ".profile", f"PATH={self.variables['PATH']}\n")
        save(self.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
        save(self.home / "spec.md", SPEC)
        save(self.home / "runner.sh", RUNNER)
        save(self.repo / "test.sh", TEST)
        save(self.repo / "tools/lint.sh", "test $# = 1\n")
        save(self.repo / "tools/other.sh", 'echo "other-$((6 * 7))"\n')
        self.sh("git init -qb main && git add . && git commit -qm base")
        self.sh("git ralph spec set a -F ~/spec.md")
        if record:
            self.sh("git config ralph.agentRunner 'sh ~/runner.sh'")

    def answer(self, request: Json) -> Step:
        if self.program.name == "opencode" and not request.get("tools"):
            return Say("A title for the session")
        if not isinstance(self.last_step, Refuse) and self.script:
            try:
                self.last_step = self.script.send(json.dumps(request))
            except StopIteration:
                self.problems.append("it asked the model more often than expected")
                self.last_step = Refuse(400, {"message": "The script has ended."})
        assert self.last_step
        return self.last_step

    def expect(self, holds: object, what: str) -> None:
        if not holds:
            self.problems.append(f"expected {what}")

    def sh(self, command: str, check: bool = True) -> str:
        done = subprocess.run(
            ["/bin/sh", "-c", command],
            cwd=self.repo,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        with (self.root / "output").open("a") as output:
            output.write(f"$ {command}\n{done.stdout}")
        self.expect(done.returncode == 0 or not check, f"`{command}` to succeed")
        return done.stdout

    def loop(self, arguments: str, script: Script, status: str, flags: str = "") -> str:
        """Runs a loop to this status. The script yields START to get the first request."""
        self.script, self.last_step = script, None
        next(script)
        agent = f"{self.program.name} {flags}".strip()
        said = self.sh(f"git ralph loop {arguments} --agent '{agent}' --timeout 3m", check=False)
        self.expect(self.status()["status"] == status, f"the loop to end as {status}")
        return said

    def status(self) -> Any:
        return json.loads(self.sh("git ralph loop status a --format json"))["loops"][0]

    def record(self, iteration: int, path: Path) -> None:
        """Saves an iteration's output and exit code, without the paths of this machine."""
        saved = next(self.repo.glob(".git/ralph/loops/*/iterations")) / str(iteration)
        code = self.home / f"exit-{iteration}"
        for ending, text in {
            ".out": saved.with_suffix(".out").read_text(),
            ".err": saved.with_suffix(".err").read_text(),
            ".exit": code.read_text() if code.exists() else "",
        }.items():
            text = text.replace(str(self.root), "/lab")
            text = text.replace(re.sub(r"[/_]", "-", str(self.root)), "-lab")
            text = re.sub(r'(?<=["\s])/tmp/', "/lab/tmp/", text)
            text = re.sub(r"/[\w./-]+/(node_modules|site-packages)/", r"/\1/", text)
            text = re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:8000", text)
            path.with_suffix(ending).unlink(missing_ok=True)
            if text:
                save(path.with_suffix(ending), text)
