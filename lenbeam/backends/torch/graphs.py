"""Replays a step as a CUDA graph, because launching its kernels takes longer than running them."""

import gc
import threading
from collections.abc import Callable

import torch

_CAPTURING = threading.Lock()  # PyTorch allows one capture at a time in a process.


class StepGraphs:
    """One graph for each number of sentences. Only one runs at a time, so they share memory."""

    def __init__(self, device: torch.device) -> None:
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}
        # One for good: PyTorch has few streams, and cuBLAS keeps a workspace with each.
        self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]

    def clear(self) -> None:
        self._graphs.clear()

    def run(self, step: Callable[[int], None], sentences: int) -> None:
        if sentences in self._graphs:
            self._graphs[sentences].replay()
            return
        # The first step runs as usual, which compiles its kernels. Capturing then runs nothing.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            step(sentences)
        torch.cuda.current_stream().wait_stream(self._stream)
        graph = torch.cuda.CUDAGraph()
        pool = next((other.pool() for other in self._graphs.values()), None)
        with _CAPTURING:
            # Collecting some other graph in the middle of a capture would spoil it.
            collecting = gc.isenabled()
            gc.disable()
            try:
                with torch.cuda.graph(graph, pool, self._stream, capture_error_mode="thread_local"):
                    step(sentences)
            finally:
                if collecting:
                    gc.enable()
        self._graphs[sentences] = graph
