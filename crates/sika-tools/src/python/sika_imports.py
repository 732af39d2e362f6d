"""Acts on imports: has the shared packages installed when first needed, and adjusts modules as they load."""

from __future__ import annotations

import importlib
import os
import site
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from sika_packages import CORE, PACKAGES, folder


class Imports:
    def __init__(self, install: Callable[[], str], hooks: Mapping[str, Callable[[ModuleType], None]]) -> None:
        self.install, self.hooks = install, hooks
        self.pid, self.asked = os.getpid(), False
        self.shared = False
        self.share()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in PACKAGES and not self.shared and threading.current_thread() is threading.main_thread():
            self.provide(name)
        spec = PathFinder.find_spec(name, path, target) if name in self.hooks else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_adjust(module: ModuleType) -> None:
                load(module)
                self.hooks[name](module)

            spec.loader.exec_module = load_and_adjust  # type: ignore[method-assign]
        return spec

    def provide(self, name: str) -> None:
        """The set comes whole, before any of it is imported, so that its versions fit together."""
        missing = [package for package in PACKAGES if not PathFinder.find_spec(package)]
        is_wanted = name in missing or (not self.asked and any(package in CORE for package in missing))
        if is_wanted and os.getpid() == self.pid:
            self.asked = True
            problem = self.install()
            self.share()
            if problem and name in missing:
                raise ModuleNotFoundError(f"{name} could not be installed: {problem}", name=name)

    def share(self) -> None:
        """Puts the shared packages after the thread's own and before the host's, for its commands too."""
        own, self.shared = Path(site.getusersitepackages()), folder().exists()
        own.mkdir(parents=True, exist_ok=True)
        if self.shared:
            (own / "shared.pth").write_text(f"{folder()}\n")
        ours = [str(own), str(folder())]
        others = [entry for entry in sys.path if entry not in ours]
        first = next((index for index, entry in enumerate(others) if entry.endswith("-packages")), len(others))
        sys.path[:] = others[:first] + ours + others[first:]
        importlib.invalidate_caches()
