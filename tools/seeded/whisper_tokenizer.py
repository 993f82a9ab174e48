"""A byte-level BPE tokenizer with Whisper's layout: bytes, merges, special tokens and then timestamps."""

import string
from dataclasses import dataclass
from itertools import count, islice, product

# In the order of Whisper's ids. Versions before 3 lack the last.
LANGUAGES = """en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no th ur hr bg lt
la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw gl mr pa si km sn yo so af oc ka be tg sd gu
am yi lo uz fo ht ps tk nn mt sa lb my bo tl mg as tt haw ln ha ba jw su yue"""
TIMESTAMPS = [f"<|{step / 50:.2f}|>" for step in range(1501)]
# Each is merged from left to right. The Chinese ones leave tokens that are only part of a character.
WORDS = [" the", " Hello", " world", " please", " open", " kitchen", " window", "ing", "er", "你", "好"]

# Printable bytes stand for themselves and come first. The others take the characters from U+0100 on.
PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
SYMBOLS = {byte: chr(byte) for byte in PRINTABLE}
SYMBOLS |= {byte: chr(0x100 + index) for index, byte in enumerate(sorted(set(range(256)) - set(PRINTABLE)))}


def spelt(text: str) -> str:
    return "".join(SYMBOLS[byte] for byte in text.encode())


def merged_tokens(total: int | None) -> list[str]:
    """Each is an earlier token and one more byte. Strings of letters fill the list up to `total`."""
    tokens = dict.fromkeys(word[:end] for word in map(spelt, WORDS) for end in range(2, len(word) + 1))
    strings = ("".join(letters) for length in count(1) for letters in product(string.ascii_lowercase, repeat=length))
    fillers = (token for letters in strings if (token := spelt(" ") + letters) not in tokens)
    return [*tokens, *islice(fillers, total - len(tokens) if total else 0)]


@dataclass
class Tokenizer:
    merged: list[str]
    languages: list[str]
    no_speech: str

    @property
    def text_tokens(self) -> list[str]:
        return [*SYMBOLS.values(), *self.merged]

    @property
    def special_tokens(self) -> list[str]:
        controls = ["translate", "transcribe", "startoflm", "startofprev", self.no_speech, "notimestamps"]
        return [f"<|{name}|>" for name in ["endoftext", "startoftranscript", *self.languages, *controls]]

    def ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.text_tokens + self.special_tokens + TIMESTAMPS)}

    def as_json(self) -> dict[str, object]:
        """The content of tokenizer.json."""
        ids, special = self.ids(), self.special_tokens
        flags = dict.fromkeys(["single_word", "lstrip", "rstrip"], False)
        added = [
            {
                "id": ids[token],
                "content": token,
                **flags,
                "normalized": token not in special,
                "special": token in special,
            }
            for token in special + TIMESTAMPS
        ]
        byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
        model = {
            "type": "BPE",
            "vocab": {token: ids[token] for token in [*self.text_tokens, "<|endoftext|>"]},
            "merges": [f"{token[:-1]} {token[-1]}" for token in self.merged],
        }
        return {
            "version": "1.0",
            "added_tokens": added,
            "normalizer": None,
            "pre_tokenizer": byte_level,
            "post_processor": None,
            "decoder": byte_level,
            "model": model,
        }
