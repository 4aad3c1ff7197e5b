"""Messages that go to the model as plain strings.

Most messages have no spans. With text handling off, the model also reads the placeholders as they
are written, and they must then be found again in what it wrote.
"""

from lenbeam.formats.document import UnitResult
from lenbeam.formats.messages.placeholders import Code
from lenbeam.pieces import Inline, Piece, Pieces, merged
from lenbeam.results import Flag


def as_unit_text(pieces: Pieces, *, is_verbatim: bool) -> str | Pieces:
    """Returns a string if one will do."""
    parts = []
    for piece in pieces:
        if isinstance(piece, str):
            parts.append(piece)
        elif is_verbatim and isinstance(piece.data, Code):
            parts.append(piece.data.text)
        else:
            return pieces
    return "".join(parts)


def with_spans_found(result: UnitResult, source: Pieces) -> UnitResult:
    """Returns the result of a string with the source's spans in its pieces.

    If the model lost a placeholder, the message stays as it was, and so still works.
    """
    spans = [piece for piece in source if isinstance(piece, Inline)]
    if not spans:
        return result
    if result.unchanged:
        return result._replace(pieces=source)
    pieces: list[Piece] = [result.text.strip()]
    for span in spans:
        if not _is_gap(span) and not _put_span(span, pieces):
            return result._replace(pieces=source, flags=result.flags | {Flag.UNTRANSLATED})
    if _is_gap(source[0]):
        pieces.insert(0, source[0])
    if _is_gap(source[-1]):
        pieces.append(source[-1])
    return result._replace(pieces=merged(pieces))


def _is_gap(piece: Piece) -> bool:
    """Few models can write a line break or a tab. Those at the ends of a message are put back."""
    return isinstance(piece, Inline) and piece.data.text.isspace()


def _put_span(span: Inline, pieces: list[Piece]) -> bool:
    """Puts it in place of the first text that spells it, and tells whether there was any."""
    for index, piece in enumerate(pieces):
        if isinstance(piece, str) and span.data.text in piece:
            before, _, after = piece.partition(span.data.text)
            pieces[index : index + 1] = before, span, after
            return True
    return False
