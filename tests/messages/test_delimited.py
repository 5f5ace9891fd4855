import gzip
import io
import itertools

import pytest
from google.protobuf import proto
from support import official
from support.messages import varint

from tfproto import DecodeError, XLine, read_delimited, write_delimited

LINES = [XLine(id=1), XLine(), XLine(name="x" * 200), XLine(name="y" * 100_000), XLine(id=2)]


def framed(messages):
    stream = io.BytesIO()
    for message in messages:
        proto.serialize_length_prefixed(
            official.XLine.FromString(message.SerializeToString()), stream
        )
    return stream.getvalue()


class Trickle(io.RawIOBase):
    """Moves a few bytes at a time and cannot seek, like a pipe."""

    def __init__(self, data=b""):
        self.inner = io.BytesIO(data)

    def read(self, size):
        return self.inner.read(min(size, 99))

    def write(self, data):
        return self.inner.write(data[:999])


def test_paths_streams_and_bytes_use_the_official_framing(tmp_path):
    path, pipe = tmp_path / "ligne é.bin", Trickle()
    assert write_delimited(path, iter(LINES)) == write_delimited(pipe, LINES) == len(LINES)
    data = framed(LINES)
    assert path.read_bytes() == pipe.inner.getvalue() == data
    for source in path, str(path), data, bytearray(data), io.BytesIO(data), Trickle(data):
        assert [*read_delimited(source, XLine)] == LINES


def test_many_small_messages_cross_block_boundaries():
    lines = [XLine(name="n" * (n % 150)) for n in range(2000)]
    assert [*read_delimited(framed(lines), XLine)] == lines


def test_a_url():
    fsspec = pytest.importorskip("fsspec")
    fsspec.filesystem("memory").pipe("/delimited/lines", framed(LINES))
    assert [*read_delimited("memory://delimited/lines", XLine, storage_options={})] == LINES


@pytest.mark.parametrize("count", range(len(LINES) + 1))
def test_a_stream_is_left_after_the_last_message_yielded(count):
    stream = io.BytesIO(framed(LINES))
    assert [*itertools.islice(read_delimited(stream, XLine), count)] == LINES[:count]
    assert stream.read() == framed(LINES[count:])


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (b"\x80", "middle of a message"),
        (b"\x05\x08", "middle of a message"),
        (varint(2**31 - 1) + b"abc", "middle of a message"),
        (varint(2**31), "2 GiB"),
        (b"\x80" * 9 + b"\x02", "2 GiB"),
        (b"\x80" * 11, "does not end"),
        (b"\x01\xff", "cannot parse this XLine"),
    ],
)
def test_damage_is_reported_after_the_good_messages(tmp_path, damage, complaint):
    path = tmp_path / "lines"
    path.write_bytes(framed(LINES) + damage)
    with path.open("rb") as stream:
        for source in path, stream:
            reader = read_delimited(source, XLine)
            assert [*itertools.islice(reader, len(LINES))] == LINES
            with pytest.raises(DecodeError, match=complaint) as caught:
                next(reader)
            assert (caught.value.path, caught.value.offset) == (str(path), len(framed(LINES)))


def test_a_gzipped_stream_is_named_as_such():
    packed = gzip.compress(framed(LINES))
    with pytest.raises(DecodeError, match="gzipped"):
        next(read_delimited(io.BytesIO(packed), XLine))
    with gzip.open(io.BytesIO(packed)) as stream:
        assert [*read_delimited(stream, XLine)] == LINES


def test_wrong_arguments_are_refused_at_once():
    with pytest.raises(TypeError, match="message classes"):
        read_delimited(b"", official.XLine)
    with pytest.raises(TypeError, match="binary stream"):
        read_delimited(io.StringIO(), XLine)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "lines"
    path.write_bytes(b"old")
    with pytest.raises(TypeError, match="expected a message"):
        write_delimited(path, [XLine(), b"bytes"])
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
