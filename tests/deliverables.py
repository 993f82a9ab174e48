"""Opens our outputs in other programs: python3 tests/deliverables.py EXECUTABLE [SCREENSHOT]

Needs chromium, ffmpeg and LibreOffice's soffice on PATH, and the packages numpy, playwright, pysubs2 and python-docx.
"""

import codecs
import csv
import json
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import docx
import numpy as np
import pysubs2
from playwright.sync_api import expect, sync_playwright
from serving import DATA, ENGLISH

NAME = "a: <b>#1 & ?%.wav"
MARKUP = "</span><img src=x onerror=alert(1)>"
FLAGS = ["--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND", "--mute-audio"]


class Deliverables(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copy(DATA / "cases/a.wav", self.folder / NAME)
        self.sensevox(NAME, "-m", DATA.resolve() / "standin-tiny-q8.gguf", "--vad=energy", "--backend=cpu", "-oa.json")
        self.saved = json.loads((self.folder / "a.json").read_text("utf-8"))

    def sensevox(self, *arguments):
        subprocess.run([Path(sys.argv[1]).resolve(), *arguments, "-q"], cwd=self.folder, check=True)

    def test_subtitles_are_read_with_and_without_karaoke(self):
        for options in [[], ["--highlight-words"]]:
            self.sensevox("convert", "a.json", "--format=srt,vtt,ass,lrc", "--output-dir=out", *options)
            for path in (self.folder / "out").iterdir():
                with self.subTest(path.name, options=options):
                    copy = subprocess.check_output(["ffmpeg", "-v", "error", "-i", path, "-f", "ass", "-"], text=True)
                    readings = [pysubs2.SSAFile.from_string(copy)]
                    readings += [] if path.suffix == ".lrc" else [pysubs2.load(path)]
                    for events in readings:
                        # pysubs2 leaves WebVTT's timestamps in the text.
                        texts = [re.sub(r"<[\d:.]+>", "", event.plaintext) for event in events if event.plaintext]
                        texts = [" ".join(text.split()) for text in texts]
                        repeats = len(ENGLISH.split()) if options and path.suffix == ".srt" else 1
                        self.assertEqual(texts, [ENGLISH] * repeats)

    def office(self, name, form, *options):
        profile = f"-env:UserInstallation={(self.folder / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", *options, "--convert-to", form, "--outdir", "office", name]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        return next((self.folder / "office").glob(f"*.{form[:3]}")).read_text("utf-8-sig")

    def test_minutes_open_as_a_document_and_as_a_spreadsheet(self):
        texts = ["=1+1", f'{MARKUP} & "more"\uffff', "مرحبا بالعالم", "007", "会议开始。"]
        segments = [{"start": at, "end": at + 1, "text": text, "speaker": f"+{at}"} for at, text in enumerate(texts)]
        (self.folder / "board.json").write_text(json.dumps({"segments": segments}))
        self.sensevox("convert", "board.json", "--format=docx,csv", "--output-dir=.")

        lines = [
            "board",
            *(f"[00:00:0{at}] +{at}: {text}".replace("\uffff", "\ufffd") for at, text in enumerate(texts)),
        ]
        paragraphs = docx.Document(self.folder / "board.docx").paragraphs
        self.assertEqual([paragraph.text for paragraph in paragraphs], lines)
        styles = [own.style.name for own in [*paragraphs[:2], *paragraphs[1].runs[:2]]]
        self.assertEqual(styles, ["Title", "Body Text", "Subtle Emphasis", "Strong"])
        self.assertEqual(self.office("board.docx", "txt:Text (encoded):UTF8").splitlines(), lines)

        # Excel goes by the byte order mark. Without its dialog, LibreOffice 7.4 does not, and must be told.
        self.assertEqual((self.folder / "board.csv").read_bytes()[:3], codecs.BOM_UTF8)
        commas_in_utf8 = "Text - txt - csv (StarCalc):44,34,76"
        shown = self.office("board.csv", f"csv:{commas_in_utf8}", f"--infilter={commas_in_utf8}").replace("\u2060", "")
        rows = [[str(1000 * at), str(1000 * at + 1000), f"+{at}", text] for at, text in enumerate(texts)]
        self.assertEqual(list(csv.reader(shown.splitlines())), [["start", "end", "speaker", "text"], *rows])

    def test_the_page_follows_the_speech_past_pauses_and_space_pauses_it(self):
        segments = [
            {"start": 0.8 * at, "end": 0.8 * at + 0.2, "text": f"word{at}", "speaker": "AB"[at % 2] * 900}
            for at in range(6)
        ]
        (self.folder / "far.json").write_text(json.dumps({"input": NAME, "segments": segments}))
        self.sensevox("convert", "far.json", "-o", "far.html")
        page = self.browser().new_page(viewport={"width": 360, "height": 500})
        page.goto((self.folder / "far.html").as_uri())
        page.wait_for_function("document.querySelector('audio').duration > 4")
        page.keyboard.press("Space")
        expect(page.get_by_text("word5")).to_be_in_viewport(timeout=60_000)
        page.evaluate("getSelection().selectAllChildren(document.body)")
        page.get_by_role("button").first.click()
        page.wait_for_function("document.querySelector('audio').currentTime < 2")
        page.keyboard.press("Space")
        self.assertEqual(
            page.evaluate("[document.querySelector('audio').paused, document.documentElement.scrollWidth]"), [True, 360]
        )

    def browser(self):
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        return self.enterContext(sync_playwright()).chromium.launch(executable_path=chromium, args=FLAGS)

    def frames_of(self, name, count):
        """As libass draws them, in the middle of each second."""
        black = f"color=black:size=960x540:rate=2:duration={count},format=rgb24"
        source = ["-f", "lavfi", "-i", black, "-vf", f"subtitles={name}"]
        command = ["ffmpeg", "-v", "error", *source, "-pix_fmt", "rgb24", "-f", "rawvideo", "-"]
        return np.frombuffer(subprocess.check_output(command, cwd=self.folder), np.uint8).reshape(-1, 540, 960, 3)[1::2]

    def test_karaoke_runs_from_right_to_left_and_the_words_keep_their_places(self):
        for text in ["رأيت فتاة واقفة تحت الشجرة.", "ראיתי ילדה עומדת מתחת לעץ."]:
            words = [{"word": f" {word}", "start": at, "end": at + 1} for at, word in enumerate(text.split())]
            segment = {"start": 0, "end": 5, "text": text, "words": words}
            (self.folder / "rtl.json").write_text(json.dumps({"segments": [segment]}))
            self.sensevox("convert", "rtl.json", "--format=srt,ass", "--output-dir=out", "--highlight-words")
            ass, srt = (self.frames_of(f"out/rtl.{extension}", 5) for extension in ["ass", "srt"])
            yellow = (ass[..., 0] > 200) & (ass[..., 2] < 80)
            underlines = (srt[..., 0] > 200) & (srt[..., 0].min(axis=0) < 80)
            for lit in yellow, underlines:
                centres = [np.nonzero(frame)[1].mean() for frame in lit]
                self.assertTrue(all(np.diff(centres) < -10), centres)
            self.assertLess(np.ptp(np.nonzero(underlines)[1]), 6)
            self.assertLess(np.ptp((ass[..., 0] > 128).sum(axis=1), axis=0).max(), 6)

    def test_the_page_plays_from_a_word_and_marks_the_spoken_and_the_doubtful(self):
        [segment] = self.saved["segments"]
        segment["speaker"], segment["words"][5]["probability"] = MARKUP, 0.2
        (self.folder / "a.json").write_text(json.dumps(self.saved), "utf-8")
        self.sensevox("convert", "a.json", "-o", "pages/a.html")
        page = self.browser().new_page()
        requests, faults = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto((self.folder / "pages/a.html").as_uri())

        expect(page.locator("p")).to_have_text(f"00:00:00 {MARKUP} {ENGLISH}")
        expect(page.locator(".doubtful")).to_have_text("kitchen")
        page.wait_for_function("document.querySelector('audio').duration > 4")
        expect(page.locator("label")).to_be_hidden()
        page.get_by_text("please").click()
        page.wait_for_function("document.querySelector('[aria-current]')?.textContent === 'window.'")
        first_played = page.evaluate("document.querySelector('audio').played.start(0)")
        self.assertAlmostEqual(first_played, segment["words"][2]["start"], delta=0.05)
        for screenshot in sys.argv[2:]:
            page.screenshot(path=screenshot)

        (self.folder / NAME).rename(self.folder / "moved.wav")
        page.reload()
        expect(page.locator("label")).to_be_visible()
        page.locator("input").set_input_files(self.folder / "moved.wav")
        expect(page.locator("label")).to_be_hidden()
        self.assertEqual(
            (faults, [url for url in requests if not url.startswith(("file:", "blob:", "data:"))]), ([], [])
        )


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
