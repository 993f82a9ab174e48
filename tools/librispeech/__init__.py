"""Lays out the real speech that tests use, and what transformers makes of it, in the folder of outside material."""

# The utterance whose intermediate results are kept.
PROBE = "121-121726-0002"
