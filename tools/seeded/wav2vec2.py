"""Writes a seeded wav2vec2 in each of its two layouts, and the logits that transformers computes with them."""

import string
from pathlib import Path

import soundfile
import torch
from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2ForCTC

from tools.seeded import CLIP, FOLDER, write_json
from tools.seeded.weights import Weights

TOKENS = ["<pad>", "<s>", "</s>", "<unk>", "|", "'", *string.ascii_uppercase]
CHANNELS, KERNELS, STRIDES = [32] * 7, [10, 3, 3, 3, 3, 2, 2], [5, 2, 2, 2, 2, 2, 2]
WIDTH, HEADS, HIDDEN, LAYERS = 64, 2, 96, 2
POSITION_TAPS, POSITION_GROUPS = 16, 2
SAMPLES = slice(8_000, 24_000)


def seeded_weights(stable: bool) -> Weights:
    weights = Weights("float16")
    for index, (channels, inputs, kernel) in enumerate(zip(CHANNELS, [1, *CHANNELS], KERNELS, strict=False)):
        name = f"wav2vec2.feature_extractor.conv_layers.{index}"
        weights.linear(f"{name}.conv", channels, inputs, kernel, gain=1.6, bias=stable)
        if stable or index == 0:
            weights.norm(f"{name}.layer_norm", channels)
    weights.norm("wav2vec2.feature_projection.layer_norm", CHANNELS[-1])
    weights.linear("wav2vec2.feature_projection.projection", WIDTH, CHANNELS[-1])

    # One layout has the older names for a weight-normalised convolution, and the other has the newer.
    name = "wav2vec2.encoder.pos_conv_embed.conv"
    length, direction = [f"parametrizations.weight.original{i}" for i in (0, 1)] if stable else ["weight_g", "weight_v"]
    weights.draw(f"{name}.{length}", (1, 1, POSITION_TAPS), 0.5, 2.0)
    weights.draw(f"{name}.{direction}", (WIDTH, WIDTH // POSITION_GROUPS, POSITION_TAPS), 1.0)
    weights.draw(f"{name}.bias", (WIDTH,), 0.3)

    weights.norm("wav2vec2.encoder.layer_norm", WIDTH)
    for index in range(LAYERS):
        name = f"wav2vec2.encoder.layers.{index}"
        weights.attention(f"{name}.attention", WIDTH)
        weights.norm(f"{name}.layer_norm", WIDTH)
        weights.linear(f"{name}.feed_forward.intermediate_dense", HIDDEN, WIDTH)
        weights.linear(f"{name}.feed_forward.output_dense", WIDTH, HIDDEN)
        weights.norm(f"{name}.final_layer_norm", WIDTH)
    weights.linear("lm_head", len(TOKENS), WIDTH, gain=2.0)
    return weights


def write_model(folder: Path, stable: bool) -> None:
    config = {
        "model_type": "wav2vec2",
        "architectures": ["Wav2Vec2ForCTC"],
        "feat_extract_norm": "layer" if stable else "group",
        "do_stable_layer_norm": stable,
        "conv_bias": stable,
        "conv_dim": CHANNELS,
        "conv_kernel": KERNELS,
        "conv_stride": STRIDES,
        "num_conv_pos_embeddings": POSITION_TAPS,
        "num_conv_pos_embedding_groups": POSITION_GROUPS,
        "hidden_size": WIDTH,
        "intermediate_size": HIDDEN,
        "num_attention_heads": HEADS,
        "num_hidden_layers": LAYERS,
        "vocab_size": len(TOKENS),
        "pad_token_id": 0,
        "mask_time_prob": 0.0,
    }
    folder.mkdir(exist_ok=True)
    write_json(folder / "config.json", config)
    write_json(folder / "preprocessor_config.json", {"do_normalize": True, "sampling_rate": 16_000})
    write_json(folder / "vocab.json", {token: index for index, token in enumerate(TOKENS)})
    seeded_weights(stable).save(folder)


def logits(folder: Path) -> torch.Tensor:
    samples, rate = soundfile.read(CLIP, dtype="float32")
    inputs = Wav2Vec2FeatureExtractor.from_pretrained(folder)(samples[SAMPLES], sampling_rate=rate, return_tensors="pt")
    model, report = Wav2Vec2ForCTC.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    assert not any(report.values()), report
    return model(**inputs).logits[0]


def main() -> None:
    torch.set_grad_enabled(False)
    for name, stable in [("wav2vec2-base", False), ("wav2vec2-stable", True)]:
        write_model(FOLDER / name, stable)
        logits(FOLDER / name).numpy().tofile(FOLDER / f"{name}.logits.f32")


if __name__ == "__main__":
    main()
