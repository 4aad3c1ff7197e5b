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
_SOURCE, _TARGET = "(?=.*(src|source))", "(?=.*(trg|target))"  # Anywhere in a name.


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
    folder = path if path.is_dir() else path.parent
    others = "config.json", "*_vocabulary.txt"  # Before 3.0, CTranslate2 wrote only the latter.
    if not path.exists() or (path == folder and any(any(folder.glob(each)) for each in others)):
        return None
    try:
        files = sorted(each for each in folder.iterdir() if not each.name.startswith("."))
    except OSError as error:
        raise ModelError(f"cannot read {folder}: {error.strerror}") from None
    # Of a file and its gzipped copy, the plain one.
    named = {each.name.removesuffix(".gz"): each for each in reversed(files) if each.is_file()}

    def matching(pattern: str) -> list[str]:
        return sorted(filter(re.compile(pattern).fullmatch, named))

    def one(what: str, names: list[str], advice: str = "keep only one") -> Path | None:
        if len(names) > 1:
            raise ModelError(f"{folder} has several {what}, {', '.join(names)}: {advice}")
        return named[names[0]] if names else None

    def sides(pattern: str) -> tuple[Path, Path] | None:
        what = "vocabularies"
        first, second = (one(what, matching(side + pattern)) for side in (_SOURCE, _TARGET))
        if first and second:
            return first, second
        if first or second:
            raise ModelError(
                f"{folder} has {(first or second or path).name}, but not the other side's"
            )
        advice = "put src in the name of the source's, and trg in the target's"
        return (both, both) if (both := one(what, matching(pattern), advice)) else None

    models = matching(_WEIGHTS)
    if path == folder:
        models = [name for name in models if not re.fullmatch(_NO_WEIGHTS, name)] or matching(
            r".*\.best-.*\.npz"
        )
        weights = one("models", models, "give the path of the one that you mean")
    else:
        weights = path if path.name.removesuffix(".gz") in models else None
    if weights is None:
        return None
    if not (pieces := sides(r".*\.spm")):
        raise ModelError(f"the model {weights} has no SentencePiece vocabulary (*.spm) beside it")
    numbers = sides(r".*vocab.*\.yml") or sides(r".*\.vocab")
    shortlist = one("shortlists", matching(r"lex.*\.bin|.*\.s2t\.bin"))
    return MarianFiles(weights, *pieces, numbers, shortlist, named.get("metadata.json"))
