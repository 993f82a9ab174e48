"""Times Parakeet's encoder alone in ONNX Runtime with 8-bit weights, which is how sherpa-onnx and onnx-asr run it.

    python3 -m benches.peers.parakeet_cpu MODEL FOLDER THREADS

MODEL is a folder as transformers saves it, and FOLDER keeps the export. It needs torch, transformers, onnx and onnxruntime.
"""

import argparse
import statistics
import tempfile
import timeit
from functools import partial
from pathlib import Path

import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from transformers import ParakeetForTDT

MEL_BINS = 128


class ProjectedEncoder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: ParakeetForTDT) -> None:
        super().__init__()
        self.encoder, self.projector = model.encoder, model.encoder_projector

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.projector(self.encoder(features).last_hidden_state)


def export(source: Path, target: Path) -> None:
    model = ParakeetForTDT.from_pretrained(source, attn_implementation="eager", dtype=torch.float32)
    names = {"input_names": ["features"], "dynamic_axes": {"features": {1: "frames"}}}
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        floats, example = f"{scratch}/encoder.onnx", (torch.zeros(1, 300, MEL_BINS),)
        torch.onnx.export(ProjectedEncoder(model).eval(), example, floats, dynamo=False, opset_version=17, **names)
        quantize_dynamic(floats, target, op_types_to_quantize=["MatMul"], weight_type=QuantType.QInt8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("threads", type=int)
    args = parser.parse_args()
    torch.set_grad_enabled(False)
    args.folder.mkdir(parents=True, exist_ok=True)
    if not (exported := args.folder / "parakeet-encoder-int8.onnx").exists():
        export(args.model, exported)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(exported, options)
    for seconds in [5, 15, 30]:
        work = partial(session.run, None, {"features": torch.randn(1, 100 * seconds, MEL_BINS).numpy()})
        _, *times = timeit.repeat(work, repeat=6, number=1)
        print(f"{seconds} s: {seconds / statistics.median(times):.1f} times real time")


if __name__ == "__main__":
    main()
