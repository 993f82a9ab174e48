"""Uses the server's page in Chromium, with a fake microphone: python3 tests/page.py EXECUTABLE [SCREENSHOT_FOLDER]

Needs chromium on PATH, the package playwright, and SENSEVOX_CAMPPLUS. The tests are in page_tests.
"""

import sys
import unittest

if __name__ == "__main__":
    modules = [f"page_tests.{name}" for name in ["files", "recording", "transcript"]]
    unittest.main(module=None, argv=[sys.argv[0], *modules], verbosity=2)
