"""The bytes of a file that may be compressed, and may still be growing."""

from __future__ import annotations

import contextlib
import os
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO

from .. import _native
from .._errors import DecodeError
from .._files import GZIP_START, Location
from .losses import Losses

# Small enough to stay in the CPU's cache between the read, the checksum and the parse.
BLOCK_SIZE = 256 << 10
# Enough for a compressed stream's code tables and the header of its first record.
HEAD_SIZE = 1024
_RECORD_HEADER_SIZE = 12
_WINDOW_BITS = {"gzip": zlib.MAX_WBITS + 16, "zlib": zlib.MAX_WBITS}


def window_bits(compression: str | None) -> int | None:
    if compression and compression.lower() not in _WINDOW_BITS:
        raise ValueError(f"compression must be 'gzip', 'zlib' or None, not {compression!r}")
    return _WINDOW_BITS[compression.lower()] if compression else None


def detect_compression(head: bytes) -> str | None:
    """A plain file can start as a compressed one does, so its checksum is tested first."""
    if _native.starts_with_record(head):
        return None
    if head.startswith(GZIP_START):
        return "gzip"
    inflater = zlib.decompressobj()
    with contextlib.suppress(zlib.error):
        start = inflater.decompress(head, _RECORD_HEADER_SIZE)
        if inflater.eof or _native.starts_with_record(start):
            return "zlib"
    return None


class _Growing:
    """Reads a file that may grow, and holds it open only while there is more to read."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._is_pipe = not location.is_remote and not os.path.isfile(location.path)
        self._stream: BinaryIO | None = None
        self._position: int | None = None
        if not location.is_remote:
            location.size()  # A missing file fails now, not at the first record.

    def read(self, size: int) -> bytes:
        stream = self._stream or self._reopen()
        if stream is None:
            return b""
        data: bytes = getattr(stream, "read1" if self._is_pipe else "read")(size)
        self._position = (self._position or 0) + len(data)
        if not data:
            self.close()
        return data

    def _reopen(self) -> BinaryIO | None:
        if self._position is not None:
            size = self._position if self._is_pipe else self._location.size()
            if size < self._position:
                raise DecodeError("the file shrank while it was being read", self._location.path)
            if size == self._position:
                return None
        self._stream = self._location.open()
        if self._position:
            self._stream.seek(self._position)
        return self._stream

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream = None


class Content:
    """The bytes of a file or a stream from start to end, decompressed if need be."""

    def __init__(
        self, source: Location | BinaryIO, losses: Losses, compression: str | None = None
    ) -> None:
        self._losses = losses
        self._file = _Growing(source) if isinstance(source, Location) else None
        stream: Any = self._file or source
        # read1 does not wait for a whole block to come through a pipe.
        self._read: Callable[[int], bytes] = getattr(stream, "read1", stream.read)
        self._bits = window_bits(compression)
        self._inflater: zlib._Decompress | None = None
        self._unused: bytes | None = None
        self._given_up = False

    @property
    def is_compressed(self) -> bool:
        """Known once something has been read."""
        return self._bits is not None

    def read(self, _offset: int = 0) -> bytes:
        """The next block, or nothing when the end is reached for now."""
        if self._unused is None:
            if not (head := self._read_head()):
                return b""
            self._unused = head
            self._bits = self._bits or window_bits(detect_compression(head))
        while not self._given_up:
            data, self._unused = self._unused or self._read(BLOCK_SIZE) or b"", b""
            if self._bits is None:
                return data
            block = self._inflate(data, self._bits)
            if block or not data:
                return block
        return b""

    def _read_head(self) -> bytes:
        """Just enough to tell the compression, since a pipe may be slow to give more."""
        head = b""
        while len(head) < HEAD_SIZE and (data := self._read(BLOCK_SIZE)):
            head += data
            if self._bits or _native.starts_with_record(head):
                break
            if len(head) >= _RECORD_HEADER_SIZE and detect_compression(head):
                break
        return head

    def _inflate(self, data: bytes, bits: int) -> bytes:
        if data and (self._inflater is None or self._inflater.eof):
            self._inflater = zlib.decompressobj(bits)
        if self._inflater is None or self._inflater.eof:
            return b""
        try:
            block = self._inflater.decompress(data, BLOCK_SIZE)
        except zlib.error as error:
            self._unused = data
            fault = f"the compressed stream is damaged ({error})"
            self._losses.skip(fault, "skipped the rest of the file", None)
            self._given_up = True
            return b""
        inflater = self._inflater
        self._unused = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        return block

    @property
    def is_cut(self) -> bool:
        """At the end: whether a compressed stream stopped short of its own end."""
        return self._inflater is not None and not self._inflater.eof and not self._given_up

    def close(self) -> None:
        if self._file:
            self._file.close()
