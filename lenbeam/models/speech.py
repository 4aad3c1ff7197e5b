"""What an importer makes of a Whisper model's files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

from msgspec import Meta

from lenbeam.errors import ModelError
from lenbeam.models.checkpoint import Network
from lenbeam.models.spec import ModelSpec
from lenbeam.tokenizers.tokenizer import Tokenizer

ENGLISH_ONLY_VOCABULARY = 51_864  # GPT-2's tokens. The multilingual models have at least one more.
SECONDS_PER_POSITION = 0.02  # Of the encoder. Timestamps are as far apart.
Index = Annotated[int, Meta(ge=0)]


class SpecialTokens(NamedTuple):
    """Whisper's vocabulary has words, then these, and then a timestamp for each position."""

    eos: int
    start: int  # Of the transcript. The languages follow it.
    translate: int
    transcribe: int
    previous: int  # It opens the text of earlier windows.
    no_speech: int
    no_timestamps: int

    @classmethod
    def find(cls, model: str, vocabulary: Sequence[str]) -> Self:
        ids = {token: index for index, token in enumerate(vocabulary) if token.startswith("<|")}
        no_speech = "nospeech" if "<|nospeech|>" in ids else "nocaptions"  # Its name before v3.
        names = ["endoftext", "startoftranscript", "translate", "transcribe", "startofprev"]
        tokens = [f"<|{name}|>" for name in [*names, no_speech, "notimestamps"]]
        for token in tokens:
            if token not in ids:
                raise ModelError(f"{model}: its vocabulary lacks the special token {token}")
        numbers = [ids[token] for token in tokens]
        if numbers != sorted(numbers) or numbers[-1] + 1 >= len(vocabulary):
            raise ModelError(f"{model}: its special tokens are not in Whisper's order")
        return cls(*numbers)

    @property
    def first_timestamp(self) -> int:
        return self.no_timestamps + 1


@dataclass(frozen=True)
class SpeechModel(Network):
    spec: ModelSpec
    vocabulary: Sequence[str]
    special: SpecialTokens
    read_tokenizer: Callable[[], Tokenizer]
    suppressed: Sequence[int]  # What its makers ban: symbols that are no speech, and task tokens.
    suppressed_at_start: Sequence[int]  # A blank, and EOS.
    alignment_heads: Sequence[tuple[int, int]]  # Each as its layer and its place there, if known.
    is_int8: bool = False  # Whether its weights are stored so.

    def __post_init__(self) -> None:
        spec = self.spec
        if max([0, *self.suppressed, *self.suppressed_at_start]) >= spec.vocabulary:
            raise ModelError(f"{self.name}: its config suppresses a token outside the vocabulary")

    def languages(self) -> Mapping[str, int]:
        """Returns each language's token by its code. An English-only model has none."""
        if self.spec.vocabulary == ENGLISH_ONLY_VOCABULARY:
            return {}
        tokens = range(self.special.start + 1, self.special.translate)
        return {self.vocabulary[token].strip("<|>"): token for token in tokens}

    def aligning_heads(self) -> tuple[int, ...]:
        """Returns the heads that follow the time, numbered layer by layer.

        Where none are known, they are those of the upper half of the layers. So too where they are
        not all there, as when a distilled model has kept its teacher's list.
        """
        layers, heads = self.spec.decoder_layers, self.spec.heads
        known = self.alignment_heads
        if known and all(layer < layers and head < heads for layer, head in known):
            return tuple(sorted({layer * heads + head for layer, head in known}))
        return tuple(range(layers // 2 * heads, layers * heads))


def with_timestamps(tokens: Sequence[str], size: int) -> list[str]:
    """Returns a vocabulary of that size. Older files end before the timestamps."""
    timestamps = [f"<|{index * SECONDS_PER_POSITION:.2f}|>" for index in range(size - len(tokens))]
    return [*tokens[:size], *timestamps]
