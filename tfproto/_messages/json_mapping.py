"""Protobuf's JSON mapping, on dicts."""

from __future__ import annotations

import base64
import math
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._errors import DecodeError
from .._native import Message
from .descriptors import FieldDescriptor as Field

# A JSON number cannot hold these exactly, so they are written as strings.
_WIDE_INTEGERS = {Field.TYPE_INT64, Field.TYPE_UINT64, Field.TYPE_FIXED64}
_REALS = {Field.TYPE_FLOAT, Field.TYPE_DOUBLE}
_NAMED_REALS = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_FLOAT32 = struct.Struct("<f")
_FROM_URL_SAFE = str.maketrans("-_", "+/")


def _write_real(value: float, is_float32: bool) -> float | str:
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    if is_float32:
        for digits in range(6, 10):
            short = float(f"{value:.{digits}g}")
            if _FLOAT32.pack(short) == _FLOAT32.pack(value):
                return short
    return value


class Writer(NamedTuple):
    with_defaults: bool
    proto_names: bool
    enum_numbers: bool

    def message(self, message: Message) -> dict[str, Any]:
        values = dict(message.ListFields())
        if self.with_defaults:
            for field in message.DESCRIPTOR.fields:
                if not field.has_presence:
                    values.setdefault(field, getattr(message, field.name))
        return {
            field.name if self.proto_names else field.json_name: self._field(field, value)
            for field, value in values.items()
        }

    def _field(self, field: Field, value: Any) -> Any:
        if not field.is_repeated:
            return self._value(field, value)
        if entry := field._entry_fields:
            return {str(key): self._value(entry[1], item) for key, item in value.items()}
        return [self._value(field, item) for item in value]

    def _value(self, field: Field, value: Any) -> Any:
        if field.type in _WIDE_INTEGERS:
            return str(value)
        if field.message_type:
            return self.message(value)
        if field.type in _REALS:
            return _write_real(value, field.type == Field.TYPE_FLOAT)
        if field.type == Field.TYPE_BYTES:
            return base64.b64encode(value).decode()
        if isinstance(value, bytes):  # A proto2 string that is not UTF-8.
            return value.decode(errors="backslashreplace")
        if field.enum_type and not self.enum_numbers and value in field.enum_type.values_by_number:
            return field.enum_type.values_by_number[value].name
        return value


def _expect(value: Any, kind: Any, description: str) -> Any:
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        raise TypeError(f"expected {description}, not {type(value).__name__}")
    return value


def _read_integer(value: Any) -> int:
    if isinstance(_expect(value, int | float | str, "an integer"), int):
        return int(value)
    from decimal import Decimal, InvalidOperation

    # Not through float, which would round "9007199254740993.0".
    try:
        number = Decimal(value)
        if number.adjusted() < 20 and number == number.to_integral_value():
            return int(number)
    except InvalidOperation:
        pass
    raise ValueError(f"{value!r} is not an integer of at most 64 bits")


def _read_real(value: Any, is_float32: bool) -> float:
    if _expect(value, int | float | str, "a number") in _NAMED_REALS:
        return _NAMED_REALS[value]
    real = float(value)
    if not math.isfinite(real):
        raise ValueError(f'{value!r} is not finite: write "NaN", "Infinity" or "-Infinity"')
    if is_float32:
        _FLOAT32.pack(real)  # Raises OverflowError if it would become infinite.
    return real


def _read_scalar(field: Field, value: Any) -> Any:
    if field.type in _REALS:
        return _read_real(value, field.type == Field.TYPE_FLOAT)
    if field.type == Field.TYPE_BOOL:
        return _expect(value, bool, "a bool")
    if field.type == Field.TYPE_STRING:
        return _expect(value, str, "a string")
    if field.type == Field.TYPE_BYTES:
        text = _expect(value, str, "base64 text").translate(_FROM_URL_SAFE)
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    if field.enum_type and isinstance(value, str) and value.isidentifier():
        return value
    return _read_integer(value)


class Reader(NamedTuple):
    ignore_unknown: bool

    def fill(self, message: Message, data: Any, path: str) -> None:
        """Set fields of `message`. `path` leads to it, for errors."""
        descriptor = message.DESCRIPTOR
        here = path
        try:
            for name, value in _expect(data, Mapping, "a dict").items():
                here = f"{path}.{name}"
                field = descriptor.fields_by_camelcase_name.get(name)
                field = field or descriptor.fields_by_name.get(name)
                if field is None and not self.ignore_unknown:
                    raise ValueError(f"{descriptor.name} has no such field")
                if field and value is not None and not self._is_skipped(field, value):
                    self._set(message, field, value, here)
        except DecodeError:
            raise
        except (TypeError, ValueError, OverflowError) as error:
            raise DecodeError(f"{here}: {error}") from None

    def _is_skipped(self, field: Field, value: Any) -> bool:
        if not (self.ignore_unknown and field.enum_type and isinstance(value, str)):
            return False
        return value.isidentifier() and value not in field.enum_type.values_by_name

    def _set(self, message: Message, field: Field, value: Any, path: str) -> None:
        if field.containing_oneof and (rival := message.WhichOneof(field.containing_oneof.name)):
            raise ValueError(f"it shares a oneof with {rival}, which is set too")
        target = getattr(message, field.name)
        if entry := field._entry_fields:
            for text, item in _expect(value, Mapping, "a dict").items():
                key = _read_scalar(entry[0], text)
                if entry[1].message_type:
                    self.fill(target[key], item, f"{path}[{text}]")
                else:
                    target[key] = _read_scalar(entry[1], item)
        elif field.is_repeated:
            for index, item in enumerate(_expect(value, list | tuple, "a list")):
                if field.message_type:
                    self.fill(target.add(), item, f"{path}[{index}]")
                else:
                    target.append(_read_scalar(field, item))
        elif field.message_type:
            target.SetInParent()
            self.fill(target, value, path)
        else:
            setattr(message, field.name, _read_scalar(field, value))
