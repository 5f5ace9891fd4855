"""All hosts and lines share one exact time axis."""

import pytest
from support.build import event, line, one_line, plane, space

import tfproto

_START = 1_798_212_260_000_000_123


def _host(start_ns, *timestamps):
    lines = (line("main", event("e", 7, 1), timestamp_ns=ns) for ns in timestamps)
    return space(plane("/host:CPU", *lines), start_ns=start_ns)


def _axis(*hosts):
    trace = tfproto.open_trace(hosts)
    starts = [e.start_ps for e in trace.events()]
    assert trace.to_pandas().start_ps.tolist() == starts
    return trace.origin_ns, starts, [problem.code for problem in trace.problems]


def test_each_line_has_its_own_timestamp():
    assert _axis(_host(_START, 0, 5, -2)) == (_START, [7, 5007, -1993], [])


def test_an_old_file_has_no_origin():
    assert _axis(_host(None, 3)) == (None, [3007], [])


def test_lines_in_unix_time():
    assert _axis(_host(_START, _START + 4, 4, _START - 1)) == (_START, [4007, 4007, -993], [])
    assert _axis(_host(None, _START + 4, _START)) == (_START, [4007, 7], [])


def test_hosts_are_shifted_to_the_earliest():
    hosts = _host(_START + 10, 1), _host(_START, 1), _host(None, _START + 20)
    assert _axis(*hosts) == (_START, [11007, 1007, 20007], [])


def test_a_selection_keeps_the_origin():
    trace = tfproto.open_trace([_host(_START, 0), _host(_START + 10, 0)]).select(host="host#2")
    assert (trace.origin_ns, [e.start_ps for e in trace.events()]) == (_START, [10007])


def test_what_cannot_be_aligned_is_a_problem():
    assert _axis(_host(_START, 1), _host(None, 2)) == (_START, [1007, 2007], ["unaligned_host"])
    assert _axis(_host(None, _START, 2)) == (_START, [7, 2007], ["unaligned_host"])


@pytest.mark.parametrize(
    ("start", "duration", "timestamp_ns"),
    [(2**63 - 1, 1, 0), (2**63 - 1, 0, 1), (2**55, 0, 9_220_000_000_000_000), (0, 0, -(2**62))],
)
def test_a_time_beyond_64_bits_is_an_error(start, duration, timestamp_ns):
    trace = tfproto.open_trace(one_line(event("e", start, duration), timestamp_ns=timestamp_ns))
    with pytest.raises(tfproto.DecodeError, match="106 days"):
        trace.summary()


@pytest.mark.parametrize("timestamp_ns", [0, 2**62 // 1000 - 1, 2**62 // 1000 + 1])
def test_times_at_the_edges_of_each_length_of_varint(timestamp_ns):
    times = [2**bits + step for bits in (*range(7, 57, 7), 60) for step in (-1, 0)]
    spans = [(time, time) for time in times] + [(2**61 - 1, 2**60), (2**61, 1), (1, 2**61)]
    data = one_line(*(event("e", *span) for span in spans), timestamp_ns=timestamp_ns)
    found = [(each.start_ps, each.duration_ps) for each in tfproto.open_trace(data).events()]
    assert found == [(timestamp_ns * 1000 + start, duration) for start, duration in spans]
