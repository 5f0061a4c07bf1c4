"""For each agent program: where it is installed, its tools, and how to keep it on loopback."""

import json
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from model import Refuse, Say, Use

KEY = "dummy"
# How long the scripted rate limits say that they last.
RESET_SECONDS = 2 * 60 * 60


@dataclass
class Program:
    name: str
    # A pattern for its path in the folder of installed programs.
    path: str
    # Given that folder, a new home and the model's address, writes its settings into the home
    # and returns its variables. They switch off every call that is not for the model.
    configure: Callable[[Path, Path, str], dict[str, str]]
    write: Callable[[Path, str], Say | Use]
    # None if the model cannot have it do that.
    read: Callable[[Path], Use] | None
    run: Callable[[str], Use] | None
    limit: Callable[[], Refuse]
    # Whether its preset allows only the criteria's commands.
    limits_commands: bool = False
    # Whether its preset can allow a command such as the lab's criterion, and no other.
    runs_criterion: bool = True
    # Whether it passes on when the limit ends. Claude Code does so only for a subscription.
    names_reset: bool = True
    # Seconds within which it stops trying a server that fails.
    gives_up_within: int = 40


def save(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def claude(_installed: Path, _home: Path, url: str) -> dict[str, str]:
    off = [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_TELEMETRY",
    ]
    model = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_MAX_RETRIES": "1"}
    return model | dict.fromkeys(off, "1")


def codex(_installed: Path, home: Path, url: str) -> dict[str, str]:
    features = """
        api_key_cyber_access_programs api_key_model_discovery apps daemon_auto_start daemon_updates
        in_app_updates model_catalog_lookup plugin_sharing plugins remote_plugin
        skill_mcp_dependency_install tool_suggest"""
    settings = f"""
        model_provider = "scripted"
        chatgpt_base_url = "{url}"
        check_for_update_on_startup = false
        web_search = "disabled"
        analytics.enabled = false
        feedback.enabled = false
        otel = {{ exporter = "none", metrics_exporter = "none", trace_exporter = "none" }}
        sandbox_workspace_write.exclude_slash_tmp = true
        [model_providers.scripted]
        name = "scripted"
        base_url = "{url}/v1"
        env_key = "SCRIPTED_KEY"
        wire_api = "responses"
        request_max_retries = 0
        stream_max_retries = 0
        [features]
        """
    settings += "".join(f"{name} = false\n" for name in features.split())
    save(home / ".codex/config.toml", settings)
    return {"SCRIPTED_KEY": KEY}


def gemini(_installed: Path, home: Path, url: str) -> dict[str, str]:
    general = {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1}
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": general,
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "tools": {"useRipgrep": False},
    }
    save(home / ".gemini/settings.json", json.dumps(settings))
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY, "GEMINI_MODEL": "gemini-2.5-pro"}


def aider(installed: Path, home: Path, url: str) -> dict[str, str]:
    prices = next(installed.glob("aider/lib/*/site-packages/litellm/model_prices_*.json"))
    (home / ".aider/caches").mkdir(parents=True)
    shutil.copyfile(prices, home / ".aider/caches/model_prices_and_context_window.json")
    off = ["AIDER_ANALYTICS", "AIDER_CHECK_UPDATE", "AIDER_DETECT_URLS", "AIDER_SHOW_RELEASE_NOTES"]
    return dict.fromkeys(off, "false") | {
        "AIDER_OPENAI_API_BASE": f"{url}/v1",
        "OPENAI_API_KEY": KEY,
        "AIDER_MODEL": "gpt-4o",
        "AIDER_DISABLE_PLAYWRIGHT": "true",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "BROWSER": "true",
    }


def opencode(_installed: Path, home: Path, url: str) -> dict[str, str]:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {name: {"cost": {"input": 3, "output": 15}} for name in ["model", "other"]},
    }
    settings = {
        "provider": {"scripted": provider},
        "enabled_providers": ["scripted"],
        "model": "scripted/model",
        "autoupdate": False,
        "share": "disabled",
    }
    folder = home / ".config/opencode"
    save(folder / "opencode.json", json.dumps(settings))
    # Without these two it installs its plugin package.
    (folder / "node_modules").mkdir()
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    save(folder / "package-lock.json", json.dumps(lock))
    off = ["AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "MODELS_FETCH"]
    return {"OPENCODE_PURE": "1"} | {f"OPENCODE_DISABLE_{name}": "1" for name in off}


def copilot(_installed: Path, _home: Path, url: str) -> dict[str, str]:
    return {
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_PROVIDER_API_KEY": KEY,
        "COPILOT_MODEL": "model",
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
    }


def qwen(_installed: Path, home: Path, url: str) -> dict[str, str]:
    # Each of these would ask the model questions of its own.
    memory = ["enableAutoSkill", "enableManagedAutoDream", "enableManagedAutoMemory"]
    settings = {
        "security": {"auth": {"selectedType": "openai"}},
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "memory": dict.fromkeys(memory, False),
        "model": {"generationConfig": {"maxRetries": 0}},
        "tools": {"useBuiltinRipgrep": False},
    }
    save(home / ".qwen/settings.json", json.dumps(settings))
    return {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "model"}


def pi(_installed: Path, home: Path, url: str) -> dict[str, str]:
    cost = {"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0}
    provider = {
        "api": "openai-completions",
        "baseUrl": f"{url}/v1",
        "apiKey": KEY,
        "models": [{"id": name, "cost": cost} for name in ["model", "other"]],
    }
    settings = {"defaultProvider": "scripted", "defaultModel": "model", "retry": {"maxRetries": 1}}
    save(home / ".pi/agent/models.json", json.dumps({"providers": {"scripted": provider}}))
    save(home / ".pi/agent/settings.json", json.dumps(settings))
    return {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}


def reset() -> int:
    return int(time.time()) + RESET_SECONDS


def anthropic_limit() -> Refuse:
    error = {"type": "rate_limit_error", "message": "This request would exceed your rate limit."}
    return Refuse(429, error, {"retry-after": str(RESET_SECONDS)})


def openai_limit() -> Refuse:
    message = "Rate limit reached for requests. Please try again in 2h0m0s."
    error = {"type": "requests", "code": "rate_limit_exceeded", "message": message}
    return Refuse(429, error, {"retry-after": str(RESET_SECONDS)})


def gemini_limit() -> Refuse:
    delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{RESET_SECONDS}s"}
    message = f"You exceeded your current quota. Please retry in {RESET_SECONDS}s."
    error = {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message, "details": [delay]}
    return Refuse(429, error)


PROGRAMS = [
    Program(
        "claude",
        "node_modules/@anthropic-ai/claude-code-linux-*/claude",
        claude,
        write=lambda path, text: Use("Write", {"file_path": str(path), "content": text}),
        read=lambda path: Use("Read", {"file_path": str(path)}),
        run=lambda command: Use("Bash", {"command": command}),
        limit=anthropic_limit,
        names_reset=False,
        limits_commands=True,
    ),
    Program(
        "codex",
        "node_modules/@openai/codex-linux-*/vendor/*/bin/codex",
        codex,
        write=lambda path, text: Use("exec_command", {"cmd": f"printf '{text}' > {path.name}"}),
        read=lambda path: Use("exec_command", {"cmd": f"cat {path}"}),
        run=lambda command: Use("exec_command", {"cmd": command}),
        limit=lambda: Refuse(429, {"type": "usage_limit_reached", "resets_at": reset()}),
    ),
    Program(
        "gemini",
        "node_modules/.bin/gemini",
        gemini,
        write=lambda path, text: Use("write_file", {"file_path": str(path), "content": text}),
        read=lambda path: Use("read_file", {"file_path": str(path)}),
        run=lambda command: Use("run_shell_command", {"command": command}),
        limit=gemini_limit,
        limits_commands=True,
    ),
    Program(
        "aider",
        "aider/bin/aider",
        aider,
        write=lambda path, text: Say(
            f"{path.name}\n```\n<<<<<<< SEARCH\n=======\n{text}>>>>>>> REPLACE\n```\n"
        ),
        read=None,
        run=None,
        limit=openai_limit,
        gives_up_within=150,
    ),
    Program(
        "opencode",
        "node_modules/opencode-linux-*/bin/opencode",
        opencode,
        write=lambda path, text: Use("write", {"filePath": str(path), "content": text}),
        read=lambda path: Use("read", {"filePath": str(path)}),
        run=lambda command: Use("bash", {"command": command, "description": "A command"}),
        limit=openai_limit,
        gives_up_within=170,
    ),
    Program(
        "copilot",
        "node_modules/@github/copilot-linux-*/copilot",
        copilot,
        write=lambda path, text: Use("create", {"path": str(path), "file_text": text}),
        read=lambda path: Use("view", {"path": str(path)}),
        run=lambda command: Use("bash", {"command": command, "description": "A command"}),
        limit=openai_limit,
        limits_commands=True,
        runs_criterion=False,
        gives_up_within=70,
    ),
    Program(
        "qwen",
        "node_modules/.bin/qwen",
        qwen,
        write=lambda path, text: Use("write_file", {"file_path": str(path), "content": text}),
        read=lambda path: Use("read_file", {"file_path": str(path)}),
        run=lambda command: Use("run_shell_command", {"command": command}),
        limit=openai_limit,
        limits_commands=True,
        gives_up_within=140,
    ),
    Program(
        "pi",
        "node_modules/.bin/pi",
        pi,
        write=lambda path, text: Use("write", {"path": str(path), "content": text}),
        read=lambda path: Use("read", {"path": str(path)}),
        run=lambda command: Use("bash", {"command": command}),
        limit=openai_limit,
        limits_commands=True,
        runs_criterion=False,
    ),
]
