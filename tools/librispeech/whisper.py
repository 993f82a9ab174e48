"""Writes what transformers computes in f32 with OpenAI's Whisper models, into whisper/.

    SIZE.tsv          each utterance's name, text and ids: greedy, English, without timestamps

With tiny, and for one utterance:

    features.f32      [500, 80], the first frames
    tiny.encoder.f32  [150, 384], every tenth row of the encoder's output
    tiny.logits.f32   [51865], before suppression, after the four prompt tokens and the first three of tiny.tsv
"""

import argparse
from pathlib import Path

import soundfile
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from tools.librispeech import PROBE

PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


def write_results(size: str, speech: Path, folder: Path) -> None:
    processor = WhisperProcessor.from_pretrained(f"openai/whisper-{size}")
    model = WhisperForConditionalGeneration.from_pretrained(f"openai/whisper-{size}", dtype=torch.float32)
    lines = []
    for path in sorted(speech.glob("*.flac")):
        samples, rate = soundfile.read(path, dtype="float32")
        features = processor(samples, sampling_rate=rate, return_tensors="pt").input_features
        ids = model.generate(features, language="en", task="transcribe")[0].tolist()
        ids = [token for token in ids if token < processor.tokenizer.eos_token_id]
        lines.append(f"{path.stem}\t{processor.decode(ids).strip()}\t{' '.join(map(str, ids))}\n")
        if size == "tiny" and path.stem == PROBE:
            prefix = processor.tokenizer.convert_tokens_to_ids(PROMPT) + ids[:3]
            result = model(features, decoder_input_ids=torch.tensor([prefix]))
            features[0].T[:500].numpy().tofile(folder / "features.f32")
            result.encoder_last_hidden_state[0, ::10].numpy().tofile(folder / "tiny.encoder.f32")
            result.logits[0, -1].numpy().tofile(folder / "tiny.logits.f32")
    (folder / f"{size}.tsv").write_text("".join(lines), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder of outside material")
    parser.add_argument("--sizes", nargs="+", default=["tiny", "base", "small"])
    args = parser.parse_args()
    torch.set_grad_enabled(False)
    (args.shared / "whisper").mkdir(exist_ok=True)
    for size in args.sizes:
        write_results(size, args.shared / "librispeech", args.shared / "whisper")


if __name__ == "__main__":
    main()
