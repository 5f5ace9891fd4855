import pytest
from support.samples import CPU_JAX, TRACES, sample_trace

from tfproto import DecodeError, XSpace
from tfproto.profile_data import ProfileData

ODD_STATS = [
    {"metadata_id": 1, "ref_value": 2},
    {"metadata_id": 1, "ref_value": 99},
    {"metadata_id": 1, "uint64_value": 2**64 - 1},
    {"metadata_id": 1, "bytes_value": b"text"},
    {"metadata_id": 1, "double_value": 0.5},
    {"metadata_id": 1},
    {"metadata_id": 99, "int64_value": 1},
]
ODD_EVENTS = [
    {"metadata_id": 1, "offset_ps": -1999, "duration_ps": 2999, "stats": ODD_STATS},
    {
        "metadata_id": 99,
        "num_occurrences": 5000,
        "stats": [{"metadata_id": 1, "bytes_value": b"\xff"}],
    },
]
ODD_PLANE = {
    "name": "odd",
    "lines": [{"name": "line", "display_name": "unused", "timestamp_ns": 10, "events": ODD_EVENTS}],
    "event_metadata": {1: {"name": "op", "display_name": "unused", "stats": ODD_STATS}},
    "stat_metadata": {1: {"name": "key"}, 2: {"name": "interned"}},
    "stats": ODD_STATS[:1],
}
ODD_TRACE = XSpace(planes=[ODD_PLANE]).SerializeToString()


def stats_of(owner):
    try:
        return [(name, repr(value)) for name, value in owner.stats]
    except UnicodeDecodeError:
        return "not UTF-8"


def everything(profile):
    for plane in profile.planes:
        yield plane.name, stats_of(plane)
        for line in plane.lines:
            yield line.name
            for event in line.events:
                yield event.name, event.start_ns, event.duration_ns, event.end_ns, stats_of(event)


def test_odd_values():
    values = ["'interned'", "''", str(2**64 - 1), "'text'", "0.5"]
    assert [*everything(ProfileData.from_serialized_xspace(ODD_TRACE))] == [
        ("odd", [("key", "'interned'")]),
        "line",
        ("op", 9.0, 2.0, 11.0, [*(("key", value) for value in values), *[(None, "None")] * 2]),
        ("", 10.0, 0.0, 10.0, "not UTF-8"),
    ]


def test_files(tmp_path):
    profile = ProfileData.from_file(CPU_JAX)
    assert profile.find_plane_with_name("/host:CPU").name == "/host:CPU"
    assert profile.find_plane_with_name("/host") is None
    (tmp_path / "cut").write_bytes(CPU_JAX.read_bytes()[:-1])
    with pytest.raises(DecodeError, match="cut: cannot parse"):
        ProfileData.from_file(tmp_path / "cut")


@pytest.mark.oracle
@pytest.mark.parametrize("name", [*TRACES, "odd"])
def test_equals_jax(name):
    # Only this module of jaxlib, which jax.profiler exports, so that JAX itself does not start.
    theirs = pytest.importorskip("jaxlib._profile_data").ProfileData
    data = ODD_TRACE if name == "odd" else sample_trace(name).read_bytes()
    ours = [*everything(ProfileData.from_serialized_xspace(data))]
    assert ours == [*everything(theirs.from_serialized_xspace(data))]
