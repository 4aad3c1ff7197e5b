"""Finds the files of a model that Marian trained, under the names that Marian and Firefox use."""

import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lenbeam.errors import ModelError
from lenbeam.models.storage.hub import read_json

_WEIGHTS = r".*\.(npz|bin)"
# A training run's other files, a shortlist, and the weights of transformers.
_NO_WEIGHTS = r".*\.(optimizer|orig|iter\d+|best-.*)\.npz|lex.*|.*\.s2t\.bin|pytorch_model.*"
_BEST_OF_RUN = r".*\.best-.*\.npz"
_SOURCE = "(?=.*(src|source))"  # Anywhere in a name.
_TARGET = "(?=.*(trg|target))"
# Another family's. Before 3.0, CTranslate2 wrote only the latter.
_FOREIGN_FILES = "config.json", "*_vocabulary.txt"


class _Metadata(msgspec.Struct, rename="camel"):
    source_language: str | None = None
    target_language: str | None = None


@dataclass(frozen=True)
class MarianFiles:
    weights: Path
    source: Path  # The SentencePiece models.
    target: Path
    numbers: tuple[Path, Path] | None  # If the ids are not SentencePiece's own, as in OPUS-MT.
    shortlist: Path | None
    metadata: Path | None

    @property
    def pair(self) -> tuple[str | None, str | None]:
        if self.metadata:
            stated = read_json(self.metadata, _Metadata)
            if stated.source_language or stated.target_language:
                return stated.source_language, stated.target_language
        # Four letters may be a word, as in model.best.npz.
        named = re.match(r"model\.([a-z]{2})([a-z]{2})\.(intgemm)?", self.weights.name)
        if named and (named[3] or named[1] + named[2] in self.source.name.split(".")):
            return named[1], named[2]
        return None, None

    def paths(self) -> list[Path]:
        """The weights come first."""
        given = self.weights, self.source, self.target, self.shortlist, self.metadata
        return list(filter(None, dict.fromkeys([*given, *(self.numbers or ())])))


def find_marian(path: Path) -> MarianFiles | None:
    """`path` is a folder, or the weights in one. None if it is no model of Marian's."""
    if not path.exists():
        return None
    if path.is_dir():
        if any(any(path.glob(pattern)) for pattern in _FOREIGN_FILES):
            return None
        folder = _Listing(path)
        weights = folder.weights()
    else:
        folder = _Listing(path.parent)
        is_weights = path.name.removesuffix(".gz") in folder.matching(_WEIGHTS)
        weights = path if is_weights else None
    if weights is None:
        return None

    pieces = folder.vocabularies(r".*\.spm")
    if pieces is None:
        raise ModelError(f"the model {weights} has no SentencePiece vocabulary (*.spm) beside it")
    numbers = folder.vocabularies(r".*vocab.*\.yml") or folder.vocabularies(r".*\.vocab")
    shortlist = folder.only("shortlists", folder.matching(r"lex.*\.bin|.*\.s2t\.bin"))
    return MarianFiles(weights, *pieces, numbers, shortlist, folder.files.get("metadata.json"))


class _Listing:
    """A folder's files, by their names without any .gz."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            paths = sorted(folder.iterdir())
        except OSError as error:
            raise ModelError(f"cannot read {folder}: {error.strerror}") from None
        self.files: dict[str, Path] = {}
        for path in paths:
            if path.is_file() and not path.name.startswith("."):
                # Of a file and its gzipped copy, the plain one comes first.
                self.files.setdefault(path.name.removesuffix(".gz"), path)

    def matching(self, pattern: str) -> list[str]:
        return sorted(name for name in self.files if re.fullmatch(pattern, name))

    def only(self, what: str, names: list[str], advice: str = "keep only one") -> Path | None:
        """Returns the one file that has those names, if any. Several are an error."""
        if len(names) > 1:
            raise ModelError(f"{self._folder} has several {what}, {', '.join(names)}: {advice}")
        return self.files[names[0]] if names else None

    def weights(self) -> Path | None:
        names = [name for name in self.matching(_WEIGHTS) if not re.fullmatch(_NO_WEIGHTS, name)]
        names = names or self.matching(_BEST_OF_RUN)
        return self.only("models", names, "give the path of the one that you mean")

    def vocabularies(self, pattern: str) -> tuple[Path, Path] | None:
        """Returns the source's and the target's, which may be one file."""
        source = self.only("vocabularies", self.matching(_SOURCE + pattern))
        target = self.only("vocabularies", self.matching(_TARGET + pattern))
        if source and target:
            return source, target
        lone = source or target
        if lone:
            raise ModelError(f"{self._folder} has {lone.name}, but not the other side's")
        advice = "put src in the name of the source's, and trg in the target's"
        shared = self.only("vocabularies", self.matching(pattern), advice)
        return (shared, shared) if shared else None
