"""TFRecord files. Framing and checksums are C; this module supplies the bytes and the words."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import time
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, BinaryIO, Protocol, TypeAlias, TypeVar

from . import _native
from ._errors import DecodeError
from ._files import Location, StorageOptions, StrPath
from ._problems import Problem, warn

RecordSource: TypeAlias = "StrPath | bytes | bytearray | memoryview | BinaryIO"
Report: TypeAlias = Callable[[Problem], None]
_T = TypeVar("_T")

# Small enough to stay in the CPU's cache between the read, the checksum and the parse.
BLOCK_SIZE = 256 << 10
_WINDOW_BITS = {"gzip": zlib.MAX_WBITS + 16, "zlib": zlib.MAX_WBITS}
_GZIP_MAGIC = b"\x1f\x8b\x08"
_HEADER_SIZE = 12
_LISTED_LOSSES = 20


class Serializable(Protocol):
    def SerializeToString(self) -> bytes: ...


def read_records(
    source: RecordSource,
    *,
    compression: str | None = None,
    follow: bool = False,
    salvage: bool = False,
    storage_options: StorageOptions = None,
) -> RecordIterator[bytes]:
    """Iterate over the payloads of a TFRecord file, in constant memory.

    `source` is a path, an fsspec URL, bytes or a binary stream, which is left open. `compression`
    is "gzip" or "zlib"; by default it is told from the content.

    A file that ends inside a record gives every whole record and a DataWarning, and with `follow`
    the iterator waits for more instead. A bad checksum raises DecodeError, and with `salvage` the
    damage is skipped with a DataWarning.
    """
    file = RecordFile(
        source, compression=compression, salvage=salvage, storage_options=storage_options
    )
    return iterate(lambda: [file], follow=follow)


def write_records(
    target: StrPath | BinaryIO,
    items: Iterable[bytes | bytearray | memoryview | Serializable],
    *,
    compression: str | None = None,
) -> int:
    """Write bytes or messages as a TFRecord file, and return how many.

    `compression` is "gzip" or "zlib", and by default "gzip" for a name that ends in ".gz". A path
    is replaced only once everything is written. A stream is left open.
    """
    from ._output import replacing

    if compression is None and isinstance(target, str | os.PathLike):
        compression = "gzip" if os.fsdecode(target).endswith(".gz") else None
    bits = _window_bits(compression)
    deflater = zlib.compressobj(wbits=bits) if bits else None
    inputs = items.paths() if isinstance(items, RecordIterator) else ()
    remaining = iter(items)
    total = 0
    with replacing(target, inputs=inputs) as stream:
        while True:
            block, count = _native.frame_records(remaining, BLOCK_SIZE)
            if not count:
                break
            total += count
            _write_all(stream, deflater.compress(block) if deflater else block)
        if deflater:
            _write_all(stream, deflater.flush())
    return total


def _write_all(stream: BinaryIO, data: bytes) -> None:
    """An unbuffered stream may take only a part."""
    while data:
        written = stream.write(data)
        data = data[written:] if isinstance(stream, io.RawIOBase) else b""


def _window_bits(compression: str | None) -> int | None:
    if compression and compression.lower() not in _WINDOW_BITS:
        raise ValueError(f"compression must be 'gzip', 'zlib' or None, not {compression!r}")
    return _WINDOW_BITS[compression.lower()] if compression else None


def detect_compression(head: bytes) -> str | None:
    """A plain file can start as a compressed one does, so its checksum is tested first."""
    if _native.starts_with_record(head):
        return None
    if head.startswith(_GZIP_MAGIC):
        return "gzip"
    inflater = zlib.decompressobj()
    with contextlib.suppress(zlib.error):
        start = inflater.decompress(head, _HEADER_SIZE)
        if inflater.eof or _native.starts_with_record(start):
            return "zlib"
    return None


def _warn_of(problem: Problem) -> None:
    warn(str(problem))


class Losses:
    """Puts what could not be read from one file into words: an error, or else problems."""

    def __init__(self, path: str | None, salvage: bool, report: Report = _warn_of) -> None:
        self.path = path
        self.salvage = salvage
        self.is_counted = True
        """False once a stretch was skipped that may have been several records."""
        self._report = report
        self._stretches = self._unlisted_bytes = 0

    def damaged(self, reason: str, offset: int, number: int, size: int, is_one: bool) -> None:
        fault = f"record {number} is damaged: {reason}"
        self.is_counted &= is_one
        self._stretches += 1
        if self.salvage and self._stretches > _LISTED_LOSSES:
            self._unlisted_bytes += size
        else:
            self.skip(fault, f"skipped {size} bytes", offset)

    def skip(self, fault: str, consequence: str, offset: int | None) -> None:
        if not self.salvage:
            advice = "salvage=True (--salvage) reads what is left"
            raise DecodeError(f"{fault}; {advice}", self.path, offset)
        self._report(Problem("damaged_record", f"{fault}; {consequence}", self.path, offset))

    def reject(self, reader: _native.RecordReader[Any], reason: str) -> None:
        """Count the record that `reader` gave last as damage."""
        size = reader.next_offset - reader.offset
        self.damaged(reason, reader.offset, reader.number, size, True)

    def cut(self, message: str, offset: int | None = None) -> None:
        self._report(Problem("truncated_file", message, self.path, offset))

    def finish(self, reader: _native.RecordReader[Any]) -> None:
        """Call this when `reader` has reached the end of the file."""
        if self._unlisted_bytes:
            fault = f"{self._stretches - _LISTED_LOSSES} more records are damaged"
            self.skip(fault, f"skipped {self._unlisted_bytes} bytes", None)
        if reader.pending:
            self.cut(
                f"the file ends inside record {reader.next_number}, so it was cut or is still "
                f"being written; skipped {reader.pending} bytes",
                reader.next_offset,
            )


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
        self._bits = _window_bits(compression)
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
            self._unused = self._read_head()
            self._bits = self._bits or _window_bits(detect_compression(self._unused))
        while not self._given_up:
            data, self._unused = self._unused or self._read(BLOCK_SIZE) or b"", b""
            if self._bits is None:
                return data
            block = self._inflate(data, self._bits)
            if block or not data:
                return block
        return b""

    def _read_head(self) -> bytes:
        head = b""
        while len(head) < _HEADER_SIZE and (data := self._read(BLOCK_SIZE)):
            head += data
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


CUT_STREAM = "the compressed stream is cut short, so later records may be missing"


class RecordFile:
    """A native reader over a source. Once exhausted it can be iterated again for newer records."""

    def __init__(
        self,
        source: RecordSource | Location,
        *,
        compression: str | None = None,
        salvage: bool = False,
        storage_options: StorageOptions = None,
        message_type: type[Any] | None = None,
    ) -> None:
        if isinstance(source, str | os.PathLike):
            source = Location.of(source, storage_options)
        elif isinstance(source, bytes | bytearray | memoryview):
            source = io.BytesIO(source)
        elif not isinstance(source, Location) and (
            isinstance(source, io.TextIOBase) or not hasattr(source, "read")
        ):
            kind = type(source).__name__
            raise TypeError(f"expected a path, a URL, bytes or a binary stream, not {kind}")
        self.location = source if isinstance(source, Location) else None
        self._losses = Losses(self.location.path if self.location else None, salvage)
        self._content = Content(source, self._losses, compression)
        self.reader: _native.RecordReader[Any] = _native.RecordReader(
            self._content.read, self._losses.damaged, salvage, message_type=message_type
        )

    def finish(self) -> None:
        self._losses.finish(self.reader)
        if self._content.is_cut and not self.reader.pending:
            self._losses.cut(CUT_STREAM)

    def close(self) -> None:
        self.reader.close()
        self._content.close()


class RecordIterator(itertools.chain[_T]):
    """An iterator over records. Its file closes at the end, on `close()` or when it is dropped."""

    # As a chain, it runs no Python code between the records of one file.
    _readers: Generator[Iterator[_T]]
    _files: Callable[[], Iterable[RecordFile]]

    def paths(self) -> list[str]:
        """The files that it reads."""
        return [file.location.path for file in self._files() if file.location]

    def close(self) -> None:
        """Stop iterating, and close the file."""
        self._readers.close()

    def __enter__(self) -> RecordIterator[_T]:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def iterate(files: Callable[[], list[RecordFile]], *, follow: bool) -> RecordIterator[Any]:
    """The records of some files in turn. To follow them, `files` is asked again each round."""
    readers = _readers(files, follow)
    iterator: Any = RecordIterator.from_iterable(readers)
    iterator._readers, iterator._files = readers, files
    return iterator  # type: ignore[no-any-return]


def _readers(files: Callable[[], list[RecordFile]], follow: bool) -> Generator[Iterator[Any]]:
    while True:
        current = files()
        for file in current:
            try:
                yield file.reader
                if not follow:
                    file.finish()
            except BaseException:
                file.close()
                raise
            if not follow:
                file.close()
        if not follow:
            return
        is_remote = any(file.location and file.location.is_remote for file in current)
        time.sleep(2.0 if is_remote else 0.05)
