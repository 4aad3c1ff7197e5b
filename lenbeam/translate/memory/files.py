"""Opens the files of a memory, and takes from each what is for the call's two languages."""

import functools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from lenbeam._util.files import file_state, open_input
from lenbeam.errors import OptionError
from lenbeam.formats.document import FileLanguages, Source
from lenbeam.languages import matching
from lenbeam.translate.language_id.common_words import other_languages
from lenbeam.translate.memory.entries import Forms, Text
from lenbeam.translate.memory.index import Memory
from lenbeam.translate.memory.sides import Found, Sides
from lenbeam.translate.memory.text_files import read_po, read_tsv
from lenbeam.translate.memory.xml_files import read_xml

SAMPLE_ENTRIES = 50  # They tell the language of a file that does not name it.

_READERS: dict[str, Callable[[Source, Sides], Iterator[Found]]] = {
    **dict.fromkeys([".tmx", ".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".xml"], read_xml),
    **dict.fromkeys([".po", ".pot"], read_po),
    **dict.fromkeys([".tsv", ".tab", ".txt"], read_tsv),
}
_UTF_16_MARKS = b"\xff\xfe", b"\xfe\xff"

Pairs = list[tuple[Text, Text | Forms]]


def open_memory(paths: Sequence[Path], languages: FileLanguages) -> Memory:
    """The files are read again only if one has changed. Raises LenbeamError for a bad one."""
    if not paths:
        return Memory(languages.target)
    states = map(file_state, paths)
    versions = [(s.st_ino, s.st_size, s.st_ctime_ns) if s else object() for s in states]
    return _read_all(tuple(paths), languages, tuple(versions))


@functools.lru_cache(4)
def _read_all(paths: tuple[Path, ...], languages: FileLanguages, versions: object) -> Memory:
    memory = Memory(languages.target)
    sides = Sides(languages)
    for path in paths:
        by_code = _pairs_by_code(path, sides)
        if "" in by_code:
            memory.unnamed.append(path)
            if _is_in_other_language(by_code[""], languages.target):
                del by_code[""]
        pairs = _nearest_region(by_code, sides.target)
        if not pairs:
            pair = f" from {languages.source} into {sides.target}" if sides.target else ""
            warnings.warn(f"the memory {path} has no translations{pair}", stacklevel=2)
        memory.add(pairs)
    if memory.conflicts:
        count = (
            "1 entry repeats" if memory.conflicts == 1 else f"{memory.conflicts:,} entries repeat"
        )
        cause = f"{count} a source with another translation, and the later one is used"
        warnings.warn(f"in the memory, {cause}", stacklevel=2)
    return memory


def _pairs_by_code(path: Path, sides: Sides) -> dict[str, Pairs]:
    read = _READERS.get(path.suffix.lower())
    if read is None:
        raise OptionError(f"the memory {path} must be a .tmx, .po, .xlf or .tsv file")
    by_code: dict[str, Pairs] = defaultdict(list)
    for code, source, target in read(_source_of(path), sides):
        by_code[code].append((source, target))
    return by_code


def _source_of(path: Path) -> Source:
    """Translation tools and spreadsheets write UTF-16."""
    name = str(path)
    with open_input(path, name) as file:
        encoding = "UTF-16" if file.read(2) in _UTF_16_MARKS else "UTF-8"
    return Source(name, functools.partial(open_input, path, name), encoding)


def _is_in_other_language(pairs: Pairs, language: str) -> bool:
    sample = [target for _, target in pairs[:SAMPLE_ENTRIES] if isinstance(target, str)]
    return bool(other_languages(" ".join(sample), language))


def _nearest_region(by_code: dict[str, Pairs], wanted: str) -> Pairs:
    """For pt-BR, an entry in pt-PT counts only if there is none in pt-BR."""
    pairs: Pairs = []
    while by_code:
        nearest = matching(wanted, by_code) or list(by_code)
        taken = {source for source, _ in pairs}
        others = [pair for code in nearest for pair in by_code.pop(code)]
        pairs = [pair for pair in others if pair[0] not in taken] + pairs if taken else others
    return pairs
