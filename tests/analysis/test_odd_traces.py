"""Any stat may hold any value, and any time may be extreme. Analyses answer or say why not."""

import random

import pytest
from support.build import Unsigned, event, line, plane, space
from support.devices import at, gpu, host, kernel, rows, tpu, tpu_op

import tfproto

_NAMES = [
    *("jit_f(1)", "jit_f:XLA GPU module", "%a.1 = f32[] add()", "a:Add", "3", "", "TraceContext"),
    *("MemoryAllocation", "DoEnqueueProgram", "ncclKernel", "MemcpyH2D", "barrier-cores"),
    *("ThreadpoolListener::StartRegion", "ThreadpoolListener::StopRegion"),
]
_STATS = """_r _p _pt _c _ct step_num step_name group_id run_id correlation_id program_id hlo_op
    hlo_module hlo_category tf_op name source flops bytes_accessed memory_access_breakdown
    kernel_details device_ordinal device_offset_ps device_duration_ps allocator_name
    bytes_allocated dropped_traces""".split()  # noqa: SIM905
_VALUES = [0, 1, 1, 2, -1, Unsigned(2**64 - 1), 1.0, float("nan"), "", "f", "all-reduce", b"\n\x01"]
_LINES = {
    "/host:CPU": ["python", "Host Threads/1"],
    "/device:TPU:0": ["XLA Ops", "XLA Modules", "Async XLA Ops", "Steps", "XLA TraceMe"],
    "/device:GPU:0": ["Stream #1", "Steps"],
}
_ANALYSES = "ops kernels calls steps breakdown gaps collectives memory check".split()  # noqa: SIM905


def _trace(rng):
    stats = rng.sample(_STATS, rng.randrange(4, len(_STATS)))

    def some_event():
        own, shared = (
            {s: rng.choice(_VALUES) for s in stats if rng.random() < p} for p in (0.5, 0.1)
        )
        start = rng.choice([rng.randrange(50)] * 20 + [-(2**62), 2**62])
        duration = rng.choice([rng.randrange(30)] * 9 + [-5, 2**61])
        occurrences = rng.choice([None] * 20 + [0, 3])
        return event(
            rng.choice(_NAMES), start, duration, shared=shared, occurrences=occurrences, **own
        )

    def some_lines(names):
        kept = (name for name in names if rng.random() < 0.7)
        return (line(name, *(some_event() for _ in range(rng.randrange(8)))) for name in kept)

    planes = (
        plane(name, *some_lines(names)) for name, names in _LINES.items() if rng.random() < 0.7
    )
    return tfproto.open_trace(space(*planes, start_ns=1))


@pytest.mark.filterwarnings("ignore::tfproto.DataWarning")
@pytest.mark.parametrize("seed", range(60))
def test_only_our_errors(seed):
    rng = random.Random(seed)
    trace = _trace(rng)
    narrowing = rng.choice([{}, {}, {"step": 0}, {"module": "*"}, {"scope": "*"}, {"end_ps": 25}])
    questions = [lambda t, name=name: getattr(t, name)() for name in _ANALYSES]
    questions += [
        lambda t: t.summary(["module", "program_id", "call", "step"], busy=True),
        lambda t: t.to_pandas(columns=["module", "program_id", "call", "step"]),
        lambda t: tfproto.compare(t, t),
        lambda t: t.calls(clock="device"),
        lambda t: t.gaps(clock="device"),
    ]
    for question in questions:
        try:
            answer = question(trace.select(**narrowing))
        except (tfproto.NotApplicableError, tfproto.NoMatchError):
            continue
        if "idle_us" in answer:
            parts = answer[["compute_us", "communication_us", "copy_us", "idle_us", "other_us"]]
            assert (parts >= 0).all(axis=None)
            assert list(parts.sum(axis=1)) == pytest.approx(list(answer.span_us))


@pytest.mark.filterwarnings("ignore::tfproto.DataWarning")
def test_names_that_are_cut_within_a_character():
    def damaged(*planes):
        return tfproto.open_trace(space(*planes).replace(b"CUT", b"_\xe2\x82"))

    cut = "_\N{REPLACEMENT CHARACTER}"
    op = {"hlo_op": "aCUT", "hlo_module": "mCUT", "run_id": 1}
    on_gpu = damaged(gpu([kernel("kCUT", 0, 5, op="a", module="mCUT", tf_op="s/CUT:")]))
    on_tpu = damaged(tpu(tpu_op("a", 0, 5, "fusionCUT", tf_op="s/CUT:")))
    on_cpu = damaged(host(at("a", 0, 5, tf_op="s", **op)))
    for trace in (on_gpu, on_tpu, on_cpu):
        assert rows(trace.breakdown(), "compute_us", "communication_us") == [(5, 0)]
    assert rows(on_tpu.select(scope="s").ops(), "scope", "self_us") == [(f"s/{cut}", 5)]
    assert rows(on_gpu.select(module=f"m{cut}").ops(), "self_us") == [(5,)]
    assert rows(on_cpu.calls(), "module", "busy_us") == [(f"m{cut}", 5)]
    sample = at("MemoryAllocation", 0, 0, allocator_name="CUT", bytes_allocated=5)
    assert rows(damaged(host(sample)).memory(), "allocator", "peak_bytes") == [(cut, 5)]
