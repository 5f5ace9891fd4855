"""Which of the embedded HLO modules the selected events use."""

from __future__ import annotations

import re

from .._native import PlaneData
from .._trace.specs import UINT64_MAX, Column
from .._trace.stats import stat_column
from .._trace.totals import total
from .._trace.view import HostView

_MODULE = re.compile(r"(.*)\((-?\d{1,20})\)", re.DOTALL)


def entries_in_use(host: HostView, metadata: PlaneData) -> list[int]:
    """Positions in the plane /host:metadata: the modules in use, and whatever is not a module."""
    ids, names = _programs(host)
    entries = zip(metadata.names(), metadata.shared_stats(), metadata.event_ids(), strict=True)
    kept = []
    for position, (name, stats, entry_id) in enumerate(entries):
        parts = _MODULE.fullmatch(name)
        program = stats.get("program_id", int(parts[2]) if parts else entry_id)
        if (
            not any(stat.lower() == "hlo proto" for stat in stats)
            or (isinstance(program, int) and program & UINT64_MAX in ids)
            or (parts[1] if parts else name) in names
        ):
            kept.append(position)
    return kept


def _programs(host: HostView) -> tuple[set[int], set[object]]:
    """The ids of the programs that ran, and the module names of those that give no id."""
    ids: set[int] = set()
    names: set[object] = set()
    for scan in host.scans():
        plane = scan.data
        columns = [stat_column(host.data, plane, stat) for stat in ("program_id", "hlo_module")]
        # An event for the run of a module has the program's id in its name.
        in_names = (_MODULE.fullmatch(name) if name[-1:] == ")" else None for name in plane.names())
        named = [int(parts[2]) & UINT64_MAX if parts else None for parts in in_names]
        columns.append(Column("by_metadata", named))
        for program, module, run in total([(scan, columns)], len(columns)).keys:
            ids.update(each & UINT64_MAX for each in (program, run) if isinstance(each, int))
            if not isinstance(program, int):
                names.add(module)
    return ids, names
