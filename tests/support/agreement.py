"""Checks a Trace against the rows of `model`, through each way of reading it."""

import math

import pandas as pd

_COLUMNS = [
    "plane",
    "line",
    "line_id",
    "name",
    "display_name",
    "start_ps",
    "duration_ps",
    "occurrences",
    "self_ps",
    "depth",
]


def _typed(stats):
    return {name: repr(value) for name, value in stats.items()}


def check_events(events, rows):
    found = [
        (
            *(e.plane.name, e.line.name, e.line.id, e.name, e.display_name),
            *(e.start_ps, e.duration_ps, e.occurrences, _typed(e.stats)),
        )
        for e in events
    ]
    assert found == [(*row[:8], _typed(row.stats)) for row in rows]


def _is_missing(value):
    return value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value))


def _as_text(value):
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _check_stat_column(found, stored):
    """Text holds anything as text. Python compares an int with a float exactly."""
    if any(isinstance(value, str) for value in found):
        stored = [None if value is None else _as_text(value) for value in stored]
    assert [None if _is_missing(v) else v for v in found] == [
        None if _is_missing(v) else v for v in stored
    ]


def _check_columns(columns, rows):
    stats = sorted({name for row in rows for name in row.stats})
    assert list(columns) == _COLUMNS + [f"stat_{name}" for name in stats]
    for position, name in enumerate(_COLUMNS):
        found = [None if value is pd.NA else value for value in columns[name]]
        assert found == [row[position] for row in rows], name
    for name in stats:
        _check_stat_column(columns[f"stat_{name}"], [row.stats.get(name) for row in rows])


def check_tables(trace, rows):
    table = trace.to_arrow(columns=_COLUMNS, stats="all")
    table.validate(full=True)
    _check_columns(_arrow_lists(table), rows)
    streamed = trace.batches(columns=_COLUMNS, stats="all").read_all()
    streamed.validate(full=True)
    assert streamed.schema == table.schema
    _check_columns(_arrow_lists(streamed), rows)
    frame = trace.to_pandas(columns=_COLUMNS, stats="all")
    _check_columns({name: frame[name].tolist() for name in frame}, rows)


def _arrow_lists(table):
    def plain(column):
        return column.cast(getattr(column.type, "value_type", column.type))

    return {name: plain(table[name]).to_pylist() for name in table.column_names}


def check_summary(trace, rows, by=("plane", "line", "name")):
    groups = {}
    for row in rows:
        groups.setdefault(tuple(getattr(row, key) for key in by), []).append(row)
    expected = []
    for key, members in sorted(groups.items(), key=lambda g: -sum(r.self_ps for r in g[1])):
        count = sum(row.occurrences for row in members)
        durations = [row.duration_ps for row in members]
        extremes_are_known = all(row.occurrences == 1 for row in members)
        expected.append(
            (
                *key,
                count,
                sum(durations) / 10**6,
                sum(row.self_ps for row in members) / 10**6,
                sum(durations) / (count * 10**6) if count else None,
                min(durations) / 10**6 if extremes_are_known else None,
                max(durations) / 10**6 if extremes_are_known else None,
            )
        )
    frame = trace.summary(by)
    assert list(frame) == [*by, "count", "total_us", "self_us", "mean_us", "min_us", "max_us"]
    found = [
        tuple(None if _is_missing(value) else value for value in row)
        for row in frame.itertuples(index=False)
    ]
    assert found == expected


def check_everything(trace, rows):
    check_events(trace.events(), rows)
    lines = [line for plane in trace.planes for line in plane.lines]
    assert sum(len(line.events) for line in lines) == len(rows)
    check_tables(trace, rows)
    check_summary(trace, rows)
