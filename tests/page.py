"""Uses the server's page in Chromium, with a fake microphone: python3 tests/page.py EXECUTABLE [SCREENSHOT_FOLDER]

Needs chromium on PATH and the package playwright.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
import wave
from pathlib import Path

from playwright.sync_api import expect, sync_playwright
from serving import DATA, ENGLISH, serving

# A browser would refuse these characters in a WebSocket's subprotocol.
KEY = "se/cr(et)="
MARKUP = "<img src=x onerror=alert(1)>&amp;"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]
DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.querySelector("#drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
expect.set_options(timeout=120_000)


def write_microphone(path):
    """A sentence and a pause, which Chromium plays over and over."""
    with wave.open(str(DATA / "cases/a.wav")) as clip, wave.open(str(path), "wb") as microphone:
        microphone.setparams(clip.getparams())
        microphone.writeframes(bytes(32000) + clip.readframes(clip.getnframes()) + bytes(32000))


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.url = cls.enterClassContext(serving(KEY))
        microphone = Path(cls.enterClassContext(tempfile.TemporaryDirectory())) / "microphone.wav"
        write_microphone(microphone)
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        assert chromium, "chromium is not on PATH"
        cls.browser = cls.enterClassContext(sync_playwright()).chromium.launch(
            executable_path=chromium,
            args=[*FLAGS, f"--use-file-for-fake-audio-capture={microphone}"],
            # Chromium will not start as root with its sandbox.
            chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),
        )
        cls.addClassCleanup(cls.browser.close)

    def setUp(self):
        self.page = self.browser.new_page(viewport={"width": 900, "height": 640})
        self.addCleanup(self.page.close)
        self.faults = []
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("dialog", lambda dialog: self.faults.append(dialog.message))
        self.page.goto(self.url)
        self.status, self.lines = self.page.get_by_role("status"), self.page.locator("#lines span")
        expect(self.status).to_have_text("This server needs an API key.")
        self.page.get_by_label("API key").fill(KEY)

    def tearDown(self):
        self.assertEqual(self.faults, [])
        expect(self.page.locator("img")).to_have_count(0)

    def screenshot(self, name):
        if len(sys.argv) > 2:
            self.page.screenshot(path=Path(sys.argv[2]) / f"{name}.png")

    def choose(self, file):
        with self.page.expect_file_chooser() as chooser:
            self.page.get_by_role("button", name="Choose a file").click()
        chooser.value.set_files(file)

    def save(self):
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name="Save SRT").click()
        return download.value.suggested_filename, download.value.path().read_text(encoding="utf-8")

    def test_a_file_gives_the_command_lines_text_and_subtitles(self):
        def printed(form):
            model = ["-m", DATA / "standin-tiny-q8.gguf", "--vad", "energy", "--backend", "cpu"]
            command = [sys.argv[1], "-q", *model, "--format", form, DATA / "clips/mixed.flac"]
            return subprocess.check_output(command, encoding="utf-8")

        self.choose(DATA / "clips/mixed.flac")
        expect(self.status).to_have_text("Transcribed mixed.flac.")
        expect(self.lines).to_have_text(printed("txt").splitlines())
        self.assertEqual(self.save(), ("mixed.srt", printed("srt")))
        self.screenshot("file")

    def test_the_microphone_gives_partial_and_final_text_and_subtitles(self):
        self.page.get_by_role("button", name="Use the microphone").click()
        finished = self.page.locator("#lines li:not(.partial) span")
        # A busy machine can drop some of the microphone, so any repeat of the sentence will do.
        expect(finished.filter(has_text=ENGLISH).first).to_be_visible()
        self.page.locator(".partial", has_text="Hello").wait_for(timeout=120_000)
        self.screenshot("microphone")
        self.page.get_by_role("button", name="Stop").click()
        expect(self.status).to_have_text("Stopped.")
        expect(self.page.get_by_role("button", name="Use the microphone")).to_be_visible()

        name, subtitles = self.save()
        cues = re.findall(r"(\d+)\n([\d:,]+) --> ([\d:,]+)\n(.+?)\n\n", subtitles, re.DOTALL)
        self.assertEqual(name, "recording.srt")
        self.assertGreaterEqual(len(cues), 2)
        self.assertEqual([int(cue[0]) for cue in cues], list(range(1, len(cues) + 1)))
        times = [time for cue in cues for time in cue[1:3]]
        self.assertEqual(times, sorted(times))
        self.assertEqual(" ".join(cue[3] for cue in cues).split(), " ".join(finished.all_inner_texts()).split())

    def test_refusals_are_shown(self):
        self.choose({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"not audio"})
        expect(self.status).to_contain_text("not audio or video")
        expect(self.page.get_by_role("button", name="Save SRT")).to_be_disabled()
        self.page.get_by_label("API key").fill("wrong")
        self.page.get_by_role("button", name="Use the microphone").click()
        expect(self.status).to_have_text("The API key is wrong.")

    def test_a_dropped_files_name_and_its_text_stay_text(self):
        file = [f"{MARKUP}.wav", list((DATA / "cases/a.wav").read_bytes())]
        self.page.evaluate(DROP, file)
        expect(self.status).to_have_text(f"Transcribed {MARKUP}.wav.")
        expect(self.lines).to_have_text([ENGLISH])

        # The stand-in cannot say markup, so the answer is made up here.
        events = [{"type": "transcript.text.delta", "delta": MARKUP, "start_ms": 0}]
        events.append({"type": "error", "error": {"message": MARKUP}})
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        self.page.route("**/transcriptions", lambda route: route.fulfill(body=body))
        self.page.evaluate(DROP, file)
        expect(self.status).to_have_text(MARKUP)
        expect(self.lines).to_have_text([MARKUP])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
