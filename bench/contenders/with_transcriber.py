"""lenbeam's own Transcriber."""

from typing import Any


def load(model: str, **options: Any) -> Any:
    """Its function takes pairs of a recording and its language, and makes a call for each."""
    from lenbeam import Transcriber

    transcriber = Transcriber(model)

    def transcribe(recording: Any, language: str) -> str:
        return transcriber.transcribe([recording], language=language, **options)[0].text

    return lambda clips: [transcribe(*clip) for clip in clips]
