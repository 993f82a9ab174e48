"""Writes what FunASR's own PyTorch classes compute with the stand-ins."""

import argparse
import json
from pathlib import Path

import torch
from funasr.models.sense_voice.model import SenseVoiceSmall

from tools import DATA
from tools.funasr_features import features
from tools.standin.model import INPUTS, SHAPES, STACKED, TAPS, cmvn, trained_weights, vocabulary

CLIPS = ["en", "en-pieces", "en-happy", "zh", "yue", "ja", "ko"]
# Any language with and without inverse text normalisation, and English with it.
WITH_ITN, WITHOUT_ITN, ENGLISH = [0, 1, 2, 14], [0, 1, 2, 15], [4, 1, 2, 14]


def funasr_model(size: str) -> tuple[SenseVoiceSmall, list[str]]:
    shape, (weights, pieces) = SHAPES[size], trained_weights(size, vocabulary())
    encoder = {
        "output_size": shape.width,
        "attention_heads": shape.heads,
        "linear_units": shape.hidden,
        "num_blocks": shape.blocks,
        "tp_blocks": shape.tp_blocks,
        "input_layer": "pe",
        "kernel_size": TAPS,
    }
    model = SenseVoiceSmall(
        encoder="SenseVoiceEncoderSmall", encoder_conf=encoder, input_size=INPUTS, vocab_size=len(pieces)
    )
    state = {name: torch.tensor(values.T[:, None] if "fsmn" in name else values) for name, values in weights.items()}
    model.load_state_dict(state)
    return model.eval(), pieces


def encode(model: SenseVoiceSmall, speech: torch.Tensor, queries: list[int]) -> torch.Tensor:
    rows = torch.cat([model.embed(torch.tensor([queries])), speech], 1)
    return model.encoder(rows, torch.tensor([rows.shape[1]]))[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_grad_enabled(False)
    clips = {name: features(DATA / f"clips/{name}.flac", STACKED, 6, **cmvn()) for name in CLIPS}
    clips["en"].numpy().tofile(folder / "en.features.f32")
    for size in SHAPES:
        model, pieces = funasr_model(size)
        encode(model, clips["en"], WITH_ITN).numpy().tofile(folder / f"en.{size}.encoder.f32")
        lines = []
        for name, speech in clips.items():
            for queries in [WITH_ITN, WITHOUT_ITN] + [ENGLISH] * (name == "en"):
                best, ids = model.ctc.log_softmax(encode(model, speech, queries))[0].max(-1)
                case = {
                    "clip": name,
                    "queries": queries,
                    "pieces": [pieces[index] for index in ids.unique_consecutive() if index],
                    "best_id": ids.tolist(),
                    "best_log_prob": [round(value, 5) for value in best.tolist()],
                }
                lines.append(json.dumps(case, ensure_ascii=False))
        (folder / f"{size}.json").write_text("[" + ",\n".join(lines) + "]\n", "utf-8")


if __name__ == "__main__":
    main()
