"""Streams of messages, each preceded by its length as a varint."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import BinaryIO, TypeVar

from .._errors import DecodeError
from .._files import GZIP_START, Location, Source, StorageOptions, StrPath, location_or_stream
from .._native import parse_delimited
from .._output import replacing, write_all
from .classes import Message

AnyMessage = TypeVar("AnyMessage", bound=Message)

_READ_AHEAD = 1 << 15
# A damaged length must not reserve memory for bytes that are not there.
_LARGEST_READ = 1 << 24


def read_delimited(
    source: Source,
    message_type: type[AnyMessage],
    *,
    storage_options: StorageOptions = None,
) -> Iterator[AnyMessage]:
    """Yield each length-prefixed message of a path, a URL, bytes or a binary stream.

    A stream stays open, just after the last message yielded. Damage raises DecodeError once the
    messages before it have been yielded.
    """
    parse_delimited(message_type, b"", [], None, 0)  # Refuses a wrong type at once.
    place = location_or_stream(source, storage_options)
    if isinstance(place, Location):
        return _read_file(place, message_type)
    if place is not source:
        return _read_stream(place, message_type, None, _READ_AHEAD)
    name = getattr(source, "name", None)
    return _read_stream(place, message_type, name if isinstance(name, str) else None, 0)


def _read_file(location: Location, message_type: type[AnyMessage]) -> Iterator[AnyMessage]:
    with location.open() as stream:
        yield from _read_stream(stream, message_type, location.path, _READ_AHEAD)


def _read_stream(
    stream: BinaryIO, message_type: type[AnyMessage], path: str | None, read_ahead: int
) -> Iterator[AnyMessage]:
    rest, offset, missing = b"", 0, 1
    while True:
        pieces = [rest]
        while missing > 0 and (piece := stream.read(min(max(missing, read_ahead), _LARGEST_READ))):
            pieces.append(piece)
            missing -= len(piece)
        if missing > 0:
            if any(pieces):
                raise DecodeError("the stream ends in the middle of a message", path, offset)
            return
        block = b"".join(pieces)
        # As a frame, these bytes would open a group, which no schema here has.
        if offset == 0 and block.startswith(GZIP_START):
            raise DecodeError("the stream is gzipped: pass it through gzip.open()", path, offset)
        messages: list[AnyMessage] = []
        try:
            used, missing = parse_delimited(message_type, block, messages, path, offset)
        except DecodeError:
            yield from messages
            raise
        yield from messages
        rest, offset = block[used:], offset + used


def write_delimited(target: StrPath | BinaryIO, messages: Iterable[Message]) -> int:
    """Write each message after its length, and return how many there were.

    A file is replaced only once all are written. A stream stays open.
    """
    count = 0
    with replacing(target) as stream:
        for message in messages:
            if not hasattr(message, "SerializeToString"):
                raise TypeError(f"expected a message, not {type(message).__name__}")
            payload = message.SerializeToString()
            write_all(stream, _varint(len(payload)) + payload)
            count += 1
    return count


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
