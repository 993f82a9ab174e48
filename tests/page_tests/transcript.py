"""Playing, correcting and saving a transcript, by mouse, keyboard and touch."""

import json
import re
import subprocess

from playwright.sync_api import expect
from serving import DATA, ENGLISH

from .browser import MARKUP, PHONE, SPEAKERS, PageTest, printed, transcribed

MIXED = DATA / "clips/mixed.flac"
CORRECTED = f"Hello there, please open the {MARKUP} window."
SMALL_CONTROLS = """() => [...document.querySelectorAll("button, select, input, summary, audio")]
    .filter((control) => control.checkVisibility())
    .map((control) => control.type === "checkbox" ? control.labels[0] : control)
    .filter((control) => Math.min(control.offsetWidth, control.offsetHeight) < 44)
    .map((control) => control.outerHTML)"""
SECONDS_HEARD = """async (seconds) => {
    const [context, heard] = [new AudioContext(), []];
    const analyser = new AnalyserNode(context, { fftSize: 2048, smoothingTimeConstant: 0 });
    context.createMediaElementSource(player).connect(analyser).connect(context.destination);
    const levels = new Float32Array(1024);
    for (const second of seconds) {
        // A busy machine may listen too late, when the next second has begun.
        do {
            player.currentTime = second + 0.1;
            await player.play();
            while (player.currentTime < second + 0.55) await new Promise((resolve) => setTimeout(resolve, 5));
            analyser.getFloatFrequencyData(levels);
        } while (player.currentTime > second + 0.8);
        heard.push(400 + Math.round(((levels.indexOf(Math.max(...levels)) * context.sampleRate) / 2048 - 500) / 100));
    }
    return heard;
}"""


class Transcript(PageTest):
    options = SPEAKERS

    def transcribe(self, file=MIXED):
        self.choose(file)
        expect(self.status).to_have_text("Done.")

    def await_spoken(self, word):
        self.page.wait_for_function(
            "(word) => document.querySelector('.text [aria-current]')?.innerText === word", arg=word
        )

    def tab_to(self, control, key="Tab"):
        for _ in range(60):
            self.page.keyboard.press(key)
            if control.evaluate("control => control === document.activeElement"):
                return
        self.fail(f"Tab never reaches {control}")

    def test_a_word_plays_from_its_time_and_the_spoken_word_is_marked(self):
        self.open()
        self.page.get_by_label("Tell speakers apart").uncheck()
        self.transcribe()
        self.transcribe(DATA / "cases/a.wav")
        expect(self.lines).to_have_text([ENGLISH])
        expect(self.page.locator(".speaker")).to_have_count(0)
        self.page.get_by_text("please").click()
        self.await_spoken("window.")
        start = json.loads(transcribed(DATA / "cases/a.wav", "--format=json"))["segments"][0]["words"][2]["start"]
        self.assertAlmostEqual(self.page.locator("audio").evaluate("audio => audio.played.start(0)"), start, delta=0.05)

    def test_an_mp3_whose_bit_rate_varies_plays_from_the_right_place(self):
        """Silence costs few bits and noise many. Each second after them has a tone of its own pitch."""
        sound = "if(lt(t,200),0,if(lt(t,400),random(0)-0.5,0.3*sin(2*PI*(500+100*floor(t-400))*t)))"
        source, file = f"aevalsrc='{sound}':s=22050:d=420", self.folder / "varying.mp3"
        subprocess.run(["ffmpeg", "-v", "error", "-f", "lavfi", "-i", source, "-q:a", "2", file], check=True)
        self.open()
        self.page.get_by_label("Tell speakers apart").uncheck()
        self.choose(file)
        self.name.click()
        self.page.wait_for_function("() => player.duration > 400")
        self.assertEqual(self.page.evaluate(SECONDS_HEARD, [403, 417, 409]), [403, 417, 409])

    def test_corrections_and_names_reach_every_format(self):
        self.open()
        self.transcribe()
        expected = json.loads(transcribed(MIXED, "--format=json", *self.options))
        expect(self.page.locator(".speaker")).to_have_text([segment["speaker"] for segment in expected["segments"]])
        self.page.get_by_label("Name of Speaker 1").fill("Ada")
        self.screenshot("speakers")
        self.page.get_by_label("Name of Speaker 1").fill(MARKUP)
        self.button("Correct").click()
        self.lines.first.fill(CORRECTED)
        self.lines.nth(1).fill("")
        self.button("Add a speaker").click()
        self.page.get_by_label("Speaker at").last.select_option("Speaker 3")
        self.page.get_by_label("Name of Speaker 3").fill("李")
        expect(self.lines.first.locator("span").nth(1)).to_have_text("there,")
        self.page.get_by_text("Subtitle settings").click()
        self.page.get_by_label("Line width").fill("20")
        self.page.get_by_label("Mark each word").check()
        self.screenshot("correcting")

        for part in expected["segments"] + expected["turns"]:
            part["speaker"] = part["speaker"].replace("Speaker 1", MARKUP)
        first, second, *_, last = expected["segments"]
        expected["input"], first["text"], second["text"], last["speaker"] = "mixed.flac", CORRECTED, "", "李"
        # The page has had its corrected words timed once already, to the millisecond.
        file = self.folder / "expected.json"
        file.write_text(json.dumps(expected), "utf-8")
        first["words"] = json.loads(printed("convert", file, "--format=json"))["segments"][0]["words"]
        file.write_text(json.dumps(expected), "utf-8")
        forms = [option.get_attribute("value") for option in self.page.locator("#format option").all()]
        self.assertEqual(len(forms), 14)
        self.save("rttm")
        expect(self.rows).to_contain_text("Done, not saved")
        for form in forms:
            with self.subTest(form):
                output = self.folder / f"expected-output.{form}"
                printed("convert", file, "-o", output, "--max-line-width=20", "--highlight-words")
                name, content = self.save(form)
                content = content if form == "docx" else content.encode()
                # The command also knows the way from its output to the recording.
                self.assertEqual(
                    (name, content), (f"mixed.{form}", re.sub(rb'<source src="\.\.[^>]*>', b"", output.read_bytes()))
                )

        expect(self.rows).to_contain_text("Done, sent to your downloads")
        self.page.get_by_label("Line width").evaluate("input => (input.value = 0)")
        self.button("Save").click()
        expect(self.page.get_by_role("alert")).to_contain_text("“Line width” must be a whole number of at least 1")
        self.button("Correct").click()
        self.page.get_by_text("please").first.click()
        self.await_spoken("window.")

    def test_the_keyboard_alone_will_do(self):
        self.open()
        keyboard = self.page.keyboard
        expect(self.button("Choose files")).to_be_focused()
        self.choose(MIXED, by=lambda: keyboard.press("Enter"))
        expect(self.status).to_have_text("Done.")
        self.tab_to(self.button("Correct"))
        keyboard.press("Enter")
        self.tab_to(self.page.get_by_label("Play from").first)
        keyboard.press("Enter")
        self.await_spoken("lunch.")
        texts = self.lines.all_inner_texts()
        for line, key in [(self.lines.first, "Enter"), (self.lines.nth(1), "Escape")]:
            self.tab_to(line)
            keyboard.press("Control+End")
            keyboard.type(" Over.")
            keyboard.press(key)
        expect(self.lines).to_have_text([f"{texts[0]} Over.", *texts[1:]])
        self.tab_to(self.button("Save"), "Shift+Tab")
        self.assertEqual(self.download(lambda: keyboard.press("Enter"))[1].count(b"Over."), 1)

    def test_correcting_keeps_the_readers_place(self):
        self.open({**PHONE, "viewport": {"width": 360, "height": 460}})
        self.transcribe()
        line = self.page.locator("#lines li").nth(3)
        line.evaluate("line => scrollBy(0, line.getBoundingClientRect().top - bar.offsetHeight - 10)")
        before = line.bounding_box()["y"]
        self.tap(self.button("Correct"))
        expect(self.lines.first).to_be_editable()
        self.assertAlmostEqual(line.bounding_box()["y"], before, delta=1)

    def test_a_phone_has_large_controls_and_no_sideways_scrolling(self):
        self.open({**PHONE, "color_scheme": "dark"})
        self.screenshot("phone-empty")
        self.transcribe({"name": "a very long name " * 8 + ".flac", "mimeType": "", "buffer": MIXED.read_bytes()})
        self.tap(self.rows.get_by_role("button").first)
        self.screenshot("phone")
        self.page.get_by_label("Name of Speaker 1").fill("W" * 100)
        self.assertLessEqual(self.page.evaluate("document.documentElement.scrollWidth"), 360)
        self.tap(self.button("Correct"))
        self.tap(self.button("Find"))
        self.screenshot("phone-correcting")
        self.tap(self.page.get_by_text("Subtitle settings"))
        self.assertEqual(self.page.evaluate(SMALL_CONTROLS), [])
        self.assertLessEqual(self.page.evaluate("document.documentElement.scrollWidth"), 360)
