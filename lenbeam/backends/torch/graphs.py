"""Replays a step as a CUDA graph, because launching its kernels takes longer than running them."""

import functools
import gc
import secrets
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import torch

from lenbeam.errors import is_out_of_memory

CAPTURING = threading.Lock()  # PyTorch allows one capture at a time in a process.


class Graphs:
    """All of a device's graphs. They run one at a time, so they share one pool of memory.

    A graph has the address of the cuBLAS workspace of the stream that captured it, and PyTorch
    frees workspaces whenever `torch.compile` records or a graph ends. So this stream runs nothing
    but captures. Its workspace then always comes from the pool, and the pool is never given up.
    """

    def __init__(self, device: torch.device) -> None:
        self._device, self._has_failed = device, False
        # PyTorch hands the same few streams to everyone, and hardly anyone asks for these.
        self._stream = torch.cuda.Stream(device, priority=-1)  # type: ignore[no-untyped-call]
        self._first: torch.cuda.CUDAGraph | None = None  # It holds the pool.

    def capture(self, step: Callable[[], None]) -> Callable[[], None]:
        """`step` must have run before, in this thread.

        Not `torch.cuda.graph`, which waits for the device, and stays on its stream if it fails.
        """
        graph = torch.cuda.CUDAGraph()
        pool = self._first.pool() if self._first else torch.cuda.graph_pool_handle()
        with CAPTURING, _without_collection(), torch.cuda.stream(self._stream):
            with self._spare_generator():
                graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                step()
            except BaseException:
                with suppress(RuntimeError):
                    self._end(graph, pool)
                raise
            self._end(graph, pool)
        return graph.replay

    def try_capture(self, step: Callable[[], None]) -> Callable[[], None] | None:
        """After one failure, steps run as they are."""
        if self._has_failed:
            return None
        try:
            return self._capture_with_room(step)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            self._has_failed = True
            warnings.warn(
                f"lenbeam goes on more slowly, with no CUDA graphs: {error}", stacklevel=2
            )
            return None

    def _capture_with_room(self, step: Callable[[], None]) -> Callable[[], None]:
        """The pool cannot use memory that PyTorch has cached, and a capture cannot release it."""
        try:
            return self.capture(step)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        release_cached_memory()
        return self.capture(step)

    def _end(self, graph: torch.cuda.CUDAGraph, pool: tuple[int, int]) -> None:
        try:
            graph.capture_end()
        except RuntimeError:
            # An older PyTorch's allocator would go on recording, and never release its cache.
            with suppress(RuntimeError):
                torch._C._cuda_endAllocateToPool(self._device.index, pool)
            raise
        self._first = self._first or graph

    @contextmanager
    def _spare_generator(self) -> Iterator[None]:
        """An older PyTorch lets no thread draw from the generator that a capture began with."""
        if torch.__version__ >= "2.13":
            yield
            return
        default = torch.cuda.default_generators[self._device.index]
        own, spare = default.graphsafe_get_state(), default.clone_state()
        default.graphsafe_set_state(spare.manual_seed(secrets.randbits(63)))
        try:
            yield
        finally:
            default.graphsafe_set_state(own)


graphs_of = functools.cache(Graphs)


def release_cached_memory() -> None:
    with CAPTURING:
        torch.cuda.empty_cache()


@contextmanager
def _without_collection() -> Iterator[None]:
    """Collecting some other graph in the middle of a capture would spoil it."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
