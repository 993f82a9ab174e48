"""Undo, search, speakers, and work that outlasts a stop or a reload."""

import json

from playwright.sync_api import expect
from serving import DATA, ENGLISH

from .browser import KEY, SPEAKERS, PageTest, transcribed

MIXED, LONG = DATA / "clips/mixed.flac", DATA / "clips/talk.flac"
# As on a busy machine, where the page before a reload is slow to go.
GRANT_LOCKS_LATE = """{
    const request = navigator.locks.request.bind(navigator.locks);
    navigator.locks.request = (...own) => new Promise((late) => setTimeout(late, 500)).then(() => request(...own));
}"""


class Correcting(PageTest):
    options = SPEAKERS

    def correct(self, file=MIXED, *, speakers=True):
        self.open()
        self.page.get_by_label("Tell speakers apart").set_checked(speakers)
        self.choose(file)
        expect(self.status).to_have_text("Done.")
        self.button("Correct").click()
        return self.lines.all_inner_texts()

    def append(self, line, text):
        line.click()
        self.page.keyboard.press("Control+End")
        self.page.keyboard.type(text)
        self.page.keyboard.press("Enter")
        expect(line.locator("span").last).to_have_text(text.strip())

    def test_undo_and_redo_work_after_a_line_has_been_left(self):
        first, second, *rest = self.correct()
        self.append(self.lines.first, " Over.")
        self.append(self.lines.nth(1), " Out.")
        self.lines.first.click()
        for key, texts in [
            ("Control+z", [f"{first} Over.", second]),
            ("Control+z", [first, second]),
            ("Control+z", [first, second]),
            ("Control+Shift+z", [f"{first} Over.", second]),
        ]:
            self.page.keyboard.press(key)
            expect(self.lines).to_have_text(texts + rest)
        self.assertEqual(self.save("txt")[1].count("Over."), 1)

    def test_text_is_found_and_replaced_as_it_is_typed(self):
        self.correct(DATA / "cases/a.wav", speakers=False)
        self.button("Find").click()
        self.page.keyboard.type("EN")
        expect(self.page.locator("#matches")).to_have_text("1 of 2")
        self.page.get_by_label("Replace with").fill("en$&")
        self.button("Next").click()
        self.button("Replace").click()
        expect(self.lines).to_have_text([ENGLISH.replace("kitchen", "kitchen$&")])
        self.page.get_by_label("Text to find").fill(".")
        expect(self.page.locator("#matches")).to_have_text("1 of 1")
        self.page.get_by_label("Text to find").fill("o")
        self.page.get_by_label("Replace with").fill("0")
        self.button("Replace all").click()
        self.assertEqual(self.save("txt")[1], "Hell0 w0rld, please 0pen the kitchen$& wind0w.\n")
        self.page.keyboard.press("Control+z")
        expect(self.lines).to_have_text([ENGLISH.replace("kitchen", "kitchen$&")])

    def test_arrow_keys_move_a_line_among_the_speakers_and_its_turn_follows(self):
        self.correct()
        choice = self.page.get_by_label("Speaker at").first
        choice.focus()
        for _ in range(4):
            self.page.keyboard.press("ArrowDown")
        self.page.keyboard.press("Tab")
        expect(choice.locator("option")).to_have_text(["Speaker 1", "Speaker 2"])
        saved = json.loads(self.save("json")[1])
        self.assertEqual([saved["segments"][0]["speaker"], saved["turns"][0]["speaker"]], ["Speaker 2"] * 2)
        self.assertIn("Speaker_2", self.save("rttm")[1].splitlines()[0])

    def test_speakers_are_found_afterwards_and_corrections_stay(self):
        self.correct(speakers=False)
        self.append(self.lines.first, " Over.")
        text = "".join(self.lines.all_inner_texts()).replace(" ", "")
        self.button("Tell who speaks").click()
        expected = json.loads(transcribed(MIXED, "--format=json", *SPEAKERS))["segments"]
        expect(self.page.get_by_label("Name of")).to_have_count(2)
        saved = json.loads(self.save("json")[1])["segments"]
        self.assertEqual([own["speaker"] for own in saved], [own["speaker"] for own in expected])
        self.assertEqual("".join(own["text"] for own in saved).replace(" ", ""), text)

    def test_a_stop_keeps_the_text_whose_speakers_are_not_known_yet(self):
        self.open()
        self.link.stall_at(b"transcript.draft", 25)
        self.choose(LONG)
        expect(self.lines.nth(3)).to_be_attached()
        self.button("Stop").click()
        expect(self.status).to_have_text("Stopped. The text so far can be saved.")
        self.assertTrue(transcribed(LONG).startswith(self.save("txt")[1]))

    def test_corrections_names_and_the_audio_outlast_a_reload(self):
        first, *rest = self.correct()
        self.append(self.lines.first, " Over.")
        self.page.get_by_label("Name of Speaker 1").fill("Ada")
        self.page.add_init_script(GRANT_LOCKS_LATE)
        self.reload()
        expect(self.lines).to_have_text([f"{first} Over.", *rest])
        expect(self.rows).to_contain_text("Done, not saved")
        self.page.wait_for_function("() => player.duration > 10")
        self.give_key(KEY)
        self.assertIn("<v Ada>", self.save("vtt")[1])
