"""Running mypy as a user would. The runs share one cache, so they take turns."""

import os
import subprocess
import sys

from filelock import FileLock


def strict_mypy(folder, **environment):
    """Check every file in a folder, and return the finished process."""
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "."]
    with FileLock(os.environ["MYPY_CACHE_DIR"] + ".lock"):
        return subprocess.run(
            command,
            cwd=folder,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
        )
