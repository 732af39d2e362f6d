"""Turns what a cell draws into files, and gives Matplotlib a font for Chinese, Japanese and Korean."""

from __future__ import annotations

import contextlib
import functools
import itertools
import logging
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

USER_DATA = "/mnt/user-data"
MAX_FIGURES = 20
DPI = 130
# Sans-serif faces, which suit a chart. Any other font with the glyphs comes after them.
PREFERRED_FONTS = ("Noto Sans CJK", "Noto Sans SC", "Source Han Sans", "PingFang", "Hiragino Sans GB", "WenQuanYi")


class Figures:
    def __init__(self) -> None:
        self.root = Path(os.environ.get("SANDBOX_ROOT", "") + USER_DATA).resolve()
        self.saved: list[str] = []
        os.environ["MPLBACKEND"] = "agg"

    def hooks(self) -> dict[str, Callable[[ModuleType], None]]:
        return {
            "matplotlib.font_manager": add_fallback_font,
            "matplotlib.figure": self.watch_savefig,
            "matplotlib.pyplot": self.replace_show,
            "pandas": widen_tables,
        }

    def take(self) -> list[str]:
        """The images written since the last call, by the paths that the file tools know."""
        taken, self.saved = list(dict.fromkeys(self.saved))[-MAX_FIGURES:], []
        return taken

    def save_open(self) -> None:
        """Saves each open figure that the cell has not saved itself, and closes them all."""
        pyplot = sys.modules.get("matplotlib.pyplot")
        if pyplot is None:
            return
        try:
            for figure in map(pyplot.figure, pyplot.get_fignums()):
                if figure.get_axes() and not hasattr(figure, "sika_saved"):
                    self.save(figure)
        finally:
            pyplot.close("all")

    def adopt(self, value: Any) -> bool:
        """Saves a cell's last value if it is a figure or a picture, and says whether it was."""
        kinds = {f"{kind.__module__}.{kind.__name__}" for kind in type(value).__mro__}
        if "matplotlib.figure.Figure" in kinds:
            self.save(value)
        elif "PIL.Image.Image" in kinds:
            path = self.new_path()
            value.convert("RGBA").save(path)
            self.note(path)
        return bool(kinds & {"matplotlib.artist.Artist", "PIL.Image.Image"})

    def save(self, figure: Any) -> None:
        path = self.new_path()
        try:
            figure.savefig(path, dpi=DPI, bbox_inches="tight")
        except BaseException:
            path.unlink()
            raise

    def new_path(self) -> Path:
        """Takes the name at once, since a sub-agent may be drawing too."""
        (self.root / "outputs").mkdir(exist_ok=True)
        numbers = itertools.count(1)
        while True:
            path = self.root / "outputs" / f"figure-{next(numbers)}.png"
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                continue
            return path

    def note(self, target: object) -> bool:
        path = Path(target).resolve() if isinstance(target, (str, os.PathLike)) else Path()
        is_visible = self.root in path.parents and path.suffix.lower() in (".png", ".jpg", ".jpeg", ".webp")
        if is_visible:
            self.saved.append(f"{USER_DATA}/{path.relative_to(self.root)}")
        return is_visible

    def watch_savefig(self, module: ModuleType) -> None:
        savefig = module.Figure.savefig

        @functools.wraps(savefig)
        def watched(figure: Any, fname: object, **options: Any) -> None:
            savefig(figure, fname, **options)
            if self.note(fname):
                figure.sika_saved = True

        module.Figure.savefig = watched

    def replace_show(self, pyplot: ModuleType) -> None:
        vars(pyplot)["show"] = lambda *_, **__: self.save_open()
        warnings.filterwarnings("ignore", message=".*non-interactive, and thus cannot be shown")


def add_fallback_font(fonts: ModuleType) -> None:
    """Code often names a font that is absent, or resets the style, so a default setting would not do."""
    manager = fonts.fontManager
    find = getattr(manager, "_find_fonts_by_props", None)

    def rank(entry: Any) -> tuple[bool, bool, bool]:
        return not entry.name.startswith(PREFERRED_FONTS), " SC" not in entry.name, entry.weight != 400

    def search() -> list[object]:
        for entry in sorted(manager.ttflist, key=rank):
            is_real = os.path.exists(entry.fname) and "Last Resort" not in entry.name
            if is_real and fonts.get_font(entry.fname).get_char_index(ord("汉")):
                return [manager.findfont(fonts.FontProperties(family=[entry.name]))]
        return []

    @functools.cache
    def fallback() -> list[object]:
        if found := search():
            return found
        # Its list lacks the user's own fonts, and any that were installed after it was made.
        own = [folder for folder in os.environ.get("SANDBOX_FONTS", "").split(":") if folder]
        for path in {*fonts.findSystemFonts(), *fonts.findSystemFonts(own)} - {each.fname for each in manager.ttflist}:
            with contextlib.suppress(OSError, RuntimeError, ValueError):
                manager.addfont(path)
        return search()

    if find:
        manager._find_fonts_by_props = lambda *given, **named: list(dict.fromkeys(find(*given, **named) + fallback()))
    # An absent family is logged for every label. A glyph that no font has is still warned of.
    logging.getLogger(fonts.__name__).setLevel(logging.ERROR)


def widen_tables(pandas: ModuleType) -> None:
    """Without a terminal, pandas hides all columns that do not fit in 80 characters."""
    pandas.set_option("display.width", 200, "display.max_columns", 50)
