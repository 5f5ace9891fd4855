"""Hosts that differ in their devices or in when they started."""

import pytest
from support.build import US, space
from support.devices import at, gpu, host, kernel, launch, rows, tpu, tpu_op

import tfproto


@pytest.fixture
def one_without_device():
    step = at("train", 0, 100, _r=1, step_num=0)
    on_gpu = space(
        host(step, at("jit_f:XLA GPU module", 1, 9), launch(1, 2)),
        gpu([kernel("k", 10, 15, 1, op="add")]),
    )
    op = at("add", 10, 90, hlo_op="add", hlo_module="jit_f", program_id=1, run_id=1)
    return tfproto.open_trace([on_gpu, space(host(step, op))])


def test_host_time_is_not_a_steps_device_time(one_without_device):
    assert rows(one_without_device.steps(), "duration_us", "busy_us") == [(100, 5), (100, None)]


@pytest.mark.parametrize("selection", [{"name": "train"}, {"plane": "/host:CPU", "name": "train"}])
def test_steps_without_selected_ops_have_no_busy_time(one_without_device, selection):
    assert rows(one_without_device.select(**selection).steps(), "busy_us") == [(None,), (None,)]


def test_calls_on_a_cpu_do_not_divide_device_time(one_without_device):
    found = tfproto.compare(one_without_device, one_without_device, per="call")
    assert rows(found, "before_us") == [(5,)]


def _on_tpu(start_ns):
    """The device's clock is 1 us behind the trace's, so by it the span ends where `b` starts."""

    def clock(start, end):
        return {"device_offset_ps": (start - 1) * US, "device_duration_ps": (end - start) * US}

    ops = tpu_op("a", 10, 14, own=clock(10, 14)), tpu_op("b", 19, 20, own=clock(19, 20))
    return space(tpu(*ops, modules=[at("jit_f(1)", 10, 20, **clock(10, 20))]), start_ns=start_ns)


def test_the_device_clock_is_on_the_shared_axis():
    trace = tfproto.open_trace([_on_tpu(10**18), _on_tpu(10**18 + 500_000)])
    assert rows(trace.calls(clock="device"), "start_ps") == [(9 * US,), (509 * US,)]
    assert rows(trace.select(start_ps=500 * US).calls(clock="device"), "busy_us") == [(5,)]
    found = trace.select(name="a").breakdown(clock="device")
    assert rows(found, "compute_us", "idle_us", "other_us") == [(4, 5, 1)] * 2
