"""Times the full stand-in's encoder, CTC head and argmax in PyTorch on CUDA. Needs torch.

    python3 -m benches.peers.torch_cuda

The features are already on the card, so the times leave out decoding, the filterbank and finding speech.
"""

import torch

from tools.standin import network
from tools.standin.model import INPUTS, SHAPES, trained_weights, vocabulary

from .cuda_timing import captured, median_ms


def measure(weights: network.Tensors, batch: int, seconds: int, as_graph: bool) -> float:
    features = torch.randn(batch, seconds * 100 // 6, INPUTS, device="cuda")
    queries = torch.tensor([[0, 1, 2, 14]] * batch, device="cuda")

    def work() -> torch.Tensor:
        return network.logits(weights, SHAPES["full"], features, queries).argmax(-1)

    return median_ms(captured(work)[0] if as_graph else work, warm_up=3, runs=10)


def main() -> None:
    torch.set_grad_enabled(False)
    arrays, _ = trained_weights("full", vocabulary())
    print(torch.cuda.get_device_name())
    for label, dtype, as_graph in [("f32 eager", torch.float32, False), ("bf16 CUDA graph", torch.bfloat16, True)]:
        weights = {name: torch.tensor(values, device="cuda", dtype=dtype) for name, values in arrays.items()}
        for batch, seconds in [(1, 5), (1, 30), (64, 15)]:
            taken = measure(weights, batch, seconds, as_graph)
            print(f"{label}: {batch} x {seconds} s in {taken:.1f} ms, {batch * seconds * 1e3 / taken:.0f}x real time")


if __name__ == "__main__":
    main()
