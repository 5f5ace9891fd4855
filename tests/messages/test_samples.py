"""Real files give what the official classes give."""

import struct

import pytest
from google.protobuf import json_format
from support import official
from support.samples import TRACES, sample, sample_trace

import tfproto
from tfproto._messages import hlo


def check_against_official(cls, data, *, as_text=True):
    ours, theirs = cls.FromString(data), getattr(official, cls.__name__).FromString(data)
    wire = ours.SerializeToString(deterministic=True)
    assert wire == theirs.SerializeToString(deterministic=True)
    assert ours.ByteSize() == len(wire)
    assert cls.FromString(wire) == ours
    if as_text:
        assert str(ours) == str(theirs)
        assert ours.to_dict() == json_format.MessageToDict(theirs)
    return ours


@pytest.mark.parametrize("name", TRACES)
def test_traces(name):
    data = sample_trace(name).read_bytes()
    small = len(data) < 1_000_000
    space = check_against_official(tfproto.XSpace, data, as_text=small)
    if small:
        assert tfproto.XSpace.from_dict(space.to_dict()) == space


@pytest.mark.parametrize("name", ["legacy", "by_id"])
def test_debug_info(name):
    data = sample(f"debug_info/{name}.pb").read_bytes()
    info = check_against_official(tfproto.GraphDebugInfo, data)
    assert info.files
    assert tfproto.GraphDebugInfo.from_dict(info.to_dict()) == info


def test_every_record_of_every_dump():
    kinds = set()
    for path in sample("dumps").glob("*/tfdbg_events.*"):
        data, start = path.read_bytes(), 0
        is_source = path.suffix == ".source_files"
        while start < len(data):
            (size,) = struct.unpack_from("<Q", data, start)
            payload = data[start + 12 : start + 12 + size]
            event = check_against_official(tfproto.DebugEvent, payload, as_text=not is_source)
            kinds.add(event.WhichOneof("what"))
            start += 16 + size
    assert len(kinds) == 8


def test_embedded_hlo():
    space = tfproto.XSpace.FromString(sample_trace("cpu_jax").read_bytes())
    (plane,) = (plane for plane in space.planes if plane.name == "/host:metadata")
    blobs = [stat.bytes_value for entry in plane.event_metadata.values() for stat in entry.stats]
    modules = [check_against_official(hlo.HloProto, blob).hlo_module for blob in blobs if blob]
    instructions = [
        instruction
        for module in modules
        for computation in module.computations
        for instruction in computation.instructions
    ]
    assert any(one.opcode == "dot" and one.shape.element_type == hlo.F32 for one in instructions)
    assert any(one.fusion_kind == "kLoop" and one.called_computation_ids for one in instructions)
