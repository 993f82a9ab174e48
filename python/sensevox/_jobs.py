"""Waits for native work in short spells, between which Python handles signals."""

import logging
import math
from collections.abc import Callable, Generator
from typing import Any

from ._audio import NAMELESS, Input
from ._errors import AudioError
from ._native import Engine, Job

SPELL_SECONDS = 0.05
LEVELS = {"note": logging.INFO, "warning": logging.WARNING}

OnProgress = Callable[[float, float | None], object]

logger = logging.getLogger("sensevox")


def follow(
    job: Job, engine: Engine | None = None, audio: Input | None = None, on_progress: OnProgress | None = None
) -> Generator[str, None, Any]:
    """Yields the JSON of the job's segments, and returns its result. Leaving early, as on Ctrl-C, stops the job."""
    pipe, is_hungry, has_ended = audio and audio.pipe, False, False
    try:
        while True:
            try:
                kind, content = job.take(0 if is_hungry else SPELL_SECONDS)
            except Exception as error:
                has_ended = True
                if isinstance(error, AudioError) and audio and audio.name != NAMELESS:
                    error.args = (f"{audio.name}: {error}",)
                raise
            has_ended = kind == "done"
            if engine:
                flush_log(engine)
            if has_ended:
                return content
            if kind == "segment":
                yield content
            elif kind == "progress" and on_progress:
                worked, total = map(float, content.split())
                on_progress(worked, None if math.isnan(total) else total)
            elif kind == "hungry":
                is_hungry = True
            elif kind in LEVELS:
                logger.log(LEVELS[kind], content.removeprefix(f"{NAMELESS}: "))
            elif is_hungry and pipe and (block := pipe.next_block(SPELL_SECONDS)) is not None:
                job.feed(block)
                is_hungry = False
    finally:
        if not has_ended:
            job.stop()


def finish(
    job: Job, engine: Engine | None = None, audio: Input | None = None, on_progress: OnProgress | None = None
) -> Any:  # noqa: ANN401
    """The result of a job that yields no segments."""
    try:
        next(follow(job, engine, audio, on_progress))
    except StopIteration as end:
        return end.value


def flush_log(engine: Engine) -> None:
    for kind, text in engine.take_log():
        logger.log(LEVELS[kind], text)
