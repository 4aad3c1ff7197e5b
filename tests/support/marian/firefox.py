"""Writes and reads Firefox's int8 layout. Mozilla's own engine is the judge of what it writes."""

import io
import math
import struct

import numpy as np

ALIGNMENT = 256
FLOAT32, BYTES, INT8 = 0x0404, 0x0101, 0x4101
ACTIVATION_MULTIPLIER = np.float32([[127 / 8]])


def _items(weights):
    for name, values in weights.items():
        if name.startswith("special:"):
            yield name, BYTES, values.shape, values.tobytes()
        elif len(values) == 1:
            yield name, FLOAT32, values.shape, values.tobytes()
        else:
            multiplier = np.float32(127 / np.abs(values).max())
            levels = np.rint((values if "Wemb" in name else values.T) * multiplier).astype(np.int8)
            yield name, INT8, values.shape, levels.tobytes() + multiplier.tobytes()
            owner = "none" if name == "Wemb" else name
            yield f"{owner}_QuantMultA", FLOAT32, (1, 1), ACTIVATION_MULTIPLIER.tobytes()


def encode(items):
    """From each item's name, type, shape and data."""
    names, kinds, shapes, datas = zip(*items, strict=True)
    names = [name.encode() + b"\0" for name in names]
    datas = [data + bytes(-len(data) % ALIGNMENT) for data in datas]
    head = struct.pack("<2Q", 1, len(names))
    for name, kind, shape, data in zip(names, kinds, shapes, datas, strict=True):
        head += struct.pack("<4Q", len(name), kind, len(shape), len(data))
    head += b"".join(names) + b"".join(np.int32(shape).tobytes() for shape in shapes)
    padding = -(len(head) + 8) % ALIGNMENT
    return head + struct.pack("<Q", padding) + bytes(padding) + b"".join(datas)


def quantize(npz, path):
    path.write_bytes(encode(_items(np.load(npz))))


def _decode(content):
    """Yields each item's name, type, shape and data."""
    stream = io.BytesIO(content)
    _, count = struct.unpack("<2Q", stream.read(16))
    headers = list(struct.iter_unpack("<4Q", stream.read(32 * count)))
    names = [stream.read(name_size)[:-1].decode() for name_size, _, _, _ in headers]
    shapes = [np.frombuffer(stream.read(4 * rank), np.int32) for _, _, rank, _ in headers]
    (padding,) = struct.unpack("<Q", stream.read(8))
    stream.read(padding)
    for name, shape, (_, kind, _, size) in zip(names, shapes, headers, strict=True):
        yield name, kind, tuple(shape), stream.read(size)


def dequantize(path, npz):
    """Writes the same weights in float32, for Marian itself, which cannot read this layout."""
    weights = {}
    for name, kind, shape, data in _decode(path.read_bytes()):
        count = math.prod(shape)
        if name.endswith("_QuantMultA"):
            continue
        if kind == INT8:
            (multiplier,) = np.frombuffer(data, np.float32, 1, offset=count)
            values = np.frombuffer(data, np.int8, count) / multiplier
            weights[name] = (
                values.reshape(shape) if "Wemb" in name else values.reshape(shape[::-1]).T
            )
        else:
            number_type = np.float32 if kind == FLOAT32 else np.int8
            weights[name] = np.frombuffer(data, number_type, count).reshape(shape)
    # Marian ignores the order that an .npz declares.
    np.savez(npz, **{name: np.ascontiguousarray(values) for name, values in weights.items()})
