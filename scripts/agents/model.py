"""A scripted model on loopback, which speaks the four protocols of the agent programs."""

import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any

Json = dict[str, Any]

# What every answer claims to have used.
INPUT_TOKENS = 1000
OUTPUT_TOKENS = 100


@dataclass
class Say:
    text: str


@dataclass
class Use:
    """A call of one of the program's tools."""

    tool: str
    arguments: Json


@dataclass
class Refuse:
    """An HTTP error. It also answers each retry."""

    status: int
    error: Json
    headers: dict[str, str] = field(default_factory=dict)


Step = Say | Use | Refuse
Protocol = Callable[[Say | Use, str], Iterator[Json]]


def anthropic(step: Say | Use, call: str) -> Iterator[Json]:
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 0}
    message = {"id": f"msg_{call}", "role": "assistant", "content": [], "usage": usage}
    block: Json
    if isinstance(step, Say):
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": step.text}
    else:
        block = {"type": "tool_use", "id": call, "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    yield {"type": "message_start", "message": {**message, "model": "claude-sonnet-4-5"}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "end_turn" if isinstance(step, Say) else "tool_use"},
        "usage": {"output_tokens": OUTPUT_TOKENS},
    }
    yield {"type": "message_stop"}


def responses(step: Say | Use, call: str) -> Iterator[Json]:
    item: Json
    if isinstance(step, Say):
        content = [{"type": "output_text", "text": step.text}]
        item = {"type": "message", "id": call, "role": "assistant", "content": content}
    else:
        item = {"type": "function_call", "call_id": call, "name": step.tool}
        item["arguments"] = json.dumps(step.arguments)
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    yield {"type": "response.created", "response": {"id": call}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": call, "usage": usage}}


def gemini(step: Say | Use, _call: str) -> Iterator[Json]:
    part: Json
    if isinstance(step, Say):
        part = {"text": step.text}
    else:
        part = {"functionCall": {"name": step.tool, "args": step.arguments}}
    yield {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def chat(step: Say | Use, call: str) -> Iterator[Json]:
    delta: Json = {"role": "assistant"}
    if isinstance(step, Say):
        delta["content"] = step.text
    else:
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        delta["tool_calls"] = [{"index": 0, "id": call, "type": "function", "function": function}]
    chunk = {"id": call, "object": "chat.completion.chunk", "created": 0, "model": "gpt-4o"}
    reason = "stop" if isinstance(step, Say) else "tool_calls"
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    yield {**chunk, "choices": [{"index": 0, "delta": delta}]}
    yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}


PROTOCOLS: dict[str, Protocol] = {
    "/messages": anthropic,
    "/responses": responses,
    ":streamGenerateContent": gemini,
    "/chat/completions": chat,
}


class Model(ThreadingHTTPServer):
    """Answers each request with the step that `script` gives for it."""

    def __init__(self, script: Callable[[Json], Step]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.calls = count(1)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.partition("?")[0]
        protocol = next((speak for end, speak in PROTOCOLS.items() if path.endswith(end)), None)
        if protocol is None:
            self.send_error(404)
            return
        step = self.server.script(json.loads(body))
        if isinstance(step, Refuse):
            headers = {"content-type": "application/json", **step.headers}
            self.answer(step.status, headers, json.dumps({"error": step.error}))
            return
        stream = ""
        for event in protocol(step, f"call_{next(self.server.calls)}"):
            name = f"event: {event['type']}\n" if "type" in event else ""
            stream += f"{name}data: {json.dumps(event)}\n\n"
        if protocol is chat:
            stream += "data: [DONE]\n\n"
        self.answer(200, {"content-type": "text/event-stream"}, stream)

    def answer(self, status: int, headers: dict[str, str], body: str) -> None:
        self.send_response(status)
        for name, value in {**headers, "content-length": str(len(body.encode()))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
