"""Opens one host's content as a TraceFile: local, remote, piped or gzipped."""

from __future__ import annotations

import functools
import io
import os
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from .. import _progress
from .._errors import DecodeError
from .._files import Location
from .._native import TraceFile
from .diagnosis import GZIP_MAGIC, HEAD_SIZE, diagnose
from .discovery import HostSource

if TYPE_CHECKING:
    from .scratch import Extent, Scratch

_PIECE = 1 << 20
_PLANE_TAG = b"\n"
# docs/limits.md states these. Real traces shrink 3 to 10 times.
_GUNZIP_ALLOWANCE, _GUNZIP_RATIO = 256 << 20, 200


class Options(NamedTuple):
    threads: int
    salvage: bool
    keep_open: bool


class Content(NamedTuple):
    """A host's bytes, as TraceFile takes them and as Python can read them."""

    native: bytes | Callable[[], int]
    read: Callable[[int, int], bytes]
    size: int
    extent: Extent | None = None
    fetch: Callable[[int, int], None] | None = None


class Opened(NamedTuple):
    file: TraceFile
    content: Content


class Opener:
    """Opens the hosts of one run, and owns the temporary file that some of them need."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._scratch: Scratch | None = None
        self._lock = threading.Lock()

    def open(self, source: HostSource) -> Opened:
        path = source.content.path if isinstance(source.content, Location) else None
        content = self._content(source)
        if content.read(0, len(GZIP_MAGIC)) == GZIP_MAGIC:
            content = self._spool(_gunzip(content, path), "Unpacking")
        try:
            file = TraceFile(
                content.native,
                path,
                source.name,
                self.options.threads,
                keep_open=self.options.keep_open,
                extent=content.extent,
                fetch=content.fetch,
            )
            if not file.plane_count and not file.remarks():
                raise DecodeError("this is not a profiler trace: it has no planes", path, 0)
        except DecodeError as error:
            verdict = diagnose(content.read(0, HEAD_SIZE))
            raise (DecodeError(verdict, path, 0) if verdict else error) from None
        return Opened(file, content)

    def close(self) -> None:
        if self._scratch:
            self._scratch.close()

    def _content(self, source: HostSource) -> Content:
        given = source.content
        if isinstance(given, bytes):
            return Content(given, lambda offset, size: given[offset : offset + size], len(given))
        if not isinstance(given, Location):
            return self._spool(_pieces(given))
        if given.is_remote:
            return self._mirror(given)
        if not os.path.isfile(given.path):
            with given.open() as pipe:
                return self._spool(_pieces(pipe))
        path = os.path.abspath(given.path)
        flags = os.O_RDONLY | getattr(os, "O_BINARY", 0)
        return Content(
            functools.partial(os.open, path, flags),
            functools.partial(_read, path),
            os.path.getsize(path),
        )

    def _spool(self, pieces: Iterator[bytes], label: str = "Reading") -> Content:
        with _progress.tracked(label):
            return self._in_scratch(self._shared_scratch().append(pieces))

    def _mirror(self, location: Location) -> Content:
        from .mirror import Mirror

        mirror = Mirror(location, self._shared_scratch())
        return self._in_scratch(mirror.extent, mirror.fetch)

    def _in_scratch(
        self, extent: Extent, fetch: Callable[[int, int], None] | None = None
    ) -> Content:
        scratch = self._shared_scratch()
        base, length = extent

        def read(offset: int, size: int) -> bytes:
            size = max(min(size, length - offset), 0)
            if fetch:
                fetch(offset, offset + size)
            return scratch.read(base + offset, size)

        return Content(scratch.open_descriptor, read, length, extent, fetch)

    def _shared_scratch(self) -> Scratch:
        from .scratch import Scratch

        with self._lock:
            self._scratch = self._scratch or Scratch()
            return self._scratch


def _read(path: str, offset: int, size: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(size)


def _pieces(stream: BinaryIO) -> Iterator[bytes]:
    if isinstance(stream, io.TextIOBase):
        raise TypeError("a trace is binary: open the file with mode 'rb'")
    return iter(functools.partial(stream.read, _PIECE), b"")


class _ContentStream(io.RawIOBase):
    def __init__(self, content: Content) -> None:
        self._content = content
        self.position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._content.read(self.position, len(buffer))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


def _gunzip(content: Content, path: str | None) -> Iterator[bytes]:
    import gzip
    import zlib

    packed = _ContentStream(content)
    size = 0
    try:
        with gzip.GzipFile(fileobj=io.BufferedReader(packed, 16 * _PIECE)) as stream:
            head = stream.read(HEAD_SIZE)
            if not head.startswith(_PLANE_TAG) and (verdict := diagnose(head)):
                raise DecodeError(verdict, path, 0)
            yield head
            while piece := stream.read1(_PIECE):
                size += len(piece)
                _progress.report(packed.position, content.size)
                if size > _GUNZIP_ALLOWANCE + _GUNZIP_RATIO * packed.position:
                    raise DecodeError(
                        f"it unpacks to over {_GUNZIP_RATIO} times its size, which no real trace "
                        "does. If you trust it, gunzip it yourself",
                        path,
                    )
                yield piece
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DecodeError(f"the gzip data is damaged: {error}", path) from None
