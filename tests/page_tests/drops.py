"""Files and folders that are dropped on the page."""

import json
import shutil

from playwright.sync_api import expect
from serving import DATA, ENGLISH

from .browser import MARKUP, PageTest

SHORT, MIXED = DATA / "cases/a.wav", DATA / "clips/mixed.flac"


class Drops(PageTest):
    def drop(self, *paths):
        session = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": [str(path.resolve()) for path in paths], "dragOperationsMask": 1}
        for kind in ["dragEnter", "dragOver", "drop"]:
            session.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 300, "data": data})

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
