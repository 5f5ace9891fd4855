"""Nothing leaks, and running out of memory is a MemoryError."""

import contextlib
import gc
import io
import itertools
import os
import sys
import tracemalloc

import pytest
from support.records import DUMPS, copy_dump, file_of, framed

import tfproto
from tfproto import DecodeError, _native

pytestmark = pytest.mark.filterwarnings("ignore::tfproto.DataWarning")


def use_records():
    stream = io.BytesIO()
    tfproto.write_records(stream, [b"\x10\x01", b"\xff", tfproto.DebugEvent(step=2)])
    data = stream.getvalue() + b"damaged, then cut" + framed(b"abc")[:-1]
    assert len(list(tfproto.read_debug_events(data, salvage=True))) == 2
    with contextlib.suppress(DecodeError):
        list(tfproto.read_records(data))
    with contextlib.suppress(TypeError):
        tfproto.write_records(stream, [b"a", None])
    next(tfproto.read_records(file_of(DUMPS / "shape", "graphs")))


def use_tensors():
    shape = {"dim": [{"size": 300}]}
    for fields in ({"dtype": 3, "int_val": [1, 2]}, {"dtype": 7, "string_val": [b"ab", b"cd"]}):
        assert len(tfproto.to_numpy(tfproto.TensorProto(tensor_shape=shape, **fields))) == 300
        with contextlib.suppress(DecodeError):
            tfproto.to_numpy(tfproto.TensorProto(**fields))


def use_dump(folder):
    dump = tfproto.open_dump(folder, salvage=True)
    assert all(str(alert) for alert in dump.alerts())
    assert all(each.summaries for each in dump.executions())
    assert len(dump.health()) > 0
    next(dump.graph_traces())
    with contextlib.suppress(DecodeError):
        tfproto.open_dump(folder).alerts()


@pytest.fixture(params=["records", "tensors", "full_health", "dtypes"])
def work(request, tmp_path):
    if request.param in ("records", "tensors"):
        return use_records if request.param == "records" else use_tensors
    folder = copy_dump(request.param, tmp_path)
    with file_of(folder, "execution").open("ab") as stream:
        stream.write(framed(b"\xff"))
    # Most allocations would otherwise be upb's, for these.
    for suffix in ("source_files", "stack_frames", "graphs"):
        file_of(folder, suffix).write_bytes(b"")
    return lambda: use_dump(folder)


@pytest.mark.filterwarnings("error::ResourceWarning", "error::pytest.PytestWarning")
def test_repeated_use_is_flat(work):
    types = (_native.RecordReader, _native.TensorScan, tfproto.DebugEvent, DecodeError)

    def state(rounds):
        for _ in range(rounds):
            work()
        gc.collect()
        # The cache of attribute look-ups holds on to their names.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        files = len(os.listdir("/dev/fd")) if os.path.isdir("/dev/fd") else 0
        only_native = [tracemalloc.Filter(True, f"*{os.sep}tfproto{os.sep}_*")]
        blocks = len(tracemalloc.take_snapshot().filter_traces(only_native).traces)
        return blocks, files, [sys.getrefcount(each) for each in types]

    work()
    tracemalloc.start()
    try:
        (blocks, *before), (later_blocks, *after) = state(5), state(40)
    finally:
        tracemalloc.stop()
    assert after == before
    assert later_blocks - blocks < 40


@pytest.mark.skipif(not hasattr(_native, "fail_allocation"), reason="needs the checked build")
def test_each_failed_allocation_is_a_memory_error(work):
    work()
    for nth in itertools.count(1):
        _native.fail_allocation(nth)
        try:
            work()
        except MemoryError:
            continue
        finally:
            left = _native.fail_allocation(0)
        assert left > 0, f"the failure of allocation {nth} went unnoticed"
        break
    assert nth > 1
