"""Any valid encoding reads the same as through the official protobuf package."""

import io
import random

import pytest
from google.protobuf.internal import api_implementation
from hypothesis import given, settings
from hypothesis import strategies as st
from support import agreement, model, official, wire
from support.build import US

import tfproto

_IDS = st.sampled_from([0, 1, 2, 3, 127, 128, 20_000, -1, 2**40, -(2**63), 2**63 - 1])
_TEXT = st.sampled_from(["", "a", "b", "naïve", "$f.py:1 *", "x" * 200]) | st.text(max_size=3)
_TIME = st.integers(-3, 40) | st.integers(0, 2**60)
_UNKNOWN = st.sampled_from(
    [
        wire.integer(15, 7),
        wire.double(1, 1.5),
        wire.nested(99, b"\x22\x02\x08\x01"),
        wire.group(20, wire.integer(4, 1), wire.group(4)),
        wire.varint(12 << 3 | 5) + b'""""',
    ]
)


def _integer(number, values):
    return st.builds(wire.integer, st.just(number), values, st.sampled_from([0, 0, 0, 1, 9]))


def _text(number):
    return _TEXT.map(lambda text: wire.nested(number, text))


@st.composite
def _message(draw, number, *fields, unknown=_UNKNOWN):
    """Each field is (strategy, most repeats). Half the messages keep the usual order."""
    parts = [part for field, most in fields for part in draw(st.lists(field, max_size=most))]
    if draw(st.booleans()):
        parts = draw(st.permutations(parts + draw(st.lists(unknown, max_size=2))))
    return wire.nested(number, *parts, padding=draw(st.sampled_from([0, 0, 0, 2])))


def _stat(number):
    value = st.one_of(
        st.floats().map(lambda x: wire.double(2, x)),
        _integer(3, st.integers(0, 2**64 - 1)),
        _integer(4, st.integers(-(2**63), 2**63 - 1)),
        _text(5),
        st.binary(max_size=3).map(lambda data: wire.nested(6, data)),
        _integer(7, _IDS),
    )
    return _message(number, (_integer(1, _IDS), 2), (value, 2))


def _entry(number, value):
    return _message(number, (_integer(1, _IDS), 1), (value, 2), unknown=st.just(b""))


_EVENT = _message(
    4,
    (_integer(1, _IDS), 1),
    (_integer(2, _TIME) | _integer(2, _TIME) | _integer(5, st.integers(0, 3)), 2),
    (_integer(3, _TIME), 2),
    (_stat(4), 3),
)
_LINE = _message(
    3,
    (_integer(1, _IDS), 1),
    (_text(2), 2),
    (_integer(3, st.integers(-5, 10**12)), 2),
    (_EVENT, 8),
    (_text(11), 1),
)
_PLANE = _message(
    1,
    (_integer(1, _IDS), 1),
    (_text(2), 2),
    (_LINE, 3),
    (_entry(4, _message(2, (_text(2), 2), (_text(4), 1), (_stat(5), 3))), 5),
    (_entry(5, _message(2, (_text(2), 2))), 6),
    (_stat(6), 2),
)


@settings(max_examples=120)
@given(st.lists(_PLANE, min_size=1, max_size=2), st.lists(_UNKNOWN, max_size=1))
def test_generated_traces(planes, unknown):
    data = b"".join(unknown + planes)
    trace = tfproto.open_trace(data)
    agreement.check_everything(trace, model.rows(data))
    for plane, stored in zip(trace.planes, official.XSpace.FromString(data).planes, strict=True):
        assert (plane.name, plane.id) == (stored.name, stored.id)
        assert repr(plane.stats) == repr(model.stats_of(stored, stored.stats))
        assert [x.display_name for x in plane.lines] == [
            x.display_name or x.name for x in stored.lines
        ]


@settings(max_examples=60)
@given(st.lists(_PLANE, min_size=1, max_size=2))
def test_generated_traces_survive_saving(planes):
    data, saved = b"".join(planes), io.BytesIO()
    trace = tfproto.open_trace(data)
    trace.save(saved)
    assert repr(model.rows(saved.getvalue())) == repr(model.rows(data))
    for plane, stored in zip(trace.planes, official.XSpace.FromString(data).planes, strict=True):
        made = official.XPlane.FromString(plane.to_message().SerializeToString())
        for message in (made, stored):
            message.DiscardUnknownFields()
        assert str(made) == str(stored)


def _misleading_event(rng, start):
    """Its stats hold what looks like a run of events, and it may be larger than a block."""
    decoys = wire.nested(4, wire.integer(1, 2), wire.integer(3, 9)) * rng.choice([0, 0, 1, 40, 900])
    if rng.random() < 0.002:
        decoys += b'"\x00' * 200_000
    stats = [
        wire.nested(4, wire.integer(1, 1), wire.integer(4, i)) for i in range(rng.randrange(30))
    ]
    stats.append(wire.nested(4, wire.integer(1, 2), wire.nested(6, decoys)))
    own = [wire.integer(1, rng.randrange(3)), wire.integer(2, start), wire.integer(3, 25)]
    fields = stats + own if rng.random() < 0.05 else own + stats
    between = wire.nested(13, decoys) if rng.random() < 0.01 else b""
    return wire.nested(4, *fields, padding=rng.choice([0] * 30 + [3])) + between


@pytest.mark.parametrize("threads", [1, 5])
def test_bytes_that_look_like_events_do_not_mislead_the_index(threads):
    rng = random.Random(threads)
    events = [_misleading_event(rng, 10 * i) for i in range(2500)]
    names = [
        wire.nested(5, wire.integer(1, key), wire.nested(2, wire.nested(2, f"stat{key}")))
        for key in (1, 2)
    ]
    line = wire.nested(3, wire.nested(2, "early"), *events, wire.nested(2, "late"))
    data = wire.nested(1, line, *names)
    trace = tfproto.open_trace(data, threads=threads)
    rows = model.rows(data)
    agreement.check_events(trace.events(), rows)
    agreement.check_summary(trace, rows)


def _named_events(*names):
    keys = range(1, len(names) + 1)
    line = wire.nested(3, *(wire.nested(4, wire.integer(1, k), wire.integer(3, US)) for k in keys))
    entries = (
        wire.nested(4, wire.integer(1, key), wire.nested(2, wire.nested(2, name)))
        for key, name in zip(keys, names, strict=True)
    )
    return line, *entries


def test_names_that_are_not_utf8_get_replacement_characters():
    plane = wire.nested(
        1, wire.nested(2, b"pl\xe4ne"), *_named_events(b"caf\xe9", b"caf\xff", "ok")
    )
    trace = tfproto.open_trace(plane)
    assert trace.planes[0].name == "pl\ufffdne"
    assert [event.name for event in trace.events()] == ["caf\ufffd", "caf\ufffd", "ok"]
    assert trace.to_arrow()["name"].chunk(0).dictionary.to_pylist() == ["caf\ufffd", "ok"]
    assert sorted(trace.summary("name")["count"]) == [1, 2]
    assert len(list(trace.select(name="caf\ufffd").events())) == 2


@pytest.mark.filterwarnings("error::tfproto.DataWarning")
def test_a_map_entry_with_unknown_fields_is_skipped_aloud():
    line, _ = _named_events("a")
    entry = wire.nested(
        4, wire.integer(1, 1), wire.nested(2, wire.nested(2, "a")), wire.integer(9, 1)
    )
    data = wire.nested(1, line, entry)
    trace = tfproto.open_trace(data)
    for _ in range(2):
        with pytest.raises(tfproto.DataWarning, match="unknown fields"):
            trace.to_arrow()
    with pytest.warns(tfproto.DataWarning, match="unknown fields"):
        events = list(tfproto.open_trace(data).events())
    assert [each.name for each in events] == [""]
    if api_implementation.Type() == "upb":  # The pure Python back end keeps the entry.
        agreement.check_events(events, model.rows(data))
