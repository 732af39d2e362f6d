"""The interpreter behind the `python` tool: runs one cell after another in one namespace.

Requests arrive on stdin, a line of JSON each. Output goes to stdout as it is written, and a
report to the server is a marked line of JSON within it, so it keeps its place in that output.
"""

from __future__ import annotations

import ast
import importlib
import inspect
import io
import json
import linecache
import os
import signal
import sys
import traceback
from pathlib import Path
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

from sika_figures import Figures
from sika_imports import Imports

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

MAX_NAMES = 40


class TimeIsUp(BaseException):
    """Not an Exception, so that a cell's own `except Exception` does not swallow it."""


class Server:
    def __init__(self) -> None:
        self.mark = "\0" + os.environ.pop("SIKA_MARK")
        # A cell finds its stdin empty, and may do as it likes with its stdout.
        self.requests = os.fdopen(os.dup(0), encoding="utf-8")
        self.reports = os.fdopen(os.dup(1), "w", encoding="utf-8")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def report(self, kind: str, content: object) -> None:
        self.reports.write(f"{self.mark}{json.dumps({kind: content})}\n")
        self.reports.flush()

    def install(self) -> str:
        """Has the shared packages installed, off the cell's time. Returns what went wrong, if anything."""
        left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
        self.report("install", None)
        problem: str = json.loads(self.requests.readline())
        signal.setitimer(signal.ITIMER_REAL, left)
        return problem


class Kernel:
    def __init__(self, server: Server, thread: str) -> None:
        self.server = server
        self.cells = 0
        self.figures = Figures()
        self.loop: AbstractEventLoop | None = None
        self.record = Path.home() / ".cache" / f"python-names-{thread}"
        # As `__main__`, what a cell defines can be pickled, which multiprocessing needs.
        self.own_module, self.main = sys.modules["__main__"], ModuleType("__main__")
        sys.modules["__main__"] = self.main
        sys.meta_path.insert(0, Imports(server.install, self.figures.hooks()))
        sys.path.insert(0, "")
        sys.argv = [""]

    def serve(self) -> None:
        pid = os.getpid()
        if self.record.is_file() and (lost := self.record.read_text(encoding="utf-8", errors="replace")):
            print(f"[This is a new interpreter. Files are kept, but these are no longer defined: {lost}]")
        for line in self.server.requests:
            request = json.loads(line)
            succeeded = self.run(request["code"], request["seconds"])
            if os.getpid() != pid:
                os._exit(0)
            done = {"failed": not succeeded, "figures": self.figures.take(), "names": self.note_names()}
            self.server.report("done", done)

    def run(self, code: str, seconds: int) -> bool:
        def interrupt(_signal: int, _frame: FrameType | None) -> None:
            raise TimeIsUp(f"stopped after {seconds} s. Variables are kept")

        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            try:
                self.execute(code)
            finally:
                settle_streams()
                self.figures.save_open()
                signal.setitimer(signal.ITIMER_REAL, 0)
        except SystemExit as ending:
            print(f"[Exit with {ending.code or 0!r}. Variables are kept]", file=sys.__stderr__)
            return not ending.code
        except BaseException as error:
            signal.setitimer(signal.ITIMER_REAL, 0)
            print(describe(error), end="", file=sys.__stderr__)
            return False
        return True

    def execute(self, code: str) -> None:
        self.cells += 1
        name = f"<cell {self.cells}>"
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
        # A command may have installed a package since the last cell.
        importlib.invalidate_caches()
        tree = ast.parse(code, name)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        self.evaluate(tree, name, "exec")
        if isinstance(last, ast.Expr):
            value = self.evaluate(ast.Expression(last.value), name, "eval")
            if value is not None and not self.figures.adopt(value):
                print(repr(value))

    def evaluate(self, tree: ast.Module | ast.Expression, name: str, mode: str) -> Any:
        compiled = compile(tree, name, mode, flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        value = eval(compiled, vars(self.main))
        if compiled.co_flags & inspect.CO_COROUTINE:
            self.loop = self.loop or importlib.import_module("asyncio").new_event_loop()
            return self.loop.run_until_complete(value)
        return value

    def note_names(self) -> str:
        """What would be lost with this interpreter. The next one finds it on disk."""
        names = [name[:40] for name in list(vars(self.main)) if not name.startswith("_")]
        text = ", ".join(names[:MAX_NAMES]) + (f" and {len(names) - MAX_NAMES} more" if names[MAX_NAMES:] else "")
        try:
            self.record.parent.mkdir(exist_ok=True)
            self.record.write_text(text, encoding="utf-8")
        except OSError:
            pass
        return text


def settle_streams() -> None:
    """Scripts often wrap stdout in a buffer of their own, or close it."""
    for name, number in (("stdout", 1), ("stderr", 2)):
        try:
            getattr(sys, name).flush()
        except (AttributeError, OSError, ValueError):
            stream = io.TextIOWrapper(io.FileIO(number, "w", closefd=False), "utf-8", write_through=True)
            setattr(sys, name, stream)
            setattr(sys, f"__{name}__", stream)


def describe(error: BaseException) -> str:
    """The traceback, without the frames of this program."""
    summary = traceback.TracebackException.from_exception(error)
    here = os.path.dirname(__file__)
    frames = [] if isinstance(error, SyntaxError) else summary.stack
    summary.stack = traceback.StackSummary.from_list([each for each in frames if not each.filename.startswith(here)])
    return "".join(summary.format())


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    Kernel(Server(), sys.argv[1]).serve()
