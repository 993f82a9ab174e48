"""Uses the server's page in a browser, with a fake microphone: python3 tests/page.py EXECUTABLE [SCREENSHOT_FOLDER]

Needs chromium and ffmpeg on PATH, the package playwright, and SENSEVOX_SPEAKER_MODELS. With SENSEVOX_BROWSER=firefox, it needs
that and pulseaudio instead of chromium. The tests are in page_tests.
"""

import sys
import unittest

from page_tests.launch import IS_FIREFOX

if __name__ == "__main__":
    # Only Chromium lets a test drop files.
    names = ["files", "recording", "transcript", "correcting", *([] if IS_FIREFOX else ["drops"])]
    unittest.main(module=None, argv=[sys.argv[0], *(f"page_tests.{name}" for name in names)], verbosity=2)
