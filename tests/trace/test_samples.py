"""Real traces read the same as through the official protobuf package."""

import json

import pytest
from support import agreement, model, official
from support.samples import TRACES, sample, sample_trace

import tfproto


@pytest.mark.parametrize("name", TRACES)
def test_every_event_and_stat(name):
    path = sample_trace(name)
    agreement.check_everything(tfproto.open_trace(path), model.rows(path.read_bytes()))


@pytest.mark.parametrize("name", TRACES)
def test_planes_and_lines(name):
    path = sample_trace(name)
    trace = tfproto.open_trace(path)
    stored = official.XSpace.FromString(path.read_bytes()).planes
    assert trace.hosts == [name]
    assert trace.problems == []
    for plane, expected in zip(trace.planes, stored, strict=True):
        assert (plane.name, plane.id, plane.path) == (expected.name, expected.id, str(path))
        assert plane.stats == model.stats_of(expected, expected.stats)
        assert [(x.name, x.display_name, x.id, len(x.events)) for x in plane.lines] == [
            (x.name, x.display_name or x.name, x.id, len(x.events)) for x in expected.lines
        ]


@pytest.mark.parametrize("name", TRACES)
def test_recorded_totals(name):
    expected = json.loads(sample("expected.json").read_text())["traces"][name]
    frame = tfproto.open_trace(sample_trace(name)).to_pandas()
    assert len(frame) == expected["events"]
    assert frame.duration_ps.sum() == expected["total_duration_ps"]


@pytest.fixture
def tpu():
    return tfproto.open_trace(sample_trace("tpu_v6e"))


def test_a_line_pattern_takes_the_whole_name(tpu):
    assert set(tpu.select(line="XLA Ops").to_pandas().line) == {"XLA Ops"}
    assert set(tpu.select(line="*XLA Ops").to_pandas().line) == {"XLA Ops", "Async XLA Ops"}


def test_a_name_pattern_does_not_see_operands(tpu):
    names = set(tpu.to_pandas().name)
    assert any(name.startswith("%copy-done") and "%copy-start" in name for name in names)
    found = set(tpu.select(name="copy-start*").to_pandas().name)
    assert found == {name for name in names if name.startswith("%copy-start")}
    assert set(tpu.select(name="*copy-start*").to_pandas().name) == found


def test_program_ids_reach_pandas_exactly(tpu):
    ops = tpu.select(line="XLA Ops")
    stored = [event.stats["program_id"] for event in ops.events()]
    assert max(stored) > 2**63
    assert ops.to_pandas(stats=["program_id"]).stat_program_id.tolist() == stored
    assert set(ops.summary("stat_program_id").stat_program_id) == set(stored)


@pytest.mark.parametrize("name", ["tpu_v6e", "cpu_jax", "nvidia_keras2021"])
def test_any_name_pasted_back_finds_its_events(name):
    trace = tfproto.open_trace(sample_trace(name))
    for column in ("name", "display_name"):
        counts = trace.summary(column)
        for text, count in list(zip(counts[column], counts["count"], strict=True))[::13]:
            found = trace.select(name=text).to_arrow(columns=[column])[column].to_pylist()
            assert found.count(text) == count
