"""Fresh processes, for makers and for sides."""

import os
import re
import subprocess
import sys
from pathlib import Path

_ROOT = Path(__file__).parent.parent


class Failed(Exception):
    """A process gave no result. The message is the last line that it printed."""


class Unavailable(Exception):
    """Something needed is not installed."""


def run_module(module: str, *arguments: object, scratch: Path) -> None:
    """Run `python -m module`, with `scratch` for its temporary files and so for its caches."""
    done = subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=_ROOT,
        env={**os.environ, "TMPDIR": str(scratch)},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode == 0:
        return
    lines = done.stderr.strip().splitlines()
    if done.returncode < 0 or not lines:
        raise Failed(": ".join([f"exit status {done.returncode}", *lines[-1:]]))
    if missing := re.fullmatch(r"ModuleNotFoundError: No module named '(.+)'", lines[-1]):
        raise Unavailable(f"{missing[1]} is not installed")
    raise Failed(lines[-1])
