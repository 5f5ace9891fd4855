"""Showing a dump or an alert, as text and as HTML. Anything from a file stays text in both."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._text import printable, shortened
from .frames import Frame, is_library

_WIDTH = 300
_SHOWN_ROWS = 12
_SHOWN_FRAMES = 30
# Colours are inherited or translucent, so they suit any theme.
_CELL = "text-align:left;vertical-align:top;padding:1px 12px 1px 0;border:0;color:inherit"
_TRACEBACK = (
    "margin:6px 0 0;padding:6px 10px;white-space:pre-wrap;color:inherit;"
    "background:rgba(128,128,128,.12);border-left:3px solid #e5534b"
)


class Report(NamedTuple):
    title: str
    rows: Sequence[tuple[str, str]]
    stack: Sequence[Frame] = ()

    def text(self) -> str:
        width = max(len(label) for label, _ in self.rows)
        rows = (f"  {label:<{width}}  {value}" for label, value in self.rows)
        return "\n".join(map(line, [*self._traceback(), self.title, *rows]))

    def html(self) -> str:
        from html import escape

        rows = "".join(
            f'<tr style="background:none"><td style="{_CELL};opacity:.7;white-space:nowrap">'
            f'{escape(label)}</td><td style="{_CELL}">{escape(line(value))}</td></tr>'
            for label, value in self.rows
        )
        traceback = escape("\n".join(map(line, self._traceback())))
        # The classes keep MathJax from reading a name between dollar signs as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(line(self.title))}</b>'
            f'<table style="margin:4px 0;border:0;table-layout:auto;color:inherit">{rows}</table>'
            + (f'<pre style="{_TRACEBACK}">{traceback}</pre>' if traceback else "")
            + "</div>"
        )

    def _traceback(self) -> Iterator[str]:
        if not self.stack:
            return
        yield "Traceback (most recent call last):"
        # With no frame of the user's to show, the library's are better than none.
        hides = not all(map(is_library, self.stack))
        entries: list[list[str]] = []
        for hidden, group in itertools.groupby(self.stack, lambda each: hides and is_library(each)):
            frames = list(group)
            if hidden:
                entries.append([f"  [{counted(len(frames), 'library frame')}]"])
            else:
                entries += map(_frame_lines, frames)
        if len(entries) > _SHOWN_FRAMES:
            entries[:-_SHOWN_FRAMES] = [["  ..."]]
        yield from itertools.chain.from_iterable(entries)


def _frame_lines(frame: Frame) -> list[str]:
    return [f"  {frame}", f"    {frame.code}"] if frame.code else [f"  {frame}"]


def line(text: str) -> str:
    return printable(shortened(text, _WIDTH))


def abridged(rows: list[tuple[str, str]]) -> list[tuple[str, str]]:
    if len(rows) <= _SHOWN_ROWS:
        return rows
    return [*rows[:_SHOWN_ROWS], ("", f"and {len(rows) - _SHOWN_ROWS} more")]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def moment(wall_time: float) -> str:
    from datetime import datetime, timezone

    try:
        return f"{datetime.fromtimestamp(wall_time, timezone.utc):%Y-%m-%d %H:%M:%S.%f} UTC"
    except (OSError, OverflowError, ValueError):
        return f"time {wall_time}"
