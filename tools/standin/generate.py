"""Writes stand-ins for SenseVoiceSmall in the layout of the published GGUF files. Needs only numpy."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from tools import gguf
from tools.standin.model import INPUTS, SHAPES, TAPS, Shape, cmvn, trained_weights, vocabulary


def encode(kind: str, name: str, values: gguf.Floats) -> gguf.Encoded:
    """Each tensor gets the type that it has in the published file of this kind."""
    matrix = values.ndim == 2 and "fsmn_block" not in name
    if kind == "f16" and matrix:
        return gguf.as_f16(values)
    if kind == "q8" and matrix and name != "embed.weight" and values.shape[1] % gguf.Q8_BLOCK == 0:
        return gguf.as_q8(values)
    return gguf.as_f32(values)


def keys(shape: Shape, pieces: list[str]) -> dict[str, gguf.Value]:
    return {
        "general.architecture": "sensevoice-small",
        "sv.input_size": INPUTS,
        "sv.output_size": shape.width,
        "sv.attention_heads": shape.heads,
        "sv.num_blocks": shape.blocks,
        "sv.tp_blocks": shape.tp_blocks,
        "sv.kernel_size": TAPS,
        "sv.vocab_size": len(pieces),
        "sv.blank_id": 0,
        "sv.query_tokens": [0, 1, 2, 14],
        "sv.vocab": pieces,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", choices=SHAPES, default="full")
    parser.add_argument("--types", nargs="+", choices=["q8", "f16", "f32"], default=["q8"])
    parser.add_argument("--hot", action="store_true", help="the same text, with activations beyond the range of f16")
    parser.add_argument("--vocab", type=Path, help="SenseVoiceSmall's pieces as a JSON list, in place of placeholders")
    args = parser.parse_args()
    weights, pieces = trained_weights(args.size, vocabulary(args.vocab), args.hot)
    # The published files' CMVN pair is broken in this way: the shift is one zero, and the scale holds the shift.
    tensors = {"cmvn.shift": np.zeros(1, np.float32), "cmvn.scale": cmvn()["shift"], **weights}
    args.folder.mkdir(parents=True, exist_ok=True)
    for kind in args.types:
        path = args.folder / f"standin-{args.size}{'-hot' * args.hot}-{kind}.gguf"
        gguf.write(path, keys(SHAPES[args.size], pieces), tensors, partial(encode, kind))
        print(path)


if __name__ == "__main__":
    main()
