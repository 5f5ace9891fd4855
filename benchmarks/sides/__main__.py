"""Run one side: python -m benchmarks.sides MODULE.FUNCTION INPUT OPTIONS_AS_JSON CALLS RESULT."""

import dataclasses
import importlib
import json
import statistics
import sys
from pathlib import Path

from benchmarks.clock import Clock

name, source, options, calls, result = sys.argv[1:]
module, function = name.split(".")
side = getattr(importlib.import_module(f"benchmarks.sides.{module}"), function)
clocks = [Clock() for _ in range(int(calls))]
for clock in clocks:
    digest = side(clock, Path(source), **json.loads(options))
clock = dataclasses.replace(clocks[0], seconds=statistics.median(c.seconds for c in clocks))
record = {"clock": dataclasses.asdict(clock), "digest": digest and vars(digest)}
Path(result).write_text(json.dumps(record))
