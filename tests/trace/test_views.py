from collections.abc import Sequence

import pytest
from support import official
from support.build import event, one_line
from support.samples import CPU_JAX

import tfproto


@pytest.mark.parametrize("conditions", [{}, {"min_duration_ps": 2_000_000}])
def test_events_are_a_sequence(conditions):
    (plane,) = tfproto.open_trace(CPU_JAX).select(plane="/host:CPU", **conditions).planes
    events = max((line.events for line in plane.lines), key=len)
    listed = list(events)
    assert isinstance(events, Sequence)
    assert len(events) == len(listed) == len(set(listed)) > 1000
    assert [events[i] for i in (0, -1, 999)] == [listed[0], listed[-1], listed[999]]
    assert events[::-97] == listed[::-97]
    assert list(reversed(events)) == listed[::-1]
    assert (events.index(listed[5]), events.count(listed[5])) == (5, 1)
    for position in (len(listed), -len(listed) - 1):
        with pytest.raises(IndexError):
            events[position]


def test_views_know_their_parents():
    trace = tfproto.open_trace(one_line(event("e", 5, 7, x=1)))
    (found,) = trace.events()
    assert found.plane == found.line.plane == trace.planes[0]
    assert found.line == trace.planes[0].lines[0]
    assert (found.plane.host, found.plane.path, found.end_ps) == ("host", None, 12)
    assert found != next(tfproto.open_trace(one_line(event("e", 5, 7, x=1))).events())


def test_views_are_read_only():
    (found,) = tfproto.open_trace(one_line(event("e", shared={"x": 1}))).events()
    found.stats["x"] = 2
    assert found.stats == {"x": 1}
    with pytest.raises(AttributeError):
        found.name = "other"
    for kind in (tfproto.Event, tfproto.Line, tfproto.Plane, tfproto.Trace):
        with pytest.raises(TypeError):
            kind("anything")


def test_kept_events_stay_as_they_were():
    trace = tfproto.open_trace(CPU_JAX)
    read_at_once = [(e.name, e.start_ps, e.duration_ps, e.stats) for e in trace.events()]
    kept = [e for i, e in enumerate(trace.events()) if i % 3 == 0]
    trace.close()
    assert [(e.name, e.start_ps, e.duration_ps, e.stats) for e in kept] == read_at_once[::3]


def test_an_event_as_a_message():
    data = one_line(event("e", 5, 7, x=1))
    stored = official.XSpace.FromString(data).planes[0].lines[0].events[0]
    message = next(tfproto.open_trace(data).events()).to_message()
    assert message.SerializeToString() == stored.SerializeToString()
