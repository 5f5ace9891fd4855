import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.wire import integer, nested, varint

import tfproto

OUTCOMES = {
    "huge_plane": "cut short",
    "huge_name": "cut short",
    "huge_event": "cut short",
    "huge_stat": "an event is malformed",
    "most_planes": "0 events",
    "too_many_planes": "over 100,000 planes",
    "most_lines": "0 events",
    "too_many_lines": "over 1,000,000 lines",
    "too_many_warnings": "over 1,000,000 warnings",
    "empty_events": "5000000 events",
    "empty_names": "0 events",
    "empty_stats": "1 events",
    "deep": "1000000 events, self time 2 us",
    "deep_and_backwards": "1000000 events, self time 2 us",
    "colliding_ids": "20000 events",
    "overflowing_time": "106 days",
    "overflowing_total": "1000 events, self time 9223372036855 us",
    "deep_groups": "more than 100 deep",
    "gzip_bomb": "over 200 times its size",
    "salvage_tags": "0 events",
    "salvage_overlaps": " events",
    "salvage_too_many_lines": "over 1,000,000 lines",
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan needs address space")
@pytest.mark.parametrize("case", OUTCOMES)
def test_a_hostile_file_costs_little(case, tmp_path):
    command = [sys.executable, Path(__file__).with_name("hostile.py"), case, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert OUTCOMES[case] in done.stdout
    assert "over" not in OUTCOMES[case] or "salvage" not in done.stdout


@pytest.fixture
def huge_path(tmp_path):
    path = tmp_path / "huge.xplane.pb"
    yield path
    path.unlink(missing_ok=True)


def write_huge_trace(path, rounds):
    """A line of over 4 GiB, then a line and a plane beyond it. Returns the long line's count."""

    def event(metadata_id, start):
        stat = nested(4, integer(1, 1), nested(5, "x" * 200))
        return nested(4, integer(1, metadata_id), integer(2, start), integer(3, 3), stat)

    def name(number, key, text):
        return nested(number, integer(1, key), nested(2, integer(1, key), nested(2, text)))

    run = b"".join(event(1, 10 * i) for i in range(5000))
    head, tail = nested(2, "long"), event(2, 77)
    line_size = len(head) + rounds * len(run) + len(tail)
    names = name(4, 1, "usual") + name(4, 2, "last") + name(5, 1, "text")
    before = nested(2, "big") + b"\x1a" + varint(line_size)
    after = nested(3, nested(2, "short"), event(2, 88)) + names
    with path.open("wb") as file:
        file.write(b"\x0a" + varint(len(before) + line_size + len(after)) + before + head)
        file.writelines(run for _ in range(rounds))
        file.write(tail + after + nested(1, nested(2, "small"), nested(3, event(2, 99)), names))
    return 5000 * rounds + 1


@pytest.mark.skipif("TFPROTO_HUGE" not in os.environ, reason="writes 4 GiB: set TFPROTO_HUGE=1")
def test_a_trace_of_over_4_gib(huge_path):
    count = write_huge_trace(huge_path, 4000)
    assert huge_path.stat().st_size > 2**32 + 2**20
    with tfproto.open_trace(huge_path) as trace:
        rows = trace.summary().set_index(["line", "name"])
        assert rows["count"]["long", "usual"] == count - 1
        assert rows["total_us"]["long", "usual"] == 3 * (count - 1) / 1e6
        events = trace.planes[0].lines[0].events
        assert len(events) == count
        assert (events[-2].start_ps, events[-2].stats) == (49990, {"text": "x" * 200})
        assert trace.select(name="last").to_arrow()["start_ps"].to_pylist() == [77, 88, 99]

    os.truncate(huge_path, huge_path.stat().st_size - 700)
    with pytest.warns(tfproto.DataWarning, match="cut short"):
        trace = tfproto.open_trace(huge_path, salvage=True)
    with trace:
        assert len(trace.planes[0].lines[0].events) == count - 1
