"""Every public message class beside its official twin, and random content for them."""

import functools
import operator

from hypothesis import strategies as st

import tfproto
from tfproto import types_pb2

from . import official


def _with_nested(cls):
    yield cls
    for nested in cls.DESCRIPTOR.nested_types:
        if not nested.GetOptions().map_entry:
            yield from _with_nested(getattr(cls, nested.name))


CLASSES = [
    cls
    for top in (types_pb2.SerializedDType, *(getattr(tfproto, name) for name in tfproto.__all__))
    if isinstance(top, type) and top.__base__ is tfproto.Message
    for cls in _with_nested(top)
]


def twin(cls):
    return operator.attrgetter(cls.__qualname__)(official)


def is_map(field):
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _integers(low, high):
    return st.integers(0, 3) | st.integers(low, high) | st.sampled_from([low, high])


@functools.cache
def scalars(field):
    """Valid values for a field of ours that holds no message."""
    return {
        field.TYPE_DOUBLE: st.floats(),
        field.TYPE_FLOAT: st.floats(width=32),
        field.TYPE_INT64: _integers(-(2**63), 2**63 - 1),
        field.TYPE_UINT64: _integers(0, 2**64 - 1),
        field.TYPE_FIXED64: _integers(0, 2**64 - 1),
        field.TYPE_INT32: _integers(-(2**31), 2**31 - 1),
        field.TYPE_UINT32: _integers(0, 2**32 - 1),
        field.TYPE_BOOL: st.booleans(),
        field.TYPE_STRING: st.text(max_size=4),
        field.TYPE_BYTES: st.binary(max_size=4),
        field.TYPE_ENUM: st.integers(-1, 9) | st.just(77),
    }[field.type]


def _field_values(field, depth):
    if is_map(field):
        key, value = field.message_type.fields
        return st.dictionaries(scalars(key), _field_values(value, depth), max_size=2)
    one = contents(field.message_type, depth - 1) if field.message_type else scalars(field)
    return st.lists(one, max_size=3) if field.is_repeated else one


@functools.cache
def contents(descriptor, depth=3):
    """Keyword arguments for a constructor."""
    fields = [field for field in descriptor.fields if depth > 0 or not field.message_type]
    if not fields:
        return st.builds(dict)
    pairs = [st.tuples(st.just(field.name), _field_values(field, depth)) for field in fields]
    return st.lists(st.one_of(pairs), max_size=4).map(dict)


def varint(value):
    value &= 2**64 - 1
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def nested(number, payload):
    """A length-delimited field."""
    return varint(number << 3 | 2) + varint(len(payload)) + payload
