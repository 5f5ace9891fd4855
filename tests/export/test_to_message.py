import gzip

import pytest
from support import official
from support.build import event, line, plane, space
from support.samples import CPU_JAX, TRACES, sample_trace

import tfproto


def _official(message):
    return getattr(official, type(message).__name__).FromString(message.SerializeToString())


@pytest.mark.parametrize("name", TRACES)
def test_messages_equal_what_protobuf_parses(name):
    path = sample_trace(name)
    planes = official.XSpace.FromString(path.read_bytes()).planes
    lines = [each for stored in planes for each in stored.lines]
    assert [_official(p.to_message()) for p in tfproto.open_trace(path).planes] == list(planes)
    assert list(map(_official, tfproto.read_xlines(path))) == lines
    events = [each for stored in lines for each in stored.events]
    assert list(map(_official, tfproto.read_xevents(path))) == events


def test_messages_honour_the_selection():
    stored = plane(
        "/host:CPU",
        line("mixed", event("a", 0, 5, size=1), event("b", 6, 5), event("a", occurrences=3)),
        line("other", event("b", 0, 1)),
        version=3,
    )
    stored.lines[0].MergeFrom(official.XLine(duration_ps=-9, display_id=7, display_name="shown"))
    trace = tfproto.open_trace(space(stored)).select(name="a")
    del stored.lines[1], stored.lines[0].events[1]
    assert _official(trace.planes[0].to_message()) == stored
    assert _official(trace.planes[0].lines[0].to_message()) == stored.lines[0]
    assert list(map(_official, tfproto.read_xlines(trace))) == list(stored.lines)
    assert list(map(_official, tfproto.read_xevents(trace))) == list(stored.lines[0].events)


def test_readers_take_any_source_and_fail_at_once(tmp_path):
    (tmp_path / "a.xplane.pb.gz").write_bytes(gzip.compress(CPU_JAX.read_bytes(), 1))
    assert list(tfproto.read_xlines(tmp_path)) == list(tfproto.read_xlines(CPU_JAX.read_bytes()))
    for read in (tfproto.read_xlines, tfproto.read_xevents):
        with pytest.raises(FileNotFoundError):
            read(tmp_path / "absent.xplane.pb")


def test_a_closed_trace_gives_no_message():
    with tfproto.open_trace(CPU_JAX) as trace:
        host = trace.select(plane="/host:CPU").planes[0]
        first = host.lines[0]
    for view in (host, first):
        with pytest.raises(ValueError, match="closed"):
            view.to_message()
