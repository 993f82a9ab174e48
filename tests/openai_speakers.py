"""Asks `sensevox serve` who spoke, with OpenAI's own client: python3 tests/openai_speakers.py EXECUTABLE

Needs the package openai, SENSEVOX_SPEAKER_MODELS, SENSEVOX_WHISPER_TINY and SENSEVOX_SHARED.
"""

import base64
import os
import sys
import unittest
from pathlib import Path

import openai
from openai.types.audio import TranscriptionDiarized, TranscriptionTextSegmentEvent
from serving import DATA, serving

SHARED = Path(os.environ["SENSEVOX_SHARED"])
SHORT, LONG = SHARED / "speakers/libri-short.opus", SHARED / "speakers/libri-2.opus"


def data_url(path):
    return "data:audio/ogg;base64," + base64.b64encode(path.read_bytes()).decode()


VOICE = data_url(SHARED / "speakers/voices/1284.opus")


class Client(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        options = ["-m", os.environ["SENSEVOX_WHISPER_TINY"], "--vad", SHARED / "fsmn-vad.gguf"]
        options += ["--speaker-model", Path(os.environ["SENSEVOX_SPEAKER_MODELS"]) / "campplus_cn_en_common.pt"]
        url = cls.enterClassContext(serving("secret", *options))
        cls.client = cls.enterClassContext(openai.OpenAI(base_url=f"{url}/v1", api_key="secret", max_retries=0))

    def create(self, file, response_format="diarized_json", **fields):
        return self.client.audio.transcriptions.create(
            file=file, model="gpt-4o-transcribe-diarize", response_format=response_format, **fields
        )

    def test_a_whole_answer_and_a_stream_agree(self):
        result = self.create(SHORT, chunking_strategy="auto")
        TranscriptionDiarized.model_validate(result.to_dict())
        self.assertEqual([segment.speaker for segment in result.segments], list("ABAB"))
        self.assertEqual(" ".join(segment.text for segment in result.segments), result.text)

        *events, done = self.create(SHORT, stream=True)
        streamed = [TranscriptionTextSegmentEvent.model_validate(event.to_dict()) for event in events[1::2]]
        self.assertEqual([each.to_dict() for each in streamed], [each.to_dict() for each in result.segments])
        self.assertEqual([delta.segment_id for delta in events[::2]], [segment.id for segment in streamed])
        self.assertEqual(["".join(delta.delta for delta in events[::2]), done.text], [result.text] * 2)

    def test_a_known_speaker_is_named_and_a_stranger_gets_a_letter(self):
        name = 'Bea "<李>"'
        result = self.create(LONG, known_speaker_names=[name], known_speaker_references=[VOICE])
        self.assertEqual(list(dict.fromkeys(segment.speaker for segment in result.segments)), ["A", name])

    def test_other_formats_have_speakers_only_when_asked(self):
        self.assertNotIn("[", self.create(SHORT, "srt"))
        known = {"known_speaker_names": ["Bea"], "known_speaker_references": [VOICE]}
        self.assertIn("[Speaker 2] ", self.create(SHORT, "srt", **known))

    def test_bad_references_are_explained(self):
        for names, references, cause in [
            (["Bea"], [], "one name for each"),
            (list("abcde"), [VOICE] * 5, "at most 4"),
            (["Bea"], ["/etc/hostname"], "must be a data URL"),
            (["Bea"], [data_url(LONG)], "2 to 10 s"),
            (["Bea"], [data_url(DATA / "expected/tiny.json")], 'the voice of \\"Bea\\"'),
            ([" "], [VOICE], "must not be empty"),
        ]:
            with self.subTest(cause), self.assertRaises(openai.BadRequestError) as caught:
                self.create(SHORT, known_speaker_names=names, known_speaker_references=references)
            self.assertIn(cause, caught.exception.response.text)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
