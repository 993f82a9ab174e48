"""Counts errors by the corpus's rules. English goes through Whisper's normaliser, and each of its digits is a word.

In other languages only letter case and punctuation are ignored.
"""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import jiwer
from whisper_normalizer.english import EnglishTextNormalizer

SCORED_BY_CHARACTER = {"ja", "ko", "th", "yue", "zh"}
normalize_english = EnglishTextNormalizer()


class Errors(NamedTuple):
    total: int
    deleted: int
    inserted: int
    units: int
    empty_files: int

    def __str__(self) -> str:
        empty = f", {self.empty_files} empty" if self.empty_files else ""
        return f"{self.total} (-{self.deleted} +{self.inserted}{empty})"


def units(text: str, language: str) -> list[str]:
    if language == "en":
        return re.findall(r"\d|[a-z']+", normalize_english(text))
    folded = unicodedata.normalize("NFKC", text).lower()
    words = "".join(" " if unicodedata.category(mark)[0] in "PS" else mark for mark in folded).split()
    return list("".join(words)) if language in SCORED_BY_CHARACTER else words


def count(reference: str, heard: str, language: str) -> Errors:
    said, written = units(reference, language), units(heard, language)
    edits = jiwer.process_words(" ".join(said), " ".join(written))
    total = edits.substitutions + edits.deletions + edits.insertions
    return Errors(total, edits.deletions, edits.insertions, len(said), int(not written))


def add_up(parts: Iterable[Errors]) -> Errors:
    return Errors(*map(sum, zip(*parts, strict=True)))
