import gzip
import pickle
import random
import warnings
import zlib
from collections import Counter

import pytest
from support import official
from support.build import US, Ref, Unsigned, event, line, one_line, plane, space
from support.samples import CPU_JAX, TRACES, sample_trace

import tfproto
from tfproto._cli import main

START_NS = 1_700_000_000 * 10**9


def some_line(name, first, timestamp_ns):
    events = (
        event(f"op{i % 5}", i * US, 1000 + i, n=Unsigned(i), kind=Ref("io"), note=f"note {i}")
        for i in range(first, first + 20)
    )
    return line(name, *events, timestamp_ns=timestamp_ns)


DATA = space(
    plane("/host:CPU", *(some_line(f"t{i}", 20 * i, 7) for i in range(3)), cores=2),
    plane("/device:GPU:0", *(some_line(f"s{i}", 100 + 20 * i, 9 + i) for i in range(3))),
    start_ns=START_NS,
    hostnames=["box"],
)


def rows(trace):
    return [
        (e.start_ps, e.duration_ps, e.name, e.stats, e.line.name, e.plane.name)
        for e in trace.events()
    ]


def times(found):
    return Counter(row[:2] for row in found)


def salvaged(source):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tfproto.DataWarning)
        return tfproto.open_trace(source, salvage=True)


def codes(trace):
    return [problem.code for problem in trace.problems]


def event_spans(data):
    """Where each event's bytes are, according to the official package."""
    spans, at = [], 0
    for stored in official.XSpace.FromString(data).planes:
        for item in (item for each in stored.lines for item in each.events):
            wire = official.XLine(events=[item]).SerializeToString()
            at = data.index(wire, at) + len(wire)
            spans.append((at - len(wire), at))
    return spans


def overwritten(data, at, noise):
    return data[:at] + noise + data[at + len(noise) :]


ROWS = rows(tfproto.open_trace(DATA))
SPANS = event_spans(DATA)


@pytest.mark.parametrize("name", TRACES)
def test_an_intact_file_gives_the_same(name):
    plain, careful = (tfproto.open_trace(sample_trace(name), salvage=s) for s in (False, True))
    assert careful.problems == plain.problems
    assert careful.origin_ns == plain.origin_ns
    assert careful.to_arrow(stats="all").equals(plain.to_arrow(stats="all"))


def test_every_cut_keeps_exactly_the_whole_events():
    for size in range(SPANS[0][1], len(DATA)):
        trace = salvaged(DATA[:size])
        found = rows(trace)
        expected = ROWS[: sum(end <= size for _, end in SPANS)]
        assert [r[:2] + r[4:] for r in found] == [r[:2] + r[4:] for r in expected], size
        for row, true in zip(found, expected, strict=True):
            assert row[2] == true[2] or row[2].startswith("<unknown event ")
            assert len(row[3]) == len(true[3])
        if not trace.problems:  # a cut between planes leaves a valid file
            official.XSpace.FromString(DATA[:size])


def test_a_cut_plane_has_placeholder_names():
    size = SPANS[70][1] + 3
    with pytest.warns(tfproto.DataWarning, match="cut short"):
        trace = tfproto.open_trace(DATA[:size], salvage=True)
    found = rows(trace)
    assert found[:60] == ROWS[:60]
    assert found[61][2:4] == (
        "<unknown event 2>",
        {
            "<unknown stat 1>": 101,
            "<unknown stat 3>": "<unknown stat 2>",
            "<unknown stat 4>": "note 101",
        },
    )
    assert codes(trace) == ["damaged_bytes", "truncated", "lost_names"]
    assert trace.problems[0].offset == SPANS[70][1]
    assert "3 bytes of line 's0' of plane '/device:GPU:0'" in trace.problems[0].message
    assert trace.summary()["count"].sum() == 71
    assert rows(pickle.loads(pickle.dumps(salvaged(DATA)))) == ROWS


@pytest.mark.parametrize("fill", [0, 0xFF])
@pytest.mark.parametrize("size", [12, 150])
def test_a_filled_stretch_costs_only_what_it_touches(fill, size):
    for at in range(0, len(DATA) - size, 3):
        trace = salvaged(overwritten(DATA, at, bytes([fill]) * size))
        found = rows(trace)
        assert not times(found) - times(ROWS), at
        # Without its header, a line loses all its events.
        lines = {}
        for row, span in zip(ROWS, SPANS, strict=True):
            lines.setdefault(row[4], []).append((row, span))
        expected = [
            row
            for members in lines.values()
            if not members[0][1][0] - 12 - size < at < members[0][1][0]
            for row, (begin, end) in members
            if end < at or begin >= at + size
        ]
        assert not times(expected) - times(found), at
        assert trace.problems or len(found) == len(ROWS)


def test_a_line_without_its_header_is_skipped_rather_than_given_a_time():
    trace = salvaged(overwritten(DATA, SPANS[79][1], bytes(6)))
    assert rows(trace) == ROWS[:80] + ROWS[100:]
    assert codes(trace) == ["damaged_bytes"]
    assert f"{SPANS[99][1] - SPANS[79][1]} bytes of plane" in trace.problems[0].message


def test_a_lost_plane_header():
    trace = salvaged(overwritten(DATA, 0, bytes(8)))
    assert [p.name for p in trace.planes] == [
        "<unknown plane>",
        "/device:GPU:0",
        "Task Environment",
    ]
    assert [row[:5] for row in rows(trace)] == [row[:5] for row in ROWS]
    assert trace.origin_ns == START_NS
    assert "lost_plane_header" in codes(trace)


def test_damaged_metadata_costs_only_its_own_names():
    at = DATA.index(b"op2") - 6
    found = rows(salvaged(overwritten(DATA, at, b"\xff" * 9)))
    lost = [(*r[:2], "<unknown event 3>", *r[3:]) if r[2] == "op2" else r for r in ROWS[:60]]
    assert found == lost + ROWS[60:]


@pytest.mark.parametrize("inserted", [b"", b"\xff" * 200])
def test_bytes_removed_or_added(inserted):
    trace = salvaged(DATA[: SPANS[5][0] + 3] + inserted + DATA[SPANS[8][0] + 5 :])
    assert rows(trace) == ROWS[:5] + ROWS[9:]
    assert "wrong_length" in codes(trace)


def test_noise_in_a_real_trace_invents_nothing():
    data = CPU_JAX.read_bytes()
    true = times(rows(tfproto.open_trace(data)))
    generator = random.Random(0)
    spans = event_spans(data)
    for _ in range(30):
        data = overwritten(data, generator.choice(spans)[0], generator.randbytes(256))
    found = times(rows(salvaged(data)))
    assert not found - true
    assert 0 < (true - found).total() < 30 * 30


def test_times_that_overflow_are_left_out():
    data = one_line(event("a", 1, 2), event("b", 2**63 - 1, 5), event("c", 3, 4))
    with pytest.raises(tfproto.DecodeError, match="salvage=True"):
        list(tfproto.open_trace(data).events())
    trace = salvaged(data)
    assert [e.name for e in trace.events()] == ["a", "c"]
    assert codes(trace) == ["lost_times"]


def test_the_list_of_losses_is_bounded():
    data = bytearray(one_line(*(event("a", i + 1, 1) for i in range(3000))))
    for _, end in event_spans(bytes(data))[::2]:
        data[end - 1] = 0xFF
    trace = salvaged(bytes(data))
    assert [e.start_ps for e in trace.events()] == list(range(2, 3001, 2))
    assert len(trace.problems) == 1001
    assert "500 more losses" in trace.problems[-1].message


def test_a_cut_gzip_file(tmp_path):
    path = tmp_path / "host.xplane.pb.gz"
    packed = gzip.compress(CPU_JAX.read_bytes(), 1)
    path.write_bytes(packed[: len(packed) * 3 // 4])
    with pytest.raises(tfproto.DecodeError, match="salvage=True"):
        tfproto.open_trace(path)
    trace = salvaged(path)
    unpacked = zlib.decompressobj(31).decompress(path.read_bytes())
    assert rows(trace) == rows(salvaged(unpacked)) != []
    assert codes(trace)[0] == "damaged_gzip"


def test_a_cut_remote_file():
    fsspec = pytest.importorskip("fsspec")
    with fsspec.open("memory://cut.xplane.pb", "wb") as file:
        file.write(DATA[: SPANS[70][1]])
    assert times(rows(salvaged("memory://cut.xplane.pb"))) == times(ROWS[:71])


@pytest.mark.parametrize(
    "data",
    [
        DATA[:-30],
        overwritten(DATA, SPANS[3][0], b"\0"),
        overwritten(DATA, SPANS[3][0] + 2, b"\0"),
        overwritten(DATA, SPANS[3][1] - 8, b"\0"),
        overwritten(DATA, DATA.index(b"op2") - 2, b"\0"),
    ],
    ids=["cut", "line", "event", "stat", "metadata"],
)
def test_without_salvage_the_error_mentions_it(data):
    for read in (rows, lambda trace: trace.to_arrow(stats="all")):
        with pytest.raises(tfproto.DecodeError, match=r"salvage=True, or --salvage"):
            read(tfproto.open_trace(data))
    assert len(rows(salvaged(data))) >= len(ROWS) - 2


@pytest.mark.parametrize(
    ("data", "verdict"),
    [
        (DATA.decode(errors="replace").encode(), "conversion to text"),
        (b"\nsome text\n" * 50, "not a profiler trace"),
        (random.Random(0).randbytes(100_000), "not a profiler trace"),
        (bytes(5000), "not a profiler trace"),
    ],
    ids=["converted", "text", "noise", "zeros"],
)
def test_what_is_no_trace_is_not_salvaged(data, verdict):
    with pytest.raises(tfproto.DecodeError, match=verdict):
        salvaged(data)


@pytest.mark.filterwarnings("default::tfproto.DataWarning")
def test_the_command_line(tmp_path, capsys):
    path = tmp_path / "host.xplane.pb"
    path.write_bytes(DATA[: SPANS[70][1]])
    assert main(["summary", str(path)]) != 0
    assert "--salvage" in capsys.readouterr().err
    assert main(["summary", str(path), "--salvage"]) == 0
    assert "<unknown event 1>" in capsys.readouterr().out
