"""The exceptions of our own. A wrong argument raises ValueError or TypeError, and a missing file OSError."""


class Error(Exception):
    """The base of the others."""

    __module__ = "sensevox"


class AudioError(Error, ValueError):
    """An input cannot be read as audio."""

    __module__ = "sensevox"


class ModelError(Error, RuntimeError):
    """A model is missing, damaged or of another kind, or cannot be downloaded."""

    __module__ = "sensevox"


class BackendError(Error, RuntimeError):
    """The device cannot be used, or could not compute a segment."""

    __module__ = "sensevox"
