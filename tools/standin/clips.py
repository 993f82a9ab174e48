"""Writes clips that the stand-ins can read, with their true words and times.

No clip is in a voice that training used: speed and pitch differ.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from tools.gguf import Floats
from tools.standin.lexicon import RATE, WORDS, Voice, speak

VOICES = {"man": Voice("", 160, 47), "woman": Voice("+f3", 163, 48), "happy": Voice("+f3", 168, 95)}
# Seconds after a word, by the mark that follows it.
PAUSES = {"": 0.07, ",": 0.36, ".": 1.1}


class Passage(NamedTuple):
    language: str
    voice: str
    text: str
    seconds_after: float = 0.6


CLIPS = {
    "en": [Passage("en", "man", "hello world, please open the kitchen window.")],
    "en-pieces": [Passage("en", "woman", "don't forget your umbrella. the microphone and seven subtitles.")],
    "en-happy": [Passage("en", "happy", "good morning, thank you very much.")],
    "zh": [Passage("zh", "woman", "今 天 天 气 很 好, 我 们 去 喝 茶.")],
    "yue": [Passage("yue", "man", "佢 哋 听 日 返 工.")],
    "ja": [Passage("ja", "woman", "こんにちは, あした てんき.")],
    "ko": [Passage("ko", "man", "안녕하세요, 오늘 날씨 감사합니다.")],
    "mixed": [
        Passage("en", "man", "the meeting starts after lunch.", 3),
        Passage("en", "woman", "we need more coffee.", 3),
        Passage("zh", "woman", "请 打 开 窗 户.", 3),
        Passage("zh", "man", "谢 谢 你 们.", 3),
        Passage("ko", "man", "내일 학교 친구.", 3),
        Passage("ja", "woman", "ありがとう ともだち.", 3),
        Passage("en", "man", "good evening."),
    ],
}


def long_clips(seed: int) -> dict[str, list[Passage]]:
    rng = np.random.RandomState(seed)

    def passage(language: str, count: int, pause_odds: list[float], seconds_after: float) -> Passage:
        known = list(WORDS[language])
        words = [word + rng.choice(list(PAUSES), p=pause_odds) for word in rng.choice(known, count - 1)]
        return Passage(
            language, rng.choice(["man", "woman"]), " ".join([*words, rng.choice(known) + "."]), seconds_after
        )

    return {
        "nonstop": [passage("en", 125, [1, 0, 0], 0.6)],
        "talk": [
            passage(rng.choice(["en", "en", "zh"]), rng.randint(4, 38), [0.84, 0.11, 0.05], 2.6) for _ in range(20)
        ],
    }


def silence(seconds: float) -> Floats:
    return np.zeros(int(seconds * RATE), np.float32)


def render(passages: list[Passage]) -> tuple[Floats, list[dict[str, object]]]:
    audio = [silence(0.5)]
    truth: list[dict[str, object]] = []
    for language, voice, text, seconds_after in passages:
        words = []
        for token in text.split():
            word = token.rstrip(",.")
            start, samples = sum(map(len, audio)), speak(language, word, VOICES[voice])
            words.append(
                {"word": word, "start": round(start / RATE, 3), "end": round((start + len(samples)) / RATE, 3)}
            )
            audio += [samples, silence(PAUSES[token[len(word) :]])]
        audio[-1] = silence(seconds_after)
        truth.append({"language": language, "words": words})
    return np.concatenate(audio), truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="chooses the words of the two long clips")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name, passages in (CLIPS | long_clips(args.seed)).items():
        audio, truth = render(passages)
        soundfile.write(args.folder / f"{name}.flac", audio, RATE, "PCM_16")
        (args.folder / f"{name}.json").write_text(json.dumps(truth, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
