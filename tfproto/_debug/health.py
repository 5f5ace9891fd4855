"""The table of watched tensors. C fills the columns; here they get names and types."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import _native
from .series import Numbering, Series
from .tensors import COUNTS
from .watched import Site, Watched, traced_output

# The columns of csrc/core/debug/scan.h, in its order. Negative means not recorded.
_COLUMNS = ("dtype", "rank", "size", "finite", *COUNTS, "wall_time", "index", "site", "shape")


class _Labels(NamedTuple):
    kind: str
    op_type: str | None
    op_name: str | None
    output_slot: int
    graphs: str | None
    device: str | None
    host: str


def health_table(all_series: Sequence[Series[Any]]) -> pd.DataFrame:
    scans: list[_native.TensorScan] = []
    counts: dict[Watched[Any], int] = {}
    sites: list[_Labels] = []
    shapes: list[tuple[int | None, ...] | None] = []
    bases: dict[str, list[int]] = {"site": [], "shape": []}
    for watched in (watched for series in all_series for watched in series.files):
        scan = _native.TensorScan(traces=watched.has_traces, columns=True)
        bases["site"].append(len(sites))
        bases["shape"].append(len(shapes))
        counts[watched] = watched.file.scan(scan)
        sites += (_describe(watched, site) for site in scan.sites())
        shapes += scan.shapes()
        scans.append(scan)
    numberings = [one for series in all_series for one in series.numberings(counts).values()]

    def joined(name: str) -> np.ndarray[Any, Any]:
        """Each column leaves C only when its turn comes, which keeps the peak near the result."""
        parts = [np.frombuffer(scan.take_column(_COLUMNS.index(name)), np.int64) for scan in scans]
        for part, base in zip(parts, bases.get(name, ()), strict=False):
            np.add(part, base, out=part, where=part >= 0)
        if name == "index":
            for part, numbering in zip(parts, numberings, strict=True):
                _renumber(part, numbering)
        return np.concatenate([*parts, np.empty(0, np.int64)])

    wall_time = joined("wall_time").view(np.float64)
    order = np.argsort(wall_time, kind="stable")
    site = joined("site")[order]

    def label(name: str) -> pd.Categorical:
        return pd.Categorical([getattr(each, name) for each in sites]).take(site)

    table = {
        "kind": label("kind"),
        "index": joined("index")[order],
        "wall_time": wall_time[order],
        "op_type": label("op_type"),
        "op_name": label("op_name"),
        "output_slot": _nullable(np.array([each.output_slot for each in sites], np.int64)[site]),
        "graphs": label("graphs"),
        "device": label("device"),
        "host": label("host"),
        "dtype": _dtype_names(joined("dtype")[order]),
        "shape": np.fromiter([*shapes, None], object)[joined("shape")[order]],
        "size": _nullable(joined("size")[order]),
        "finite": _nullable(joined("finite")[order]).astype("boolean"),
    }
    table.update((name, _nullable(joined(name)[order])) for name in (*COUNTS, "rank"))
    return pd.DataFrame(table, copy=False)


def _renumber(numbers: np.ndarray[Any, Any], numbering: Numbering) -> None:
    """Turn the ascending record numbers of one file into indexes, in place."""
    spans = np.split(numbers, np.searchsorted(numbers, numbering.firsts[1:]))
    for span, shift in zip(spans, numbering.shifts, strict=True):
        span += shift


def _describe(watched: Watched[Any], site: Site) -> _Labels:
    graph_id, op_text, device, slot, device_id, _ = site
    process = watched.process
    if not watched.has_traces:
        eager_device = process.device(device_id) if device_id >= 0 else None
        return _Labels("execution", op_text, None, slot, None, eager_device, process.host)
    op, slot = traced_output(process, site)
    nesting = process.program.nesting(op.graph.id if op else graph_id)
    return _Labels(
        "graph",
        op.op_type if op else None,
        op.name if op else op_text or None,
        slot,
        "/".join(graph.name for graph in nesting if graph.name) or None,
        device or None,
        process.host,
    )


def _nullable(values: np.ndarray[Any, Any]) -> pd.arrays.IntegerArray:
    return pd.arrays.IntegerArray(values, values < 0)


def _dtype_names(numbers: np.ndarray[Any, Any]) -> pd.Categorical:
    codes, distinct = pd.factorize(numbers)
    names = [_native.dtype_name(int(number)) if number >= 0 else None for number in distinct]
    return pd.Categorical(names).take(codes)
