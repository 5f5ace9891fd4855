"""Protobuf's wire format by hand, for encodings that no library writes."""

import struct


def varint(number, padding=0):
    """`padding` adds redundant bytes, as far as a varint has room."""
    number %= 2**64
    size = min(max(-(-number.bit_length() // 7), 1) + padding, 10)
    return bytes(number >> 7 * i & 0x7F | 0x80 * (i < size - 1) for i in range(size))


def integer(number, value, padding=0):
    return varint(number << 3) + varint(value, padding)


def double(number, value):
    return varint(number << 3 | 1) + struct.pack("<d", value)


def nested(number, *parts, padding=0):
    payload = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return varint(number << 3 | 2) + varint(len(payload), padding) + payload


def group(number, *parts):
    return varint(number << 3 | 3) + b"".join(parts) + varint(number << 3 | 4)
