"""Tells the columns of a table that hold prose from those that hold codes, numbers or handles."""

from collections.abc import Sequence

from lenbeam._util.patterns import pattern

_WORD = pattern(r"\p{L}{2}|\p{Lo}")
# A formula, a truth value or an error, which a spreadsheet does not read as text.
_VALUE = pattern(r"=|[-+@][A-Z.]++\d*+[(:+*/]|(?:TRUE|FALSE|#[A-Z/0]++[!?]?)$")
_AMOUNT = r"\d[\d.,]*+ (?:[A-Z]{3}|[kmc]?[gml]|lbs?|oz|[kKMGT]B)|[A-Z]{3} \d[\d.,]*+"
# One token, a list of addresses, or an amount such as 12 EUR.
_TOKENS = pattern(rf"[!-~]++(?:(?<=[/.]\w{{1,9}},) [!-~]++)*+|{_AMOUNT}")
# It has a digit or a sign within it, is in camel case, or is a truth value or as short as XL.
_CODE = pattern(r"\d|\w[_./:]\w|[@#]|^[a-z]++[A-Z]|^(?i:true|false|null)$|^[A-Z]{1,3}$")
_HANDLE = pattern(r"[a-z\d]++(?:-[a-z\d]++)++|[A-Z\d]++(?:-[A-Z\d]++)++")
_HEADING_OF_CODES = pattern(
    r"(?i)(?:^|[\W_]|(?-i:(?<=[a-z])(?=[A-Z])))"
    r"(?:id|sku|handle|slug|code|key|url|e-?mail|username|login|locale|currency|unit"
    r"|status|policy|tracker|service|visibility)s?$"
)


def is_text(cell: str) -> bool:
    return bool(_WORD.search(cell)) and not _VALUE.match(cell)


def is_code(cell: str) -> bool:
    """Tells whether a cell is surely no prose, whatever its column is."""
    return not is_text(cell) or bool(_TOKENS.fullmatch(cell) and _CODE.search(cell))


def names_codes(heading: str) -> bool:
    """So do "Variant SKU" and product_id."""
    return bool(_HEADING_OF_CODES.search(heading))


def holds_codes(heading: str, cells: Sequence[str]) -> bool:
    """A list of single words may be a vocabulary. So it takes its heading or its cells to tell."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    texts = [cell for cell in filled if is_text(cell)]
    if not filled or not all(map(_TOKENS.fullmatch, texts)):
        return False
    codes = sum(is_code(cell) or bool(_HANDLE.fullmatch(cell)) for cell in texts)
    return names_codes(heading) or 2 * codes >= len(texts)
