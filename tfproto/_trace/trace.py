"""The public face of a trace. Each method hands over to the module that does the work."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

from .._files import StorageOptions, StrPath
from .._native import Event, EventIterator, EventSequence, Line, Plane, add_attributes
from .._problems import Problem
from . import clauses
from .discovery import HostSource, TraceSource, find_hosts
from .patterns import PatternLike
from .run import Run
from .summary import DEFAULT_KEYS, summarize
from .view import Clause, Selection, View

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pandas as pd
    import pyarrow as pa
    from matplotlib.axes import Axes

Sequence.register(EventSequence)


class Trace:
    """The profile of one run, on all its hosts, or a selection of it. See `open_trace`.

    Threads may share it. It pickles as its sources and its selection.
    """

    __slots__ = ("__weakref__", "_view")

    def __init__(self, view: View) -> None:
        if not isinstance(view, View):
            raise TypeError("a Trace comes from tfproto.open_trace(source)")
        self._view = view

    @property
    def hosts(self) -> list[str]:
        """The names of the selected hosts."""
        return self._view.host_names()

    @property
    def planes(self) -> list[Plane]:
        """The selected planes of all hosts, in file order."""
        return [plane for host in self._view.hosts() for plane in host.public_planes()]

    @property
    def origin_ns(self) -> int | None:
        """The Unix time from which `start_ps` counts, or None if the files do not say."""
        return self._view.run.origin_ns()

    @property
    def problems(self) -> list[Problem]:
        """What has been found wrong so far, in the whole trace."""
        return self._view.run.problems()

    def select(
        self,
        *,
        host: PatternLike | None = None,
        plane: PatternLike | None = None,
        line: PatternLike | None = None,
        name: PatternLike | None = None,
        stats: Mapping[str, Any] | None = None,
        start_ps: float | None = None,
        end_ps: float | None = None,
        min_duration_ps: float | None = None,
    ) -> Trace:
        """A narrower trace, of the events that meet every condition.

        A string matches a whole name, with `*` as its only wildcard; an `re.Pattern` is searched
        for; a list matches if any member does. A pattern that matches nothing in the trace raises
        `NoMatchError`. `name` tests the display name too, and of a TPU op only the instruction's
        name. `stats` maps the name of a stat to a pattern, a number or a list of those. The window
        from `start_ps` up to `end_ps` keeps the events that overlap it, whole.
        """
        by_name = (
            (clauses.HostClause, host),
            (clauses.PlaneClause, plane),
            (clauses.LineClause, line),
            (clauses.EventClause, name),
        )
        added: list[Clause] = [make(wanted) for make, wanted in by_name if wanted is not None]
        added += (clauses.StatClause(*stat) for stat in (stats or {}).items())
        if start_ps is not None or end_ps is not None:
            added.append(clauses.WindowClause(start_ps, end_ps))
        if min_duration_ps is not None:
            added.append(clauses.DurationClause(min_duration_ps))
        return Trace(self._view.narrowed(added))

    def events(self) -> Iterator[Event]:
        """The selected events, in file order."""
        return EventIterator(_planes_with_lines(self._view))

    def summary(self, by: str | Iterable[str] = DEFAULT_KEYS) -> pd.DataFrame:
        """The count and the times of each group of events, largest self time first.

        `by` names event columns, or stats as `stat_NAME`. `total_us` is the sum of durations.
        `self_us` leaves out the union of each event's direct children, selected or not.
        """
        return summarize(self._view, by).to_pandas()

    def to_pandas(
        self, *, columns: Iterable[str] | None = None, stats: str | Iterable[str] = ()
    ) -> pd.DataFrame:
        """One row per event, in file order. Text is categorical, and integer stats are nullable.

        By default the columns are host, plane, line, name, display_name, line_id, start_ps and
        duration_ps. `columns` may also name end_ps, occurrences, self_ps and depth. Each of
        `stats`, or every one for `"all"`, becomes a column `stat_NAME`.
        """
        from .frame import to_frame
        from .table import column_names

        return to_frame(self._view, column_names(self._view, columns, stats))

    def to_arrow(
        self, *, columns: Iterable[str] | None = None, stats: str | Iterable[str] = ()
    ) -> pa.Table:
        """The rows of `to_pandas` as an Arrow table. Text is dictionary-encoded."""
        from .arrow import to_table
        from .table import column_names

        return to_table(self._view, column_names(self._view, columns, stats))

    def batches(
        self, *, columns: Iterable[str] | None = None, stats: str | Iterable[str] = ()
    ) -> pa.RecordBatchReader:
        """The rows of `to_arrow`, a batch at a time, in constant memory."""
        from .arrow import to_reader
        from .table import column_names

        return to_reader(self._view, column_names(self._view, columns, stats))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The default columns, for Polars, DuckDB and any other consumer of Arrow streams."""
        return self.batches().__arrow_c_stream__(requested_schema)

    def save(self, target: StrPath | BinaryIO) -> None:
        """Write the selection as an `.xplane.pb`, with only the metadata and the HLO that it uses.

        Events keep their `start_ps`. A name ending in `.gz` is gzipped. For several hosts `target`
        is a folder, which gets a file for each. Nothing is replaced until all is written.
        """
        from .._export.xplane import save

        save(self._view, target)

    def to_chrome_json(
        self, target: StrPath | BinaryIO, *, stats: str | Iterable[str] = "all"
    ) -> None:
        """Write the selection as Trace Event JSON, for Perfetto. A name ending in `.gz` is gzipped.

        It has exact times, `stats` as arguments, arrows from launches to kernels, and counters.
        """
        from .._export.chrome import write_chrome_json

        write_chrome_json(self._view, target, stats)

    def plot(
        self,
        kind: Literal["timeline"] = "timeline",
        *,
        ax: Axes | None = None,
        top: int = 20,
        max_depth: int = 6,
    ) -> Axes:
        """Draw the selection with matplotlib, and return the axes.

        The timeline has a band for each line, with a row for each of up to `max_depth` levels of
        nesting. To zoom, `select` a window and plot again. The other kinds draw the analyses of
        those names. `top` is the most lines, ops, devices or allocators to show.
        """
        from .._notebook.plots import plot

        return plot(self, kind, ax, top, max_depth)

    def __repr__(self) -> str:
        from .._notebook.cards import trace_card

        return trace_card(self._view).text()

    def _repr_html_(self) -> str:
        from .._notebook.cards import trace_card

        return trace_card(self._view).html()

    def close(self) -> None:
        """Release the files, for this trace and for every selection that shares them."""
        self._view.run.close()
        self._view = View(self._view.run, self._view.selection)

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        run = self._view.run
        sources = [host.source() for host in run.hosts]
        return _unpickle, (sources, run.salvage, run.threads, self._view.selection)


def open_trace(
    source: TraceSource,
    *,
    run: str | None = None,
    salvage: bool = False,
    threads: int | None = None,
    executor: Executor | None = None,
    storage_options: StorageOptions = None,
) -> Trace:
    """Open a profiler trace (`*.xplane.pb`). This reads only its headers.

    `source` is a file, a run folder or any folder above one, a glob, an fsspec URL, bytes, a binary
    file object, or a list of those. Of several runs under a folder it opens the newest, or `run`.
    `salvage` reads what it can of damaged files, and lists the rest in `problems`. `threads`
    defaults to all cores. With an `executor`, each host's share of an analysis runs on a worker.
    `storage_options` go to fsspec.
    """
    sources = find_hosts(source, run, storage_options)
    return Trace(View(Run(sources, salvage=salvage, threads=threads, executor=executor)))


def _planes_with_lines(view: View) -> Iterator[Plane]:
    hosts = view.hosts()
    return (Plane(scan) for host in hosts for scan in host.scans())


def _unpickle(
    sources: list[HostSource], salvage: bool, threads: int | None, selection: Selection
) -> Trace:
    return Trace(View(Run(sources, salvage=salvage, threads=threads, executor=None), selection))


def _part_html(part: Plane | Line | Event) -> str:
    from .._notebook.cards import part_html

    return part_html(part)


for _part_type in (Plane, Line, Event):
    add_attributes(_part_type, {"_repr_html_": _part_html})

Trace.__module__ = open_trace.__module__ = "tfproto"
