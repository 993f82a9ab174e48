"""The key, and the queue of files."""

import json
import re
import shutil

from playwright.sync_api import expect
from serving import DATA, ENGLISH, serving

from .browser import KEY, MARKUP, PageTest, transcribed

SHORT, MIXED, LONG = DATA / "cases/a.wav", DATA / "clips/mixed.flac", DATA / "clips/talk.flac"
NOTES = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"not audio"}


class Files(PageTest):
    def start_long_file(self):
        """It stalls part of the way through."""
        self.link.stall_at(b"transcript.text.delta", 25)
        self.choose(LONG)
        expect(self.status).to_have_text(re.compile(r"Transcribing: \d\d:\d\d of 04:35"))
        expect(self.lines.first).to_be_visible()

    def drop(self, *paths):
        session = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": [str(path.resolve()) for path in paths], "dragOperationsMask": 1}
        for kind in ["dragEnter", "dragOver", "drop"]:
            session.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 300, "data": data})

    def test_a_file_gives_the_command_lines_text_and_subtitles(self):
        self.open()
        self.screenshot("empty")
        self.choose(MIXED)
        expect(self.status).to_have_text("Done.")
        expect(self.name).to_have_text("mixed.flac")
        expect(self.lines).to_have_text(transcribed(MIXED).splitlines())
        self.assertEqual(self.save("srt"), ("mixed.srt", transcribed(MIXED, "--srt")))

    def test_the_key_is_judged_at_once_and_files_wait_for_it(self):
        self.open(key=None)
        self.choose(SHORT)
        expect(self.status).to_have_text("Waiting. This server needs an API key.")
        for wrong in ["wrong", "ключ"]:
            self.give_key(wrong)
            expect(self.connection).to_have_text("The API key is wrong.")
        self.button("Record").click()
        expect(self.status).to_have_text("The API key is wrong.")
        self.give_key(KEY)
        expect(self.connection).to_have_text("The key was accepted. The model is sensevoice.")
        self.rows.first.get_by_role("button").first.click()
        expect(self.lines).to_have_text([ENGLISH])

    def test_only_what_the_server_can_do_is_offered(self):
        self.open()
        language = self.page.get_by_label("Language")
        names = ["Automatic", "Cantonese", "Chinese", "English", "Japanese", "Korean"]
        expect(language.locator("option")).to_have_text(names)
        expect(self.page.get_by_label("Tell speakers apart")).to_be_hidden()
        language.select_option("Korean")
        self.choose(SHORT)
        expect(self.lines).to_have_attribute("lang", "ko")
        expect(language).to_have_value("ko")

    def test_a_model_of_one_language_offers_none_and_a_large_file_is_not_sent(self):
        self.open(url=self.enterContext(serving(KEY, "-m", DATA / "seeded/wav2vec2-base", "--max-upload-mb", "1")))
        expect(self.page.get_by_label("Language")).to_be_hidden()
        self.choose(LONG)
        expect(self.status).to_have_text("The file is larger than this server's limit of 1 MiB.")

    def test_a_long_file_shows_progress_and_can_be_stopped(self):
        self.open()
        self.start_long_file()
        self.assertTrue(0 < self.page.locator("#progress").evaluate("bar => bar.position") < 1)
        self.choose(SHORT)
        expect(self.rows.last).to_contain_text("Waiting")
        self.screenshot("progress")
        self.button("Stop talk.flac").dblclick()
        expect(self.status).to_have_text("Stopped. The text so far can be saved.")
        expect(self.rows.last).to_contain_text("Done")
        self.assertEqual(self.save("txt")[1].splitlines(), self.lines.all_inner_texts())
        self.assertEqual(json.loads(self.save("json")[1])["model"], "sensevoice")

    def test_a_lost_connection_costs_neither_the_text_nor_the_queue(self):
        self.open()
        self.start_long_file()
        self.choose(SHORT)
        self.link.cut()
        expect(self.status).to_have_text("The connection to the server was lost. The text so far can be saved.")
        expect(self.rows.last).to_contain_text("Waiting. The server cannot be reached.")
        texts = self.lines.all_inner_texts()
        self.assertEqual(self.save("txt")[1].splitlines(), texts)
        self.assertEqual([segment["text"] for segment in json.loads(self.save("json")[1])["segments"]], texts)
        self.page.get_by_label("Format").select_option("srt")
        self.button("Save").click()
        expect(self.page.get_by_role("alert")).to_contain_text("Text and JSON can still be saved.")

        self.link.restore()
        expect(self.rows.last).to_contain_text("Done")
        self.assertTrue(self.save("srt")[1].startswith("1\n00:00:"))
        self.button("Try again").click()
        expect(self.status).to_have_text("Done.")
        expect(self.lines).to_have_text(transcribed(LONG).splitlines())
        expect(self.rows).to_have_count(3)

    def test_a_wrong_file_is_refused_by_name_and_cancels_nothing(self):
        self.open()
        self.start_long_file()
        self.choose(NOTES)
        self.link.restore()
        expect(self.rows.last).to_contain_text(re.compile("notes.txt.*not audio or video"))
        expect(self.name).to_have_text("talk.flac")
        expect(self.status).to_have_text("Done.")
        self.rows.last.get_by_role("button").first.click()
        expect(self.name).to_have_text("notes.txt")
        expect(self.lines).to_have_count(0)
        expect(self.button("Save")).to_be_hidden()

    def test_unsaved_text_is_never_dropped_without_a_question(self):
        self.open()
        for file in [SHORT, MIXED]:
            self.choose(file)
            expect(self.rows.filter(has_text=file.name)).to_contain_text("Done, not saved")
        self.button("Remove a.wav").click()
        with self.page.expect_event("dialog"):
            self.page.evaluate("setTimeout(() => location.reload())")
        self.assertEqual(self.questions, ["The text of a.wav has not been saved. Remove it anyway?", "beforeunload"])
        self.questions.clear()
        self.save("txt")
        self.button("Remove mixed.flac").click()
        expect(self.lines).to_have_text([ENGLISH])
        self.agrees = True
        self.button("Remove a.wav").click()
        expect(self.name).to_be_hidden()
        self.questions.pop()

    def test_files_and_folders_are_dropped_together(self):
        self.open()
        (self.folder / "calls/late").mkdir(parents=True)
        for name in ["10.wav", "2.wav", "late/no extension", "cover.jpg", ".hidden.wav"]:
            shutil.copy(SHORT, self.folder / "calls" / name)
        self.drop(MIXED, self.folder / "calls")
        names = ["mixed.flac", "calls/2.wav", "calls/10.wav", "calls/late/no extension"]
        expect(self.rows.locator("span")).to_have_text(names)
        expect(self.rows.locator("small")).to_have_text(["Done, not saved"] * 4)
        expect(self.page.locator("#notice")).to_have_text("1 file that is not audio or video was left out.")
        self.rows.nth(1).get_by_role("button").first.click()
        self.assertEqual(self.save("txt"), ("2.txt", f"{ENGLISH}\n"))

    def test_a_files_name_and_its_text_stay_text(self):
        self.open()
        file = self.folder / f"{MARKUP}.wav"
        shutil.copy(SHORT, file)
        self.drop(file)
        expect(self.name).to_have_text(file.name)
        expect(self.lines).to_have_text([ENGLISH])

        # The stand-in cannot say markup, so the answer is made up here.
        segment = {"start": 0, "end": 1, "text": MARKUP, "speaker": MARKUP, "words": []}
        events = [{"type": "transcript.text.delta", "segments": [segment]}]
        events.append({"type": "error", "error": {"message": MARKUP}})
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        expect(self.status).to_have_text("Done.")
        self.page.route("**/transcriptions", lambda route: route.fulfill(body=body))
        self.drop(file)
        expect(self.status).to_have_text(f"{MARKUP}. The text so far can be saved.")
        expect(self.lines).to_have_text([MARKUP])
