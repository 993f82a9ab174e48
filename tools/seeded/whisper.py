"""Writes a seeded Whisper folder, laid out as on the hub. Needs only numpy."""

import argparse
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tools.seeded import write_json
from tools.seeded.weights import TYPES, Weights
from tools.seeded.whisper_tokenizer import LANGUAGES, SYMBOLS, Tokenizer, merged_tokens, spelt

SOURCE_POSITIONS, TARGET_POSITIONS = 1500, 448


@dataclass
class Shape:
    width: int
    heads: int
    hidden: int
    encoder_layers: int
    decoder_layers: int
    mel_bins: int
    alignment_heads: list[tuple[int, int]]
    tokenizer: Tokenizer


def tiny() -> Shape:
    tokenizer = Tokenizer(merged_tokens(None), LANGUAGES.split()[:8], "nocaptions")
    return Shape(64, 2, 96, 2, 2, 80, [(0, 1), (1, 0)], tokenizer)


def turbo() -> Shape:
    """The shapes and special ids of large-v3-turbo."""
    tokenizer = Tokenizer(merged_tokens(50_257 - len(SYMBOLS)), LANGUAGES.split(), "nospeech")
    return Shape(1280, 20, 5120, 32, 4, 128, [(2, 4), (2, 11), (3, 3), (3, 6), (3, 11), (3, 14)], tokenizer)


def seeded_weights(shape: Shape, dtype: str) -> Weights:
    weights, width = Weights(dtype), shape.width
    weights.linear("model.encoder.conv1", width, shape.mel_bins, 3, gain=2.0)
    weights.linear("model.encoder.conv2", width, width, 3, gain=1.5)

    # The embedding is also the output matrix. Text gets the larger rows, or the 1,501 timestamps would always win.
    text = len(shape.tokenizer.text_tokens)
    weights.draw("text", (text, width), 4 / math.sqrt(width))
    weights.draw("others", (len(shape.tokenizer.ids()) - text, width), 2 / math.sqrt(width))
    rows = [weights.tensors.pop(part) for part in ("text", "others")]
    weights.tensors["model.decoder.embed_tokens.weight"] = np.concatenate(rows)

    for stack, positions, layers, attentions in [
        ("model.encoder", SOURCE_POSITIONS, shape.encoder_layers, ["self_attn"]),
        ("model.decoder", TARGET_POSITIONS, shape.decoder_layers, ["self_attn", "encoder_attn"]),
    ]:
        weights.draw(f"{stack}.embed_positions.weight", (positions, width), 1.2)
        for layer in (f"{stack}.layers.{index}" for index in range(layers)):
            for attention in attentions:
                weights.norm(f"{layer}.{attention}_layer_norm", width)
                weights.attention(f"{layer}.{attention}", width, key_bias=False)
            weights.norm(f"{layer}.final_layer_norm", width)
            weights.linear(f"{layer}.fc1", shape.hidden, width)
            weights.linear(f"{layer}.fc2", width, shape.hidden)
        weights.norm(f"{stack}.layer_norm", width)
    return weights


def write_settings(folder: Path, shape: Shape, dtype: str, english_only: bool) -> None:
    ids = shape.tokenizer.ids()
    end, start = ids["<|endoftext|>"], ids["<|startoftranscript|>"]
    shared = {"bos_token_id": end, "eos_token_id": end, "pad_token_id": end, "decoder_start_token_id": start}
    config = {
        "model_type": "whisper",
        "architectures": ["WhisperForConditionalGeneration"],
        "activation_function": "gelu",
        "d_model": shape.width,
        "encoder_layers": shape.encoder_layers,
        "encoder_attention_heads": shape.heads,
        "encoder_ffn_dim": shape.hidden,
        "decoder_layers": shape.decoder_layers,
        "decoder_attention_heads": shape.heads,
        "decoder_ffn_dim": shape.hidden,
        "num_mel_bins": shape.mel_bins,
        "max_source_positions": SOURCE_POSITIONS,
        "max_target_positions": TARGET_POSITIONS,
        "scale_embedding": False,
        "vocab_size": len(ids),
        "torch_dtype": dtype,
    }
    controls = shape.tokenizer.special_tokens[-6:-1]
    generation: dict[str, object] = {
        "alignment_heads": shape.alignment_heads,
        "begin_suppress_tokens": [ids[spelt(" ")], end],
        "suppress_tokens": [ids[token] for token in [*'"#()*+/:;<=>@[\\]^_`{|}~', "<|startoftranscript|>", *controls]],
        "is_multilingual": not english_only,
        "max_initial_timestamp_index": 50,
        "max_length": TARGET_POSITIONS,
        "no_timestamps_token_id": ids["<|notimestamps|>"],
        "prev_sot_token_id": ids["<|startofprev|>"],
    }
    if english_only:
        generation["forced_decoder_ids"] = [[1, ids["<|notimestamps|>"]]]
    else:
        generation["forced_decoder_ids"] = [[1, None], [2, ids["<|transcribe|>"]]]
        generation["lang_to_id"] = {f"<|{code}|>": ids[f"<|{code}|>"] for code in sorted(shape.tokenizer.languages)}
        generation["task_to_id"] = {task: ids[f"<|{task}|>"] for task in ("transcribe", "translate")}
    preprocessor = {
        "feature_extractor_type": "WhisperFeatureExtractor",
        "feature_size": shape.mel_bins,
        "sampling_rate": 16_000,
        "chunk_length": 30,
        "hop_length": 160,
        "n_fft": 400,
        "n_samples": 480_000,
        "nb_max_frames": 3000,
    }
    write_json(folder / "config.json", config | shared)
    write_json(folder / "generation_config.json", generation | shared)
    write_json(folder / "preprocessor_config.json", preprocessor)
    write_json(folder / "tokenizer.json", shape.tokenizer.as_json())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", choices=["tiny", "turbo"], default="tiny", help="turbo takes 1.6 GB in float16")
    parser.add_argument("--dtype", choices=TYPES, default="float16", help="the values are the same in each")
    parser.add_argument("--shards", type=int, default=1, help="the number of safetensors files")
    parser.add_argument("--english-only", action="store_true", help="name no languages or tasks, as .en models do")
    args = parser.parse_args()
    shape = turbo() if args.size == "turbo" else tiny()
    args.folder.mkdir(parents=True, exist_ok=True)
    write_settings(args.folder, shape, args.dtype, args.english_only)
    seeded_weights(shape, args.dtype).save(args.folder, args.shards)


if __name__ == "__main__":
    main()
