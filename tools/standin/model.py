"""The stand-ins' shapes, vocabulary and weights. Needs only numpy."""

import json
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tools.gguf import Floats

HERE = Path(__file__).parent
# Seven stacked frames of 80 mel bins.
STACKED, INPUTS = 7, 560
TAPS = 11
# SenseVoiceSmall's vocabulary: its pieces, and their length in UTF-8.
VOCABULARY_SIZE, VOCABULARY_BYTES = 25_055, 151_619
# Gains of the residual stream and the FFN's hidden values. USUAL gives the range of the real model's middle layers,
# and HOT overflows f16 in both.
USUAL, HOT = (32, 4), (4096, 16384)


class Shape(NamedTuple):
    width: int
    heads: int
    hidden: int
    blocks: int
    tp_blocks: int

    @property
    def layers(self) -> list[str]:
        """The prefix of each layer's tensors."""
        encoders = [f"encoder.encoders.{index}." for index in range(self.blocks - 1)]
        return ["encoder.encoders0.0.", *encoders, *(f"encoder.tp_encoders.{i}." for i in range(self.tp_blocks))]


SHAPES = {"full": Shape(512, 4, 2048, 50, 20), "tiny": Shape(128, 2, 384, 4, 2)}


def cmvn() -> dict[str, Floats]:
    """The published model's `shift` and `scale`, for a stacked row."""
    vectors = json.loads((HERE / "cmvn.json").read_text("utf-8"))
    return {name: np.tile(np.array(values, np.float32), STACKED) for name, values in vectors.items()}


def vocabulary(path: Path | None = None) -> list[str]:
    """SenseVoiceSmall's pieces, from a JSON list.

    Without one, the pieces that were not trained get placeholders. These add up to the real pieces' length, so that a
    full stand-in still has the size of the published file.
    """
    if path:
        return list(json.loads(path.read_text("utf-8")))
    pieces = {int(row): piece for row, piece in json.loads((HERE / "pieces.json").read_text("utf-8")).items()}
    untrained = [row for row in range(VOCABULARY_SIZE) if row not in pieces]
    length, longer = divmod(VOCABULARY_BYTES - len("".join(pieces.values()).encode()), len(untrained))
    pieces |= {row: "#" + str(row).zfill(length - 1 + (index < longer)) for index, row in enumerate(untrained)}
    return [pieces[row] for row in range(VOCABULARY_SIZE)]


def seeded_weights(shape: Shape, pieces: int) -> dict[str, Floats]:
    """Each tensor is drawn from a generator seeded by its name, so every machine gets the same."""
    weights: dict[str, Floats] = {}

    def draw(name: str, sizes: tuple[int, ...], spread: float, mean: float = 0.0) -> None:
        values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(sizes)
        weights[name] = (mean + spread * values).astype(np.float32)

    def linear(name: str, outputs: int, inputs: int, gain: float) -> None:
        draw(name + ".weight", (outputs, inputs), gain / inputs**0.5)
        draw(name + ".bias", (outputs,), 0.02)

    def norm(name: str, size: int) -> None:
        draw(name + ".weight", (size,), 0.05, 1.0)
        draw(name + ".bias", (size,), 0.02)

    draw("embed.weight", (16, INPUTS), 1.0)
    for index, layer in enumerate(shape.layers):
        inputs = shape.width if index else INPUTS
        linear(layer + "self_attn.linear_out", shape.width, shape.width, 0.7)
        linear(layer + "self_attn.linear_q_k_v", 3 * shape.width, inputs, 1.0)
        if index:
            weights[layer + "self_attn.linear_q_k_v.weight"][2 * shape.width :] *= 0.08
        draw(layer + "self_attn.fsmn_block.weight", (TAPS, shape.width), 0.12)
        linear(layer + "feed_forward.w_1", shape.hidden, shape.width, 1.0)
        linear(layer + "feed_forward.w_2", shape.width, shape.hidden, 0.12)
        norm(layer + "norm1", inputs)
        norm(layer + "norm2", shape.width)
    norm("encoder.after_norm", shape.width)
    norm("encoder.tp_norm", shape.width)
    linear("ctc.ctc_lo", pieces, shape.width, 0.5)
    return weights


def trained_weights(size: str, pieces: list[str], hot: bool = False) -> tuple[dict[str, Floats], list[str]]:
    """The seeded weights with the trained parts laid over them, and those of `pieces` that this size has."""
    trained = dict(np.load(HERE / f"{size}.npz"))
    rows = trained.pop("rows")
    if size == "tiny":
        pieces, rows = [pieces[row] for row in rows], np.arange(len(rows))
    weights = seeded_weights(SHAPES[size], len(pieces))
    weights["ctc.ctc_lo.bias"] -= 4
    for name, values in trained.items():
        if name.startswith("ctc."):
            weights[name][rows] = values
        elif name.endswith(".up"):
            matrix = name.removesuffix(".up")
            update = values.astype(np.float64) @ trained[matrix + ".down"].astype(np.float64)
            weights[matrix] += update.astype(np.float32)
        elif not name.endswith(".down"):
            weights[name] = values.astype(np.float32)
    amplify(weights, SHAPES[size], *(HOT if hot else USUAL))
    return weights, pieces


def amplify(weights: dict[str, Floats], shape: Shape, residual: int, hidden: int) -> None:
    """Scales the residual stream and the FFN's hidden values. Later weights and norms cancel both, so the text stays."""
    for layer in shape.layers:
        for part in ("weight", "bias"):
            weights[f"{layer}self_attn.linear_q_k_v.{part}"][2 * shape.width :] *= residual
            weights[f"{layer}feed_forward.w_1.{part}"] *= hidden
        weights[layer + "self_attn.linear_out.bias"] *= residual
        weights[layer + "feed_forward.w_2.weight"] *= residual / hidden
        weights[layer + "feed_forward.w_2.bias"] *= residual
    weights["encoder.after_norm.weight"] *= residual
    weights["encoder.after_norm.bias"] *= residual
