"""Talks to `sensevox serve --wyoming` with the protocol's own client: python3 tests/wyoming_client.py EXECUTABLE

Needs the packages wyoming and numpy.
"""

import asyncio
import sys
import unittest
import urllib.error
import urllib.request
import wave

import numpy as np
from serving import DATA, ENGLISH, started
from wyoming.asr import Transcribe, Transcript, TranscriptChunk
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.error import Error
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.ping import Ping, Pong

with wave.open(str(DATA / "cases/a.wav")) as clip:
    SPEECH = clip.readframes(clip.getnframes())
USUAL = (16000, 2, 1)
SECOND = bytes(32000)


def converted(rate, width, channels):
    """The speech is on the last channel alone."""
    samples = np.frombuffer(SPEECH, "<i2")
    count = len(samples) * rate // 16000
    frames = np.zeros((count, channels), "<i4")
    frames[:, -1] = np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples) * 65536
    high_bytes = frames.view(np.uint8).reshape(-1, 4)[:, 4 - width :]
    return (high_bytes ^ (0x80 if width == 1 else 0)).tobytes()


async def send_audio(client, audio, form=USUAL):
    # Chunks of an odd length end in mid-frame.
    for start in range(0, len(audio), 2047):
        await client.write_event(AudioChunk(*form, audio[start : start + 2047]).event())


async def until(client, kind):
    events = []
    while not events or events[-1].type != kind:
        events.append(await asyncio.wait_for(client.read_event(), 120))
        assert events[-1], events
    return events


async def finish(client):
    await client.write_event(AudioStop().event())
    *_, transcript, _ = await until(client, "transcript-stop")
    return Transcript.from_event(transcript)


async def transcribe(client, audio=SPEECH, form=USUAL, **fields):
    """As Home Assistant does: it sends everything, and only then reads."""
    await client.write_event(Transcribe(**fields).event())
    await client.write_event(AudioStart(*form).event())
    await send_audio(client, audio, form)
    return await finish(client)


class Wyoming(unittest.IsolatedAsyncioTestCase):
    def serve(self, *options):
        self.server, self.urls = self.enterContext(started("secret", "--wyoming", "0", *options))

    async def connect(self):
        asyncio.get_running_loop().set_debug(False)
        return await self.enterAsyncContext(AsyncClient.from_uri(self.urls["tcp"]))

    async def assert_refused(self, client, code, cause):
        error = Error.from_event((await until(client, "error"))[-1])
        self.assertEqual(error.code, code)
        self.assertIn(cause, error.text)
        self.assertIsNone(await client.read_event())
        await client.disconnect()

    def http(self, path, body=None):
        request = urllib.request.Request(self.urls["http"] + path, body, {"Authorization": "Bearer secret"})
        try:
            return urllib.request.urlopen(request).status
        except urllib.error.HTTPError as error:
            return error.code

    async def test_describe_names_the_model_and_unknown_events_are_dropped(self):
        self.serve()
        client = await self.connect()
        for event in [Event("synthesize", {"text": "Hello"}, b"{}\n" * 30000), Describe().event(), Ping("é").event()]:
            await client.write_event(event)
        info, pong = await until(client, "pong")
        [program] = Info.from_event(info).asr
        [model] = program.models
        self.assertEqual((program.name, model.name), ("sensevox", "sensevoice"))
        self.assertTrue(program.installed and model.installed and program.supports_transcript_streaming)
        self.assertCountEqual(model.languages, ["zh", "yue", "en", "ja", "ko", "zh-CN", "zh-TW", "zh-HK"])
        self.assertTrue(program.attribution.url.startswith("https://") and model.attribution.url.startswith("https://"))
        self.assertEqual(Pong.from_event(pong).text, "é")

    async def test_a_language_holds_for_one_request(self):
        self.serve()
        client = await self.connect()
        result = await transcribe(client, language="en-US", name="any", transcript_names=["kitchen window"])
        self.assertEqual((result.text, result.language), (ENGLISH, "en"))
        self.assertEqual((await transcribe(client, language="ko")).language, "ko")
        await send_audio(client, SPEECH)
        self.assertEqual(await finish(client), result)
        self.assertEqual([(await transcribe(client, SECOND)).text, (await finish(client)).text], ["", ""])

    async def test_any_rate_width_and_channels_at_once(self):
        self.serve()
        forms = [(16000, 1, 1), (8000, 2, 1), (44100, 2, 2), (32000, 3, 2), (48000, 4, 1), (96000, 2, 3)]
        results = await asyncio.gather(*[transcribe(await self.connect(), converted(*form), form) for form in forms])
        self.assertEqual([result.text for result in results], [ENGLISH] * len(forms))

    async def test_text_is_streamed_before_the_audio_ends_and_the_format_may_change(self):
        self.serve()
        client = await self.connect()
        await client.write_event(AudioStart(*USUAL).event())
        await client.write_event(AudioChunk(*USUAL, SPEECH + 2 * SECOND).event())
        start, chunk = await until(client, "transcript-chunk")
        self.assertEqual((start.type, TranscriptChunk.from_event(chunk).text), ("transcript-start", ENGLISH))
        await send_audio(client, converted(48000, 3, 2), (48000, 3, 2))
        await client.write_event(AudioStop().event())
        *_, chunk, transcript, _ = await until(client, "transcript-stop")
        self.assertEqual([chunk.data["text"], transcript.data["text"]], [f"{ENGLISH} {ENGLISH}"] * 2)

    async def test_a_mistake_is_explained_and_ends_only_its_connection(self):
        self.serve("--max-audio-seconds", "6", "--max-upload-mb", "1")
        for event, code, cause in [
            (Transcribe(language="de").event(), "invalid_value", "choose from auto, zh"),
            (Event("transcribe", {"language": 7}), "invalid_value", "`language` must be"),
            (AudioStart(0, 2, 1).event(), "invalid_value", "a rate of"),
            (AudioStart(16000, 5, 1).event(), "invalid_value", "a width of"),
            (AudioChunk(16000, 2, 0, SECOND).event(), "invalid_value", "channels"),
            (AudioChunk(*USUAL, 7 * SECOND).event(), "audio_too_long", "6 s"),
            (AudioChunk(96000, 4, 2, bytes(2 << 20)).event(), "upload_too_large", "1 MiB"),
            (Ping("x" * 300_000).event(), "event_too_large", "256 KiB"),
        ]:
            client = await self.connect()
            await client.write_event(event)
            await self.assert_refused(client, code, cause)
        for line, code in [(b"GET / HTTP/1.1\r\n", b"invalid_event"), (b" " * 300_000, b"event_too_large")]:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.urls["tcp"].rsplit(":")[-1])
            writer.write(line)
            self.assertIn(code, await reader.read())
            writer.close()
        self.assertEqual((await transcribe(await self.connect())).text, ENGLISH)

    async def test_the_queue_and_the_connections_are_shared_with_http(self):
        self.serve("--max-queue", "1", "--max-connections", "3")
        first, second = await self.connect(), await self.connect()
        await send_audio(first, SPEECH)
        await until(first, "transcript-start")
        await second.write_event(AudioStart(*USUAL).event())
        self.assertEqual(Error.from_event((await until(second, "error"))[-1]).code, "queue_full")
        self.assertEqual(self.http("/v1/audio/transcriptions", b""), 429)
        *_, last = [await self.connect() for _ in range(3)]
        await self.assert_refused(last, "too_many_connections", "3 connections")
        self.assertEqual((await finish(first)).text, ENGLISH)

    async def test_a_client_that_stalls_is_dropped(self):
        self.serve("--idle-seconds", "1")
        silent, stalled = await self.connect(), await self.connect()
        await send_audio(stalled, SECOND)
        await self.assert_refused(stalled, "upload_timeout", "audio-stop")
        self.assertIsNone(await silent.read_event())

    async def test_stopping_finishes_the_open_requests(self):
        self.serve()
        idle, speaking, stalled = [await self.connect() for _ in range(3)]
        await send_audio(speaking, SPEECH[:64000])
        await send_audio(stalled, SPEECH)
        for client in [speaking, stalled]:
            await until(client, "transcript-start")
        self.server.terminate()
        self.assertIsNone(await idle.read_event())
        await send_audio(speaking, SPEECH[64000:])
        self.assertEqual((await finish(speaking)).text, ENGLISH)
        self.assertEqual((await until(stalled, "transcript"))[-1].data["text"], ENGLISH)
        self.assertEqual(self.server.wait(120), 0)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
