"""Chooses the plot."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._problems import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._trace.trace import Trace


def plot(trace: Trace, kind: str, ax: Axes | None, top: int, max_depth: int) -> Axes:
    if kind != "timeline":
        raise ValueError(f"no plot of kind {kind!r}")
    if top < 1 or max_depth < 1:
        raise ValueError("top and max_depth must be at least 1")
    require("matplotlib", "plotting")
    from .timeline import plot_timeline

    return plot_timeline(trace._view, ax, top, max_depth)
