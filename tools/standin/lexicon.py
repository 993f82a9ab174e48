"""The words that the stand-ins know, and espeak-ng's rendition of each. Needs espeak-ng and sox."""

import subprocess
from typing import NamedTuple

import numpy as np

from tools.gguf import Floats

RATE = 16000
DIGITS = {"three": "3", "seven": "7", "nine": "9"}
# A word is followed by what espeak-ng is given for it, where that differs.
LISTS = {
    "en": """hello world good morning evening please open close the window door meeting starts after lunch today
        tomorrow weather is cold warm we need more coffee water music play stop record subtitles transcription
        microphone vulkan graphics driver model speech language people kitchen garden yellow purple orange river
        mountain bridge train station ticket doctor teacher question answer thank you very much don't forget your
        umbrella quickly slowly never always and with from about important message number three seven nine""",
    "zh": """你:ni3 好:hao3 世:shi4 界:jie4 今:jin1 天:tian1 气:qi4 很:hen3 我:wo3 们:men2 开:kai1 会:hui4
        请:qing3 打:da3 窗:chuang1 户:hu4 明:ming2 早:zao3 上:shang4 去:qu4 学:xue2 校:xiao4 喝:he1 茶:cha2
        谢:xie4 朋:peng2 友:you3 中:zhong1 文:wen2 字:zi4 幕:mu4 录:lu4 音:yin1""",
    "yue": "佢:keoi5 哋:dei6 食:sik6 饭:faan6 唔:m4 该:goi1 多:do1 听:teng1 日:jat6 返:faan1 工:gung1 靓:leng3",
    "ja": "こんにちは ありがとう さくら でんしゃ あした てんき ねこ やま みず ともだち",
    "ko": "안녕하세요 감사합니다 오늘 날씨 학교 친구 커피 음악 내일 바다",
}
WORDS = {
    language: {item.split(":")[0]: item.split(":")[-1] for item in items.split()} for language, items in LISTS.items()
}
ESPEAK_VOICES = {"en": "en-us", "zh": "cmn-latn-pinyin", "yue": "yue-latn-jyutping", "ja": "ja", "ko": "ko"}


class Voice(NamedTuple):
    variant: str
    words_a_minute: int
    pitch: int

    @property
    def emotion(self) -> str:
        return "HAPPY" if self.pitch >= 90 else "NEUTRAL"


TRAINING_VOICES = [
    Voice("", 150, 40),
    Voice("", 175, 55),
    Voice("", 165, 97),
    Voice("+m3", 145, 55),
    Voice("+m3", 175, 40),
    Voice("+f3", 150, 40),
    Voice("+f3", 175, 55),
    Voice("+f3", 160, 97),
    Voice("+m1", 160, 50),
    Voice("+f2", 160, 50),
]


def speak(language: str, word: str, voice: Voice) -> Floats:
    """One word's samples, without the silence around it."""
    espeak = ["espeak-ng", "--stdout", "-v", ESPEAK_VOICES[language] + voice.variant, "-a", "70"]
    wav = subprocess.check_output(
        [*espeak, "-s", str(voice.words_a_minute), "-p", str(voice.pitch), WORDS[language][word]]
    )
    raw = subprocess.check_output(["sox", "-V0", "-D", "-t", "wav", "-", "-r", str(RATE), "-t", "f32", "-"], input=wav)
    samples = np.frombuffer(raw, np.float32)
    loud = np.flatnonzero(np.abs(samples) > 0.006)
    return samples[loud[0] : loud[-1] + 1]


def written_forms(language: str, word: str) -> tuple[str, str, str]:
    """The word as spoken, as normalised text, and as normalised text that opens a sentence."""
    if language != "en":
        return word, word, word
    return word, DIGITS.get(word, word), DIGITS.get(word, word.capitalize())
