"""Times sherpa-onnx (ONNX Runtime, int8) on the CPU, with the full stand-in's weights.

    python3 -m benches.peers.sherpa_cpu FOLDER 2 tests/data/clips/en.flac

It needs torch, onnx, onnxruntime, sherpa-onnx and soundfile.
"""

import argparse
import statistics
import time
from pathlib import Path

import sherpa_onnx
import soundfile

from tools.standin.model import INPUTS, SHAPES, STACKED, cmvn, trained_weights, vocabulary

RUNS = 5


def export(folder: Path) -> None:
    # Imported here, so that later runs time sherpa-onnx with no other runtime loaded.
    import onnx
    import torch
    from onnxruntime.quantization import QuantType, quantize_dynamic

    from tools.standin import network

    arrays, pieces = trained_weights("full", vocabulary())
    # As parameters, since the quantiser passes over constants.
    weights = {name: torch.nn.Parameter(torch.tensor(values)) for name, values in arrays.items()}

    class Model(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.held = torch.nn.ParameterList(weights.values())

        def forward(
            self, x: torch.Tensor, length: torch.Tensor, language: torch.Tensor, itn: torch.Tensor
        ) -> torch.Tensor:
            # The length is used only so that it stays an input.
            queries = torch.stack([language, language * 0 + 1, length * 0 + 2, itn], 1).long()
            return network.logits(weights, SHAPES["full"], x, queries)

    wide, quantised = folder / "f32.onnx", folder / "int8.onnx"
    torch.onnx.export(
        Model(),
        (torch.randn(1, 100, INPUTS), *(torch.tensor([value], dtype=torch.int32) for value in (100, 0, 14))),
        wide,
        dynamo=False,
        opset_version=17,
        input_names=["x", "x_length", "language", "text_norm"],
        output_names=["logits"],
        dynamic_axes={"x": {1: "T"}, "logits": {1: "U"}},
    )
    quantize_dynamic(wide, quantised, op_types_to_quantize=["MatMul"], weight_type=QuantType.QUInt8)
    languages = {"auto": 0, "zh": 3, "en": 4, "yue": 7, "ja": 11, "ko": 12, "nospeech": 13}
    metadata = {
        "model_type": "sense_voice_ctc",
        "version": 1,
        "lfr_window_size": STACKED,
        "lfr_window_shift": 6,
        "normalize_samples": 0,
        "neg_mean": ",".join(map(str, cmvn()["shift"])),
        "inv_stddev": ",".join(map(str, cmvn()["scale"])),
        "vocab_size": len(pieces),
        "with_itn": 14,
        "without_itn": 15,
        **{f"lang_{code}": query for code, query in languages.items()},
    }
    model = onnx.load(quantised)
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, quantised)
    wide.unlink()
    (folder / "tokens.txt").write_text("".join(f"{piece} {row}\n" for row, piece in enumerate(pieces)), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the model is exported, on the first run")
    parser.add_argument("threads", type=int)
    parser.add_argument("clips", type=Path, nargs="+", help="16 kHz files, each read whole")
    args = parser.parse_args()
    model, tokens = args.folder / "int8.onnx", args.folder / "tokens.txt"
    if not tokens.exists():
        args.folder.mkdir(parents=True, exist_ok=True)
        export(args.folder)

    start = time.perf_counter()
    recogniser = sherpa_onnx.OfflineRecognizer.from_sense_voice(
        model=str(model), tokens=str(tokens), num_threads=args.threads, use_itn=True
    )
    print(f"load {time.perf_counter() - start:.2f} s")
    for clip in args.clips:
        samples, rate = soundfile.read(clip, dtype="float32")
        times = []
        for _ in range(RUNS):
            start, stream = time.perf_counter(), recogniser.create_stream()
            stream.accept_waveform(rate, samples)
            recogniser.decode_stream(stream)
            times.append(time.perf_counter() - start)
        seconds, taken = len(samples) / rate, statistics.median(times)
        print(
            f"{clip.name}: {seconds:.1f} s in {taken:.3f} s, {seconds / taken:.1f}x real time: {stream.result.text[:60]}"
        )


if __name__ == "__main__":
    main()
