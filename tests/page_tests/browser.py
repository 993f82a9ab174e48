"""Opens the page for each test, and checks that it throws nothing and calls nobody else."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from playwright.sync_api import expect
from serving import MODEL, serving

from .launch import DOWNLOADS, IS_FIREFOX, launched
from .link import Link

# A browser would refuse these characters in a WebSocket's subprotocol.
KEY = "se/cr(et)="
MARKUP = "<img src=x onerror=alert(1)>&amp;"
DESKTOP = {"viewport": {"width": 1200, "height": 760}}
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
expect.set_options(timeout=120_000)


def printed(*arguments):
    return subprocess.check_output([sys.argv[1], *arguments, "-q"], encoding="utf-8")


def transcribed(file, *arguments):
    return printed(*MODEL, file, *arguments)


SPEAKERS = (
    "--speakers",
    "2",
    "--speaker-model",
    Path(os.environ["SENSEVOX_SPEAKER_MODELS"]) / "campplus_cn_en_common.pt",
)


class PageTest(unittest.TestCase):
    options = ()

    @classmethod
    def setUpClass(cls):
        cls.url = cls.enterClassContext(serving(KEY, *cls.options))
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.browser = cls.enterClassContext(launched(cls.folder))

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

    def reload(self):
        self.agrees = True
        self.page.reload()
        self.agrees, self.questions = False, [question for question in self.questions if question != "beforeunload"]

    def answer(self, dialog):
        self.questions.append(dialog.type if dialog.type == "beforeunload" else dialog.message)
        dialog.accept() if self.agrees else dialog.dismiss()

    def tearDown(self):
        self.assertEqual((self.faults, self.questions), ([], []))
        expect(self.page.locator("img")).to_have_count(0)

    def screenshot(self, name):
        if len(sys.argv) > 2:
            self.page.screenshot(path=Path(sys.argv[2]) / f"{name}.png")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    # Playwright's taps and double clicks do not reach a Firefox that it has not built as such.
    def tap(self, control):
        control.evaluate("control => control.click()") if IS_FIREFOX else control.tap()

    def double_click(self, control):
        if not IS_FIREFOX:
            return control.dblclick()
        element = control.element_handle()
        element.click()
        element.evaluate("control => control.dispatchEvent(new MouseEvent('click', { detail: 2 }))")

    def give_key(self, key):
        self.page.get_by_label("API key").fill(key)
        self.page.keyboard.press("Enter")

    def choose(self, *files, by=None):
        # Playwright hears of neither file choosers nor downloads from a Firefox that it has not built.
        if IS_FIREFOX:
            return self.page.locator("#file").set_input_files(files)
        with self.page.expect_file_chooser() as chooser:
            (by or self.button("Choose files").click)()
        chooser.value.set_files(files)

    def download(self, by):
        """Gives the file's name and bytes."""
        if not IS_FIREFOX:
            with self.page.expect_download() as download:
                by()
            return download.value.suggested_filename, download.value.path().read_bytes()
        by()
        for _ in range(1200):
            match list((self.folder / DOWNLOADS).iterdir()):
                case [file] if file.suffix != ".part" and file.stat().st_size:
                    content = file.read_bytes()
                    file.unlink()
                    return file.name, content
            self.page.wait_for_timeout(100)
        self.fail("nothing was downloaded")

    def save(self, form):
        """Gives the file's name and content."""
        self.page.get_by_label("Format").select_option(form)
        name, content = self.download(self.button("Save").click)
        return name, content if form in ["wav", "docx"] else content.decode()
