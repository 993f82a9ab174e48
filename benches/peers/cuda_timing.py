"""Timing and graph capture for the peers that run on CUDA."""

import statistics
import time
from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")


def median_ms(work: Callable[[], object], warm_up: int, runs: int) -> float:
    times = []
    for _ in range(warm_up + runs):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm_up:]) * 1e3


def captured(work: Callable[[], Result]) -> tuple[Callable[[], object], Result]:
    """A function that replays the work as a CUDA graph, and the result that each replay overwrites."""
    work()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = work()
    return graph.replay, result
