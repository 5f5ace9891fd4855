"""JAX's reader, which cuts times to whole nanoseconds."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from jax.profiler import ProfileData

from benchmarks import digest
from benchmarks.clock import Clock
from benchmarks.digest import Digest
from benchmarks.sides.frames import StatTypes, digest_frame, repeated_labels, stat_columns

_PS_PER_NS = 1000


def _lines(data: ProfileData) -> list:
    return [line for plane in data.planes for line in plane.lines]


def outline(clock: Clock, path: Path) -> Digest:
    with clock:
        data = ProfileData.from_file(str(path))
        names = [(plane.name, [line.name for line in plane.lines]) for plane in data.planes]
    return digest.of_outline(names)


def loop(clock: Clock, path: Path) -> Digest:
    sums = defaultdict(float)
    with clock:
        data = ProfileData.from_file(str(path))
        for line in _lines(data):
            for event in line.events:
                sums[event.name] += event.duration_ns
    counts = Counter(event.name for line in _lines(data) for event in line.events)
    return Digest(
        "totals",
        times_ps={name: total * _PS_PER_NS for name, total in sums.items()},
        slack_ps={name: count * _PS_PER_NS for name, count in counts.items()},
    )


def summary(clock: Clock, path: Path) -> Digest:
    rows = []
    with clock:
        data = ProfileData.from_file(str(path))
        for plane in data.planes:
            for line in plane.lines:
                groups = defaultdict(list)
                for event in line.events:
                    groups[event.name].append(event.duration_ns)
                rows += [
                    (plane.name, line.name, name, len(group), sum(group) * _PS_PER_NS)
                    for name, group in groups.items()
                ]
    return digest.of_summary(rows, resolution_ps=_PS_PER_NS)


def stats_loop(clock: Clock, path: Path) -> Digest:
    total = 0
    with clock:
        data = ProfileData.from_file(str(path))
        for line in _lines(data):
            for event in line.events:
                total += len(dict(event.stats))
    return digest.of_stats(total, ((dict(e.stats) for e in line.events) for line in _lines(data)))


def frame(clock: Clock, path: Path, stats: StatTypes) -> Digest:
    planes, lines, counts, codes, starts, durations = [], [], [], [], [], []
    categories = defaultdict(lambda: len(categories))
    values = {name: [] for name in stats}
    with clock:
        data = ProfileData.from_file(str(path))
        for plane in data.planes:
            for line in plane.lines:
                before = len(codes)
                for event in line.events:
                    codes.append(categories[event.name])
                    starts.append(event.start_ns)
                    durations.append(event.duration_ns)
                    if stats:
                        found = dict(event.stats)
                        for name, column in values.items():
                            column.append(found.get(name))
                planes.append(plane.name)
                lines.append(line.name)
                counts.append(len(codes) - before)
        columns = {
            "plane": repeated_labels(planes, counts),
            "line": repeated_labels(lines, counts),
            "name": pd.Categorical.from_codes(np.array(codes, np.int32), list(categories)),
            "start_ns": np.array(starts, np.float64),
            "duration_ns": np.array(durations, np.float64),
        }
        result = pd.DataFrame(columns | stat_columns(values, stats), copy=False)
    return digest_frame(result)
