"""Hooks for schemathesis: its requests meet a thread that exists, and name no other server."""

from __future__ import annotations

import functools
import itertools
import json
import os
import urllib.request
from typing import Any

import schemathesis

TURNS = itertools.count()
# Fields that are refused unless they make sense, which would hide all that lies behind them.
SENSIBLE = {"assistant_id": "lead_agent", "schedule": "0 0 1 1 *", "input": {"messages": ["Say hello"]}, "rating": 1}


def without_webhooks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_webhooks(item) for key, item in value.items() if key != "webhook"}
    return [without_webhooks(item) for item in value] if isinstance(value, list) else value


@functools.cache
def used_thread(operation: str) -> dict[str, str]:
    """One for each operation, since requests delete threads and keep them busy."""

    def ask(path: str, body: object = None) -> Any:
        headers = {"x-api-key": os.environ["SIKA_API_KEY"], "content-type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        with urllib.request.urlopen(urllib.request.Request(os.environ["SIKA_URL"] + path, data, headers)) as answer:
            return json.load(answer)

    thread = ask("/threads", {})["thread_id"]
    values = ask(f"/threads/{thread}/runs/wait", {"input": {"messages": ["Write a note"]}})
    run = ask(f"/threads/{thread}/runs")[0]["run_id"]
    return {"thread_id": thread, "run_id": run, "message_id": values["messages"][-1]["id"]}


@schemathesis.hook
def before_call(context: Any, case: Any, kwargs: Any) -> None:
    case.body = without_webhooks(case.body)
    if isinstance(case.body, dict) and case.path.endswith(("/wait", "/stream")):
        case.body.pop("after_seconds", None)  # The answer would wait that long.
    if next(TURNS) % 4:
        known = SENSIBLE | used_thread(case.operation.label)
        for fields in (case.path_parameters, case.body):
            if isinstance(fields, dict):
                fields.update({name: value for name, value in known.items() if name in fields})
