"""A row of the tables of rules, and the parts that several tables share."""

from enum import Enum, auto
from typing import NamedTuple

from lenbeam._util.patterns import pattern
from lenbeam.languages import UNSPACED
from lenbeam.text.inline.letters import LATIN, OTHER


class Meaning(Enum):
    """What the matches of a rule are.

    Attributes:
        PLACEHOLDER: A word that a program fills in. It may be a count, or positional, and two of
            them may serve as tags.
        NAME: Any other word that must stay, such as an address or code.
        TAG: It opens a pair, unless its group `closes` matches or it ends with />. Its group `name`
            says which pair.
        ANCHOR: It takes no room, and the model sees nothing of it.
        SYMBOL: It stands between words, and the model sees nothing of it.
        BREAK: No sentence runs across it.
        TEXT: It stays text, and no later rule looks into it.
    """

    PLACEHOLDER = auto()
    NAME = auto()
    TAG = auto()
    ANCHOR = auto()
    SYMBOL = auto()
    BREAK = auto()
    TEXT = auto()


class Rule(NamedTuple):
    """One form that is not prose.

    Attributes:
        example: A text in which the rule finds something.
        sign: What every match holds, and few texts do. It is a short pattern that begins with
            one of `MAY_BEGIN_SIGN`, or else a list of plain strings.
    """

    meaning: Meaning
    example: str
    sign: str | tuple[str, ...]
    pattern: str


PLACEHOLDER, NAME, TAG, ANCHOR, SYMBOL, BREAK, TEXT = Meaning

# A search skips quickly to such a character. It leaves out the letters of most scripts, and a to z.
MAY_BEGIN_SIGN = r"[^a-z\xc0-\u1fff\u3041-\u3296\u3400-\ud7ff ,]"

ENTITY = pattern(r"&#?\w{2,8};")
# Three words in brackets are prose.
NO_PHRASE = rf"(?!(?:[\p{{L}}\p{{M}}]++ ){{3}}|[{UNSPACED}]{{12}})"
# The names of code are in ASCII, so each ends where another script begins.
NAME_START = rf"(?<![\p{{Latin}}0-9_./@]|(?<!{OTHER})-)"
NAME_END = rf"(?!{LATIN})"


def any_of(*alternatives: str) -> str:
    """Returns a pattern for the first of them that matches."""
    return f"(?:{'|'.join(alternatives)})"
