"""Text to token ids and back. Special tokens around a sentence are the caller's business."""

import html
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import msgspec

from lenbeam._util.patterns import pattern
from lenbeam.errors import ModelError

UNKNOWN_TEXT = "<unk>"
WORD_START = "\N{LOWER ONE EIGHTH BLOCK}"
_MARKS = pattern(r"^[\u2581\u0120]+|@@$|^<(?:0x..|unk)>$")  # Which tokenizers put on a piece.
BYTE_PIECES = {f"<0x{byte:02X}>": byte for byte in range(256)}  # Of SentencePiece's byte fallback.
LEAST_BATCH = 16  # Fewer texts do not pay for waking a thread.
SAMPLED_PIECES = 1000
Vocabulary = Mapping[str, int]


class Tokenizer(Protocol):
    @property
    def spells(self) -> bool:
        """Whether it builds words from letters, and so can be asked about a single one."""

    @property
    def unknown(self) -> int | None:
        """In the target's vocabulary."""

    @property
    def source_unknown(self) -> int | None: ...

    def encode(self, text: str) -> list[int]: ...

    def encode_target(self, text: str) -> list[int]: ...

    def decode(self, tokens: list[int]) -> str:
        """A model may have more ids than its tokenizer. Those have no text."""

    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        """The source's and the target's."""


def encode_all(tokenizer: Tokenizer, texts: list[str]) -> list[list[int]]:
    """Many go to a library's own threads, which do not hold the GIL."""
    if len(texts) >= LEAST_BATCH and hasattr(tokenizer, "encode_batch"):
        tokens: list[list[int]] = tokenizer.encode_batch(texts)
        return tokens
    return list(map(tokenizer.encode, texts))


def pieces_by_token(tokenizer: Tokenizer) -> tuple[dict[int, str], dict[int, str]]:
    """The source's and the target's. All the language pairs of a model share them."""
    if tokenizer not in _pieces:
        source, target = tokenizer.vocabularies()
        first = dict(zip(source.values(), source, strict=True))
        second = first if target is source else dict(zip(target.values(), target, strict=True))
        _pieces[tokenizer] = first, second
    return _pieces[tokenizer]


_pieces: WeakKeyDictionary[Tokenizer, tuple[dict[int, str], dict[int, str]]] = WeakKeyDictionary()


@contextmanager
def using(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # tokenizers raises Exception itself, and Rust's panics.
        raise ModelError(f"{path} is not a usable tokenizer: {error}") from None


class _AddedToken(msgspec.Struct):
    id: int
    content: str


class _TokenizerFile(msgspec.Struct):
    added_tokens: list[_AddedToken] = []


class JsonTokenizer:
    """The tokenizer.json of transformers, or with `merges`, a byte-level BPE's vocab.json."""

    spells = True

    def __init__(self, path: Path, merges: Path | None = None) -> None:
        import tokenizers

        self._path = path
        with using(path):
            if merges:
                wrapper = tokenizers.ByteLevelBPETokenizer(str(path), str(merges))
                self._tokenizer = tokenizers.Tokenizer.from_str(wrapper.to_str())  # For batches.
            else:
                self._tokenizer = tokenizers.Tokenizer.from_buffer(content := path.read_bytes())
                added = msgspec.json.decode(content, type=_TokenizerFile).added_tokens
                moved = sum(self._tokenizer.token_to_id(each.content) != each.id for each in added)
                if 2 * moved > len(added):
                    raise ValueError("its vocabulary has lost or gained tokens")
        # A file saved after training often has these switched on, and truncation would lose text.
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self.unknown: int | None = self._tokenizer.token_to_id(UNKNOWN_TEXT)
        self.source_unknown = self.unknown
        self.encode("\N{SNOWMAN}\U000f0000")  # Some damage shows only in an unknown character.
        if self.decode(self.encode("a")).strip("\u2581\u0120 ") == "a" and (
            (text := self.decode(self.encode("a a")).strip()) != "a a"
        ):
            raise ModelError(f"{path} is not a usable tokenizer: it turns 'a a' into {text!r}")

    def encode(self, text: str) -> list[int]:
        with using(self._path):
            return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    encode_target = encode

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        with using(self._path):
            found = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [each.ids for each in found]

    def offsets(self, text: str) -> list[tuple[int, int]]:
        with using(self._path):
            return list(self._tokenizer.encode(text, add_special_tokens=False).offsets)

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False))

    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        vocabulary = self._tokenizer.get_vocab()
        return vocabulary, vocabulary


def open_pieces(path: Path, read: Callable[[Path], bytes] = Path.read_bytes) -> Any:
    import sentencepiece

    with using(path):
        pieces = sentencepiece.SentencePieceProcessor()
        pieces.load_from_serialized_proto(read(path))
        return pieces


def piece_list(pieces: Any) -> list[str]:
    return list(pieces.id_to_piece(list(range(len(pieces)))))


def check_numbered(pieces: Any, vocabulary: Vocabulary, names: tuple[Path, Path]) -> None:
    """Refuses a vocabulary that lacks most of a SentencePiece model. `names` are their files.

    Some of OPUS-MT's folders have the target's vocabulary alone, and translate into nonsense.
    """
    sample = pieces.id_to_piece(list(range(0, len(pieces), len(pieces) // SAMPLED_PIECES + 1)))
    share = sum(piece in vocabulary for piece in sample) / len(sample)
    if share < 0.5:
        raise ModelError(
            f"{names[1]} has only {share:.0%} of the pieces of {names[0].name}, so the model "
            "would read most words as unknown: one of the two belongs to another model or language"
        )


class SentencePieceTokenizer:
    spells = True

    def __init__(self, source: Any, target: Any = None) -> None:
        """From `open_pieces`. The source's serve for both sides, unless the target has its own."""
        self._source, self._target = source, source if target is None else target
        self.models = self._source, self._target
        self._size = len(self._target)
        self.unknown: int | None = self._target.unk_id()
        self.source_unknown: int | None = source.unk_id()

    def encode(self, text: str) -> list[int]:
        return list(self._source.encode(text))

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        return list(self._source.encode(texts, num_threads=1))

    def encode_target(self, text: str) -> list[int]:
        return list(self._target.encode(text))

    def decode(self, tokens: list[int]) -> str:
        try:
            text: str = self._target.decode(tokens)
        except IndexError:
            text = self._target.decode([token for token in tokens if token < self._size])
        return text.replace(" \N{DOUBLE QUESTION MARK} ", UNKNOWN_TEXT)

    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        def numbered(pieces: Any) -> Vocabulary:
            return dict(zip(piece_list(pieces), itertools.count()))

        source = numbered(self._source)
        return source, source if self._target is self._source else numbered(self._target)


def _joined_bytes(pieces: re.Match[str]) -> str:
    return bytes.fromhex(re.sub("<0x|>", "", pieces[0])).decode(errors="replace")


class RenumberedTokenizer:
    """SentencePiece cuts the text, and a vocabulary of the model's own numbers the pieces."""

    spells = True

    def __init__(
        self, source: tuple[Any, Vocabulary], target: tuple[Any, Vocabulary], added: Vocabulary
    ) -> None:
        """The `added` tokens are found in the text before it is cut."""
        self._source, self._target = ((cut, {**added, **known}) for cut, known in (source, target))
        self.models = source[0], target[0]
        self._texts = {
            token: f"{WORD_START}{text}" for text, token in added.items() if text not in target[1]
        }
        self._texts |= {token: piece for piece, token in target[1].items()}
        wholes = sorted([*added, UNKNOWN_TEXT], key=len, reverse=True)
        self._added = re.compile(f"({'|'.join(map(re.escape, wholes))})")
        self.unknown: int | None = target[1][UNKNOWN_TEXT]
        self.source_unknown: int | None = source[1][UNKNOWN_TEXT]

    def encode(self, text: str) -> list[int]:
        return self._number(text, *self._source)

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        cut, vocabulary = self._source
        unknown = itertools.repeat(vocabulary[UNKNOWN_TEXT])
        all_pieces = cut.encode(texts, out_type=str, num_threads=1)
        has_added = self._added.search
        return [
            self.encode(text) if has_added(text) else list(map(vocabulary.get, pieces, unknown))
            for text, pieces in zip(texts, all_pieces, strict=True)
        ]

    def encode_target(self, text: str) -> list[int]:
        return self._number(text, *self._target)

    def decode(self, tokens: list[int]) -> str:
        # Not by the SentencePiece model, which may lack pieces that a shared vocabulary has.
        text = "".join(map(self._texts.get, tokens, itertools.repeat("")))
        if "<0x" in text:
            text = re.sub(r"(?:<0x[0-9A-F]{2}>)+", _joined_bytes, text)
        return text.replace(WORD_START, " ").strip()

    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        return self._source[1], self._target[1]

    def _number(self, text: str, cut: Any, vocabulary: Vocabulary) -> list[int]:
        unknown = vocabulary[UNKNOWN_TEXT]
        return [
            vocabulary.get(piece, unknown)
            for index, part in enumerate(self._added.split(text))
            for piece in ([part] if index % 2 else cut.encode(part, out_type=str))
        ]


def bare(piece: str) -> str:
    """A token's own text. That of a byte or of the unknown token is found nowhere."""
    text = _MARKS.sub("", piece)
    return html.unescape(text) if text or not piece.startswith("<") else "\0"
