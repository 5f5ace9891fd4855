"""Repeated fields against a list and maps against a dict, where we go beyond the official API."""

import copy
import operator
import pickle
from collections.abc import MutableMapping, MutableSequence

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfproto import DebugEvent, GraphDebugInfo, TensorProto, XEvent, XLine, XPlane

INDICES = st.integers(-8, 8)
KEYS = INDICES | st.builds(slice, *[st.none() | INDICES] * 3)


def outcome(action, *arguments):
    try:
        return action(*arguments)
    except (IndexError, ValueError) as error:
        return type(error)


@pytest.mark.parametrize(
    ("new_field", "element"),
    [
        (lambda: XLine().events, lambda n: XEvent(metadata_id=n)),
        (lambda: TensorProto().int_val, int),
        (lambda: TensorProto().bool_val, lambda n: n % 2 == 0),
        (lambda: GraphDebugInfo().files, str),
    ],
    ids=["message", "int32", "bool", "string"],
)
@given(size=st.integers(0, 7), edits=st.lists(st.tuples(KEYS, st.none() | st.integers(0, 4))))
def test_items_and_slices_work_as_in_a_list(new_field, element, size, edits):
    field, model = new_field(), [element(n) for n in range(size)]
    field.extend(model)
    for key, count in edits:
        assert outcome(operator.getitem, field, key) == outcome(operator.getitem, model, key)
        if count is None:
            assert outcome(operator.delitem, field, key) == outcome(operator.delitem, model, key)
        else:
            new = [element(-n) for n in range(count)] if isinstance(key, slice) else element(-count)
            ours = outcome(operator.setitem, field, key, new)
            assert ours == outcome(operator.setitem, model, key, new)
        assert field == model


def test_assigning_a_message_copies_it():
    line = XLine(events=[{"metadata_id": 1}, {"metadata_id": 2}])
    first = line.events[0]
    line.events[0], line.events[1] = line.events[1], line.events[0]
    first.metadata_id = 9
    assert [event.metadata_id for event in line.events] == [2, 1]


def test_sorting_is_stable_and_views_follow_their_elements():
    line = XLine(events=[{"offset_ps": n % 2, "metadata_id": n} for n in range(4)])
    held = line.events[0]
    line.events.sort(key=lambda event: event.offset_ps, reverse=True)
    held.duration_ps = 7
    assert [(e.metadata_id, e.duration_ps) for e in line.events] == [(1, 0), (3, 0), (0, 7), (2, 0)]


def test_a_refused_edit_changes_nothing():
    tensor = TensorProto(int_val=[1, 2, 3])
    with pytest.raises(TypeError):
        tensor.int_val[1:] = [4, 5, "six"]
    with pytest.raises(ValueError, match=r"out of range for TensorProto\.int_val"):
        tensor.int_val.extend([4, 2**31])
    assert tensor.int_val == [1, 2, 3]


def test_a_field_can_be_extended_by_itself():
    line = XLine(events=[{"metadata_id": 1}])
    line.events.extend(line.events)
    assert line.events == [XEvent(metadata_id=1)] * 2


def test_sequence_protocol():
    values = TensorProto(int_val=[5, 6, 5]).int_val
    assert isinstance(values, MutableSequence)
    assert (values.index(6), values.count(5), list(reversed(values))) == (1, 2, [5, 6, 5])
    assert repr(values) == "[5, 6, 5]"
    assert copy.deepcopy(values) == pickle.loads(pickle.dumps(values)) == [5, 6, 5]
    with pytest.warns(FutureWarning, match="out of range"):
        assert values.pop(3) == 5
    with pytest.raises(AttributeError, match="use append"):
        values.add()


@pytest.mark.parametrize(
    ("name", "dtype", "values"),
    [
        ("float_val", "float32", [0.5, -2]),
        ("double_val", "float64", [0.1]),
        ("int_val", "int32", []),
        ("int64_val", "int64", [-(2**63)]),
        ("uint32_val", "uint32", [2**32 - 1]),
        ("uint64_val", "uint64", [2**64 - 1, 1]),
        ("bool_val", "bool", [True, False]),
        ("string_val", "object", [b"a\0"]),
    ],
)
def test_numpy_gets_the_exact_type(name, dtype, values):
    array = np.asarray(getattr(TensorProto(**{name: values}), name))
    assert (array.dtype, array.tolist()) == (dtype, values)


def test_mapping_protocol():
    ids = GraphDebugInfo(name_to_trace_id={"a": 1}).name_to_trace_id
    assert isinstance(ids, MutableMapping)
    ids.update({"b": 2}, c=3)
    assert (ids.setdefault("a", 7), ids.setdefault("d", 4)) == (1, 4)
    assert (ids.pop("b"), ids.pop("b", None), ids.get("b", default=8)) == (2, None, 8)
    assert ids == pickle.loads(pickle.dumps(ids)) == {"a": 1, "c": 3, "d": 4}
    assert sorted(ids.values()) == [1, 3, 4]


def test_maps_merge_by_copying():
    source, target = XPlane(stat_metadata={1: {"name": "a"}}), XPlane(stat_metadata={1: {"id": 1}})
    target.stat_metadata.MergeFrom(source.stat_metadata)
    target.stat_metadata.MergeFrom(target.stat_metadata)
    assert target == source
    source.stat_metadata.get_or_create(1).name = "b"
    assert target.stat_metadata[1].name == "a"


def test_views_of_an_unset_field_share_it():
    event = DebugEvent()
    first, second = event.execution.code_location, event.execution.code_location
    frames = second.stack_frame_ids
    assert event.WhichOneof("what") is None
    first.stack_frame_ids.append("a")
    assert frames == event.execution.code_location.stack_frame_ids == ["a"]
    assert event.WhichOneof("what") == "execution"


@pytest.mark.parametrize("method", ["MergeFrom", "CopyFrom"])
def test_views_of_an_unset_field_see_a_merge(method):
    event = DebugEvent()
    location = event.execution.code_location
    frames = location.stack_frame_ids
    getattr(event, method)(DebugEvent(execution={"code_location": {"stack_frame_ids": ["a"]}}))
    location.host_name = "h"
    assert frames == ["a"]
    assert event.execution.code_location.to_dict() == {"hostName": "h", "stackFrameIds": ["a"]}


def test_a_merge_reaches_an_unset_field_below_a_set_one():
    event = DebugEvent(execution={"op_type": "Add"})
    location = event.execution.code_location
    event.MergeFrom(DebugEvent(execution={"code_location": {"host_name": "h"}}))
    assert location.host_name == "h"


def test_a_deep_copy_of_a_repeated_field_is_one_too():
    wire = XLine(events=[{"stats": [{"str_value": "kept"}]}]).SerializeToString()
    for line in XLine.FromString(wire), XLine.FromString(wire).freeze():
        events = copy.deepcopy(line.events)
        events.add(metadata_id=2)
        events[0].metadata_id = 1
        assert [event.metadata_id for event in events] == [1, 2]
        assert events[0].stats[0].str_value == "kept"
        assert line.SerializeToString() == wire
