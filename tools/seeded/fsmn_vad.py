"""Writes the seeded FSMN-VAD, and the silence probabilities that FunASR's own classes compute with it."""

import torch
from funasr.models.fsmn_vad_streaming.encoder import FSMN

from tools import gguf
from tools.funasr_features import MEL_BINS, features
from tools.seeded import CLIP, FOLDER
from tools.seeded.weights import Weights

STACKED, LAYERS, TAPS = 5, 3, 20
# No two are equal, so that a size read from the wrong key fails.
INPUTS, INNER, WIDTH, PROJECTED, OUTER, CLASSES = MEL_BINS * STACKED, 28, 50, 32, 24, 6
SIZES = {
    "input_dim": INPUTS,
    "input_affine_dim": INNER,
    "linear_dim": WIDTH,
    "proj_dim": PROJECTED,
    "fsmn_layers": LAYERS,
    "lorder": TAPS,
    "output_affine_dim": OUTER,
    "output_dim": CLASSES,
}


def seeded_tensors() -> dict[str, gguf.Floats]:
    weights = Weights()
    weights.draw("cmvn.shift", (INPUTS,), 1.5, -8.0)
    weights.draw("cmvn.scale", (INPUTS,), 0.05, 0.2)
    weights.linear("encoder.in_linear1.linear", INNER, INPUTS)
    weights.linear("encoder.in_linear2.linear", WIDTH, INNER)
    for layer in range(LAYERS):
        weights.linear(f"encoder.fsmn.{layer}.linear.linear", PROJECTED, WIDTH, bias=False)
        weights.draw(f"encoder.fsmn.{layer}.fsmn_block.conv_left.weight", (TAPS, PROJECTED), 0.2)
        weights.linear(f"encoder.fsmn.{layer}.affine.linear", WIDTH, PROJECTED)
    weights.linear("encoder.out_linear1.linear", OUTER, WIDTH)
    weights.linear("encoder.out_linear2.linear", CLASSES, OUTER, gain=4.0)
    # This centres the probabilities on a half.
    weights.tensors["encoder.out_linear2.linear.bias"][0] += 6
    return weights.tensors


def silence(tensors: dict[str, gguf.Floats]) -> torch.Tensor:
    rows = features(CLIP, STACKED, 1, tensors["cmvn.shift"], tensors["cmvn.scale"])
    network = FSMN(**SIZES, rorder=0, lstride=1, rstride=0)
    # GGUF holds a filter tap after tap, and PyTorch channel after channel.
    state = {
        name.removeprefix("encoder."): torch.tensor(values.T[:, None, :, None] if "conv_left" in name else values)
        for name, values in tensors.items()
        if name.startswith("encoder.")
    }
    network.load_state_dict(state)
    return network.eval()(rows, {})[0, :, 0]


def main() -> None:
    torch.set_grad_enabled(False)
    tensors = seeded_tensors()
    keys: dict[str, gguf.Value] = {"general.architecture": "fsmn-vad"}
    keys |= {f"vad.{key}": size for key, size in (SIZES | {"n_mels": MEL_BINS, "lfr_m": STACKED, "lfr_n": 1}).items()}
    gguf.write(FOLDER / "fsmn-vad.gguf", keys, tensors, lambda _, values: gguf.as_f32(values))
    silence(tensors).numpy().tofile(FOLDER / "fsmn-vad.silence.f32")


if __name__ == "__main__":
    main()
