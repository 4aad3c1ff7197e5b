"""A folder of models, and the language pairs of each, found without reading any weights."""

import os
import warnings
from contextlib import nullcontext
from pathlib import Path

from lenbeam._util import cache
from lenbeam.errors import ModelError
from lenbeam.languages import is_one_language
from lenbeam.models.catalogue.routing import ModelPair, find_route, pair_name, pair_named
from lenbeam.models.checkpoint import Pair
from lenbeam.models.importers import own
from lenbeam.models.importers.argos.package import is_package, package_pair
from lenbeam.models.importers.marian.files import find_marian
from lenbeam.models.loading import load_checkpoint
from lenbeam.models.storage.hub import ModelFiles


class ModelFolder:
    def __init__(self, name: str, models: dict[Path, list[ModelPair]]) -> None:
        self.name = name
        self._models: dict[ModelPair, list[Path]] = {}
        self._breadth = {path: len(pairs) for path, pairs in models.items()}
        for path, pairs in models.items():
            for pair in pairs:
                self._models.setdefault(pair, []).append(path)

    def pairs(self) -> dict[ModelPair, list[Path]]:
        return self._models

    def route(self, source: str, target: str) -> list[ModelPair]:
        return find_route(self.name, self._models, source, target)

    def locate(self, pair: ModelPair) -> Path:
        """A model of one pair goes before one of many."""
        best, *others = sorted(self._models[pair], key=self._breadth.__getitem__)
        if others and self._breadth[others[0]] == self._breadth[best]:
            raise ModelError(
                f"{self.name} has both {best.name} and {others[0].name} for {pair_name(pair)}: "
                "keep only one there"
            )
        return best

    def loading(self, pair: ModelPair) -> nullcontext[None]:
        return nullcontext()


def folder_of_models(model: object) -> ModelFolder | None:
    """None unless it is a folder that is no model itself, and has some in it."""
    if not isinstance(model, str | os.PathLike):
        return None
    # These two, unlike pathlib's, raise nothing for a path that cannot be one.
    path = os.path.expanduser(model)  # noqa: PTH111
    if not os.path.isdir(path):  # noqa: PTH112
        return None
    try:
        if is_model(folder := Path(path)):
            return None
        inside = (each for each in sorted(folder.absolute().iterdir()) if each.name[0] != ".")
        models = _scan([each for each in inside if os.access(each, os.R_OK)])
        return ModelFolder(os.fspath(model), models) if models else None
    except OSError as error:
        raise ModelError(f"cannot read {error.filename}: {error.strerror}") from None


def _scan(entries: list[Path]) -> dict[Path, list[ModelPair]]:
    """A damaged entry is an error only if there is no other."""
    models, faults = {}, []
    for path in entries:
        try:
            if is_model(path) and (not is_package(path) or package_pair(path)):
                models[path] = _pairs_of(path)
        except (ModelError, OSError) as error:
            faults.append((path, error))
    if faults and not models:
        raise faults[0][1]
    for path, fault in faults:
        warnings.warn(f"{path.name} is left out: {fault}", stacklevel=2)
    return models


def is_model(path: Path) -> bool:
    if not path.is_dir():
        return is_package(path)
    if (path / "config.json").is_file() or is_package(path):
        return True
    return any([*path.glob("*.spm"), *path.glob("*.spm.gz")]) and bool(find_marian(path))


def _pairs_of(path: Path) -> list[ModelPair]:
    """A name such as de-en says what the model's files leave open."""
    source, target = pair_named(path.name) or (None, None)
    declared = [(read or source, written or target) for read, written in _declared(path)]
    pairs = [
        (read, written) for read, written in declared or [(source, target)] if read and written
    ]
    if not pairs:
        raise ModelError(
            f"{path} does not name both of its languages: give it a name such as de-en, "
            "or take it out of the folder"
        )
    return list(dict.fromkeys(pairs))


def _declared(path: Path) -> list[Pair]:
    if pair := package_pair(path):
        return [pair]
    if marian := find_marian(path):
        return [marian.pair]
    files = ModelFiles(path)
    config = files.read_json("config.json")
    if config.get("model_type") == own.MODEL_TYPE:
        read, written = config.get("source"), config.get("target")
        return [(read and str(read), written and str(written))]
    if config.get("model_type") == "marian":
        settings = files.optional_json("tokenizer_config.json")
        read, written = settings.get("source_lang"), settings.get("target_lang")
        has_tags = b'">>' in files.require_tokenizer("vocab.json").read_bytes()
        if is_one_language(read) and is_one_language(written) and not has_tags:
            return [(read, written)]
    # The pairs of a multilingual model are in its tokenizer, which is slow to open.
    paths = [path / "config.json", *sorted(filter(Path.is_file, path.iterdir()))]
    return cache.remember(paths, "pairs", list[Pair], lambda: load_checkpoint(path).pairs())
