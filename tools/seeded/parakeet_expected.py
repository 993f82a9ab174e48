"""Writes what transformers computes with the tiny seeded Parakeet."""

import soundfile
import torch
from transformers import ParakeetFeatureExtractor, ParakeetForTDT

from tools.seeded import CLIP, FOLDER, write_json
from tools.seeded.parakeet import DURATIONS, SIZES

# Whole frames, which is what a stretch of speech is padded to.
SAMPLES = slice(0, 78_400)


def main() -> None:
    torch.set_grad_enabled(False)
    size, (samples, rate) = SIZES["tiny"], soundfile.read(CLIP, dtype="float32")
    inputs = ParakeetFeatureExtractor(feature_size=size.bins)(samples[SAMPLES], sampling_rate=rate, return_tensors="pt")
    model, report = ParakeetForTDT.from_pretrained(FOLDER / "parakeet", dtype=torch.float32, output_loading_info=True)
    assert all(key.endswith("num_batches_tracked") for keys in report.values() for key in keys), report
    features = inputs.input_features[:, : inputs.attention_mask.sum()]
    model.encoder(features).last_hidden_state.numpy().tofile(FOLDER / "parakeet.encoder.f32")

    duration_ids = [size.blank + 1 + duration for duration in DURATIONS]
    result = model.generate(**inputs, decoder_start_token_id=size.blank, suppress_tokens=duration_ids)
    ids, durations = result.sequences[0], result.durations[0]
    steps = zip(ids.tolist(), (durations.cumsum(0) - durations).tolist(), strict=True)
    write_json(FOLDER / "parakeet.tokens.json", [[token, row] for token, row in steps if token != size.blank])


if __name__ == "__main__":
    main()
