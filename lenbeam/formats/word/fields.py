"""Makes spans of Word's complex fields, such as links, page numbers and entries for the index.

A field is a start, its code, a separator, its result and an end, each in runs of their own. It may
lack the separator and the result, hold other fields, and go on in another paragraph.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from lenbeam.formats.word.atoms import PROSE_FIELD, Atom, attribute, text_within
from lenbeam.pieces import Role


@dataclass
class _OpenField:
    """The indices are those of atoms."""

    start: int
    result_start: int | None = None


def with_fields_as_spans(atoms: Iterable[Atom]) -> list[Atom]:
    """The parts of a field that is not whole here become breaks, and so stay in place."""
    output: list[Atom] = []
    opened: list[_OpenField] = []
    for atom in atoms:
        output.append(atom)
        if atom.element is None or atom.element.name not in ("fldChar", "instrText"):
            continue
        atom.role = Role.BREAK
        mark = attribute(atom.element, "fldCharType")
        if mark == "begin":
            opened.append(_OpenField(start=len(output) - 1))
        elif mark == "separate" and opened and opened[-1].result_start is None:
            opened[-1].result_start = len(output)
        elif mark == "end" and opened:
            field = opened.pop()
            code = output[field.start : field.result_start]
            result = output[field.start + len(code) :]
            output[field.start :] = _as_spans(code, result)
    return output


def _as_spans(code: list[Atom], result: list[Atom]) -> list[Atom]:
    """Makes a pair of spans around a result that is prose, and one span of any other field.

    The code begins with the field's start. Its end is last in the result, if it has one.
    """
    ends_paragraph = any(atom.role is Role.ANCHOR for atom in code + result)
    if ends_paragraph or not _is_balanced(code) or not _is_balanced(result):
        return code + result
    instruction = "".join(text_within(atom.element) for atom in code if atom.element)
    if result and PROSE_FIELD.match(instruction):
        result[-1].role = Role.CLOSE
        return [_fused(Role.OPEN, code), *result]
    if result or "PAGE" in instruction:
        return [_fused(Role.WORD, code + result)]
    return [_fused(Role.MARK, code)]  # It shows nothing, as an entry for the index.


def _is_balanced(atoms: list[Atom]) -> bool:
    depth = 0
    for atom in atoms:
        if atom.role is Role.OPEN:
            depth += 1
        elif atom.role is Role.CLOSE:
            depth -= 1
        if depth < 0:
            return False
    return depth == 0


def _fused(role: Role, atoms: list[Atom]) -> Atom:
    text = "".join(atom.text for atom in atoms) if role is Role.WORD else ""
    excerpts = [excerpt for atom in atoms for excerpt in atom.excerpts]
    return Atom(role, text, excerpts=excerpts)
