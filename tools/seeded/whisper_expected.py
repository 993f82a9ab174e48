"""Writes what transformers computes with the seeded Whisper in tests/data/seeded."""

import soundfile
import torch
from tokenizers import Tokenizer
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

from tools.seeded import CLIP, FOLDER, write_json

MODEL = FOLDER / "whisper"
TEXT = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|> Hello world, please open the kitchen."


def features(extractor: WhisperFeatureExtractor) -> torch.Tensor:
    samples, rate = soundfile.read(CLIP, dtype="float32")
    return extractor(samples, sampling_rate=rate, return_tensors="pt").input_features


def main() -> None:
    torch.set_grad_enabled(False)
    model, report = WhisperForConditionalGeneration.from_pretrained(
        MODEL, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    assert not any(report.values()), report
    ids = Tokenizer.from_file(str(MODEL / "tokenizer.json")).encode(TEXT).ids
    window = features(WhisperFeatureExtractor.from_pretrained(MODEL))
    result = model(window, decoder_input_ids=torch.tensor([ids]), output_attentions=True)
    heads = [result.cross_attentions[layer][0, head] for layer, head in model.generation_config.alignment_heads]
    expected = {
        "features": window[0].T[:300],
        "features-128": features(WhisperFeatureExtractor(feature_size=128))[0].T[:100],
        "encoder": result.encoder_last_hidden_state[0, ::25],
        "logits": result.logits[0],
        "alignment": torch.stack(heads)[:, :, :250],
    }
    for name, values in expected.items():
        values.numpy().tofile(FOLDER / f"whisper.{name}.f32")
    write_json(FOLDER / "whisper.tokens.json", ids)


if __name__ == "__main__":
    main()
