"""Writes a seeded Parakeet. Needs only numpy. The tiny one has every bias, which the published one lacks."""

import argparse
import string
from pathlib import Path
from typing import NamedTuple

from tools.seeded import write_json
from tools.seeded.weights import Weights

CONTROL = ["<unk>", "<|nospeech|>", "<pad>", "<|predict_lang|>"]
LETTERS = [*string.ascii_lowercase, *"бвгджзлпфш", *"βγδλ"]
PIECES = [*CONTROL, *LETTERS, *(f"▁{letter}" for letter in LETTERS), ".", ",", "▁"]
DURATIONS, TAPS = [0, 1, 2, 3, 4], 9


class Size(NamedTuple):
    bins: int
    channels: int
    width: int
    heads: int
    hidden: int
    layers: int
    predictor: int
    blank: int
    has_biases: bool


SIZES = {
    "tiny": Size(24, 32, 64, 2, 96, 2, 32, len(PIECES), has_biases=True),
    "full": Size(128, 256, 1024, 8, 4096, 24, 640, 8192, has_biases=False),
}


def encoder_layer(weights: Weights, name: str, size: Size) -> None:
    width, bias = size.width, size.has_biases
    for part in ["feed_forward1", "feed_forward2"]:
        weights.linear(f"{name}.{part}.linear1", size.hidden, width, bias=bias)
        weights.linear(f"{name}.{part}.linear2", width, size.hidden, bias=bias)
    for part in ["feed_forward1", "self_att", "conv", "feed_forward2", "out"]:
        weights.norm(f"{name}.norm_{part}", width)
    for part, gain in [("q", 2.0), ("k", 1.0), ("v", 1.0), ("o", 0.6)]:
        weights.linear(f"{name}.self_attn.{part}_proj", width, width, gain=gain, bias=bias)
    weights.linear(f"{name}.self_attn.relative_k_proj", width, width, bias=False)
    for part in ["u", "v"]:
        weights.draw(f"{name}.self_attn.bias_{part}", (size.heads, width // size.heads), 1.0)
    weights.linear(f"{name}.conv.pointwise_conv1", 2 * width, width, 1, bias=bias)
    weights.linear(f"{name}.conv.depthwise_conv", width, 1, TAPS, bias=bias)
    weights.norm(f"{name}.conv.norm", width)
    weights.draw(f"{name}.conv.norm.running_mean", (width,), 0.3)
    weights.draw(f"{name}.conv.norm.running_var", (width,), 0.15, 0.6)
    weights.linear(f"{name}.conv.pointwise_conv2", width, width, 1, bias=bias)


def seeded_weights(size: Size) -> Weights:
    weights, channels, predictor = Weights("float16"), size.channels, size.predictor
    for index in [0, 2, 5]:
        weights.linear(f"encoder.subsampling.layers.{index}", channels, 1, 3, 3)
    for index in [3, 6]:
        weights.linear(f"encoder.subsampling.layers.{index}", channels, channels, 1, 1, gain=1.5)
    weights.linear("encoder.subsampling.linear", size.width, channels * size.bins // 8, gain=0.3)
    for index in range(size.layers):
        encoder_layer(weights, f"encoder.layers.{index}", size)
    weights.linear("encoder_projector", predictor, size.width)
    weights.draw("decoder.embedding.weight", (size.blank + 1, predictor), 1.0)
    for part in ["ih_l0", "hh_l0", "ih_l1", "hh_l1"]:
        weights.draw(f"decoder.lstm.weight_{part}", (4 * predictor, predictor), 0.5)
        weights.draw(f"decoder.lstm.bias_{part}", (4 * predictor,), 0.3)
    weights.linear("decoder.decoder_projector", predictor, predictor, gain=4.0)
    weights.linear("joint.head", size.blank + 1 + len(DURATIONS), predictor, gain=2.0)
    biases = weights.tensors["joint.head.bias"]
    biases[: len(CONTROL)] = -32.0
    if size == SIZES["tiny"]:
        biases[size.blank] = 7.0
    else:
        # A token for every second row is about the pace of speech, and leaves no gaps to be decoded again.
        biases[size.blank], biases[size.blank + 1 + DURATIONS.index(2)] = -32.0, 32.0
    return weights


def write_model(folder: Path, size: Size) -> None:
    encoder = {
        "model_type": "parakeet_encoder",
        "hidden_size": size.width,
        "intermediate_size": size.hidden,
        "num_hidden_layers": size.layers,
        "num_attention_heads": size.heads,
        "num_key_value_heads": size.heads,
        "num_mel_bins": size.bins,
        "conv_kernel_size": TAPS,
        "subsampling_conv_channels": size.channels,
        "subsampling_conv_kernel_size": 3,
        "subsampling_conv_stride": 2,
        "subsampling_factor": 8,
        "hidden_act": "silu",
        "attention_bias": size.has_biases,
        "convolution_bias": size.has_biases,
        "scale_input": size.has_biases,
    }
    config = {
        "model_type": "parakeet_tdt",
        "architectures": ["ParakeetForTDT"],
        "encoder_config": encoder,
        "vocab_size": size.blank + 1,
        "blank_token_id": size.blank,
        "pad_token_id": 2,
        "decoder_hidden_size": size.predictor,
        "num_decoder_layers": 2,
        "durations": DURATIONS,
        "max_symbols_per_step": 10,
        "hidden_act": "relu",
    }
    pieces = [*PIECES, *(f"▁w{index}" for index in range(len(PIECES), size.blank))]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = {"model": {"vocab": vocabulary}, "added_tokens": [{"id": size.blank, "content": "<blank>"}]}
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "config.json", config)
    write_json(folder / "processor_config.json", {"feature_extractor": {"feature_size": size.bins}})
    write_json(folder / "tokenizer.json", tokenizer)
    seeded_weights(size).save(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", choices=SIZES, default="tiny", help="full has the published shapes, for timing")
    args = parser.parse_args()
    write_model(args.folder, SIZES[args.size])


if __name__ == "__main__":
    main()
