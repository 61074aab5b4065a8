"""Protobuf written by hand, for messages that no client would make and where none is installed."""

import io
import struct


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """An int is a varint, a float a double, and text or bytes have their length before them."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def packed(number, values):
    return field(number, b"".join(map(varint, values)))


def infer_input(name, datatype, shape, *contents):
    """The field of a ModelInferRequest."""
    typed = b"".join(field(5, each) for each in contents)
    return field(5, field(1, name) + field(2, datatype) + packed(3, shape) + typed)


def infer_parameter(key, value):
    kind = {bool: 1, int: 2, str: 3, float: 4}[type(value)]
    return field(4, field(1, key) + field(2, field(kind, value)))


def read_varint(stream):
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte & 127 | read_varint(stream) << 7


def values_of(message, number):
    """Of a message whose fields all have a length."""
    stream, found = io.BytesIO(message), []
    while stream.tell() < len(message):
        tag, value = read_varint(stream), stream.read(read_varint(stream))
        found += [value] * (tag >> 3 == number)
    return found
