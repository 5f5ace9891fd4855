"""What `tfproto info` says about a debugger dump or a GraphDebugInfo."""

from __future__ import annotations

from .._files import Location


def describe(
    path: str, *, run_id: str | None = None, salvage: bool = False
) -> dict[str, object] | None:
    """Plain facts about a dump or debug info, or None if the path is neither."""
    location = Location.of(path)
    if not location.exists():
        return None
    from .._debug.runs import is_dump

    if is_dump(location):
        from .._debug.dump import open_dump

        return open_dump(path, run_id=run_id, salvage=salvage)._facts()

    from .._debug.debug_info import is_debug_info, open_debug_info

    if not is_debug_info(location):
        return None
    info = open_debug_info(path)
    return {
        "kind": "graph debug info",
        "nodes": len(info),
        "functions": len({node.partition("@")[2] for node in info} - {""}),
        "source_files": info.files,
    }
