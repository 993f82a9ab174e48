"""Writes what transformers computes in f32 with Parakeet TDT 0.6B v3. It also needs librosa.

Each utterance's name and token ids go to tests/data/expected/parakeet.librispeech.tsv. For one utterance, parakeet/ gets:

    features.f32  [441, 128]
    encoder.f32   [56, 1024], before the projection for the joint
"""

import argparse
from pathlib import Path

import soundfile
import torch
from transformers import AutoProcessor, ParakeetForTDT

from tools.librispeech import PROBE

TABLE = Path(__file__).resolve().parents[2] / "tests/data/expected/parakeet.librispeech.tsv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder of outside material")
    parser.add_argument("--model", default="nvidia/parakeet-tdt-0.6b-v3")
    args = parser.parse_args()
    torch.set_grad_enabled(False)
    processor, model = AutoProcessor.from_pretrained(args.model), ParakeetForTDT.from_pretrained(args.model)
    folder, lines = args.shared / "parakeet", []
    folder.mkdir(exist_ok=True)
    for path in sorted((args.shared / "librispeech").glob("*.flac")):
        samples, rate = soundfile.read(path, dtype="float32")
        inputs = processor(samples, sampling_rate=rate, return_tensors="pt")
        ids = model.generate(**inputs).sequences[0].tolist()
        lines.append(f"{path.stem}\t{' '.join(str(token) for token in ids if token != model.config.blank_token_id)}\n")
        if path.stem == PROBE:
            frames = inputs.input_features[:, : inputs.attention_mask.sum()]
            frames.numpy().tofile(folder / "features.f32")
            model.encoder(frames).last_hidden_state.numpy().tofile(folder / "encoder.f32")
    TABLE.write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    main()
