"""What a trace holds, worked out plainly from what the official protobuf package reads."""

import math
from typing import NamedTuple

from . import official


class Row(NamedTuple):
    plane: str
    line: str
    line_id: int
    name: str
    display_name: str
    start_ps: int | None
    duration_ps: int
    occurrences: int
    self_ps: int
    depth: int
    stats: dict


def stats_of(plane, stats):
    def name(key):
        return plane.stat_metadata[key].name if key in plane.stat_metadata else ""

    def value(stat):
        field = stat.WhichOneof("value")
        if field == "ref_value":
            return name((stat.ref_value + 2**63) % 2**64 - 2**63)
        return field and getattr(stat, field)

    return {name(stat.metadata_id): value(stat) for stat in stats}


def nest(spans):
    """The self time and the depth of each (start, duration), by the definition."""
    stop = {
        i: start + max(length, 0) for i, (start, length) in enumerate(spans) if start is not None
    }
    children = [[] for _ in spans]
    depths = [0] * len(spans)
    enclosing = []
    for i in sorted(stop, key=lambda i: (spans[i][0], -stop[i], i)):
        while enclosing and stop[enclosing[-1]] < stop[i]:
            enclosing.pop()
        if enclosing:
            children[enclosing[-1]].append((spans[i][0], stop[i]))
        depths[i] = len(enclosing)
        enclosing.append(i)
    return [
        (length - union_length(inner), depth)
        for (_, length), inner, depth in zip(spans, children, depths, strict=True)
    ]


def union_length(intervals):
    total, reach = 0, -math.inf
    for start, stop in sorted(intervals):
        total += max(stop - max(start, reach), 0)
        reach = max(reach, stop)
    return total


def rows(data):
    """A Row for each event of a one-host trace whose lines count from its start."""
    found = []
    for plane in official.XSpace.FromString(data).planes:
        known = {
            key: (entry.name, entry.display_name or entry.name, stats_of(plane, entry.stats))
            for key, entry in plane.event_metadata.items()
        }
        for line in plane.lines:
            spans = [(_start(line, event), event.duration_ps) for event in line.events]
            for event, span, place in zip(line.events, spans, nest(spans), strict=True):
                *names, shared = known.get(event.metadata_id, ("", "", {}))
                occurrences = event.num_occurrences if span[0] is None else 1
                stats = {**shared, **stats_of(plane, event.stats)}
                where = plane.name, line.name, line.id
                found.append(Row(*where, *names, *span, occurrences, *place, stats))
    return found


def _start(line, event):
    is_aggregated = event.WhichOneof("data") == "num_occurrences"
    return None if is_aggregated else line.timestamp_ns * 1000 + event.offset_ps
