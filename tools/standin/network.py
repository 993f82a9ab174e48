"""SenseVoiceSmall's forward pass in PyTorch, over tensors named as in its GGUF file. For training and for peers."""

import math

import torch
import torch.nn.functional as F

from tools.standin.model import INPUTS, TAPS, Shape

Tensors = dict[str, torch.Tensor]


def mel(hertz: torch.Tensor | int) -> torch.Tensor:
    return 1127 * torch.log1p(torch.as_tensor(hertz, dtype=torch.float64) / 700)


def mel_filters(device: str) -> torch.Tensor:
    edges = torch.linspace(mel(20), mel(8000), 82, dtype=torch.float64)
    bins = mel(torch.arange(257) * 16000 / 512)[:, None]
    rising, falling = (bins - edges[:-2]) / (edges[1] - edges[0]), (edges[2:] - bins) / (edges[1] - edges[0])
    return torch.minimum(rising, falling).clamp(min=0).float().to(device)


def power_spectrum(samples: torch.Tensor) -> torch.Tensor:
    """From [batch, samples] within ±1 to [batch, frames, 257], framed as Kaldi does."""
    frames = (samples * 32768).unfold(-1, 400, 160)
    frames = frames - frames.mean(-1, keepdim=True)
    frames = frames - 0.97 * torch.cat([frames[..., :1], frames[..., :-1]], -1)
    window = torch.hamming_window(400, periodic=False, device=samples.device)
    return torch.fft.rfft(frames * window, 512).abs().square()


def stacked_log_mel(power: torch.Tensor, filters: torch.Tensor) -> torch.Tensor:
    """Seven log-mel frames side by side, at every sixth frame: [batch, rows, 560]."""
    log_mel = (power @ filters).clamp(min=torch.finfo(torch.float32).eps).log()
    frames = log_mel.shape[1]
    index = torch.arange(0, frames, 6, device=power.device)[:, None] + torch.arange(-3, 4, device=power.device)
    return log_mel[:, index.clamp(0, frames - 1)].flatten(2)


def logits(weights: Tensors, shape: Shape, features: torch.Tensor, queries: torch.Tensor) -> torch.Tensor:
    """From features [batch, rows, 560] and queries [batch, 4] to [batch, 4 + rows, pieces]."""

    def norm(x: torch.Tensor, name: str) -> torch.Tensor:
        gain, bias = weights[name + ".weight"], weights[name + ".bias"]
        return F.layer_norm(x, [len(bias)], gain, bias, 1e-5)

    def linear(x: torch.Tensor, name: str) -> torch.Tensor:
        return F.linear(x, weights[name + ".weight"], weights[name + ".bias"])

    x = torch.cat([weights["embed.weight"][queries].float(), features], 1) * math.sqrt(shape.width)
    rates = torch.exp(torch.arange(INPUTS // 2, device=x.device) * (-math.log(10000) / (INPUTS // 2 - 1)))
    angles = torch.arange(1, x.shape[1] + 1, device=x.device)[:, None] * rates
    x = (x + torch.cat([angles.sin(), angles.cos()], 1)).to(weights["embed.weight"].dtype)
    for index, layer in enumerate(shape.layers):
        q, k, v = linear(norm(x, layer + "norm1"), layer + "self_attn.linear_q_k_v").chunk(3, -1)
        heads = [t.reshape(len(t), -1, shape.heads, shape.width // shape.heads).transpose(1, 2) for t in (q, k, v)]
        context = F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        taps = weights[layer + "self_attn.fsmn_block.weight"].T[:, None]
        memory = F.conv1d(v.transpose(1, 2), taps, padding=TAPS // 2, groups=shape.width).transpose(1, 2)
        mixed = linear(context, layer + "self_attn.linear_out") + memory + v
        x = x + mixed if index else mixed.to(x.dtype)
        hidden = linear(norm(x, layer + "norm2"), layer + "feed_forward.w_1").relu()
        x = x + linear(hidden, layer + "feed_forward.w_2")
        if index == shape.blocks - 1:
            x = norm(x, "encoder.after_norm")
    return linear(norm(x, "encoder.tp_norm"), "ctc.ctc_lo")
