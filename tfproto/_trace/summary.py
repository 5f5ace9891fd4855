"""Counts and times of the selected events, by any columns."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _progress
from .._report import PS_PER_US, Report, microseconds
from .columns import checked_names, event_column
from .sketch import with_sketches
from .totals import Totals, merge, total
from .view import HostView, View

DEFAULT_KEYS = ("plane", "line", "name")
_TIMELESS_KEYS = {*DEFAULT_KEYS, "host", "line_id", "display_name"}


@_progress.tracked("Summing")
def summarize(view: View, by: str | Iterable[str] = DEFAULT_KEYS) -> Report:
    names = checked_names(view, by)
    totals = _totals(view, names)
    report = Report(
        {
            **{name: [key[i] for key in totals.keys] for i, name in enumerate(names)},
            "count": totals.counts,
            "total_us": microseconds(totals.total_ps),
            "self_us": microseconds(totals.self_ps),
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


def _host_totals(host: HostView, names: list[str]) -> Totals:
    rules = [event_column(name).rule for name in names]
    parts = ((scan, [rule(host.data, scan.data) for rule in rules]) for scan in host.scans())
    return total(parts, len(names), self_time=True)
