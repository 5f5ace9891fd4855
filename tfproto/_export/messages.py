"""A trace as a stream of messages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._files import StorageOptions
from .._native import Event, Line, Plane
from .._trace.discovery import TraceSource
from .._trace.resuming import Resuming
from .._trace.trace import Trace, open_trace

if TYPE_CHECKING:
    from ..xplane_pb2 import XEvent, XLine


def read_xlines(
    source: Trace | TraceSource, *, storage_options: StorageOptions = None
) -> Iterator[XLine]:
    """Each selected line as an XLine, in file order. Only one is in memory at a time.

    `source` is a Trace, or anything that `open_trace` takes. Ids are not resolved.
    """
    view = _as_trace(source, storage_options)._view
    return Resuming(
        lambda: (line for _, scan in view.scans() for line in Plane(scan).lines), Line.to_message
    )


def read_xevents(
    source: Trace | TraceSource, *, storage_options: StorageOptions = None
) -> Iterator[XEvent]:
    """Each selected event as an XEvent, in file order and in constant memory.

    `source` is a Trace, or anything that `open_trace` takes. Ids are not resolved, and offsets
    count from the timestamp of the event's line.
    """
    return map(Event.to_message, _as_trace(source, storage_options).events())


def _as_trace(source: Trace | TraceSource, storage_options: StorageOptions) -> Trace:
    if isinstance(source, Trace):
        return source
    return open_trace(source, storage_options=storage_options)


read_xlines.__module__ = read_xevents.__module__ = "tfproto"
