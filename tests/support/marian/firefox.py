"""Writes Firefox's int8 layout. Mozilla's own engine is the judge of what it writes."""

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
