"""faster-whisper, on CTranslate2 or on the drop-in replacement."""

import sys
from typing import Any


def load(model: str, *, on_lenbeam: bool, batch_size: int = 0, **settings: Any) -> Any:
    """Its function takes pairs of samples and their language. It keeps the default options."""
    sys.modules.update(torch=None, transformers=None)  # CTranslate2 imports these if it can.
    if on_lenbeam:
        from lenbeam.compat import ctranslate2

        ctranslate2.install()
    import faster_whisper

    whisper, options = faster_whisper.WhisperModel(model, **settings), {}
    if batch_size:
        whisper = faster_whisper.BatchedInferencePipeline(whisper)
        options["batch_size"] = batch_size

    def transcribe(samples: Any, language: str) -> str:
        segments, _ = whisper.transcribe(samples, language, **options)
        return "".join(segment.text for segment in segments)

    return lambda clips: [transcribe(*clip) for clip in clips]
