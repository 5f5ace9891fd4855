"""The dumps that TensorFlow wrote, against the official classes and TensorFlow's own findings."""

import collections
import json
import struct

import pandas as pd
import pytest
from support.records import DUMPS, SUFFIXES, events_of, file_of
from support.samples import sample

import tfproto
from tfproto import DataWarning, TensorSummary, open_dump

NAMES = sorted(path.name for path in DUMPS.iterdir())
BLIND = ["no_tensor", "shape"]
KINDS = {"execution": "execution", "graph": "graph_execution_trace"}
CPU = "/job:localhost/replica:0/task:0/device:CPU:0"


def as_expected(alert):
    source = alert.source
    return {
        "kind": KINDS[alert.kind],
        "index": alert.index,
        "op_type": alert.op_type,
        "op_name": alert.op_name,
        "output_slot": alert.output_slot,
        "wall_time": alert.wall_time,
        "source": dict(zip(("file", "line", "func", "code"), source, strict=True)),
        **({"graphs": [graph.name for graph in alert.graphs]} if alert.graphs else {}),
    }


@pytest.mark.filterwarnings("ignore:the circular buffer")
@pytest.mark.parametrize("name", NAMES)
def test_expected_values(name):
    expected = json.loads(sample("expected.json").read_text())["dumps"][name]
    folder = sample(f"dumps/{name}")
    dump = open_dump(folder)
    assert dump.run_id == expected["tfdbg_run_id"]
    assert dump.tensorflow_version == expected["tensorflow_version"]
    kinds = collections.Counter(e.WhichOneof("what") for e in tfproto.read_debug_events(folder))
    assert kinds == expected["counts"]
    assert len(list(dump.executions())) == kinds["execution"]
    assert len(list(dump.graph_traces())) == kinds["graph_execution_trace"]
    if name not in BLIND:
        alerts = list(dump.alerts())
        counts = {long: sum(a.kind == kind for a in alerts) for kind, long in KINDS.items()}
        assert counts == expected["inf_nan_counts"]
        assert as_expected(dump.first_alert()) == expected["first_inf_nan"]
        eager = next(alert for alert in alerts if alert.kind == "execution")
        assert as_expected(eager) == expected["first_inf_nan_execution"]


@pytest.mark.parametrize("name", NAMES)
def test_events_equal_the_official_ones(name):
    expected = [event for suffix in SUFFIXES for event in events_of(DUMPS / name, suffix)]
    parse = type(expected[0]).FromString
    assert [
        parse(e.SerializeToString()) for e in tfproto.read_debug_events(DUMPS / name)
    ] == expected


@pytest.mark.parametrize(
    ("name", "summary"),
    [
        ("no_tensor", TensorSummary()),
        ("curt_health", TensorSummary(finite=False)),
        ("concise_health", TensorSummary(None, None, 3, False, 1, 0, 0)),
        ("full_health", TensorSummary("float32", None, 3, False, 1, 0, 0, 0, 1, 1, rank=1)),
        ("shape", TensorSummary("float32", (3,), 3, rank=1)),
        ("full_tensor", TensorSummary("float32", (3,), 3, False, 1, 0, 0, 0, 1, 1, rank=1)),
    ],
)
def test_the_logarithm_of_0_1_2_in_each_mode(name, summary):
    dump = open_dump(DUMPS / name)
    (trace,) = (each for each in dump.graph_traces() if each.op_name == "bad_log")
    assert (trace.op_type, trace.output_slot, trace.device) == ("Log", 0, CPU)
    assert trace.summary == summary
    assert trace.source[:3] == ("/srv/demo/make_tfdbg.py", 46, "inner")
    assert dump.source_lines(trace.source.path)[45].strip() == trace.source.code
    assert trace.to_message().graph_execution_trace.op_name == "bad_log"
    assert dump.check() == []
    if name in BLIND:
        with pytest.raises(tfproto.Error, match=f"{name.upper()} records no values.*FULL_HEALTH"):
            dump.alerts()
    else:
        first = dump.first_alert()
        assert (first.kind, first.index, first.summary) == ("graph", trace.index, summary)


def test_summaries_are_the_recorded_slots():
    folder = DUMPS / "full_health"
    events = events_of(folder, "graph_execution_traces")
    for trace, event in zip(open_dump(folder).graph_traces(), events, strict=True):
        slots = struct.unpack("<11d", event.graph_execution_trace.tensor_proto.tensor_content)
        assert (trace.summary.rank, trace.summary.size, *trace.summary[4:10]) == slots[3:]


def test_executions():
    dump = open_dump(DUMPS / "full_health")
    add, unique, call, *_ = dump.executions()
    assert (add.op_type, add.graph, add.devices, dump.devices) == ("AddV2", None, (CPU,), [CPU])
    assert unique.input_ids == add.output_ids
    assert [each and each.size for each in unique.summaries] == [3, None]
    assert call.graph is dump.graph("outer")
    assert call.source.code == "y = Model().run(x)"
    assert [each.index for each in dump.executions(start=3)] == [3, 4]
    assert list(dump.alerts())[-1].inputs[0].op_type == "Neg"


def test_walking_the_graphs():
    dump = open_dump(DUMPS / "full_health")
    inner = dump.graph("inner")
    log = inner.ops["bad_log"]
    ((name, slot, argument),) = log.inputs
    assert (name, slot, argument.op_type) == ("x", 0, "Placeholder")
    assert argument.consumers == (log,)
    assert [op.op_type for op in log.consumers] == ["Identity"]
    assert inner in inner.outer.inner
    assert inner.outer.outer.outer is dump.graphs[0]
    with pytest.raises(tfproto.NoMatchError, match="'inner'"):
        dump.graph("iner")
    with pytest.raises(tfproto.NoMatchError, match="/srv/demo/make_tfdbg"):
        dump.source_lines("make_tfdbg.py")


@pytest.mark.parametrize("name", NAMES)
def test_health_agrees_with_the_records(name):
    dump = open_dump(DUMPS / name)
    rows = []
    for trace in dump.graph_traces():
        graphs = "/".join(graph.name for graph in trace.graphs[1:])
        labels = (trace.op_type, trace.op_name, trace.output_slot, graphs, trace.device, "vm")
        rows.append(("graph", trace.index, trace.wall_time, *labels, *trace.summary))
    for each in dump.executions():
        for slot, summary in enumerate(each.summaries):
            labels = (each.op_type, None, slot, None, each.devices[slot], "vm")
            rows += (
                [("execution", each.index, each.wall_time, *labels, *summary)] if summary else []
            )
    table = dump.health()
    assert tuple(table.columns[9:]) == TensorSummary._fields
    found = [tuple(None if pd.isna(v) else v for v in row) for row in table.itertuples(index=False)]
    assert found == sorted(rows, key=lambda row: row[2])


def test_overflow_of_the_circular_buffer_is_told():
    dump = open_dump(DUMPS / "ring_overflow")
    with pytest.warns(DataWarning, match="circular_buffer_size=-1"):
        alert = dump.first_alert()
    assert "probably dropped earlier records" in str(alert)
    assert [problem.code for problem in dump.problems] == ["circular_buffer"]


def test_opening_by_a_file_or_from_above(tmp_path):
    folder = DUMPS / "shape"
    assert open_dump(file_of(folder, "graphs")).run_id == "3a5a8783"
    assert open_dump(DUMPS, run_id="3a5a8783").run_id == "3a5a8783"
    with pytest.raises(FileNotFoundError, match="No tfdbg_events"):
        open_dump(tmp_path)
    with pytest.raises(FileNotFoundError):
        open_dump(tmp_path / "absent")
    with pytest.raises(tfproto.DecodeError, match="not a debugger dump"):
        open_dump(__file__)
