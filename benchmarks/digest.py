"""Small stand-ins for results, so that sides in different processes can be compared."""

import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

# Totals pass through doubles on most sides.
_RELATIVE_ERROR = 1e-12


@dataclass
class Digest:
    """Digests that answer the same `question` about the same input must agree."""

    question: str
    # Left empty by a side that only adds up times.
    exact: dict[str, int] = field(default_factory=dict)
    times_ps: dict[str, float] = field(default_factory=dict)
    # How far each time may be off, for a side that rounds.
    slack_ps: dict[str, float] = field(default_factory=dict)
    events: int | None = None
    # Why this is not the whole answer, in which case it is not compared.
    partial: str | None = None

    def difference(self, other: "Digest") -> str | None:
        """Describe the first disagreement, if there is one."""
        both_count = self.exact and other.exact
        for key in sorted(self.exact.keys() | other.exact.keys()) if both_count else ():
            mine, theirs = self.exact.get(key), other.exact.get(key)
            if mine != theirs:
                return f"{key[:120]!r} is {mine} against {theirs}"
        for key in sorted(self.times_ps.keys() | other.times_ps.keys()):
            mine, theirs = self.times_ps.get(key, math.nan), other.times_ps.get(key, math.nan)
            slack = self.slack_ps.get(key, 0) + other.slack_ps.get(key, 0)
            if not math.isclose(mine, theirs, rel_tol=_RELATIVE_ERROR, abs_tol=slack):
                return f"{key[:120]!r} is {mine} ps against {theirs} ps"
        return None


def checksum(value: object) -> int:
    return zlib.crc32(repr(value).encode())


def of_groups(
    question: str, rows: Iterable[tuple[str, int, float]], resolution_ps: int = 0
) -> Digest:
    """Add up rows of (key, count, total in ps), whose events were each rounded to a resolution."""
    digest = Digest(question)
    for key, count, total_ps in rows:
        digest.exact[key] = digest.exact.get(key, 0) + int(count)
        digest.times_ps[key] = digest.times_ps.get(key, 0) + total_ps
    if resolution_ps:
        digest.slack_ps = {key: count * resolution_ps for key, count in digest.exact.items()}
    digest.events = sum(digest.exact.values())
    return digest


def of_summary(rows: Iterable[tuple[str, str, str, int, float]], resolution_ps: int = 0) -> Digest:
    """Digest rows of (plane, line, name, count, total in ps)."""
    groups = ((" | ".join(keys), count, total) for *keys, count, total in rows)
    return of_groups("summary", groups, resolution_ps)


def of_outline(outline: list[tuple[str, list[str]]]) -> Digest:
    """Digest each plane's name with the names of its lines."""
    return Digest("outline", {"planes": len(outline), "names": checksum(outline)})


def of_stats(total: int, lines: Iterable[Iterable[dict[str, object]]]) -> Digest:
    """Digest the number of all stats, and the values of those that begin each line."""
    heads = [sorted(stats.items()) for line in lines for stats in islice(line, 500)]
    return Digest("stats", {"stats": total, "values": checksum(heads)})


def of_items(question: str, items: Iterable[tuple[object, ...]]) -> Digest:
    """Digest tuples of plain values, in any order."""
    ordered = sorted(items)
    return Digest(question, {"items": len(ordered), "values": checksum(ordered)})
