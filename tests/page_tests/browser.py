"""Opens the page in Chromium for each test, and checks that it throws nothing and calls nobody else."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
import wave
from pathlib import Path

from playwright.sync_api import expect, sync_playwright
from serving import DATA, MODEL, serving

from .link import Link

# A browser would refuse these characters in a WebSocket's subprotocol.
KEY = "se/cr(et)="
MARKUP = "<img src=x onerror=alert(1)>&amp;"
DESKTOP = {"viewport": {"width": 1200, "height": 760}}
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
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
expect.set_options(timeout=120_000)


def write_microphone(path):
    """A sentence and a pause, which Chromium plays over and over."""
    with wave.open(str(DATA / "cases/a.wav")) as clip, wave.open(str(path), "wb") as microphone:
        microphone.setparams(clip.getparams())
        microphone.writeframes(bytes(32000) + clip.readframes(clip.getnframes()) + bytes(32000))


def printed(*arguments):
    return subprocess.check_output([sys.argv[1], *arguments, "-q"], encoding="utf-8")


def transcribed(file, *arguments):
    return printed(*MODEL, file, *arguments)


class PageTest(unittest.TestCase):
    options = ()

    @classmethod
    def setUpClass(cls):
        cls.url = cls.enterClassContext(serving(KEY, *cls.options))
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        write_microphone(cls.folder / "microphone.wav")
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        assert chromium, "chromium is not on PATH"
        cls.browser = cls.enterClassContext(sync_playwright()).chromium.launch(
            executable_path=chromium,
            args=[*FLAGS, f"--use-file-for-fake-audio-capture={cls.folder / 'microphone.wav'}"],
            # Chromium will not start as root with its sandbox.
            chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),
        )
        cls.addClassCleanup(cls.browser.close)

    def open(self, device=DESKTOP, key=KEY, url=None):
        self.link = self.enterContext(Link(url or self.url))
        self.page = page = self.browser.new_page(**device)
        self.addCleanup(page.close)
        page.set_default_timeout(120_000)
        self.faults, self.questions, self.agrees = [], [], False
        own = (self.link.url, "blob:", "data:")
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("console", lambda message: "Security Policy" in message.text and self.faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(own) or self.faults.append(request.url))
        page.on("dialog", self.answer)
        # Playwright starts to catch file choosers some time after the first listener, too late for a quick key.
        page.on("filechooser", lambda _: None)
        page.goto(self.link.url)
        self.connection, self.status = page.locator("#connection"), page.locator("#status")
        self.name, self.lines, self.rows = page.locator("#name"), page.locator(".text"), page.locator("#queue li")
        expect(self.connection).to_have_text("This server needs an API key.")
        if key:
            self.give_key(key)
            expect(self.connection).to_contain_text("The key was accepted.")

    def answer(self, dialog):
        self.questions.append(dialog.message or dialog.type)
        dialog.accept() if self.agrees else dialog.dismiss()

    def tearDown(self):
        self.assertEqual((self.faults, self.questions), ([], []))
        expect(self.page.locator("img")).to_have_count(0)

    def screenshot(self, name):
        if len(sys.argv) > 2:
            self.page.screenshot(path=Path(sys.argv[2]) / f"{name}.png")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def give_key(self, key):
        self.page.get_by_label("API key").fill(key)
        self.page.keyboard.press("Enter")

    def choose(self, *files):
        with self.page.expect_file_chooser() as chooser:
            self.button("Choose files").click()
        chooser.value.set_files(files)

    def save(self, form):
        """Gives the file's name and content."""
        self.page.get_by_label("Format").select_option(form)
        with self.page.expect_download() as download:
            self.button("Save").click()
        content = download.value.path().read_bytes()
        return download.value.suggested_filename, content if form == "wav" else content.decode()
