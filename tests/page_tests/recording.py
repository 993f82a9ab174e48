"""The microphone."""

import io
import json
import re
import wave

from playwright.sync_api import expect
from serving import DATA, ENGLISH, serving

from .browser import KEY, PHONE, PageTest
from .launch import IS_FIREFOX

# Firefox's microphone is already speaking when a recording starts.
FIRST_WHOLE_SENTENCE = 2 if IS_FIREFOX else 1
WATCH_MICROPHONE = """() => {
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (wanted) => (window.microphone = await open(wanted));
}"""
REFUSE_MICROPHONE = """(name) => {
    navigator.mediaDevices.getUserMedia = () => Promise.reject(new DOMException("raw text", name));
}"""


class Recording(PageTest):
    def record_a_sentence(self):
        self.button("Record").click()
        # A busy machine can drop some of the microphone, so any repeat of the sentence will do.
        expect(self.lines.filter(has_text=ENGLISH).first).to_be_visible()

    def await_partial_text(self):
        self.page.locator("#partial", has_text="Hello").wait_for()

    def test_the_microphone_gives_partial_and_final_text_subtitles_and_audio(self):
        self.open()
        self.record_a_sentence()
        self.await_partial_text()
        self.screenshot("microphone")
        self.double_click(self.button("Stop recording"))
        expect(self.status).to_have_text("Done.")
        expect(self.button("Record")).to_be_visible()
        expect(self.rows).to_have_count(1)

        name, subtitles = self.save("srt")
        cues = re.findall(r"(\d+)\n([\d:,]+) --> ([\d:,]+)\n(.+?)\n\n", subtitles, re.DOTALL)
        self.assertRegex(name, r"^Recording [\d-]+ [\d.]+\.srt$")
        self.assertGreaterEqual(len(cues), 2)
        self.assertEqual([int(cue[0]) for cue in cues], list(range(1, len(cues) + 1)))
        times = [time for cue in cues for time in cue[1:3]]
        self.assertEqual(times, sorted(times))
        self.assertEqual(" ".join(cue[3] for cue in cues).split(), " ".join(self.lines.all_inner_texts()).split())
        with wave.open(io.BytesIO(self.save("wav")[1])) as audio:
            seconds = audio.getnframes() / audio.getframerate()
        self.assertGreater(seconds, 5)
        saved = json.loads(self.save("json")[1])
        self.assertEqual(saved["model"], "sensevoice")
        self.assertAlmostEqual(saved["duration"], seconds, delta=0.01)
        self.assertAlmostEqual(self.page.locator("audio").evaluate("player => player.duration"), seconds, delta=0.01)

    def test_a_file_and_a_change_of_language_do_not_end_a_recording(self):
        self.open()
        self.record_a_sentence()
        self.choose(DATA / "cases/b.wav")
        expect(self.rows.last).to_contain_text("Done")
        self.page.get_by_label("Language").select_option("Korean")
        expect(self.page.locator(".text[lang=ko]").first).to_be_visible()
        expect(self.status).to_have_text("Listening…")

    def test_live_words_stay_in_view_until_the_reader_scrolls_back(self):
        self.open({**PHONE, "viewport": {"width": 360, "height": 460}})
        self.tap(self.button("Record"))
        expect(self.lines.nth(3)).to_be_attached()
        self.await_partial_text()
        expect(self.page.locator("#partial")).to_be_in_viewport(ratio=0.9)
        expect(self.button("Stop")).to_be_in_viewport()
        self.screenshot("phone-microphone")
        # The page is drawn again before the scroll event, as it is when words arrive in the same frame.
        self.page.evaluate("scrollTo(0, 0); player.dispatchEvent(new Event('error'))")
        expect(self.lines.nth(self.lines.count())).to_be_attached()
        self.assertEqual(self.page.evaluate("scrollY"), 0)

    def test_stop_works_while_the_server_stalls(self):
        self.open()
        self.page.evaluate(WATCH_MICROPHONE)
        self.record_a_sentence()
        self.link.stall_at(b"event_id")
        self.button("Stop recording").click()
        expect(self.button("Record")).to_be_visible(timeout=5000)
        self.assertFalse(self.page.evaluate("microphone.active"))
        expect(self.button("Stop")).to_be_disabled()
        expect(self.status).to_contain_text("The server stopped answering")
        self.assertIn("kitchen", self.save("vtt")[1])
        self.button("Try again").click()
        expect(self.status).to_have_text("Done.")
        expect(self.page.get_by_label("Format")).to_have_value("vtt")
        expect(self.lines.filter(has_text=ENGLISH).first).to_be_visible()

    def test_a_lost_connection_keeps_even_the_unfinished_words(self):
        self.open()
        self.link.stall_at(b"speech_stopped", FIRST_WHOLE_SENTENCE)
        self.button("Record").click()
        self.await_partial_text()
        self.link.cut()
        expect(self.status).to_contain_text("The connection to the server was lost. The recording goes on")
        self.page.wait_for_timeout(3000)
        self.button("Stop recording").click()
        expect(self.status).to_have_text("The connection to the server was lost. The text so far can be saved.")
        self.link.restore()
        saved = json.loads(self.save("json")[1])
        last = saved["segments"][-1]
        self.assertEqual([word["word"] for word in last["words"]], last["text"].split())
        self.assertTrue("Hello" in last["text"] and last["end"] < saved["duration"] - 2, saved)

    def test_a_second_stop_costs_no_words(self):
        self.open()
        self.link.stall_at(b"speech_stopped", FIRST_WHOLE_SENTENCE)
        self.button("Record").click()
        self.await_partial_text()
        self.button("Stop").click()
        self.page.evaluate("document.querySelector('#stop').onclick({ detail: 1 })")
        self.link.restore()
        expect(self.status).to_have_text("Done.")

    def test_a_recording_outlasts_a_reload_and_is_sent_again_in_parts_within_the_limit(self):
        self.open(url=self.enterContext(serving(KEY, "--max-upload-mb", "1")))
        self.button("Record").click()
        expect(self.page.get_by_label("Play from 00:4").first).to_be_attached()
        self.reload()
        expect(self.status).to_have_text("The page was closed before the end.")
        self.give_key(KEY)
        count = self.lines.count()
        self.button("Try again").click()
        expect(self.status).to_have_text("Done.")
        starts = [segment["start"] for segment in json.loads(self.save("json")[1])["segments"]]
        self.assertTrue(starts == sorted(starts) and starts[-1] > 38 and abs(len(starts) - count) <= 2, starts)

        expect(self.rows.last).to_contain_text("Done, audio not saved")
        self.agrees = True
        for _ in range(2):
            self.rows.first.get_by_role("button").last.click()
        self.assertEqual([question[:12] for question in self.questions], ["The text of ", "The audio of"])
        self.questions.clear()

    def test_a_microphone_that_is_unplugged_is_no_success(self):
        self.open()
        self.page.evaluate(WATCH_MICROPHONE)
        self.record_a_sentence()
        self.page.evaluate("microphone.getTracks()[0].onended()")
        expect(self.status).to_contain_text("The microphone was disconnected")

    def test_a_microphone_that_fails_or_never_opens_is_explained(self):
        self.open()
        for name, advice in [
            ("NotAllowedError", "Allow it in the browser's settings"),
            ("NotFoundError", "No microphone was found"),
            ("NotReadableError", "Another program may be using it"),
            ("AbortError", "The microphone cannot be opened."),
        ]:
            self.page.evaluate(REFUSE_MICROPHONE, name)
            self.button("Record").click()
            expect(self.status).to_contain_text(advice)
        self.page.evaluate("() => { navigator.mediaDevices.getUserMedia = () => new Promise(() => {}); }")
        self.button("Record").click()
        self.button("Stop recording").click()
        expect(self.status).to_have_text("Stopped.")
