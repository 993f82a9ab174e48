"""Synthesises every word in every training voice, into the file that training reads."""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sentencepiece import SentencePieceProcessor

from tools.gguf import Floats
from tools.standin import lexicon


class Word(NamedTuple):
    language: str
    # The pieces of each of `lexicon.written_forms`.
    forms: list[list[str]]
    # One for each training voice.
    clips: list[Floats]


def pieces(tokenizer: SentencePieceProcessor, language: str, text: str) -> list[str]:
    found: list[str] = tokenizer.encode(text, out_type=str)
    if language in ("en", "ko"):
        return found if found[0].startswith("▁") else tokenizer.encode("a " + text, out_type=str)[1:]
    return [piece for piece in found if piece != "▁"]


def write_bank(path: Path, tokenizer: SentencePieceProcessor) -> None:
    words, audio = [], []
    for language, table in lexicon.WORDS.items():
        for word in table:
            clips = [lexicon.speak(language, word, voice) for voice in lexicon.TRAINING_VOICES]
            forms = [pieces(tokenizer, language, form) for form in lexicon.written_forms(language, word)]
            words.append({"language": language, "forms": forms, "lengths": [len(clip) for clip in clips]})
            audio += clips
    samples = np.concatenate(audio)
    mu_law = np.round(127 * np.sign(samples) * np.log1p(255 * np.abs(samples)) / np.log(256)).astype(np.int8)
    np.savez_compressed(path, audio=mu_law, words=json.dumps(words, ensure_ascii=False))


def read_bank(path: Path) -> list[Word]:
    bank = np.load(path)
    words, mu_law = json.loads(str(bank["words"])), bank["audio"].astype(np.float32) / 127
    samples = (np.sign(mu_law) * np.expm1(np.abs(mu_law) * np.log(256)) / 255).astype(np.float32)
    clips = iter(np.split(samples, np.cumsum([length for word in words for length in word["lengths"]])))
    return [Word(word["language"], word["forms"], [next(clips) for _ in word["lengths"]]) for word in words]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer", help="SenseVoiceSmall's SentencePiece model")
    parser.add_argument("bank", type=Path, help="the .npz file to write")
    args = parser.parse_args()
    write_bank(args.bank, SentencePieceProcessor(model_file=args.tokenizer))


if __name__ == "__main__":
    main()
