"""The space between two sentences, which Chinese and Japanese lack and other languages need."""

from lenbeam.languages import has_unspaced, is_wide
from lenbeam.pieces import Inline, Piece, Pieces, Role, merged, prose, unprotected

# Thai and its neighbours have no spaces between words, but they have one between sentences.
RUN_ON_LANGUAGES = frozenset(["zh", "ja", "yue", "wuu", "lzh", "gan", "nan"])

_WIDE_SPACE = "\N{IDEOGRAPHIC SPACE}"


def respaced(before: str, gap: Pieces, after: str, target: str) -> Pieces | None:
    """Returns the gap between two sentences of a line as the target language has it.

    Returns None if it stays as it is. The gap has its protected spans, and the result does not.
    """
    spaces = prose(gap)
    runs_on = target in RUN_ON_LANGUAGES
    if spaces == ("" if runs_on else " ") or not all(map(_is_filler, gap)):
        return None
    spans = [piece for piece in gap if isinstance(piece, Inline)]
    if runs_on:
        return merged(unprotected(spans))
    # In "config.Save" the writer meant no space, and in Chinese there never is one.
    is_meant = before[-1:].isascii() and not has_unspaced(before[-2:] + after[:1])
    if spaces.strip(_WIDE_SPACE) or (is_meant and not spaces):
        return None
    opening = (index for index, span in enumerate(spans) if span.role is Role.OPEN)
    place = next(opening, len(spans))
    return merged(unprotected([*spans[:place], " ", *spans[place:]]))


def keeps_its_gap(sentence: str, translation: str) -> bool:
    """Tells whether a sentence came back in its own script, so that its own spacing suits it."""
    ends_in_wide_mark = is_wide(translation[-1:]) and not translation[-1].isalnum()
    return translation == sentence or (ends_in_wide_mark and is_wide(sentence[-1:]))


def _is_filler(piece: Piece) -> bool:
    """Spaces, tags and emoji are. An escape or an entity may be a space or a line break itself."""
    if isinstance(piece, str):
        return not piece.strip(" " + _WIDE_SPACE)
    if piece.role is Role.MARK:
        return not piece.text.isascii()
    return piece.role in (Role.OPEN, Role.CLOSE, Role.ANCHOR)
