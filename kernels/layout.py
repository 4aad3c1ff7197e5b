"""A slot's state and rules are the structs Beam and Rules of csrc/search, as 32-bit words."""

from lenbeam import _native

BEAM, RULES = _native.beam_type(), _native.rules_type()
BEAM_WORDS, RULES_WORDS = BEAM.itemsize // 4, RULES.itemsize // 4
WORD_OF = {
    name: field[1] // 4 for kind in (BEAM, RULES) for name, field in (kind.fields or {}).items()
}
FREE, PENALIZED, BANNED, UNLISTED = range(4)  # TokenMark of csrc/search/slots.h.


def most_choices(beam: int) -> int:
    """The most tokens that a row offers, apart from EOS."""
    return max(beam, _native.BUDGET_CHOICES)
