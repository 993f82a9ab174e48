"""Times Whisper in PyTorch on CUDA: seeded f16 weights in large-v3-turbo's shapes, 100 tokens from each 30 s window.

    python3 -m benches.peers.whisper_cuda

It needs torch and transformers. The features are already on the card. `generate` is what users of transformers get,
and the CUDA graphs are the same arithmetic with no launch overhead.
"""

import torch
import torch.nn.functional as F
from transformers import WhisperConfig, WhisperForConditionalGeneration

from .cuda_timing import captured, median_ms

TOKENS, MEL_BINS, HEADS, HEAD_WIDTH, DECODER_LAYERS = 100, 128, 20, 64, 4
START_OF_TRANSCRIPT = 50258

# Each decoder layer's keys and values for cross-attention.
Memory = list[tuple[torch.Tensor, torch.Tensor]]


def by_head(rows: torch.Tensor) -> torch.Tensor:
    return rows.unflatten(-1, (HEADS, -1)).transpose(1, 2)


def attend(block: torch.nn.Module, rows: torch.Tensor, keys: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    mixed = F.scaled_dot_product_attention(by_head(block.q_proj(rows)), keys, values)
    return block.out_proj(mixed.transpose(1, 2).flatten(2))


def encode(model: WhisperForConditionalGeneration, features: torch.Tensor) -> Memory:
    encoded = model.model.encoder(features).last_hidden_state
    blocks = [layer.encoder_attn for layer in model.model.decoder.layers]
    return [(by_head(block.k_proj(encoded)), by_head(block.v_proj(encoded))) for block in blocks]


def decode(
    model: WhisperForConditionalGeneration, token: torch.Tensor, memory: Memory, cache: torch.Tensor
) -> torch.Tensor:
    decoder = model.model.decoder
    for place in range(TOKENS):
        x = decoder.embed_tokens(token) + decoder.embed_positions.weight[place]
        for layer, (keys, values), encoded in zip(decoder.layers, cache, memory, strict=True):
            normed = layer.self_attn_layer_norm(x)
            keys[:, :, place : place + 1] = by_head(layer.self_attn.k_proj(normed))
            values[:, :, place : place + 1] = by_head(layer.self_attn.v_proj(normed))
            x = x + attend(layer.self_attn, normed, keys[:, :, : place + 1], values[:, :, : place + 1])
            x = x + attend(layer.encoder_attn, layer.encoder_attn_layer_norm(x), *encoded)
            x = x + layer.fc2(F.gelu(layer.fc1(layer.final_layer_norm(x))))
        token = model.proj_out(decoder.layer_norm(x)).argmax(-1)
    return token


def measure(model: WhisperForConditionalGeneration, batch: int) -> None:
    features = torch.randn(batch, MEL_BINS, 3000, device="cuda", dtype=torch.half)
    first = torch.full((batch, 1), START_OF_TRANSCRIPT, device="cuda")
    cache = torch.zeros(DECODER_LAYERS, 2, batch, HEADS, TOKENS, HEAD_WIDTH, device="cuda", dtype=torch.half)
    encoding, memory = captured(lambda: encode(model, features))
    decoding, _ = captured(lambda: decode(model, first, memory, cache))
    encoder, decoder = (median_ms(replay, warm_up=2, runs=5) for replay in (encoding, decoding))
    print(f"CUDA graphs: {batch} x 30 s in {encoder + decoder:.1f} ms (encoder {encoder:.1f}, decoder {decoder:.1f})")
    plain = median_ms(lambda: model.generate(features, min_new_tokens=TOKENS, max_new_tokens=TOKENS), warm_up=2, runs=3)
    print(f"generate: {batch} x 30 s in {plain:.1f} ms")


def main() -> None:
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    config = WhisperConfig(
        vocab_size=51866,
        num_mel_bins=MEL_BINS,
        d_model=HEADS * HEAD_WIDTH,
        encoder_layers=32,
        decoder_layers=DECODER_LAYERS,
        encoder_attention_heads=HEADS,
        decoder_attention_heads=HEADS,
        encoder_ffn_dim=5120,
        decoder_ffn_dim=5120,
    )
    with torch.device("cuda"):
        model = WhisperForConditionalGeneration(config).half().eval()
    print(torch.cuda.get_device_name())
    for batch in [1, 32]:
        measure(model, batch)


if __name__ == "__main__":
    main()
