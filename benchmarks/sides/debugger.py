"""TensorFlow's readers of Debugger V2 dumps."""

from pathlib import Path

from tensorflow.python.debug.lib.debug_events_monitors import InfNanAlert, InfNanMonitor
from tensorflow.python.debug.lib.debug_events_reader import DebugDataReader, DebugEventsReader

from benchmarks import digest
from benchmarks.clock import Clock
from benchmarks.digest import Digest


def debug_events(clock: Clock, path: Path) -> Digest:
    latest = {}
    with clock, DebugEventsReader(str(path)) as reader:
        (events,) = reader.graph_execution_traces_iterators()
        for event, _ in events:
            latest[event.graph_execution_trace.op_name] = event.wall_time
    return digest.of_items("latest times", latest.items())


def alerts(clock: Clock, path: Path) -> Digest:
    with clock, DebugDataReader(str(path)) as reader:
        monitor = InfNanMonitor(reader)
        reader.update()
        found = monitor.alerts()
    return digest.of_items(
        "alerts",
        ((*_place(a), a.wall_time, a.op_type, a.output_slot, int(a.num_nan)) for a in found),
    )


def _place(alert: InfNanAlert) -> tuple[str, int]:
    if alert.execution_index is None:
        return "graph", alert.graph_execution_trace_index
    return "execution", alert.execution_index
