"""Counts and times of the selected events, by any columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .. import _progress
from .._native import Scan, measure_spans, unite_spans
from .._report import PS_PER_US, Report, microseconds
from .columns import checked_names, event_column
from .sketch import with_sketches
from .specs import Column, Value
from .totals import Totals, cover, merge, total
from .view import HostView, View

DEFAULT_KEYS = ("plane", "line", "name")
_TIMELESS_KEYS = {*DEFAULT_KEYS, "host", "line_id", "display_name"}

Key = tuple[Value, ...]


@_progress.tracked("Summing")
def summarize(view: View, by: str | Iterable[str] = DEFAULT_KEYS, busy: bool = False) -> Report:
    names = checked_names(view, by)
    totals = _totals(view, names)
    report = Report(
        {
            **{name: [key[i] for key in totals.keys] for i, name in enumerate(names)},
            "count": totals.counts,
            "total_us": microseconds(totals.total_ps),
            "self_us": microseconds(totals.self_ps),
            **({"busy_us": microseconds(_busy(view, names, totals.keys))} if busy else {}),
            "mean_us": [
                time / (count * PS_PER_US) if count else None
                for time, count in zip(totals.total_ps, totals.counts, strict=True)
            ],
            "min_us": microseconds(totals.min_ps),
            "max_us": microseconds(totals.max_ps),
        }
    )
    return report.largest_first(totals.self_ps)


def _totals(view: View, names: list[str]) -> Totals:
    quick = _TIMELESS_KEYS.issuperset(names) and with_sketches(
        view, lambda hosts: merge(_host_totals(host, names) for host in hosts)
    )
    return quick or merge(view.map(_host_totals, names))


def _parts(host: HostView, names: list[str]) -> Iterator[tuple[Scan, list[Column]]]:
    rules = [event_column(name).rule for name in names]
    return ((scan, [rule(host.data, scan.data) for rule in rules]) for scan in host.scans())


def _host_totals(host: HostView, names: list[str]) -> Totals:
    return total(_parts(host, names), len(names), self_time=True)


def _busy(view: View, names: list[str], keys: list[Key]) -> list[int | None]:
    """Only a group that spans hosts needs its times sent back, rather than their length."""
    lengths: dict[Key, int] = {}
    if "host" in names or len(view.host_names()) == 1:
        for own in view.map(_host_lengths, names):
            lengths.update(own)
    else:
        times: dict[Key, bytes] = {}
        for share in view.map(_host_times, names):
            times.update({key: unite_spans(times.get(key, b""), t) for key, t in share.items()})
        lengths = {key: measure_spans(own_times) for key, own_times in times.items()}
    return list(map(lengths.get, keys))


def _host_times(host: HostView, names: list[str]) -> dict[Key, bytes]:
    columns, sets = cover(_parts(host, names), len(names))
    times: dict[Key, bytes] = {}
    for own, *values in zip(sets, *columns, strict=True):
        key = tuple(values)
        times[key] = unite_spans(times[key], own) if key in times else own
    return times


def _host_lengths(host: HostView, names: list[str]) -> dict[Key, int]:
    return {key: measure_spans(times) for key, times in _host_times(host, names).items()}
