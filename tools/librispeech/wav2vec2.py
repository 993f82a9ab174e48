"""Writes the logits that transformers computes in f32 with wav2vec2-base-960h for one utterance: [220, 32]."""

import argparse
from pathlib import Path

import soundfile
import torch
from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2ForCTC

from tools.librispeech import PROBE

MODEL = "facebook/wav2vec2-base-960h"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder of outside material")
    folder = parser.parse_args().shared / "librispeech"
    torch.set_grad_enabled(False)
    samples, rate = soundfile.read(folder / f"{PROBE}.flac", dtype="float32")
    inputs = Wav2Vec2FeatureExtractor.from_pretrained(MODEL)(samples, sampling_rate=rate, return_tensors="pt")
    logits = Wav2Vec2ForCTC.from_pretrained(MODEL, dtype=torch.float32)(**inputs).logits
    logits.numpy().tofile(folder / f"{PROBE}.logits.f32")


if __name__ == "__main__":
    main()
