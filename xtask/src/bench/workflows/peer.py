"""Times a graph of the `speed` example in LangGraph, with a checkpoint in SQLite before each step."""

import operator
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send


class State(TypedDict):
    count: Annotated[int, operator.add]
    squares: Annotated[list[int], operator.add]


def counter(seconds: float) -> Callable[[State], dict[str, int]]:
    def count(_: State) -> dict[str, int]:
        if seconds:
            time.sleep(seconds)
        return {"count": 1}

    return count


def build(shape: str, size: int) -> Any:
    graph: Any = StateGraph(State)
    if shape == "loop":
        graph.add_node("step", counter(0)).add_edge(START, "step")
        graph.add_conditional_edges("step", lambda state: "step" if state["count"] < size else END)
    elif shape == "map":
        graph.add_node("square", lambda item: {"squares": [item * item], "count": 1})
        graph.add_conditional_edges(START, lambda _: [Send("square", item) for item in range(size)])
    else:
        graph.add_sequence([("a1", counter(1)), ("a2", counter(0.1))]).add_edge(START, "a1")
        graph.add_sequence([("b1", counter(0.1)), ("b2", counter(1))]).add_edge(START, "b1")
    return graph


def main(synchronous: str, shape: str, size: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        connection = sqlite3.connect(f"{folder}/checkpoints.db", check_same_thread=False)
        saver = SqliteSaver(connection)
        saver.setup()
        # FULL is its default. With NORMAL, as in Sika's store, a commit outlives the process but waits for no fsync.
        connection.execute(f"PRAGMA synchronous = {synchronous}")
        graph = build(shape, size).compile(checkpointer=saver)
        config = {"configurable": {"thread_id": "1"}, "recursion_limit": size + 10}
        began = time.perf_counter()
        state = graph.invoke({"count": 0, "squares": []}, config, durability="sync")
        took = time.perf_counter() - began
        assert state["count"] == size
        print(took)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
