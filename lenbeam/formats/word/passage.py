"""The text between a paragraph's tabs and line breaks, which is translated as one.

Word cuts text into runs wherever it likes, even within a word. So runs that look alike are read as
one. The commonest look is the passage's own, and each other one becomes a pair of spans.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from lenbeam._util.patterns import pattern
from lenbeam.formats.word.atoms import Atom, Look, WordRun, attribute
from lenbeam.pieces import Inline, Piece, Role

_REST_OF_WORD = pattern(r"[\p{LC}\p{M}\p{N}'\u2019]*+")


class WordPassage:
    def __init__(self, atoms: Iterable[Atom]) -> None:
        self._atoms = _with_whole_words(atoms)
        self.pieces: list[Piece] = []
        self.translation: Sequence[Piece] | None = None
        # The run for the text within each pair, by its opening span. None is for that outside all.
        self._runs: dict[Inline | None, WordRun] = {}

        usual_looks = _usual_looks(self._atoms)
        openers: list[Inline | None] = [None]
        for atom in self._atoms:
            if atom.role is None:
                opener = openers[-1]
                holder = opener.data if opener else None
                self._add_text(atom, opener, usual_looks[holder])
                continue
            span = Inline(atom.role, atom, atom.text)
            self.pieces.append(span)
            if atom.role is Role.OPEN:
                openers.append(span)
            elif atom.role is Role.CLOSE:
                openers.pop()

    def _add_text(self, atom: Atom, opener: Inline | None, usual_look: Look) -> None:
        assert atom.run  # Text is always in one.
        if atom.run.look == usual_look:
            self._runs.setdefault(opener, atom.run)
            self.pieces.append(atom.text)
        else:  # These spans have no atoms: they only say which run their text gets.
            look_opener = Inline(Role.OPEN, None)
            self._runs[look_opener] = atom.run
            self.pieces += [look_opener, atom.text, Inline(Role.CLOSE, None)]

    def new_atoms(self) -> list[Atom]:
        """Returns those of its translation, or its own if it has none."""
        if self.translation is None:
            return self._atoms
        atoms = []
        runs = [self._outer_run()]
        for piece in self.translation:
            if isinstance(piece, str):
                atoms.append(Atom(None, piece, runs[-1]))
                continue
            if piece.role is Role.OPEN:
                runs.append(self._runs.get(piece, runs[-1]))
            elif piece.role is Role.CLOSE:
                runs.pop()
            if piece.data is not None:
                atoms.append(piece.data)
        return _with_starts_before_ends(atoms)

    def _outer_run(self) -> WordRun:
        if None in self._runs:
            return self._runs[None]
        # All the text was in links. Any words outside them must not look like a link.
        run = next(iter(self._runs.values()))
        return run._replace(head_end=run.element.inner_start)


def split_into_passages(atoms: list[Atom]) -> list[WordPassage]:
    """The breaks between two passages are a passage too, which has no text."""
    _fix_divided_pairs(atoms)
    groups = itertools.groupby(atoms, key=lambda atom: atom.role is Role.BREAK)
    return [WordPassage(group) for _, group in groups]


def _fix_divided_pairs(atoms: list[Atom]) -> None:
    """A pair with a break within it, as an entry of the contents is, becomes two breaks."""
    opened: list[Atom] = []
    for atom in atoms:
        if atom.role is Role.OPEN:
            opened.append(atom)
        elif atom.role is Role.BREAK:
            for opener in opened:
                opener.role = Role.BREAK
        elif atom.role is Role.CLOSE:
            opener = opened.pop()
            if opener.role is Role.BREAK:
                atom.role = Role.BREAK


def _usual_looks(atoms: list[Atom]) -> dict[Atom | None, Look]:
    """Finds the look of most text within each pair, by its opening atom, and outside all."""
    lengths: dict[Atom | None, Counter[Look]] = defaultdict(Counter)
    holders: list[Atom | None] = [None]
    for atom in atoms:
        if atom.role is Role.OPEN:
            holders.append(atom)
        elif atom.role is Role.CLOSE:
            holders.pop()
        elif atom.role is None and atom.run:
            lengths[holders[-1]][atom.run.look] += len(atom.text)
    return {holder: max(looks, key=looks.__getitem__) for holder, looks in lengths.items()}


def _with_whole_words(atoms: Iterable[Atom]) -> list[Atom]:
    """Joins text that looks alike. A bookmark or a deletion within a word moves to its end."""
    output: list[Atom] = []
    held_back: list[Atom] = []
    for atom in atoms:
        if output and output[-1].role is None:
            previous = output[-1]
            if atom.role is Role.MARK and atom.element and previous.text[-1].isalnum():
                held_back.append(atom)
                continue
            if atom.role is None:
                length = _joining_length(previous, atom, is_within_word=bool(held_back))
                previous.text += atom.text[:length]
                atom.text = atom.text[length:]
                if not atom.text:
                    continue
        output += held_back
        output.append(atom)
        held_back = []
    return output + held_back


def _joining_length(previous: Atom, atom: Atom, *, is_within_word: bool) -> int:
    """Returns how much of an atom's text goes to the text before it."""
    assert previous.run and atom.run  # Text is always in one.
    if is_within_word:
        rest = _REST_OF_WORD.match(atom.text)
        return rest.end() if rest else 0
    if atom.run.look == previous.run.look or atom.text == " ":
        return len(atom.text)
    return 0


def _with_starts_before_ends(atoms: list[Atom]) -> list[Atom]:
    """Where words have changed places, a bookmark or a comment must still begin before it ends."""
    ordered = atoms.copy()
    end_indices = {}
    for index, atom in enumerate(atoms):
        if atom.element is None:
            continue
        name = atom.element.name
        key = name.removesuffix("Start").removesuffix("End"), attribute(atom.element, "id")
        if name.endswith("End"):
            end_indices[key] = index
        elif name.endswith("Start") and key in end_indices:
            end_index = end_indices[key]
            ordered[index], ordered[end_index] = ordered[end_index], ordered[index]
    return ordered
