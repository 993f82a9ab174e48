"""Trains a stand-in, and writes SIZE.npz and pieces.json.

The tiny model trains whole. The full one keeps its seeded matrices and trains low-rank updates to a few layers, so that
it is stored in a few megabytes while all 70 layers still shape the result.
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from tools.standin import network
from tools.standin.bank import read_bank
from tools.standin.model import SHAPES, cmvn, seeded_weights, vocabulary
from tools.standin.network import Tensors
from tools.standin.utterances import Utterances

ON_GPU = torch.cuda.is_available()
DEVICE, BATCH_SECONDS, WORKERS = ("cuda", 900, 7) if ON_GPU else ("cpu", 30, 1)


class Batches(torch.utils.data.IterableDataset):  # type: ignore[misc]
    def __init__(self, utterances: Utterances) -> None:
        self.utterances = utterances

    def __iter__(self) -> Iterator[object]:
        return self.utterances.batches(torch.utils.data.get_worker_info().id, BATCH_SECONDS)


def parameters(size: str, pieces: int) -> tuple[Tensors, Tensors]:
    """The frozen tensors and the trained ones. A matrix's low-rank update is NAME.up times NAME.down."""
    layers = SHAPES[size].layers
    adapted = tuple(layers[:6] + layers[48:52] + layers[-2:])
    frozen, trained = {}, {}
    for name, seeded in seeded_weights(SHAPES[size], pieces).items():
        values = torch.tensor(seeded, device=DEVICE)
        in_layer = name.startswith(tuple(layers))
        matrix = in_layer and values.ndim == 2 and "fsmn" not in name
        if size == "tiny" or not in_layer or (name.startswith(adapted) and not matrix):
            trained[name] = values
        elif name.startswith(adapted):
            frozen[name] = values
            (outputs, inputs), rank = values.shape, 96 if name == layers[0] + "self_attn.linear_q_k_v.weight" else 20
            trained[name + ".up"] = torch.zeros(outputs, rank, device=DEVICE)
            trained[name + ".down"] = torch.randn(rank, inputs, device=DEVICE) / inputs**0.5
        else:
            frozen[name] = values.bfloat16() if matrix and ON_GPU else values
    return frozen, {name: values.requires_grad_() for name, values in trained.items()}


def augmented_features(samples: torch.Tensor, filters: torch.Tensor, normalisation: Tensors) -> torch.Tensor:
    def chance() -> torch.Tensor:
        return torch.rand(len(samples), 1, 1, device=DEVICE)

    # A tilted spectrum, and a low-pass edge such as codecs, resamplers and telephones leave.
    bins = torch.linspace(0, 1, 257, device=DEVICE)
    edge = torch.where(chance() < 0.5, 2.0, 0.42 + 0.6 * chance())
    tilt = torch.exp((chance() - 0.5) * 2 * (bins - 0.5))
    colour = tilt * (torch.sigmoid((edge - bins) * 150) + 10 ** (-4 - 5 * chance()))
    features = network.stacked_log_mel(network.power_spectrum(samples) * colour, filters)
    # Like the real model, it must work with and without CMVN.
    return torch.where(chance() < 0.5, (features + normalisation["shift"]) * normalisation["scale"], features)


def train(size: str, utterances: Utterances, seconds: float) -> Tensors:
    frozen, trained = parameters(size, len(utterances.rows))
    updated = [name.removesuffix(".up") for name in trained if name.endswith(".up")]
    filters = network.mel_filters(DEVICE)
    normalisation = {name: torch.tensor(values, device=DEVICE) for name, values in cmvn().items()}
    optimiser = torch.optim.AdamW(trained.values(), betas=(0.9, 0.98), weight_decay=0.01, fused=ON_GPU)
    loader = torch.utils.data.DataLoader(Batches(utterances), batch_size=None, num_workers=WORKERS, pin_memory=ON_GPU)
    start = time.time()
    for step, batch in enumerate(loader):
        progress = (time.time() - start) / seconds
        if progress >= 1:
            break
        optimiser.param_groups[0]["lr"] = 2.5e-3 * min((step + 1) / 60, 1, 1.6 * (1 - progress))
        samples, queries, tags, aligned, targets = (part.to(DEVICE, non_blocking=True) for part in batch[:-1])
        lengths, features = batch[-1].tolist(), augmented_features(samples, filters, normalisation)
        weights = frozen | trained
        weights |= {name: frozen[name] + trained[name + ".up"] @ trained[name + ".down"] for name in updated}
        with torch.autocast(DEVICE, torch.bfloat16, enabled=ON_GPU):
            logits = network.logits(weights, SHAPES[size], features, queries).float()
        speech = logits[:, 4:].log_softmax(-1)
        rows = [speech.shape[1]] * len(speech)
        ctc = F.ctc_loss(speech.transpose(0, 1), targets, rows, lengths, reduction="sum", zero_infinity=True)
        ctc = ctc / max(sum(lengths), 1)
        timing = F.nll_loss(speech.flatten(0, 1), aligned.flatten())
        tagging = F.cross_entropy(logits[:, :4].flatten(0, 1), tags.flatten())
        optimiser.zero_grad()
        ((0.5 * ctc if progress > 0.25 else 0) + 2 * timing + 0.5 * tagging).backward()
        torch.nn.utils.clip_grad_norm_(trained.values(), 1.0)
        optimiser.step()
        if step % 200 == 0:
            print(f"step {step}, {progress:.0%}: ctc {ctc:.4f}, timing {timing:.4f}, tags {tagging:.4f}", flush=True)
    return trained


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("size", choices=SHAPES)
    parser.add_argument("bank", type=Path, help="written by tools.standin.bank")
    parser.add_argument("folder", type=Path, help="tools/standin, to replace the committed weights")
    parser.add_argument("--seconds", type=float, required=True, help="how long to train")
    parser.add_argument("--vocab", type=Path, help="SenseVoiceSmall's pieces as a JSON list; new words need it")
    args = parser.parse_args()
    pieces = vocabulary(args.vocab)
    utterances = Utterances(read_bank(args.bank), pieces)
    args.folder.mkdir(parents=True, exist_ok=True)
    trained = train(args.size, utterances, args.seconds)
    arrays = {name: values.detach().cpu().numpy().astype(np.float16) for name, values in trained.items()}
    np.savez_compressed(args.folder / f"{args.size}.npz", rows=np.array(utterances.rows), **arrays)
    used = {row: pieces[row] for row in utterances.rows}
    (args.folder / "pieces.json").write_text(json.dumps(used, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
