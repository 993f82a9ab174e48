"""The key, and the queue of files."""

import json
import re
import shutil
import signal

from playwright.sync_api import expect
from serving import DATA, ENGLISH, serving, started

from .browser import KEY, PageTest, transcribed

SHORT, MIXED, LONG = DATA / "cases/a.wav", DATA / "clips/mixed.flac", DATA / "clips/talk.flac"
NOTES = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"not audio"}


class Files(PageTest):
    def start_long_file(self):
        """It stalls part of the way through."""
        self.link.stall_at(b"transcript.text.delta", 25)
        self.choose(LONG)
        expect(self.status).to_have_text(re.compile(r"Transcribing: \d\d:\d\d of 04:35"))
        expect(self.lines.first).to_be_visible()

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
        expect(self.status).to_have_text(re.compile("^The file is larger than this server's limit of 1 MiB."))

    def test_a_long_file_shows_progress_and_can_be_stopped(self):
        self.open()
        self.start_long_file()
        self.assertTrue(0 < self.page.locator("#progress").evaluate("bar => bar.position") < 1)
        self.choose(SHORT)
        expect(self.rows.last).to_contain_text("Waiting")
        self.screenshot("progress")
        self.double_click(self.button("Stop talk.flac"))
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
        expect(self.rows.last).to_contain_text("Done, sent to your downloads")
        self.agrees = True
        self.button("Remove mixed.flac").click()
        self.assertEqual(self.questions.pop(), "Remove mixed.flac? First see that its download has arrived.")
        expect(self.lines).to_have_text([ENGLISH])
        self.button("Remove a.wav").click()
        expect(self.name).to_be_hidden()
        self.questions.pop()
        self.reload()
        expect(self.connection).to_have_text("This server needs an API key.")
        expect(self.rows).to_have_count(0)

    def test_a_server_that_hangs_is_noticed_and_so_is_its_return(self):
        server, urls = self.enterContext(started(KEY))
        self.open(url=urls["http"])
        self.start_long_file()
        server.send_signal(signal.SIGSTOP)
        expect(self.connection).to_have_text("The server cannot be reached.")
        expect(self.status).to_have_text("The server stopped answering. The text so far can be saved.")
        server.send_signal(signal.SIGCONT)
        expect(self.connection).to_contain_text("The key was accepted.")

    def test_a_new_key_is_asked_for(self):
        self.open()
        self.link.target = ("127.0.0.1", int(self.enterContext(serving("another")).rsplit(":")[-1]))
        self.link.cut()
        self.link.restore()
        expect(self.connection).to_have_text("The API key is wrong.")
        self.give_key("another")
        self.choose(SHORT)
        expect(self.lines).to_have_text([ENGLISH])

    def test_a_file_that_was_moved_is_not_blamed_on_the_server(self):
        self.open(key=None)
        self.choose(shutil.copy(SHORT, self.folder / "moved.wav"))
        expect(self.status).to_contain_text("Waiting")
        (self.folder / "moved.wav").unlink()
        self.give_key(KEY)
        expect(self.status).to_have_text(
            "The file cannot be read. It may have been moved or changed, so choose it again."
        )

    def test_errors_name_no_flag_and_no_field(self):
        self.open(url=self.enterContext(serving(KEY, "--max-audio-seconds", "10")))
        self.choose(LONG)
        expect(self.status).to_have_text("The recording is longer than this server allows. Cut it into shorter files.")
        self.choose(NOTES)
        expect(self.status).to_contain_text("not audio or video")
        self.assertNotRegex(self.status.inner_text(), "`|--")
