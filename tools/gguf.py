"""Writes GGUF files, version 3."""

import struct
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Value = int | str | list[int] | list[str]
# A tensor's type, and its bytes.
Encoded = tuple[int, bytes]

F32, F16, Q8_0 = 0, 1, 8
UINT32, INT32, STRING, ARRAY = 4, 5, 8, 9
ALIGNMENT = 32
Q8_BLOCK = 32


def as_f32(values: Floats) -> Encoded:
    return F32, values.tobytes()


def as_f16(values: Floats) -> Encoded:
    return F16, values.astype(np.float16).tobytes()


def as_q8(values: Floats) -> Encoded:
    """Halves round away from zero, as in ggml."""
    blocks = values.reshape(-1, Q8_BLOCK)
    scale = np.abs(blocks).max(1, keepdims=True) / 127
    scaled = blocks * (1 / scale)
    quants = (np.sign(scaled) * np.floor(np.abs(scaled).astype(np.float64) + 0.5)).astype(np.int8)
    return Q8_0, np.hstack([scale.astype(np.float16).view(np.uint8), quants.view(np.uint8)]).tobytes()


def pack_text(text: str) -> bytes:
    return struct.pack("<Q", len(text.encode())) + text.encode()


def pack_value(value: Value) -> bytes:
    if isinstance(value, int):
        return struct.pack("<II", UINT32, value)
    if isinstance(value, str):
        return struct.pack("<I", STRING) + pack_text(value)
    items = (pack_text(item) if isinstance(item, str) else struct.pack("<i", item) for item in value)
    return struct.pack("<IIQ", ARRAY, STRING if isinstance(value[0], str) else INT32, len(value)) + b"".join(items)


def padded(content: bytes) -> bytes:
    return content + bytes(-len(content) % ALIGNMENT)


def write(
    path: Path, keys: Mapping[str, Value], tensors: Mapping[str, Floats], encode: Callable[[str, Floats], Encoded]
) -> None:
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys))
    header += b"".join(pack_text(key) + pack_value(value) for key, value in keys.items())
    data, offset = [], 0
    for name, values in tensors.items():
        kind, content = encode(name, values)
        header += pack_text(name) + struct.pack(f"<I{values.ndim}QIQ", values.ndim, *values.shape[::-1], kind, offset)
        data.append(padded(content))
        offset += len(data[-1])
    with path.open("wb") as file:
        file.writelines([padded(header), *data])
