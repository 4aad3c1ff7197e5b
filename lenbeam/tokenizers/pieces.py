"""Tokenizers in two halves: a cutter turns text into pieces, and a vocabulary numbers those."""

import functools
import itertools
import re
from pathlib import Path
from typing import Protocol

from lenbeam._util.checks import require_extra
from lenbeam.tokenizers.tokenizer import UNKNOWN_TEXT, WORD_START, Vocabulary, open_pieces, using

CONTINUES = "@@"  # Ends each piece of a word but the last.
REMEMBERED_WORDS = 1 << 16


class Cutter(Protocol):
    def cut(self, text: str) -> list[str]: ...

    def cut_all(self, texts: list[str]) -> list[list[str]]: ...

    def join(self, pieces: list[str]) -> str: ...


class SentencePieceCutter:
    def __init__(self, path: Path) -> None:
        self.model = open_pieces(path)

    def cut(self, text: str) -> list[str]:
        return list(self.model.encode(text, out_type=str))

    def cut_all(self, texts: list[str]) -> list[list[str]]:
        return list(self.model.encode(texts, out_type=str, num_threads=1))

    def join(self, pieces: list[str]) -> str:
        """SentencePiece joins a character's bytes, and leaves a piece that it lacks as it is."""
        text = str(self.model.decode_pieces(pieces)) if pieces else ""
        return text.replace(" \N{DOUBLE QUESTION MARK} ", UNKNOWN_TEXT).replace(WORD_START, " ")


class MosesCutter:
    """Moses's words, cut by the merges that subword-nmt learnt."""

    def __init__(self, path: Path, language: str) -> None:
        require_extra(str(path), "sacremoses", "subword_nmt", extra="moses")
        import sacremoses
        from subword_nmt.apply_bpe import encode

        with using(path):
            version, ranks = _read_merges(path)
        self._normalizer = sacremoses.MosesPunctNormalizer(language)
        self._words = sacremoses.MosesTokenizer(language)
        self._joiner = sacremoses.MosesDetokenizer(language)

        @functools.lru_cache(REMEMBERED_WORDS)
        def cut_word(word: str) -> list[str]:
            *first, last = encode(word, ranks, {}, None, CONTINUES, version, cache={})
            return [*(piece + CONTINUES for piece in first), last]

        self._cut_word = cut_word

    def cut(self, text: str) -> list[str]:
        words = self._words.tokenize(self._normalizer.normalize(text))
        return [piece for word in words for piece in self._cut_word(word)]

    def cut_all(self, texts: list[str]) -> list[list[str]]:
        return list(map(self.cut, texts))

    def join(self, pieces: list[str]) -> str:
        words = re.sub(f"{CONTINUES}( |$)", "", " ".join(pieces)).split(" ")
        return str(self._joiner.detokenize(words))


def _read_merges(path: Path) -> tuple[tuple[int, int], dict[tuple[str, ...], int]]:
    """subword-nmt's own reader ends the process at a bad line."""
    lines = path.read_text("utf-8-sig").rstrip("\n").split("\n")
    header = lines.pop(0).strip() if lines[0].startswith("#version:") else "#version: 0.1"
    if header not in ("#version: 0.1", "#version: 0.2"):
        raise ValueError(f"it has the unknown {header[1:40]}")
    ranks: dict[tuple[str, ...], int] = {}
    for line in lines:
        if len(pair := tuple(line.strip(" ").split(" "))) != 2:
            raise ValueError(f"{line[:40]!r} is not a pair of pieces")
        ranks.setdefault(pair, len(ranks))
    return (0, int(header[-1])), ranks


class PieceTokenizer:
    spells = True

    def __init__(
        self, source: tuple[Cutter, Vocabulary], target: tuple[Cutter, Vocabulary], unknown: str
    ) -> None:
        self._source, self._target, self._unknown = source, target, unknown
        self.cutters = source[0], target[0]
        self._texts = {token: piece for piece, token in target[1].items()}
        self.unknown: int | None = target[1][unknown]
        self.source_unknown: int | None = source[1][unknown]

    def encode(self, text: str) -> list[int]:
        cutter, vocabulary = self._source
        return self._number(cutter.cut(text), vocabulary)

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        cutter, vocabulary = self._source
        return [self._number(pieces, vocabulary) for pieces in cutter.cut_all(texts)]

    def encode_target(self, text: str) -> list[int]:
        cutter, vocabulary = self._target
        return self._number(cutter.cut(text), vocabulary)

    def decode(self, tokens: list[int]) -> str:
        return self._target[0].join([self._texts[each] for each in tokens if each in self._texts])

    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        return self._source[1], self._target[1]

    def _number(self, pieces: list[str], vocabulary: Vocabulary) -> list[int]:
        return list(map(vocabulary.get, pieces, itertools.repeat(vocabulary[self._unknown])))
