"""The official Python SDK on refund.yaml, in two halves. The server is killed between them."""

import os
import unittest
from typing import Any

from langgraph_sdk import get_sync_client

THREAD = "7d1f0c52-3b0e-4a55-9a43-0d3c1b6f2e10"
client = get_sync_client(url=os.environ["SIKA_URL"], api_key=os.environ["SIKA_API_KEY"])


def updates(**options: Any) -> list[dict[str, Any]]:
    parts = client.runs.stream(THREAD, "refund", stream_mode="updates", **options)
    return [part.data for part in parts if part.event == "updates"]


class Before(unittest.TestCase):
    def test_it_is_an_assistant(self) -> None:
        [found] = client.assistants.search(graph_id="refund")
        nodes = client.assistants.get_graph(found["assistant_id"])["nodes"]
        self.assertEqual([node["id"] for node in nodes], ["__start__", "assess", "approve", "pay", "__end__"])
        schema = client.assistants.get_schemas("refund")["input_schema"] or {}
        self.assertEqual(schema["properties"], {"amount": {"type": "number"}})

    def test_a_small_refund_needs_nobody(self) -> None:
        values: Any = client.runs.wait(None, "refund", input={"amount": 5})
        self.assertEqual(values["log"], ["assessed", "paid 5"])

    def test_a_large_refund_is_interrupted(self) -> None:
        client.threads.create(thread_id=THREAD)
        first, second = updates(input={"amount": 250})
        self.assertEqual(first, {"assess": {"log": "assessed"}})
        self.assertEqual(second["__interrupt__"][0]["value"]["text"], "Refund 250?")


class After(unittest.TestCase):
    def test_it_resumes(self) -> None:
        self.assertEqual(client.threads.get(THREAD)["status"], "interrupted")
        state = client.threads.get_state(THREAD)
        self.assertEqual(state["next"], ["approve"])
        self.assertEqual(state["tasks"][0]["interrupts"][0]["value"]["options"], ["yes", "no"])
        expected = [{"approve": {"approve": "yes"}}, {"pay": {"log": "paid 250"}}]
        self.assertEqual(updates(command={"resume": "yes"}), expected)
        values: Any = client.threads.get_state(THREAD)["values"]
        self.assertEqual(values["log"], ["assessed", "paid 250"])
