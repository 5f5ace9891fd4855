"""`tfproto nan`: the first Inf or NaN of a dump, with the line that made it."""

from __future__ import annotations

import argparse
import itertools

from .._debug.alerts import Alert
from .._debug.dump import open_dump
from .._errors import Error


def configure(parser: argparse.ArgumentParser, command: str) -> None:
    parser.epilog = "Exit status: 0 if every watched tensor is finite, 1 if not, 2 on an error."
    parser.add_argument("dump", help="the dump's folder or URL")
    parser.add_argument("--all", action="store_true", help="show every alert, not only the first")
    parser.add_argument("--json", action="store_true", help="print one JSON object per alert")
    parser.add_argument("--run-id", help="which run, if the folder holds several")
    parser.add_argument("--salvage", action="store_true", help="skip damaged records")
    parser.set_defaults(handler=_run)


def _run(arguments: argparse.Namespace) -> int:
    dump = open_dump(arguments.dump, run_id=arguments.run_id, salvage=arguments.salvage)
    status = 0
    for alert in itertools.islice(dump.alerts(), None if arguments.all else 1):
        if status and not arguments.json:
            print()
        print(_as_json(alert) if arguments.json else alert)
        status = 1
    if any(problem.code == "no_tensors" for problem in dump.problems):
        raise Error("there is nothing to check")
    if not status and not arguments.json:
        print("No Inf or NaN in the tensors that were recorded.")
    return status


def _as_json(alert: Alert) -> str:
    import json
    import math

    source = alert.source
    return json.dumps(
        {
            "kind": alert.kind,
            "index": alert.index,
            "wall_time": alert.wall_time if math.isfinite(alert.wall_time) else None,
            "host": alert.host,
            "op_type": alert.op_type,
            "op_name": alert.op_name,
            "output_slot": alert.output_slot,
            "graphs": [graph.name for graph in alert.graphs],
            "summary": alert.summary._asdict(),
            "inputs": [
                {**each._asdict(), "summary": each.summary and each.summary._asdict()}
                for each in alert.inputs
            ],
            "source": source and source._asdict(),
            "stack": [frame._asdict() for frame in alert.stack],
        }
    )
