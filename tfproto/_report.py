"""A small result as plain columns, which needs no pandas until someone asks for a DataFrame."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

PS_PER_US = 10**6

# These columns are floats even when all their values are missing.
_FLOAT_SUFFIXES = ("_us", "_pct", "_per_s", "_share")
_FLOAT_NAMES = ("share", "flops", "bytes")


def microseconds(times_ps: Iterable[int | None]) -> list[float | None]:
    return [None if time is None else time / PS_PER_US for time in times_ps]


class Report:
    """None is a missing value. `attrs` says how the figures were obtained."""

    def __init__(
        self, columns: Mapping[str, Sequence[Any]], attrs: Mapping[str, str] | None = None
    ) -> None:
        self.columns = columns
        self.attrs = dict(attrs or {})

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def rows(self) -> Iterator[tuple[Any, ...]]:
        return zip(*self.columns.values(), strict=True)

    def take(self, order: Sequence[int]) -> Report:
        pick = itemgetter(*order) if len(order) > 1 else lambda values: [values[i] for i in order]
        return Report({name: pick(values) for name, values in self.columns.items()}, self.attrs)

    def largest_first(self, sizes: Sequence[float]) -> Report:
        """Ties keep their order."""
        return self.take(sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True))

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        arrays = {name: _array(name, values) for name, values in self.columns.items()}
        frame = pd.DataFrame(arrays, copy=False)
        frame.attrs.update(self.attrs.items())
        return frame


def _array(name: str, values: Sequence[Any]) -> Any:
    """Left to itself, pandas would turn ids beside a missing value into floats."""
    import numpy as np
    import pandas as pd

    is_stat = name.startswith("stat_")  # named by the file, so its suffix says nothing
    if (name.endswith(_FLOAT_SUFFIXES) and not is_stat) or name in _FLOAT_NAMES:
        return np.array(values, dtype=np.float64)
    types = set(map(type, values)) or ({int} if name == "count" else {str})
    has_gaps = type(None) in types
    types.discard(type(None))
    if types == {float}:
        return np.array(values, dtype=np.float64)
    if types == {bool}:
        return pd.array(values, dtype="boolean") if has_gaps else np.array(values, dtype=bool)
    if types == {int}:
        known = [value for value in values if value is not None] if has_gaps else values
        low, high = min(known, default=0), max(known, default=0)
        dtype: Any
        for dtype, least, limit in (("Int64", -(2**63), 2**63), ("UInt64", 0, 2**64)):
            if least <= low and high < limit:
                return pd.array(values, dtype) if has_gaps else np.array(values, dtype.lower())
    return np.array(values, dtype=object)
