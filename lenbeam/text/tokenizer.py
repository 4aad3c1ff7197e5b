"""Text to token ids and back. Special tokens around a sentence are the caller's business."""

from pathlib import Path
from typing import Protocol

from lenbeam.errors import ModelError

UNKNOWN_TEXT = "<unk>"


class Tokenizer(Protocol):
    unknown: int | None

    def __len__(self) -> int: ...

    def encode(self, text: str) -> list[int]: ...

    def decode(self, tokens: list[int]) -> str: ...


class JsonTokenizer:
    """The tokenizer.json of transformers."""

    def __init__(self, path: Path) -> None:
        import tokenizers

        self._tokenizer = tokenizers.Tokenizer.from_file(str(path))
        # A file saved after training often has these switched on, and truncation would lose text.
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self.unknown: int | None = self._tokenizer.token_to_id(UNKNOWN_TEXT)

    def __len__(self) -> int:
        return int(self._tokenizer.get_vocab_size())

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False))


class SentencePieceTokenizer:
    def __init__(self, path: Path) -> None:
        import sentencepiece

        self._pieces = sentencepiece.SentencePieceProcessor(model_file=str(path))
        self.unknown: int | None = self._pieces.unk_id()

    def __len__(self) -> int:
        return len(self._pieces)

    def encode(self, text: str) -> list[int]:
        return list(self._pieces.encode(text))

    def decode(self, tokens: list[int]) -> str:
        # A model may have more ids than there are pieces. Those have no text.
        known = [token for token in tokens if token < len(self._pieces)]
        return str(self._pieces.decode(known)).replace(" \N{DOUBLE QUESTION MARK} ", UNKNOWN_TEXT)


def load_tokenizer(path: Path | None, model: str) -> Tokenizer:
    if path is None:
        raise ModelError(f"the model {model} has no tokenizer: no tokenizer.json or spiece.model")
    try:
        return JsonTokenizer(path) if path.suffix == ".json" else SentencePieceTokenizer(path)
    except Exception as error:  # tokenizers raises nothing more specific.
        raise ModelError(f"{path} is not a usable tokenizer: {error}") from None
