"""A package of Argos Translate: an .argosmodel file, or the folder that it unpacks to."""

import json
import zipfile
import zlib
from pathlib import Path

import msgspec

from lenbeam.errors import ModelError

SUFFIX = ".argosmodel"
METADATA = "metadata.json"
MAX_METADATA_BYTES = 1 << 20
LANGUAGES = {"zt": "zh-Hant", "pb": "pt-BR"}  # Argos's own codes.


class _Metadata(msgspec.Struct):
    from_code: str
    to_code: str
    target_prefix: str = ""


def is_package(path: Path) -> bool:
    if path.is_dir():
        return (path / METADATA).is_file() and (path / "model").is_dir()
    return path.suffix == SUFFIX and path.is_file()


def package_pair(path: Path) -> tuple[str, str] | None:
    """Its languages, or None if it is no Argos package. It reads only the metadata."""
    if not is_package(path):
        return None
    try:
        if path.is_dir():
            content = (path / METADATA).read_bytes()
        else:
            with zipfile.ZipFile(path) as archive:
                name = min((n for n in archive.namelist() if n.endswith(METADATA)), key=len)
                content = archive.open(name).read(MAX_METADATA_BYTES)
        found = msgspec.convert(json.loads(content), _Metadata)
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error, msgspec.ValidationError) as error:
        raise ModelError(f"{path} is not a usable Argos package: {error}") from None
    return LANGUAGES.get(found.from_code, found.from_code), LANGUAGES.get(
        found.to_code, found.to_code
    )
