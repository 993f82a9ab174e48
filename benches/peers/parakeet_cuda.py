"""Times Parakeet as CUDA graphs of PyTorch: seeded bf16 weights in TDT 0.6B v3's shapes, and five steps a second.

    python3 -m benches.peers.parakeet_cuda

It needs torch and transformers. The features are already on the card, and the steps are unrolled with no test for the end.
"""

import torch
from transformers import ParakeetForTDT, ParakeetTDTConfig

from .cuda_timing import captured, median_ms

BLANK, MEL_BINS, STEP_RATE = 8192, 128, 5


def transduce(model: ParakeetForTDT, encoded: torch.Tensor, steps: int) -> torch.Tensor:
    segments = torch.arange(len(encoded), device="cuda")
    tokens, rows = segments * 0 + BLANK, segments * 0
    layers = model.decoder.lstm.all_weights
    states = [(torch.zeros_like(encoded[:, 0]), torch.zeros_like(encoded[:, 0])) for _ in layers]
    for _ in range(steps):
        hidden = model.decoder.embedding(tokens)
        for index, weights in enumerate(layers):
            hidden, _ = states[index] = torch.lstm_cell(hidden, states[index], *weights)
        scores = model.joint(model.decoder.decoder_projector(hidden), encoded[segments, rows])
        tokens, durations = (part.argmax(-1) for part in scores.split(BLANK + 1, -1))
        rows = (rows + durations).clamp(max=encoded.shape[1] - 1)
    return tokens


def measure(model: ParakeetForTDT, batch: int, seconds: int) -> None:
    features = torch.randn(batch, 100 * seconds, MEL_BINS, device="cuda", dtype=torch.bfloat16)
    encoding, encoded = captured(lambda: model.encoder_projector(model.encoder(features).last_hidden_state))
    decoding, _ = captured(lambda: transduce(model, encoded, STEP_RATE * seconds))
    encoder, decoder = (median_ms(replay, warm_up=2, runs=10) for replay in (encoding, decoding))
    print(f"{batch} x {seconds} s in {encoder + decoder:.1f} ms (encoder {encoder:.1f}, decoder {decoder:.1f})")


def main() -> None:
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    encoder = {"num_mel_bins": MEL_BINS} | dict.fromkeys(["attention_bias", "convolution_bias", "scale_input"], False)
    with torch.device("cuda"):
        model = ParakeetForTDT(ParakeetTDTConfig(encoder_config=encoder, vocab_size=BLANK + 1, blank_token_id=BLANK))
    print(torch.cuda.get_device_name())
    for batch, seconds in [(1, 5), (1, 30), (64, 15)]:
        measure(model.bfloat16().eval(), batch, seconds)


if __name__ == "__main__":
    main()
