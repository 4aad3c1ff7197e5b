"""Replays a step as a CUDA graph, because launching its kernels takes longer than running them."""

from collections.abc import Callable

import torch


class StepGraphs:
    """One graph for each number of sentences. Only one runs at a time, so they share memory."""

    def __init__(self) -> None:
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]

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
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            step(sentences)
        self._graphs[sentences] = graph
