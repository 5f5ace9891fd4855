"""Iteration that an error or Ctrl-C cannot cut short."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Generic, TypeVar

_Plan = TypeVar("_Plan")
_Item = TypeVar("_Item")


class Resuming(Generic[_Plan, _Item]):
    """`map(make, start())`, in which an item that fails stays next.

    A generator that has raised is finished, so a second loop over it would end early, as if all
    had been read. This starts it again, and skips what has been handed out.
    """

    def __init__(
        self, start: Callable[[], Iterator[_Plan]], make: Callable[[_Plan], _Item]
    ) -> None:
        self._start, self._make = start, make
        self._plans: Iterator[_Plan] | None = start()
        self._done = 0

    def __iter__(self) -> Iterator[_Item]:
        return self

    def __next__(self) -> _Item:
        try:
            if self._plans is None:
                self._plans = islice(self._start(), self._done, None)
            item = self._make(next(self._plans))
        except StopIteration:
            raise
        except BaseException:
            self._plans = None
            raise
        self._done += 1
        return item
