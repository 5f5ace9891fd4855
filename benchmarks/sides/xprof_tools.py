"""xprof's converters, called in this process."""

import json
from pathlib import Path

from xprof.convert.raw_to_tool_data import xspace_to_tool_data

from benchmarks import digest
from benchmarks.clock import Clock
from benchmarks.digest import Digest
from benchmarks.sides.session import linked


def ops(clock: Clock, path: Path) -> Digest:
    paths = [str(linked(path))]
    with clock:
        data, _ = xspace_to_tool_data(paths, "hlo_stats", {"use_saved_result": False})
        table = json.loads(data)
    names = [column["id"] for column in table["cols"]]
    rows = [dict(zip(names, row["c"], strict=False)) for row in table["rows"]]
    return digest.of_groups(
        "ops",
        (
            (
                row["hlo_op_name"]["v"],
                int(row["occurrences"]["v"]),
                row["total_self_time"]["v"] * 1e6,
            )
            for row in rows
        ),
    )
