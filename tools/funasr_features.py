"""FunASR's own front end, as SenseVoice and FSMN-VAD set it up."""

from pathlib import Path

import soundfile
import torch
from funasr.frontends.wav_frontend import WavFrontend

from tools.gguf import Floats

MEL_BINS = 80


def features(path: Path, stacked: int, step: int, shift: Floats, scale: Floats) -> torch.Tensor:
    """[1, rows, stacked × 80], with a row every `step` frames."""
    frontend = WavFrontend(window="hamming", n_mels=MEL_BINS, lfr_m=stacked, lfr_n=step, dither=0.0)
    frontend.cmvn = torch.stack([torch.tensor(shift), torch.tensor(scale)])
    samples = torch.tensor(soundfile.read(path, dtype="float32")[0])
    return frontend(samples[None], torch.tensor([len(samples)]))[0]
