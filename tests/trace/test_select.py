import pickle
import re

import numpy as np
import pytest
from support import wire
from support.build import Ref, Unsigned, event, line, one_line, plane, space

import tfproto

_TRACE = space(
    plane(
        "/host:CPU",
        line(
            "python",
            event("$a.py:1 f[0]", 0, 100, run_id=7),
            event("scope/MatMul:MatMul", 10, 20, display_name="MatMul", run_id=Unsigned(7)),
            event("tick", 50, 0, run_id=0, tf_op=Ref("layer/attention")),
        ),
        line("idle"),
    ),
    plane(
        "/device:TPU:0",
        line(
            "XLA Ops",
            event("%add.1 = f32[] add(%mul.2)", 30, 20, shared={"tf_op": "attention/add"}),
            event("%mul.2 = f32[] mul(%x)", 60, 5, shared={"tf_op": "attention"}, tf_op="mlp"),
        ),
        line("Async XLA Ops", event("total", 0, 9, occurrences=2, run_id=7.0)),
    ),
    plane("/host:metadata"),
)


@pytest.fixture
def trace():
    return tfproto.open_trace(_TRACE)


def _starts(trace):
    return [event.start_ps for event in trace.events()]


@pytest.mark.parametrize(
    ("conditions", "starts"),
    [
        ({}, [0, 10, 50, 30, 60, None]),
        ({"host": "host", "plane": "*TPU*"}, [30, 60, None]),
        ({"line": "XLA Ops"}, [30, 60]),
        ({"line": re.compile("XLA")}, [30, 60, None]),
        ({"line": ["python", "no such line"]}, [0, 10, 50]),
        ({"name": "$a.py:1 f[0]"}, [0]),
        ({"name": "MatMul"}, [10]),
        ({"name": "t*k"}, [50]),
        ({"name": "*mul*"}, [60]),
        ({"name": re.compile("mul")}, [60]),
        ({"name": "%add.1"}, [30]),
        ({"name": "%add.1 = f32[] add(%mul.2)"}, [30]),
        ({"stats": {"tf_op": "*attention*"}}, [50, 30]),
        ({"stats": {"run_id": 7}}, [0, 10, None]),
        ({"stats": {"run_id": np.uint64(7)}}, [0, 10, None]),
        ({"stats": {"run_id": [0, 8]}}, [50]),
        ({"stats": {"run_id": 0, "tf_op": "layer*"}}, [50]),
        ({"stats": {"run_id": 2**80}}, []),
        ({"start_ps": 30, "end_ps": 60}, [0, 50, 30]),
        ({"start_ps": 50}, [0, 50, 60]),
        ({"end_ps": 50.0}, [0, 10, 30]),
        ({"min_duration_ps": 20}, [0, 10, 30]),
        ({"plane": "*TPU*", "name": "tick"}, []),
    ],
)
def test_conditions(trace, conditions, starts):
    selected = trace.select(**conditions)
    assert _starts(selected) == starts
    assert selected.to_arrow()["start_ps"].to_pylist() == starts
    assert [e.start_ps for p in selected.planes for x in p.lines for e in x.events] == starts
    assert _starts(pickle.loads(pickle.dumps(selected))) == starts


def test_chained_selections_intersect(trace):
    assert _starts(trace.select(start_ps=20).select(end_ps=55).select(start_ps=0)) == [
        0,
        10,
        50,
        30,
    ]
    assert _starts(trace.select(name="t*").select(name="*k")) == [50]
    assert _starts(trace.select(min_duration_ps=50).select(min_duration_ps=1)) == [0]
    assert trace.select(line="python").select(line="XLA Ops").summary().empty


def test_planes_and_lines_honour_the_selection(trace):
    def outline(selected):
        return {p.name: [x.name for x in p.lines] for p in selected.planes}

    assert outline(trace.select(plane="/host*")) == {
        "/host:CPU": ["python", "idle"],
        "/host:metadata": [],
    }
    assert outline(trace.select(line="idle")) == {"/host:CPU": ["idle"]}
    assert outline(trace.select(name="add*")) == {"/device:TPU:0": ["XLA Ops"]}


@pytest.mark.parametrize(
    ("conditions", "nearest"),
    [
        ({"host": "hist"}, "host"),
        ({"plane": "TPU"}, "/device:TPU:0"),
        ({"line": "XLA ops"}, "XLA Ops"),
        ({"name": "add"}, "add.1"),
        ({"name": "t?ck"}, "tick"),
        ({"name": re.compile("^tock$")}, "tick"),
        ({"stats": {"runid": 7}}, "run_id"),
        ({"stats": {"tf_op": "mpl"}}, "mlp"),
    ],
)
def test_no_match_lists_the_nearest_names(trace, conditions, nearest):
    with pytest.raises(tfproto.NoMatchError, match=re.escape(nearest)) as caught:
        trace.select(**conditions)
    assert caught.value.nearest[0] == nearest


def test_the_empty_name_matches_only_if_an_event_has_it(trace):
    with pytest.raises(tfproto.NoMatchError):
        trace.select(name="")
    nameless = wire.nested(1, wire.nested(3, wire.nested(4, wire.integer(1, 9))))
    assert _starts(tfproto.open_trace(nameless).select(name="")) == [0]


@pytest.mark.parametrize(
    "conditions", [{"name": 3}, {"line": b"x"}, {"stats": {"run_id": None}}, {"start_ps": "1"}]
)
def test_wrong_types(trace, conditions):
    with pytest.raises(TypeError):
        trace.select(**conditions)


def test_a_backward_window(trace):
    with pytest.raises(ValueError, match="after end_ps"):
        trace.select(start_ps=2, end_ps=1)


def test_many_wildcards_do_not_backtrack():
    with pytest.raises(tfproto.NoMatchError):
        tfproto.open_trace(one_line(event("a" * 5000))).select(name="*a" * 50 + "*b*")
