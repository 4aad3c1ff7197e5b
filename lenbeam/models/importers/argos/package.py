"""Recognises a package of Argos Translate: an .argosmodel, or the folder that it unpacks to."""

import json
from pathlib import Path

import msgspec

from lenbeam.errors import LenbeamError, ModelError
from lenbeam.models.importers.argos.archive import METADATA, read_file

SUFFIX = ".argosmodel"
LANGUAGES = {"zt": "zh-Hant", "pb": "pt-BR"}  # Argos's own codes.
TOKENIZERS = "sentencepiece.model", "bpe.model"
# All that translating needs. A package also has a sentence splitter, and lenbeam has its own.
FILES = [
    "model/model.bin",
    "model/config.json",
    *(
        f"model/{whose}_vocabulary.{kind}"
        for whose in ("shared", "source", "target")
        for kind in ("json", "txt")
    ),
    *TOKENIZERS,
]


class Metadata(msgspec.Struct):
    type: str = "translate"
    from_code: str = ""
    to_code: str = ""
    target_prefix: str = ""

    def pair(self) -> tuple[str, str]:
        source, target = self.from_code, self.to_code
        return LANGUAGES.get(source, source), LANGUAGES.get(target, target)


def is_package(path: Path) -> bool:
    if path.is_dir():
        return (path / METADATA).is_file() and (path / "model").is_dir()
    return path.suffix == SUFFIX and path.is_file()


def package_pair(path: Path) -> tuple[str, str] | None:
    """Its languages, or None if it is no Argos package that translates. It reads no weights."""
    if is_package(path) and (metadata := read_metadata(path)).type == "translate":
        return metadata.pair()
    return None


def package_files(path: Path) -> list[Path]:
    """Those that a change of the package would show in."""
    return [path, *filter(Path.is_file, (path / name for name in (METADATA, *FILES)))]


def read_metadata(path: Path) -> Metadata:
    try:
        content = (path / METADATA).read_bytes() if path.is_dir() else read_file(path, METADATA)
        fields = msgspec.convert(json.loads(content), dict[str, object])
        metadata = msgspec.convert({k: v for k, v in fields.items() if v is not None}, Metadata)
        if metadata.type == "translate" and not all(metadata.pair()):
            raise ValueError("it lacks from_code or to_code")
    except LenbeamError:
        raise
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise ModelError(f"{path / METADATA} cannot be read: {error}") from None
    return metadata
