"""Tables in Markdown, as the manual has them."""

from collections.abc import Iterable, Sequence


def table_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    rule = ["---"] * len(header)
    return [f"| {' | '.join(map(str, cells))} |" for cells in (header, rule, *rows)]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(*table_lines(header, rows), "", sep="\n")
