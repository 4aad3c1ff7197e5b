"""A hypothesis as text, with all that the checks need to know of it."""

from dataclasses import dataclass, field

from lenbeam.pieces import Pieces
from lenbeam.results import Attention, Flag
from lenbeam.text.alignment import Link
from lenbeam.text.glossary import Term
from lenbeam.translate.quality.coverage import Coverage

NO_FLAGS: frozenset[Flag] = frozenset()  # All that have none share it.


@dataclass(slots=True, unsafe_hash=True)  # Not frozen, which would take five times as long to make.
class Draft:
    text: str  # As the user gets it.
    written: str = ""  # As the model wrote it: truecased, and with sentinels for the spans.
    score: float = 0.0
    log_probability: float = 0.0
    length: int = 0  # In tokens, with EOS.
    capped: bool = False
    is_reply: bool = False  # Whether a prompted model answered, or added a preface or a comment.
    doubted: str = ""  # The start of `written`, or all of it, if it may be such a reply.
    spans_are_sure: bool = True
    missed_terms: tuple[Term, ...] = ()
    attention: tuple[Attention, ...] = ()
    links: tuple[Link, ...] = ()
    coverage: Coverage | None = field(default=None, compare=False)
    flags: frozenset[Flag] = NO_FLAGS
    restored: Pieces = ()  # The text with its format's spans, if the sentence has any spans.

    @property
    def pieces(self) -> Pieces:
        return self.restored or (self.text,)

    @property
    def confidence(self) -> float:
        """The mean log-probability of its tokens."""
        return self.log_probability / self.length
