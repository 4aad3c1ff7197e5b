"""Admits requests for transcripts, and runs each in a thread."""

import asyncio
import threading
from concurrent.futures import CancelledError
from typing import Any, BinaryIO

from starlette.concurrency import run_in_threadpool

from lenbeam import AudioError, Transcriber, Transcript
from lenbeam.server.limits import Limits
from lenbeam.server.refusal import Refusal, busy

AT_ONCE = 4  # Each has its windows in memory.


class Recordings:
    """It is used from the event loop alone."""

    def __init__(self, transcriber: Transcriber | None, limits: Limits) -> None:
        self._transcriber = transcriber
        self._limits = limits
        self._admitted = 0
        self._turns = asyncio.Semaphore(AT_ONCE)

    async def transcribe(self, file: BinaryIO, **options: Any) -> Transcript:
        """Cancelling it stops the work after the next window."""
        transcriber = self._transcriber
        if transcriber is None:
            raise Refusal("This server has no speech model: start it with --speech-model.", 404)
        if self._admitted >= self._limits.max_documents:
            raise busy("recordings", 5)
        is_cancelled = threading.Event()

        def check(index: int, seconds: float, total: float | None) -> None:
            if is_cancelled.is_set():
                raise CancelledError
            if (total or seconds) > self._limits.max_audio:
                limit = f"{self._limits.max_audio:,} seconds"
                raise Refusal(f"The recording exceeds the limit of {limit}.", 413)

        self._admitted += 1
        try:
            async with self._turns:
                (transcript,) = await run_in_threadpool(
                    transcriber.transcribe, [file], progress=check, **options
                )
        except AudioError as error:
            raise Refusal(f"The file {error.cause}.") from None
        finally:
            is_cancelled.set()
            self._admitted -= 1
        return transcript
