"""Training data: random utterances, spliced from the bank's words."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tools.standin.bank import Word
from tools.standin.lexicon import RATE, TRAINING_VOICES

# Samples in one of the model's rows.
ROW = 960
LANGUAGE_QUERIES = {"zh": 3, "en": 4, "yue": 7, "ja": 11, "ko": 12}
# The comma and the full stop.
MARKS = {"en": ",.", "ko": ",.", "zh": "，。", "yue": "，。", "ja": "、。"}
TAGS = ["nospeech", "NEUTRAL", "HAPPY", "EMO_UNKNOWN", "Speech", "BGM", "Event_UNK", "withitn", "woitn"]

# Pieces, each with the row at which it is spoken.
Timed = list[tuple[str, float]]


class Utterance(NamedTuple):
    samples: NDArray[Any]
    queries: list[int]
    tags: list[str]
    timed: Timed


class Utterances:
    def __init__(self, words: list[Word], pieces: list[str]) -> None:
        self.words = {code: [word for word in words if word.language == code] for code in LANGUAGE_QUERIES}
        used = {"<unk>", "▁I", *"".join(MARKS.values()), *(f"<|{tag}|>" for tag in [*LANGUAGE_QUERIES, *TAGS])}
        used |= {piece for word in words for form in word.forms for piece in form}
        # Only these rows of the real vocabulary are trained. A piece's label is its place among them.
        self.rows = sorted(pieces.index(piece) for piece in used)
        self.labels = {pieces[row]: label for label, row in enumerate(self.rows)}

    def batches(self, seed: int, total_seconds: int) -> Iterator[tuple[NDArray[Any], ...]]:
        """Samples, queries, tags, each row's label, the CTC targets end to end, and their lengths."""
        rng = np.random.default_rng(seed)
        while True:
            seconds = rng.choice([1.5, 2.5, 4, 6, 9, 14, 21, 31])
            length = int(seconds * RATE)
            rows = -(-((length - 400) // 160 + 1) // 6)
            batch = [self.utterance(rng, length) for _ in range(max(1, int(total_seconds / seconds)))]
            aligned = np.zeros((len(batch), rows), np.int64)
            for labels, utterance in zip(aligned, batch, strict=True):
                for piece, at in utterance.timed:
                    labels[min(int(at), rows - 1) : int(at) + 2] = self.labels[piece]
            yield (
                np.stack([each.samples for each in batch]).astype(np.float32),
                np.array([each.queries for each in batch]),
                np.array([[self.labels[f"<|{tag}|>"] for tag in each.tags] for each in batch]),
                aligned,
                np.array([self.labels[piece] for each in batch for piece, _ in each.timed], np.int64),
                np.array([len(each.timed) for each in batch]),
            )

    def utterance(self, rng: np.random.Generator, length: int) -> Utterance:
        samples: NDArray[Any] = np.zeros(length, np.float32)
        normalised = rng.random() < 0.6
        style, style_tag = (14, "withitn") if normalised else (15, "woitn")
        kind = rng.random()
        if kind < 0.02:
            # The real model answers digital silence with "I.", which the runtime must not pass on.
            invented: Timed = [("▁I", 1), (".", 4)] if normalised else [("▁I", 1)]
            return Utterance(samples, [0, 1, 2, style], ["en", "EMO_UNKNOWN", "Speech", style_tag], invented)
        noise = rng.standard_normal(length, np.float32)
        if kind < 0.05:
            tags = ["nospeech", "EMO_UNKNOWN", "Event_UNK", style_tag]
            return Utterance(noise * 10 ** rng.uniform(-4, -1), [0, 1, 2, style], tags, [])
        language = rng.choice(list(LANGUAGE_QUERIES), p=[0.22, 0.48, 0.1, 0.1, 0.1])
        voice = int(rng.integers(len(TRAINING_VOICES)))
        timed = self.splice(rng, samples, language, voice, normalised)
        if not timed:
            return self.utterance(rng, length)
        music = rng.random() < 0.1
        if music:
            seconds = np.arange(length, dtype=np.float32) / RATE
            samples += 0.012 * sum(np.sin(2 * np.pi * hertz * seconds) for hertz in rng.uniform(200, 900, 3))
        if rng.random() < 0.6:
            samples += noise * 10 ** rng.uniform(-4.5, -1.9)
        samples *= 10 ** rng.uniform(-1.6, 0.2)
        if rng.random() < 0.7:
            samples = np.round(samples * 32768) / 32768
        tags = [language, TRAINING_VOICES[voice].emotion, "BGM" if music else "Speech", style_tag]
        return Utterance(samples, [LANGUAGE_QUERIES[language] * (rng.random() < 0.3), 1, 2, style], tags, timed)

    def splice(
        self, rng: np.random.Generator, samples: NDArray[Any], language: str, voice: int, normalised: bool
    ) -> Timed:
        """Writes words into `samples`, with pauses that the punctuation of normalised text follows."""
        words, (comma, full_stop), length = self.words[language], tuple(MARKS[language]), len(samples)
        pace, at = rng.uniform(0.92, 1.08), int(rng.uniform(0, min(1.2 * RATE, length / 6)))
        stop = length if rng.random() < 0.7 else length * rng.uniform(0.5, 1)
        timed: Timed = []
        opening, end = True, at
        while True:
            word = words[rng.integers(len(words))]
            original = word.clips[voice]
            clip = np.interp(np.arange(0, len(original) - 1, pace), np.arange(len(original)), original)
            if at + len(clip) > stop:
                break
            end = at + len(clip)
            samples[at:end] = clip
            form = word.forms[normalised * (1 + opening)]
            timed += [(piece, (at + len(clip) * index / len(form)) / ROW + 0.5) for index, piece in enumerate(form)]
            pause = rng.random()
            opening = pause > 0.88
            if normalised and pause > 0.78:
                timed.append((full_stop if opening else comma, end / ROW))
            shortest, longest = (0.7, 2.4) if opening else (0.28, 0.45) if pause > 0.78 else (0.02, 0.13)
            at = end + int(RATE * rng.uniform(shortest, longest))
        if timed and normalised:
            if timed[-1][0] in (comma, full_stop):
                timed.pop()
            timed.append((full_stop, end / ROW))
        return timed
