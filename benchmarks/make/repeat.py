"""Lengthen a trace by repeating its events along the time axis.

Lines and planes are framed here, since protobuf refuses to write a message past 2 GiB.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

from google.protobuf.message import Message

_GAP_PS = 10**9
_PLANE_TAG, _LINE_TAG = 0x0A, 0x1A
_LOWEST = {"int64_value": -(2**63), "uint64_value": 0}


def repeat(space: Message, target: Path, size: int, strides: Mapping[str, int]) -> None:
    """Write copies of `space`, which is used up, until their events fill `size` bytes.

    Each copy adds `strides[name]` to the stats of that name, so that ids stay distinct.
    """
    lines = [line for plane in space.planes for line in plane.lines]
    period_ps = _GAP_PS + max(
        line.timestamp_ns * 1000 + event.offset_ps + event.duration_ps
        for line in lines
        for event in line.events
    )
    events = [event for line in lines for event in line.events]
    moving = list(_moving_stats(space, {"device_offset_ps": period_ps, **strides}))

    heads = [_take(line, "id", "name", "timestamp_ns") for line in lines]
    tails = [_take(line, "duration_ps", "display_id", "display_name") for line in lines]
    copies: list[list[bytes]] = [[] for _ in lines]
    while size > 0:
        for line, chunks in zip(lines, copies, strict=True):
            chunks.append(line.SerializeToString())
            size -= len(chunks[-1])
        for event in events:
            event.offset_ps += period_ps
        for stat, field, stride in moving:
            setattr(stat, field, _advance(getattr(stat, field), field, stride))

    bodies = zip(heads, copies, tails, strict=True)
    with target.open("wb") as out:
        for plane in space.planes:
            chunks = [_take(plane, "id", "name")]
            for _ in plane.lines:
                head, middle, tail = next(bodies)
                chunks += _framed(_LINE_TAG, [head, *middle, tail])
            plane.ClearField("lines")
            chunks.append(plane.SerializeToString(deterministic=True))
            out.writelines(_framed(_PLANE_TAG, chunks))
        space.ClearField("planes")
        out.write(space.SerializeToString())


def _moving_stats(space: Message, strides: Mapping[str, int]) -> Iterator[tuple[Message, str, int]]:
    for plane in space.planes:
        by_id = {key: strides.get(entry.name) for key, entry in plane.stat_metadata.items()}
        for line in plane.lines:
            for event in line.events:
                for stat in event.stats:
                    if stride := by_id.get(stat.metadata_id):
                        yield stat, stat.WhichOneof("value"), stride


def _advance(value: int | str, field: str, stride: int) -> int | str:
    if isinstance(value, str):
        return str(int(value) + stride)
    lowest = _LOWEST[field]
    return (value + stride - lowest) % 2**64 + lowest


def _take(message: Message, *fields: str) -> bytes:
    """Move the fields out of the message and encode them, to keep the order that writers use."""
    part = type(message)(**{field: getattr(message, field) for field in fields})
    for field in fields:
        message.ClearField(field)
    return part.SerializeToString()


def _framed(tag: int, chunks: list[bytes]) -> list[bytes]:
    header = bytearray([tag])
    length = sum(map(len, chunks))
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    header.append(length)
    return [bytes(header), *chunks]
