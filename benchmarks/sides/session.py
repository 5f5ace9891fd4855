"""A private folder for the tools that may keep caches beside their input."""

import tempfile
from pathlib import Path


def linked(path: Path) -> Path:
    """Return a link to the trace, alone in a new folder that goes when the run ends."""
    link = Path(tempfile.mkdtemp(), "host.xplane.pb")
    link.symlink_to(path)
    return link
