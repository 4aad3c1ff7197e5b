"""The made-up words that a model sees for spans, and how they are found again in any script."""

import itertools
import unicodedata
from collections.abc import Collection, Iterator

from lenbeam._util.patterns import pattern
from lenbeam.text.alignment import Range
from lenbeam.text.inline.grammar import COUNTS

LETTER = "X"
# A sentinel is one of these prefixes and a number, which models of any language copy. The second
# style is for another try.
STYLES = (LETTER, "")
FIRST_BARE_SENTINEL = 41  # Smaller numbers are common in the text itself, or are spelled out.

# A model may write the letter as one that looks like it, or by its name, as it does in "JAS 39C".
_LOOK_ALIKES = (
    "X\N{FULLWIDTH LATIN CAPITAL LETTER X}"
    "\N{GREEK CAPITAL LETTER CHI}\N{CYRILLIC CAPITAL LETTER HA}"
)
_NAMES = (
    "[Ии]кс|ИКС|[Іі]кс|ІКС|Իքս|იქს",  # noqa: RUF001
    "אי?קס|ایکس|[اإأ][كک]س",
    "एक्स|এক্স|ਐਕਸ|એક્સ|ଏକ୍ସ|எக்ஸ்|ఎక్స్|ಎಕ್ಸ್|എക്സ്|එක්ස්",
    "เอ็กซ์|អ៊ិច|ኤክስ|엑스|エックス",
)
_SPELLING = pattern(
    r"(?P<letter>X"
    rf"|(?<!\p{{LC}})(?:x|(?:[{_LOOK_ALIKES}]|{'|'.join(_NAMES)})\u200c?[ -]?))?"
    r"(?P<number>\d++)"
)
_NUMBER = pattern(r"\d+")


class Sentinels:
    """Hands out sentinels that a sentence does not have already."""

    def __init__(self, sentence: str, style: str) -> None:
        self._sentence = sentence if sentence.isascii() else _in_ascii_digits(sentence)
        self._style = style
        self._unused = {style: self._unused_of(style) for style in STYLES}
        self._numbers: list[str] = []  # Those that stand for counts so far.

    def take(self, count: int | None) -> str:
        """A count is shown as a number, so that the model inflects the words around it."""
        if count is not None and self._style:
            seen = " ".join([*_NUMBER.findall(self._sentence), *self._numbers])
            candidates = [count] if count == 1 else [count, *COUNTS]
            for number in map(str, candidates):
                if number not in seen:
                    self._numbers.append(number)
                    return number
        style = LETTER if count == 1 else self._style  # A bare 41 would be no singular.
        return next(self._unused[style])

    def _unused_of(self, style: str) -> Iterator[str]:
        for number in itertools.count(1 if style else FIRST_BARE_SENTINEL):
            sentinel = f"{style}{number}"
            if sentinel not in self._sentence and not self._has_spelled(sentinel):
                yield sentinel

    def _has_spelled(self, sentinel: str) -> bool:
        digits = sentinel.removeprefix(LETTER)
        return digits in self._sentence and any(find_sentinels([sentinel], self._sentence))


def find_sentinels(sentinels: Collection[str], text: str) -> Iterator[tuple[str, Range]]:
    """Yields each use of one of those sentinels, in whatever digits and letters, with its range."""
    for match in _SPELLING.finditer(text):
        number = _in_ascii_digits(match["number"])
        if match["letter"] and LETTER + number in sentinels:
            yield LETTER + number, match.span()
        elif number in sentinels and match["letter"] != LETTER:
            yield number, match.span("number")


def _in_ascii_digits(text: str) -> str:
    return _NUMBER.sub(lambda number: "".join(map(_digit, number[0])), text)


def _digit(character: str) -> str:
    return str(unicodedata.decimal(character, 0))
