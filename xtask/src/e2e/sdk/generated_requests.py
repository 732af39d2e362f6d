"""Hooks for schemathesis: its requests meet a thread that exists, and name no other server."""

from __future__ import annotations

import itertools
import json
import os
import urllib.request
from typing import Any

import schemathesis

TURNS = itertools.count()


def without_webhooks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_webhooks(item) for key, item in value.items() if key != "webhook"}
    return [without_webhooks(item) for item in value] if isinstance(value, list) else value


def used_thread() -> dict[str, str]:
    """A new one each time, since requests delete threads and keep them busy."""

    def ask(path: str, body: object = None) -> Any:
        headers = {"x-api-key": os.environ["SIKA_API_KEY"], "content-type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        with urllib.request.urlopen(urllib.request.Request(os.environ["SIKA_URL"] + path, data, headers)) as answer:
            return json.load(answer)

    thread = ask("/threads", {})["thread_id"]
    ask(f"/threads/{thread}/runs/wait", {"input": {"messages": ["Write a note"]}})
    return {"thread_id": thread, "run_id": ask(f"/threads/{thread}/runs")[0]["run_id"], "assistant_id": "lead_agent"}


@schemathesis.hook
def before_call(context: Any, case: Any, kwargs: Any) -> None:
    case.body = without_webhooks(case.body)
    if isinstance(case.body, dict) and case.path.endswith(("/wait", "/stream", "/batch")):
        case.body.pop("after_seconds", None)  # The answer would wait that long.
    if case.path_parameters and next(TURNS) % 4:
        case.path_parameters.update({key: id for key, id in used_thread().items() if key in case.path_parameters})
