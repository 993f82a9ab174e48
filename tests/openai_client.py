"""Drives `sensevox serve` with OpenAI's own client: python3 tests/openai_client.py EXECUTABLE

Needs the packages openai and websockets.
"""

import array
import base64
import io
import random
import sys
import unittest
import wave
from concurrent.futures import ThreadPoolExecutor

import openai
from openai.types.audio import TranscriptionTextDeltaEvent, TranscriptionTextDoneEvent, TranscriptionVerbose
from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter
from serving import DATA, ENGLISH, serving

MORNING = "Good morning, thank you very much."
CHINESE = "今天天气很好，我们去喝茶。"
TEXTS = {
    "cases/a.wav": ENGLISH,
    "cases/a.mp3": ENGLISH,
    "cases/a.m4a": ENGLISH,
    "cases/a.ogg": ENGLISH,
    "cases/b.wav": MORNING,
    "clips/zh.flac": CHINESE,
    "clips/ja.flac": "こんにちは、あしたてんき。",
    "clips/ko.flac": "안녕하세요, 오늘 날씨 감사합니다.",
    "clips/yue.flac": "佢哋听日返工。",
}
FORMATS = ["json", "text", "srt", "vtt", "verbose_json", "stream"]


def silence():
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, 16000, 0, "NONE", ""))
        writer.writeframes(bytes(64000))
    return file.getvalue()


def at_24_khz(name):
    with wave.open(str(DATA / name)) as reader:
        samples = array.array("h", reader.readframes(reader.getnframes()))
    thirds = (divmod(2 * index, 3) for index in range((len(samples) - 1) * 3 // 2))
    return array.array("h", ((samples[at] * (3 - part) + samples[at + 1] * part) // 3 for at, part in thirds)).tobytes()


def cue_text(subtitles):
    cues = (cue.splitlines() for cue in subtitles.split("\n\n") if " --> " in cue)
    return " ".join(line for cue in cues for line in cue[1 if " --> " in cue[0] else 2 :])


class Client(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        url = cls.enterClassContext(serving("secret"))
        cls.client = cls.enterClassContext(openai.OpenAI(base_url=f"{url}/v1", api_key="secret", max_retries=0))

    def create(self, file, **fields):
        return self.client.audio.transcriptions.create(file=file, model="whisper-1", **fields)

    def text(self, file, form):
        if form == "stream":
            *deltas, done = self.create(file, stream=True)
            TranscriptionTextDoneEvent.model_validate(done.to_dict())
            pieces = [TranscriptionTextDeltaEvent.model_validate(event.to_dict()).delta for event in deltas]
            self.assertEqual("".join(pieces), done.text)
            return done.text
        result = self.create(file, response_format=form)
        if form in ("srt", "vtt"):
            return cue_text(result)
        return result.strip() if form == "text" else result.text

    def test_each_format(self):
        for form in FORMATS:
            with self.subTest(form):
                self.assertEqual(self.text(DATA / "cases/a.wav", form), ENGLISH)
        self.assertRegex(self.create(DATA / "cases/a.wav", response_format="srt"), r"^1\n00:00:00,\d{3} --> 00:00:04,")
        self.assertRegex(self.create(DATA / "cases/a.wav", response_format="vtt"), r"^WEBVTT\n\n00:00:00\.\d{3} --> ")

    def test_verbose_json_fits_the_clients_types(self):
        result = self.create(
            DATA / "clips/zh.flac",
            response_format="verbose_json",
            timestamp_granularities=["word", "segment"],
            language="zh",
            prompt="ignored",
            temperature=0.2,
            extra_body={"hotwords": ["天气", "喝茶"]},
        )
        TranscriptionVerbose.model_validate(result.to_dict())
        self.assertEqual("".join(word.word for word in result.words), CHINESE)
        [segment] = result.segments
        self.assertEqual((result.language, segment.emotion, segment.events), ("zh", "neutral", ["speech"]))
        self.assertEqual((segment.start_ms, segment.end_ms), (round(segment.start * 1000), round(segment.end * 1000)))

    def test_errors_become_the_clients_exceptions(self):
        with self.assertRaises(openai.BadRequestError) as caught:
            self.create(DATA / "cases/a.wav", language="de")
        self.assertEqual((caught.exception.param, caught.exception.type), ("language", "invalid_request_error"))
        with self.assertRaisesRegex(openai.BadRequestError, "start it with --speaker-model campplus"):
            self.create(DATA / "cases/a.wav", response_format="diarized_json")
        stranger = self.client.with_options(api_key="wrong")
        with self.assertRaises(openai.AuthenticationError):
            stranger.audio.transcriptions.create(file=("large.wav", bytes(20 << 20)), model="whisper-1")
        self.assertEqual([model.id for model in self.client.models.list()], ["sensevoice"])

    def test_200_mixed_requests_from_16_threads(self):
        uploads = [((DATA / name).read_bytes(), text) for name, text in TEXTS.items()]
        uploads += [(silence(), ""), (b"not audio", None)]
        cases = [(*uploads[index % len(uploads)], FORMATS[index % len(FORMATS)]) for index in range(200)]
        random.Random(0).shuffle(cases)

        def heard(case):
            audio, _, form = case
            try:
                return self.text(('../"same"<name>.wav', audio), form)
            except openai.BadRequestError:
                return None

        with ThreadPoolExecutor(16) as threads:
            self.assertEqual(list(threads.map(heard, cases)), [text for _, text, _ in cases])

    def test_realtime(self):
        def receive(connection):
            return TypeAdapter(RealtimeServerEvent).validate_json(connection.recv_bytes())

        def turn(connection, audio, commit):
            for start in range(0, len(audio), 4800):
                connection.input_audio_buffer.append(audio=base64.b64encode(audio[start : start + 4800]).decode())
            if commit:
                connection.input_audio_buffer.commit()
            events = []
            while not events or not events[-1].type.endswith(".completed"):
                events.append(receive(connection))
            deltas = "".join(event.delta for event in events if event.type.endswith(".delta"))
            # Where partial readings fall depends on timing, and the model may revise one late.
            self.assertEqual(bool(deltas), bool(events[-1].transcript))
            self.assertEqual(deltas.split()[:1], events[-1].transcript.split()[:1])
            return events[-1].transcript

        def update(connection, detection):
            audio = {"format": {"type": "audio/pcm", "rate": 24000}, "turn_detection": detection}
            connection.session.update(session={"type": "transcription", "audio": {"input": audio}})
            self.assertEqual(receive(connection).type, "session.updated")

        with self.client.realtime.connect(extra_query={"intent": "transcription"}) as connection:
            self.assertEqual(receive(connection).type, "session.created")
            update(connection, {"type": "server_vad"})
            self.assertEqual(turn(connection, at_24_khz("cases/a.wav") + bytes(96000), commit=False), ENGLISH)
            update(connection, None)
            self.assertEqual(turn(connection, at_24_khz("cases/b.wav"), commit=True), MORNING)
            self.assertEqual(turn(connection, b"", commit=True), "")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
