"""Self time and depth, also where events reach across the blocks that threads share out."""

import math
import random

import pytest
from support import agreement, model
from support.build import US, event, line, one_line, plane, space

import tfproto


def _places(*spans):
    trace = tfproto.open_trace(one_line(*(event("e", *span) for span in spans)))
    table = trace.to_arrow(columns=["self_ps", "depth"])
    return [(row["self_ps"], row["depth"]) for row in table.to_pylist()]


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([(0, 10), (2, 5), (3, 1)], [(5, 0), (4, 1), (1, 2)]),
        ([(0, 20), (2, 6), (5, 6)], [(11, 0), (6, 1), (6, 1)]),  # children overlap: their union
        ([(0, 10), (5, 10)], [(10, 0), (10, 0)]),  # a partial overlap is no child
        ([(3, 1), (0, 4), (0, 10)], [(1, 2), (3, 1), (6, 0)]),  # out of order
        ([(0, 5), (0, 5)], [(0, 0), (5, 1)]),  # equal spans: file order
        ([(0, 5), (5, 0)], [(5, 0), (0, 1)]),  # an instant at the very end
        ([(0, 5), (2, -9)], [(5, 0), (-9, 1)]),  # a negative duration covers nothing
    ],
)
def test_worked_examples(spans, expected):
    assert _places(*spans) == expected


def _tangle(rng, count):
    """Sorted spans of every length, so that some stay open over many blocks."""
    starts = sorted(rng.randrange(count * 4) for _ in range(count))
    spans = [(start, int(rng.paretovariate(0.45)) % (count * 4) - 1) for start in starts]
    return sorted(spans, key=lambda span: (span[0], -span[1]))


@pytest.fixture(scope="module")
def tangled():
    rng = random.Random(0)
    in_order = _tangle(rng, 6000)
    halves = _tangle(rng, 3000) + _tangle(rng, 3000)
    shuffled = rng.sample(_tangle(rng, 3000), 3000)

    def events(spans):
        for start, duration in spans:
            yield event(
                rng.choice("abcde"),
                start,
                duration,
                occurrences=3 if rng.random() < 0.001 else None,
                group=rng.randrange(3),
                filler="x" * 400,
            )

    data = space(
        plane("sorted", line("one", *events(in_order)), line("two", *events(in_order[::2]))),
        plane("unsorted", line("halves", *events(halves)), line("shuffled", *events(shuffled))),
    )
    return data, model.rows(data)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_across_blocks(tangled, threads):
    data, rows = tangled
    trace = tfproto.open_trace(data, threads=threads)
    agreement.check_tables(trace, rows)
    agreement.check_summary(trace, rows)
    agreement.check_summary(trace, rows, by=("depth",))


def test_a_selection_keeps_the_nesting_of_the_whole(tangled):
    data, rows = tangled
    trace = tfproto.open_trace(data, threads=3).select(name=["a", "b"], stats={"group": 1})
    agreement.check_everything(
        trace, [row for row in rows if row.name in "ab" and row.stats["group"] == 1]
    )


def test_disorder_exactly_at_a_block_boundary():
    big = {"filler": "x" * 300_000}
    data = one_line(event("child", 5, 2, **big), event("parent", 0, 10, **big))
    agreement.check_everything(tfproto.open_trace(data), model.rows(data))


def test_aggregated_events_count_their_occurrences():
    data = one_line(
        event("op", 0, 12 * US, occurrences=4, min_duration_ps=2 * US, self_duration_ps=9 * US),
        event("op", 0, 3 * US),
    )
    trace = tfproto.open_trace(data)
    first = next(trace.events())
    assert (first.start_ps, first.end_ps, first.occurrences) == (None, None, 4)
    (row,) = trace.summary("name").to_dict("records")
    assert math.isnan(row.pop("max_us"))
    assert row == {
        "name": "op",
        "count": 5,
        "total_us": 15,
        "self_us": 12,
        "mean_us": 3,
        "min_us": 2,
    }
    assert trace.to_pandas(columns=["self_ps"]).self_ps.tolist() == [9 * US, 3 * US]


def test_totals_beyond_64_bits():
    trace = tfproto.open_trace(one_line(*[event("long", 0, 2**62)] * 9))
    assert trace.summary().total_us[0] == 9 * 2**62 / 10**6
    trace = tfproto.open_trace(one_line(*[event("backwards", 0, -(2**62))] * 9))
    assert trace.summary().total_us[0] == -9 * 2**62 / 10**6
