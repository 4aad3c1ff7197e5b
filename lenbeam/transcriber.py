"""The front door for speech. `import lenbeam` reads this module, so its calls import the rest."""

import functools
import os
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lenbeam._native import MAX_BEAM
from lenbeam._util import shutdown
from lenbeam._util.checks import check_choice, check_count
from lenbeam.backends import Backend
from lenbeam.backends.native.backend import NativeBackend
from lenbeam.backends.placement import Placement, checked_threads
from lenbeam.errors import AudioError, OptionError
from lenbeam.languages import listing, match_language, short_code
from lenbeam.models.loading import load_speech_model
from lenbeam.models.speech import SpeechModel
from lenbeam.options import AUTO, PRESETS
from lenbeam.results import Transcript

if TYPE_CHECKING:
    from lenbeam.speech.audio import RecordingSource
    from lenbeam.speech.search import SpeechSettings

TASKS = "transcribe", "translate"


class Transcriber:
    """A Whisper model. Any number of threads may share it. docs/speech.md is the guide.

    Args:
        model: A name on the Hugging Face hub, or a folder from transformers or CTranslate2.
        device, precision, threads, backend: As for a Translator.

    Raises:
        ModelError: The model is missing or damaged, or is no Whisper model.
        OptionError: An option is out of range.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        device: str = "cpu",
        precision: str | None = None,
        threads: int | None = None,
        backend: str = "auto",
    ) -> None:
        threads = checked_threads(threads)
        self._placement = Placement(
            device=device, backend=backend, precision=precision, threads=threads
        )
        with shutdown.postponed():
            self._model = load_speech_model(model)
            self._tokenizer = self._model.read_tokenizer()
            self._backend: Backend | None = _open_backend(self._model, self._placement)
        self._name = os.path.abspath(model) if os.path.exists(model) else model  # noqa: PTH100, PTH110

    @property
    def languages(self) -> list[str]:
        """The codes of the languages that it hears."""
        return list(self._model.languages()) or ["en"]

    def transcribe(
        self,
        recordings: "Iterable[RecordingSource]",
        *,
        language: str | None = None,
        task: str = "transcribe",
        beam: int = 5,
        preset: str = "exact",
        words: bool = False,
        prompt: str | None = None,
        progress: Callable[[int, float, float | None], object] | None = None,
    ) -> list[Transcript]:
        """Transcribes each recording. Pass all that you have: their windows share batches.

        Args:
            recordings: Paths or binary files of sound or video, or arrays of floats at 16 kHz.
            language: What is spoken. By default, it is detected for each recording.
            task: "translate" writes English, whatever is spoken.
            preset: "fast" spends less time on the silence that fills up a short clip's window.
            words: Whether to time each word.
            prompt: Text that is taken to come before each window, such as names to spell right.
            progress: It is called with a recording's index, its seconds that are done, and their
                total, which is None if the file does not say. If it raises, the call stops.

        Raises:
            AudioError: A recording cannot be read, or is cut off or damaged.
            OptionError: An option is out of range, or the model lacks the language.
        """
        from lenbeam.speech import call
        from lenbeam.speech.audio import Recording

        is_one = isinstance(recordings, str | bytes | np.ndarray) or hasattr(recordings, "read")
        if is_one or not isinstance(recordings, Iterable):
            raise OptionError("transcribe takes a list of recordings: put a single one in a list")
        settings = settings_for(self, language, task, beam, preset, words, prompt)
        listed = [Recording(each, f"recording {index}") for index, each in enumerate(recordings)]
        transcripts = []
        with closing(call.transcribe(settings, listed)) as steps:
            for step in steps:
                if isinstance(step.outcome, AudioError):
                    raise step.outcome
                if step.outcome:
                    transcripts.append(step.outcome)
                if progress:
                    progress(step.number, step.seconds, step.total)
        return transcripts

    def close(self) -> None:
        """Takes no more calls. The model's memory is freed once those under way have ended."""
        self._backend = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as in another process, opens the model again."""
        return functools.partial(type(self), self._name, **vars(self._placement)), ()


def format_transcript(transcript: Transcript, format: str = "text") -> str:
    """Returns it as "text", "srt", "vtt" or "jsonl". Cues are timed best with `words=True`."""
    from lenbeam.speech.writing import WRITERS

    check_choice("format", format, WRITERS)
    if not isinstance(transcript, Transcript):
        raise OptionError(f"format_transcript takes one Transcript, not {transcript!r:.60}")
    return "".join(WRITERS[format](transcript))


def settings_for(
    transcriber: Transcriber,
    language: str | None,
    task: str,
    beam: int,
    preset: str,
    words: bool,
    prompt: str | None,
) -> "SpeechSettings":
    """Checks the options of a call. It is the way behind the front door, for lenbeam's own jobs."""
    from lenbeam.speech.search import SpeechSettings

    model, backend = transcriber._model, transcriber._backend
    if backend is None:
        raise OptionError("this Transcriber is closed: open a new one")
    check_choice("task", task, TASKS)
    check_choice("preset", preset, PRESETS)
    return SpeechSettings(
        model=model,
        tokenizer=transcriber._tokenizer,
        backend=backend,
        language=_spoken_language(language, transcriber.languages, model.name),
        task="translate" if task == "translate" else "transcribe",
        beam=check_count("beam", beam, MAX_BEAM),
        is_fast=preset == "fast",
        times_words=bool(words),
        context=_context(transcriber, prompt),
    )


def _open_backend(model: SpeechModel, placement: Placement) -> Backend:
    if placement.backend_name() == "native":
        precision = placement.precision or "int8"
        check_choice("precision on a CPU", precision, ["int8", "float32"])
        return NativeBackend(model, precision, placement.threads)
    from lenbeam.backends.torch.devices import open_in_pytorch, use_threads
    from lenbeam.nn.architectures import load_model

    use_threads(placement.threads)
    return open_in_pytorch([load_model(model, None)], [model.spec], [1.0], True, placement)


def _spoken_language(given: object, known: list[str], model: str) -> str | None:
    """Returns the model's own code, or None if it is to be detected. Speech has no script."""
    if given is None or given == AUTO:
        return known[0] if len(known) == 1 else None
    if isinstance(given, str):
        code = match_language(given, known) or match_language(short_code(given), known)
        if code:
            return code
    raise OptionError(f"{model} does not hear the language {given!r:.40}. It has {listing(known)}")


def _context(transcriber: Transcriber, prompt: object) -> tuple[int, ...]:
    """As in Whisper's own code, only the end of a long prompt counts."""
    if prompt is None or prompt == "":
        return ()
    if not isinstance(prompt, str):
        raise OptionError(f"prompt must be a string, not {prompt!r:.60}")
    model = transcriber._model
    text = " ".join(prompt.encode(errors="replace").decode().split())
    with shutdown.postponed():
        tokens = transcriber._tokenizer.encode(f" {text}")
    plain = [token for token in tokens if token < model.special.eos]
    return model.special.previous, *plain[1 - model.spec.max_target // 2 :]
