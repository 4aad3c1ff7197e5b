"""Lets a model write a word whose capital its vocabulary lacks, such as Österreich with T5.

It learnt such a word with the unknown token in front. With that banned, it writes around the word
or leaves it out. So it may write the token, and is then asked which small letter fits there.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import regex

from lenbeam.backends import Request, Result, following
from lenbeam.decoding.rounds import Decoding
from lenbeam.text.codec import Codec
from lenbeam.text.tokenizer import UNKNOWN_TEXT

MOST_LETTERS = 5  # That are tried for a word.
_ALPHABETS = range(0xE0, 0x460)  # Accented Latin, Greek and Cyrillic.
_HEADLESS = regex.compile(rf"(?<![\w>]){UNKNOWN_TEXT}(\p{{Ll}}++)")

Spellings = dict[str, str]  # The capital before each word's other letters.


def spell(text: str, spellings: Spellings) -> str | None:
    """None if an unknown token is left."""
    text = _HEADLESS.sub(lambda word: spellings.get(word[1], UNKNOWN_TEXT) + word[1], text)
    return None if UNKNOWN_TEXT in text else text


class Speller:
    def __init__(self, codec: Codec) -> None:
        self._codec, self._unknown = codec, codec.tokenizer.unknown

    def letters(self) -> Iterator[str]:
        """The small letters that the vocabulary has without their capitals."""
        encode = self._codec.tokenizer.encode_target
        for letter in filter(str.islower, map(chr, _ALPHABETS)):
            if self._unknown in encode(letter.upper()) and self._unknown not in encode(letter):
                yield letter

    @cached_property
    def _pieces(self) -> str:
        return " ".join(self._codec.tokenizer.vocabularies()[1])

    @cached_property
    def _commonest(self) -> list[str]:
        return sorted(self.letters(), key=lambda letter: -self._pieces.count(letter))

    def search(self, request: Request, spellings: Spellings) -> Decoding[Result]:
        """Adds to `spellings` what the result needs. Failing that, the token stays banned."""
        free = replace(request, banned=tuple(t for t in request.banned if t != self._unknown))
        (result,) = yield [free]
        texts = [
            self._codec.decode(h.tokens) for h in result.hypotheses if self._unknown in h.tokens
        ]
        if any(UNKNOWN_TEXT in _HEADLESS.sub("", text) for text in texts):
            (result,) = yield [request]
            return result
        # Each word where the best hypothesis has it.
        words = {word[1]: word for text in texts[::-1] for word in _HEADLESS.finditer(text)}
        for rest, word in words.items():
            letters, before = self._likely(rest), word.string[: word.start()]
            results = yield [self._scoring(free, before + letter + rest) for letter in letters]
            merits = (
                sum(h.score for h in each.hypotheses) + self._known_start(letter + rest)
                for letter, each in zip(letters, results, strict=True)
            )
            spellings[rest] = max(zip(merits, letters, strict=True))[1].upper()
        return result

    def _likely(self, rest: str) -> list[str]:
        """The letters that most often come before its first one in the vocabulary."""
        pairs = {letter: self._pieces.count(letter + rest[0]) for letter in self._commonest}
        return sorted(pairs, key=lambda letter: -pairs[letter])[:MOST_LETTERS]

    def _known_start(self, word: str) -> int:
        """How many of its first letters some token has in a row."""
        return sum(word[: end + 1] in self._pieces for end in range(len(word)))

    def _scoring(self, request: Request, text: str) -> Request:
        """Its one hypothesis is the text, with that beginning's log-probability."""
        tokens = (self._codec.target(text) or [])[:-1][: len(request.tables.scale)]
        return following(request.source, tokens, request.start, banned=request.banned)
