"""Calls `sensevox serve` through LiteLLM: python3 tests/litellm_client.py EXECUTABLE

Needs the package litellm. Versions before July 2026 take only whole seconds in `usage`.
"""

import os
import sys
import unittest

from serving import DATA, ENGLISH, serving

# Otherwise it fetches its list of prices as it is imported.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
import litellm


class LiteLlm(unittest.TestCase):
    def test_a_file_is_transcribed_and_its_seconds_are_counted(self):
        with serving("key") as url, open(DATA / "cases/a.wav", "rb") as file:
            result = litellm.transcription(model="openai/whisper-1", file=file, api_base=f"{url}/v1", api_key="key")
        self.assertEqual((result.text, result.usage.seconds), (ENGLISH, 5))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
