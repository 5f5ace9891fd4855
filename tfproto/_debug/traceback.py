"""A recorded stack, laid out as Python lays out a traceback."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from .._display import counted
from .frames import Frame, is_library

_SHOWN_FRAMES = 30


def traceback_lines(stack: Sequence[Frame]) -> list[str]:
    if not stack:
        return []
    # With no frame of the user's to show, the library's are better than none.
    hides = not all(map(is_library, stack))
    entries: list[list[str]] = []
    for hidden, group in itertools.groupby(stack, lambda each: hides and is_library(each)):
        frames = list(group)
        if hidden:
            entries.append([f"  [{counted(len(frames), 'library frame')}]"])
        else:
            entries += map(_frame_lines, frames)
    if len(entries) > _SHOWN_FRAMES:
        entries[:-_SHOWN_FRAMES] = [["  ..."]]
    return ["Traceback (most recent call last):", *itertools.chain.from_iterable(entries)]


def _frame_lines(frame: Frame) -> list[str]:
    return [f"  {frame}", f"    {frame.code}"] if frame.code else [f"  {frame}"]
