"""The same random edits, valid or not, on our message and on the official one."""

import copy
import operator
import warnings

import numpy as np
import pytest
from google.protobuf import json_format
from google.protobuf.message import DecodeError as OfficialDecodeError
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from support.messages import CLASSES, contents, is_map, nested, scalars, twin, varint

import tfproto

ODD_VALUES = st.sampled_from(
    [
        *(None, True, 0, -1, 1.5, 2.0, 1e300, 10**400, "", "text", "SHAPE", "DT_HALF", "\ud800"),
        *(2**31, 2**32, 2**63, 2**64, -(2**31) - 1, -(2**63) - 1, b"text", b"\xff", [], {}),
        *(bytearray(b"a"), np.int64(3), np.float32(0.5), np.True_, np.array([1.0]), np.array(1)),
    ]
)
INDICES = st.integers(-4, 4)
# Other slices can corrupt the official class's memory. test_containers.py tries them on a list.
SLICES = st.builds(lambda start, size: slice(start, start + size), *[st.integers(0, 3)] * 2)
UNKNOWN = st.sampled_from([b"", varint(100 << 3) + b"\x07", nested(101, b"later")])


def plain(value):
    """Something to compare, from either side's result."""
    if hasattr(value, "SerializeToString"):
        return value.SerializeToString(deterministic=True)
    if hasattr(value, "keys"):
        return {key: plain(value[key]) for key in value}
    if isinstance(value, list | tuple) or hasattr(value, "append"):
        return [plain(item) for item in value]
    return repr(value)


def attempt(action, *arguments):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return action(*arguments), None
    except (tfproto.DecodeError, OfficialDecodeError):
        return None, "DecodeError"
    except UnicodeError:
        return None, "ValueError"  # The official classes raise either, by the method.
    except Exception as error:
        return None, type(error).__name__


class Twins:
    """One message or container from each side."""

    def __init__(self, ours, theirs, field=None):
        self.ours, self.theirs, self.field = ours, theirs, field

    @classmethod
    def build(cls, message_class, fields, unknown=b""):
        twins = cls(message_class(**fields), twin(message_class)(**fields))
        twins.do(lambda message: message.MergeFromString(unknown))
        return twins

    def do(self, action, *others):
        """Apply `action` to both sides, which must agree. Returns their results."""
        ours, our_error = attempt(action, self.ours, *(other.ours for other in others))
        theirs, their_error = attempt(action, self.theirs, *(other.theirs for other in others))
        assert our_error == their_error
        assert plain(ours) == plain(theirs)
        return Twins(ours, theirs)


CLASS_OF = {cls.DESCRIPTOR: cls for cls in CLASSES}


class Edits(RuleBasedStateMachine):
    """Views stay in `messages` and `containers`, so they are edited after their parents too."""

    def __init__(self, cls):
        super().__init__()
        self.cls = cls
        self.messages = []
        self.containers = []

    @initialize(data=st.data())
    def start(self, data):
        built = self.new_message(data, self.cls.DESCRIPTOR)
        self.messages.append(built.do(lambda one: one.FromString(one.SerializeToString())))

    def pick(self, data, items):
        return items[-1 - data.draw(st.integers(0, len(items) - 1))]

    def pick_field(self, data):
        target = self.pick(data, self.messages)
        return target, data.draw(st.sampled_from(target.ours.DESCRIPTOR.fields))

    def hold(self, twins):
        if isinstance(twins.ours, tfproto.Message):
            self.messages.append(twins)

    def new_message(self, data, descriptor):
        fields = data.draw(contents(descriptor, 2))
        return Twins.build(CLASS_OF[descriptor], fields, data.draw(UNKNOWN))

    def new_value(self, data, field):
        if field.message_type and data.draw(st.integers(0, 4)) < 4:
            return self.new_message(data, field.message_type)
        value = data.draw(ODD_VALUES if field.message_type else scalars(field) | ODD_VALUES)
        return Twins(value, value)

    @rule(data=st.data())
    def read(self, data):
        target, field = self.pick_field(data)
        result = target.do(operator.attrgetter(field.name))
        self.hold(result)
        if field.is_repeated:
            self.containers.append(Twins(result.ours, result.theirs, field))

    @rule(data=st.data())
    def assign(self, data):
        target, field = self.pick_field(data)
        value = data.draw(ODD_VALUES if field.message_type else scalars(field) | ODD_VALUES)
        target.do(lambda message: setattr(message, field.name, value))

    @rule(data=st.data())
    def construct(self, data):
        target, field = self.pick_field(data)
        value = data.draw(ODD_VALUES | st.lists(ODD_VALUES, min_size=1, max_size=1))
        # For a map, the official class reports whatever its own use of the value raised.
        if not is_map(field):
            target.do(lambda message: type(message)(**{field.name: value}))

    @rule(data=st.data(), method=st.sampled_from(["HasField", "ClearField", "WhichOneof"]))
    def by_name(self, data, method):
        target = self.pick(data, self.messages)
        descriptor = target.ours.DESCRIPTOR
        names = [*descriptor.fields_by_name, *descriptor.oneofs_by_name, "absent"]
        name = data.draw(st.sampled_from(names))
        target.do(operator.methodcaller(method, name))
        target.do(lambda message: name in message)

    @rule(
        data=st.data(),
        method=st.sampled_from(["Clear", "SetInParent", "DiscardUnknownFields", "ByteSize"]),
    )
    def call(self, data, method):
        self.pick(data, self.messages).do(operator.methodcaller(method))

    @rule(data=st.data(), how=st.integers(0, 4))
    def combine(self, data, how):
        target = self.pick(data, self.messages)
        source = self.new_message(data, target.ours.DESCRIPTOR)
        self.forget_unset_views()
        wire = source.theirs.SerializeToString()
        actions = [
            lambda message, other: message.MergeFrom(other),
            lambda message, other: message.CopyFrom(other),
            lambda message, _: message.MergeFromString(wire),
            lambda message, _: message.ParseFromString(wire),
            lambda message, _: message.MergeFrom(message),
        ]
        target.do(actions[how], source)
        target.do(operator.eq, source)

    def forget_unset_views(self):
        """The official binding loses track of a held view of a field that is two levels down and
        unset when a merge fills it, and tells never-set containers from emptied ones."""
        self.messages[1:] = [held for held in self.messages[1:] if held.ours.ByteSize()]
        self.containers = [held for held in self.containers if len(held.ours)]

    @rule(data=st.data())
    def describe(self, data):
        target = self.pick(data, self.messages)
        target.do(str)
        target.do(copy.deepcopy)
        target.do(lambda message: [(field.name, value) for field, value in message.ListFields()])
        assert repr(sort_keys(target.ours.to_dict())) == repr(
            sort_keys(json_format.MessageToDict(target.theirs))
        )

    @rule(data=st.data())
    def edit_containers(self, data):
        if not self.containers:
            self.read(data)
        for _ in range(3 if self.containers else 0):
            target = self.pick(data, self.containers)
            (self.edit_map if is_map(target.field) else self.edit_repeated)(data, target)

    def edit_repeated(self, data, target):
        field = target.field
        value = self.new_value(data, field)
        index, span = data.draw(INDICES), data.draw(SLICES)
        actions = [
            lambda items, item: items.append(item),
            lambda items, item: items.extend([item, item]),
            lambda items, item: items.insert(index, item),
            lambda items, _: items[index],
            lambda items, _: items[span],
            lambda items, _: items.pop(index),
            lambda items, _: operator.delitem(items, index),
            lambda items, _: operator.delitem(items, span),
            lambda items, _: items.reverse(),
            lambda items, _: items.clear(),
            lambda items, _: items.sort(key=plain, reverse=index < 0),
        ]
        if field.message_type:
            fields = data.draw(contents(field.message_type, 1))
            actions += [lambda items, _: items.add(**fields), lambda items, _: items.add(absent=1)]
        else:
            # A bad value in a slice corrupts the official class.
            valid = data.draw(st.lists(scalars(field), max_size=3))
            actions += [
                lambda items, item: operator.setitem(items, index, item),
                lambda items, _: operator.setitem(items, span, valid),
            ]
        if not isinstance(value.ours, np.ndarray | np.generic):
            actions += [lambda items, item: items.remove(item), operator.contains]
        self.hold(target.do(data.draw(st.sampled_from(actions)), value))

    def edit_map(self, data, target):
        key_field, value_field = target.field.message_type.fields
        key = data.draw(
            st.sampled_from([*sorted(target.ours), 1]) | scalars(key_field) | ODD_VALUES
        )
        actions = [
            lambda entries, _: entries[key],
            lambda entries, _: entries.get(key),
            lambda entries, _: len(entries) and key in entries,
            lambda entries, value: operator.setitem(entries, key, value),
            lambda entries, _: operator.delitem(entries, key),
            lambda entries, _: entries.clear(),
            lambda entries, _: dict(entries.items()),
        ]
        self.hold(target.do(data.draw(st.sampled_from(actions)), self.new_value(data, value_field)))

    @invariant()
    def all_views_agree(self):
        for held in self.messages + self.containers:
            assert plain(held.ours) == plain(held.theirs)


def sort_keys(value):
    if isinstance(value, dict):
        return {key: sort_keys(value[key]) for key in sorted(value)}
    return [sort_keys(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__qualname__)
def test_random_edits(cls):
    run_state_machine_as_test(
        lambda: Edits(cls),
        settings=settings(
            max_examples=12,
            stateful_step_count=25,
        ),
    )


def describe_field(field):
    links = (field.message_type, field.enum_type, field.containing_oneof, field.containing_type)
    facts = ("full_name", "number", "index", "type", "is_repeated", "has_presence", "json_name")
    return (
        [getattr(field, fact) for fact in facts],
        [link and link.full_name for link in links],
        repr(field.default_value),
    )


@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__qualname__)
def test_descriptors_and_constants(cls):
    ours, theirs = cls.DESCRIPTOR, twin(cls).DESCRIPTOR
    assert [*map(describe_field, ours.fields)] == [*map(describe_field, theirs.fields)]
    assert [[field.name for field in oneof.fields] for oneof in ours.oneofs] == [
        [field.name for field in oneof.fields] for oneof in theirs.oneofs
    ]
    for field in theirs.fields:
        assert getattr(cls, f"{field.name.upper()}_FIELD_NUMBER") == field.number


@pytest.mark.parametrize("cls", [tfproto.TensorProto, tfproto.XStat, tfproto.DebuggedDevice])
def test_every_odd_value_in_every_kind_of_field(cls):
    for field in cls.DESCRIPTOR.fields:
        for value in ODD_VALUES.elements:
            twins = Twins.build(cls, {})
            if field.is_repeated:
                twins.do(lambda m, name=field.name, v=value: getattr(m, name).append(v))
            else:
                twins.do(lambda m, name=field.name, v=value: setattr(m, name, v))
            twins.do(lambda m, name=field.name, v=value: type(m)(**{name: v}))
            twins.do(copy.copy)
