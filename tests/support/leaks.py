"""Checks of memory, for any function that can be called over and over."""

import gc
import itertools
import os
import sys
import tracemalloc

import pytest

from tfproto import _native

injects_faults = pytest.mark.skipif(
    not hasattr(_native, "fail_allocation"), reason="needs the checked build"
)


def assert_flat(work, types, rounds=40):
    """Rounds of `work` leave behind no objects, no files and no references to `types`."""

    def state(count):
        for _ in range(count):
            work()
        gc.collect()
        # The cache of attribute look-ups holds on to their names.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        files = len(os.listdir("/dev/fd")) if os.path.isdir("/dev/fd") else 0
        only_ours = [tracemalloc.Filter(True, f"*{os.sep}tfproto{os.sep}_*")]
        blocks = len(tracemalloc.take_snapshot().filter_traces(only_ours).traces)
        native_blocks = _native.live_allocations() if hasattr(_native, "live_allocations") else 0
        return blocks, files, native_blocks, [sys.getrefcount(each) for each in types]

    work()
    tracemalloc.start()
    try:
        (blocks, *before, counts), (later_blocks, *after, later_counts) = state(5), state(rounds)
    finally:
        tracemalloc.stop()
    assert after == before, (before, after)
    # A fault would show in every round. What earlier tests left may go at any time.
    drift = [later - count for count, later in zip(counts, later_counts, strict=True)]
    assert all(-rounds < each <= 0 for each in drift), drift
    assert later_blocks - blocks < rounds, (blocks, later_blocks)


def assert_each_failed_allocation_raises(work):
    """Each gives a MemoryError, and leaks nothing."""
    work()
    gc.collect()
    live = _native.live_allocations()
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
    gc.collect()
    assert _native.live_allocations() == live
