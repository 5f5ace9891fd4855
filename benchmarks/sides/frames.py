"""What the sides that make a DataFrame share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmarks.digest import Digest, checksum

# The names of stats, each with a pandas type that holds it exactly.
StatTypes = dict[str, str]

# pandas and pyarrow finish their imports when they first meet text, and imports are not timed.
pd.DataFrame({"name": np.array(["text"], dtype=object)})


def repeated_labels(labels: Sequence[str], counts: Sequence[int]) -> pd.Categorical:
    codes, categories = pd.factorize(pd.Index(labels))
    return pd.Categorical.from_codes(np.repeat(codes.astype(np.int32), counts), categories)


def stat_columns(values: dict[str, list[object]], types: StatTypes) -> dict[str, object]:
    return {f"stat_{name}": pd.array(values[name], dtype=types[name]) for name in types}


def digest_frame(frame: pd.DataFrame) -> Digest:
    """Cover every cell and its row. A side that knows only nanoseconds is excused the rest."""
    digest = Digest(f"table of {frame.shape[1]} columns", events=len(frame))
    rows = np.arange(1, len(frame) + 1, dtype=np.uint64)
    for name, column in frame.items():
        if name in ("start_ps", "duration_ps"):
            name = name.removesuffix("_ps")
            cells, rest = np.divmod(column.to_numpy(np.int64), 1000)
            digest.times_ps[name] = int(rest.sum())
        elif name in ("start_ns", "duration_ns"):
            name = name.removesuffix("_ns")
            cells = column.to_numpy(np.int64)
            digest.times_ps[name], digest.slack_ps[name] = 0, 1000 * len(frame)
        else:
            codes, values = pd.factorize(column)
            # Code -1, a missing value, picks the zero at the end.
            cells = np.array([*(checksum(str(value)) for value in values), 0])[codes]
        digest.exact[name] = int(cells.astype(np.uint64) @ rows)
    return digest
