"""Under Landlock, tells Python that the host's packages are read-only.

The kernel's `access` does not know of Landlock, and pip installs into the home folder only if that
call says it cannot write beside the others.
"""

import os
import site
from typing import Any

_access = os.access


def access(path: Any, mode: int, **options: Any) -> bool:
    holds_packages = any(f"{folder}/".startswith(f"{path}/") for folder in site.getsitepackages())
    return not (mode & os.W_OK and holds_packages) and _access(path, mode, **options)


os.access = access
