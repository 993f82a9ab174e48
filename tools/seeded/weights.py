"""Random weights that are the same on every machine, and their safetensors files. Needs only numpy."""

import json
import math
import struct
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.seeded import write_json

# A random byte picks one of these, which is many times quicker than drawing from a normal distribution.
QUANTILES = np.array([NormalDist().inv_cdf((level + 0.5) / 256) for level in range(256)])
# Torch's name for each type, and safetensors'.
TYPES = {"float16": "F16", "bfloat16": "BF16", "float32": "F32"}


def stored_as(values: NDArray[np.float32], dtype: str) -> NDArray[Any]:
    return (values.view(np.uint32) >> 16).astype(np.uint16) if dtype == "bfloat16" else values.astype(dtype)


@dataclass
class Weights:
    """Each value is exact in all of TYPES, so one set of expected results holds for them all.

    Gains and biases vary widely, so that a misplaced norm or a missing bias changes the result.
    """

    dtype: str = "float32"
    tensors: dict[str, NDArray[Any]] = field(default_factory=dict)

    def draw(self, name: str, shape: tuple[int, ...], spread: float, mean: float = 0.0) -> None:
        levels = (mean + spread * QUANTILES).astype(np.float16).astype(np.float32)
        levels = (levels.view(np.uint32) & 0xFFFF0000).view(np.float32)
        choices = np.frombuffer(np.random.RandomState(zlib.crc32(name.encode())).bytes(math.prod(shape)), np.uint8)
        self.tensors[name] = stored_as(levels, self.dtype).take(choices).reshape(shape)

    def linear(self, name: str, *shape: int, gain: float = 1.0, bias: bool = True) -> None:
        """Also a convolution. The shape starts with the outputs, and the gain scales the bias too."""
        self.draw(f"{name}.weight", shape, gain / math.sqrt(math.prod(shape[1:])))
        if bias:
            self.draw(f"{name}.bias", shape[:1], 0.3 * gain)

    def norm(self, name: str, width: int) -> None:
        self.draw(f"{name}.weight", (width,), 0.25, 1.0)
        self.draw(f"{name}.bias", (width,), 0.25)

    def attention(self, name: str, width: int, key_bias: bool = True) -> None:
        """With a larger gain for queries, so that each attends to a few rows and the rows stay distinct."""
        self.linear(f"{name}.q_proj", width, width, gain=3.0)
        self.linear(f"{name}.k_proj", width, width, bias=key_bias)
        self.linear(f"{name}.v_proj", width, width)
        self.linear(f"{name}.out_proj", width, width, gain=0.6)

    def save(self, folder: Path, shards: int = 1) -> None:
        """Under the names that transformers gives its files."""
        if shards == 1:
            self.write_file(folder / "model.safetensors", list(self.tensors))
            return
        files = [f"model-{number:05}-of-{shards:05}.safetensors" for number in range(1, shards + 1)]
        places = {name: files[index * shards // len(self.tensors)] for index, name in enumerate(self.tensors)}
        for file in files:
            self.write_file(folder / file, [name for name, place in places.items() if place == file])
        total = sum(values.nbytes for values in self.tensors.values())
        write_json(folder / "model.safetensors.index.json", {"metadata": {"total_size": total}, "weight_map": places})

    def write_file(self, path: Path, names: Iterable[str]) -> None:
        """The safetensors package cannot write bfloat16 from numpy."""
        chosen = {name: self.tensors[name] for name in names}
        entries: dict[str, object] = {"__metadata__": {"format": "pt"}}
        end = 0
        for name, values in chosen.items():
            start, end = end, end + values.nbytes
            entries[name] = {"dtype": TYPES[self.dtype], "shape": values.shape, "data_offsets": [start, end]}
        header = json.dumps(entries, separators=(",", ":")).encode()
        header += b" " * (-len(header) % 8)
        with path.open("wb") as file:
            file.write(struct.pack("<Q", len(header)) + header)
            file.writelines(values.data for values in chosen.values())
