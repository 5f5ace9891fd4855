"""Hosts that differ in their devices or in when they started."""

import pytest
from support.build import space
from support.devices import at, gpu, host, kernel, launch, rows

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
