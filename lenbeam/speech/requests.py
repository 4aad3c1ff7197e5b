"""What can be asked about a window: its language, whether it has speech, and its transcript."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from lenbeam._native import Stop
from lenbeam.backends import Answer, Hypothesis
from lenbeam.backends.requests import Bans, Prefix, Probe, SearchRequest, Stopping, Timestamps
from lenbeam.backends.sources import Audio
from lenbeam.length.policies import NoPenalty
from lenbeam.models.speech import SpecialTokens, SpeechModel
from lenbeam.options import Tables

OPENING_TIMESTAMPS = 51  # The first segment begins within a second.


class Detection(NamedTuple):
    languages: dict[str, float]  # Each one's probability by its code, likeliest first.
    no_speech: float


def detection_request(model: SpeechModel, window: Audio) -> SearchRequest:
    """Returns a search of one step, for `read_detection`."""
    probe = Probe(0, (model.special.no_speech, *model.languages().values()))
    return SearchRequest(window, model.special.start, NoPenalty().tables(1), beam=1, probe=probe)


def read_detection(model: SpeechModel, answer: Answer) -> Detection:
    """An English-only model detects no languages."""
    logs = np.array(answer.log_probabilities[1:])
    shares = np.exp(logs - np.logaddexp.reduce(logs)).tolist()
    ranked = sorted(zip(model.languages(), shares, strict=True), key=lambda pair: -pair[1])
    return Detection(dict(ranked), no_speech_probability(answer))


def no_speech_probability(answer: Answer) -> float:
    """Reads it from the answer to either request of this module."""
    return float(np.exp(answer.log_probabilities[0]))


def task_tokens(
    model: SpeechModel, language: str, task: Literal["transcribe", "translate"] = "transcribe"
) -> list[int]:
    """Returns the prompt for a transcript with timestamps. `no_timestamps` may be added to it.

    An English-only model is told neither its language nor its task.
    """
    special, languages = model.special, model.languages()
    if not languages:
        return [special.start]
    task_token = special.translate if task == "translate" else special.transcribe
    return [special.start, languages[language], task_token]


def text_start(special: SpecialTokens, prompt: Sequence[int]) -> int:
    """Returns where the transcript begins in a prompt: after any earlier text, and the task."""
    end = prompt.index(special.start)
    while end < len(prompt) and special.start <= prompt[end] <= special.no_timestamps:
        end += 1
    return end


def whisper_tables(cap: int, power: float = 1.0) -> Tables:
    """Whisper divides a log-probability by a power of the length, which does not count EOS."""
    lengths = np.arange(cap, dtype=np.float32)
    lengths[-1] = cap  # Most of what the last step finishes is capped, and has no EOS.
    return NoPenalty().tables(cap)._replace(scale=np.maximum(lengths, 1) ** np.float32(-power))


def transcript_request(
    model: SpeechModel,
    window: Audio,
    prompt: Sequence[int],
    beam: int,
    tables: Tables | None = None,
    opening: int = OPENING_TIMESTAMPS,
) -> SearchRequest:
    """Returns Whisper's own search. It has timestamps unless the prompt's task says otherwise.

    Args:
        prompt: Perhaps `previous` and earlier text, then the task, and perhaps a forced beginning.
        tables: A length policy, whose lengths begin after the task. Their size is the cap.
        opening: The transcript begins with one of the first so many timestamps.
    """
    special, begin = model.special, text_start(model.special, prompt)
    is_forced = begin < len(prompt)
    if tables is None:
        positions = model.spec.max_target
        tables = whisper_tables(min(positions // 2, positions + 1 - begin))
    banned, timestamps = tuple(model.suppressed), None
    if prompt[begin - 1] != special.no_timestamps:
        banned += (special.no_timestamps,)
        timestamps = Timestamps(special.first_timestamp, 0 if is_forced else opening)
    return SearchRequest(
        window,
        prompt[0],
        _delayed(tables, begin - 1),
        beam,
        prefix=Prefix(tuple(prompt[1:]), demotes_eos=is_forced),
        bans=Bans(banned, unseen=begin, on_logits=True, at_start=tuple(model.suppressed_at_start)),
        stopping=Stopping(Stop.count),
        timestamps=timestamps,
        probe=Probe(prompt.index(special.start), (special.no_speech,)),
    )


def transcript_tokens(request: SearchRequest, found: Hypothesis) -> list[int]:
    """Returns a hypothesis's text and timestamps, without the prompt's earlier text and task."""
    return found.tokens[request.bans.unseen - 1 :]


def _delayed(tables: Tables, steps: int) -> Tables:
    """Returns the same tables for a search that first takes so many forced steps."""
    bonus, scale, offset = (np.pad(table, (steps, 0), mode="edge") for table in tables[:3])
    return Tables(bonus, scale, offset, tables.length_weight)
