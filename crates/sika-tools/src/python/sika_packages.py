"""The packages that all threads share. Run as a program, this installs them, once."""

from __future__ import annotations

import fcntl
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

CORE = ("numpy", "pandas", "matplotlib", "openpyxl")
PACKAGES = (*CORE, "xlrd")


def folder() -> Path:
    """Each kind of interpreter has its own, and one that exists is complete."""
    shared = Path(os.environ.get("SANDBOX_ROOT", "") + "/opt/sandbox").resolve()
    return shared / f"{sys.implementation.cache_tag}-{sysconfig.get_platform()}"


def install() -> int:
    target = folder()
    with open(target.with_name("python.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if target.exists():
            return 0
        draft = target.with_name("python.draft")
        shutil.rmtree(draft, ignore_errors=True)
        # Wheels only, so that no package's own code runs where it could write to the folder.
        options = ["--quiet", "--no-cache-dir", "--only-binary=:all:", "--retries=2", f"--target={draft}"]
        status = subprocess.call([sys.executable, "-m", "pip", "install", *options, *PACKAGES])
        if status == 0:
            draft.rename(target)
        return status


if __name__ == "__main__":
    sys.exit(install())
