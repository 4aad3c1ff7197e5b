"""Reads a catalogue's index, as db/updater.py of mozilla/translations writes it, and its files."""

import gzip
import hashlib
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from typing import Any
from urllib.parse import quote, urljoin, urlsplit
from urllib.request import urlopen

import msgspec
from tqdm import tqdm

from lenbeam._util import shutdown
from lenbeam._util.outputs import replacing
from lenbeam._util.progress import say
from lenbeam.errors import LenbeamError, ModelError, OptionError
from lenbeam.models.catalogue.routing import CODE, ModelPair, pair_name

MEGABYTE = 1_000_000
# Once unpacked. Mozilla's largest are far below these.
MAX_INDEX_BYTES, MAX_MODEL_BYTES, MAX_OTHER_BYTES = 20 * MEGABYTE, 1000 * MEGABYTE, 100 * MEGABYTE
SILENT_SECONDS = 30
RELEASED = "Release Android", "Release", "Release Desktop"  # The last is the first choice.
# Where an index of each scheme may keep its files. One from the network names no file of ours.
SCHEMES = {"https": ["https"], "http": ["http", "https"], "file": ["file", "http", "https"]}
# Each file is stored under a name of our own, so no path in an index reaches the disk.
NAMES = {
    "model": "model.{}.intgemm.alphas.bin",
    "vocab": "vocab.{}.spm",
    "srcVocab": "srcvocab.{}.spm",
    "trgVocab": "trgvocab.{}.spm",
    "lexicalShortlist": "lex.50.50.{}.s2t.bin",
}


class _File(msgspec.Struct, rename="camel"):
    path: str
    uncompressed_size: int | None = None
    uncompressed_hash: str | None = None


class Release(msgspec.Struct, rename="camel"):
    source_language: str
    target_language: str
    files: dict[str, _File]
    architecture: str | None = None
    release_status: str | None = None

    @property
    def pair(self) -> ModelPair:
        return self.source_language, self.target_language

    @property
    def size(self) -> int:
        """Of the weights."""
        return (self.files["model"].uncompressed_size or 0) if "model" in self.files else 0


class _Index(msgspec.Struct, rename="camel"):
    base_url: str
    models: dict[str, Any]  # One odd entry must not spoil the others.


class Index:
    def __init__(self, address: str) -> None:
        self._address = address
        with _reading(address, f"the catalogue {address}") as response:
            content = response.read(MAX_INDEX_BYTES + 1)
            if len(content) > MAX_INDEX_BYTES:
                raise _too_large(address, MAX_INDEX_BYTES)
            response.read()  # It notices if some is missing.
        try:
            index = msgspec.json.decode(content, type=_Index)
            self._base = urljoin(address, index.base_url.rstrip("/") + "/")
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise ModelError(f"{address} is not a catalogue: {error}") from None
        if urlsplit(self._base).scheme not in SCHEMES[urlsplit(address).scheme]:
            raise ModelError(f"{address} may not keep its files at {index.base_url!r:.200}")
        self.unusable: dict[ModelPair, LenbeamError] = {}  # Why a release of that pair was dropped.
        usable = []
        for release in _releases(index):
            try:
                self._check(release)
                usable.append(release)
            except LenbeamError as error:
                self.unusable[release.pair] = error
        # Of a pair's releases, the last one stays.
        usable.sort(key=lambda each: (RELEASED.index(str(each.release_status)), each.size))
        self.releases = {each.pair: each for each in usable}

    def _check(self, release: Release) -> None:
        name, status = pair_name(release.pair), release.release_status or "no status"
        if status not in RELEASED:
            raise OptionError(f"the catalogue's model for {name} is not released: {status:.40}")
        urls = self._urls(release)
        if not (release.files["model"].uncompressed_hash and release.size > 0):
            raise ModelError(f"{self._address} gives no size and hash to check {name} against")
        if release.size > MAX_MODEL_BYTES:
            raise _too_large(urls["model"], MAX_MODEL_BYTES)

    def download(self, release: Release, folder: Path, *, from_mozilla: bool) -> dict[str, Any]:
        """Unpacks its files into the folder. Gives its metadata, under Mozilla's names."""
        name, urls = pair_name(release.pair), self._urls(release)
        size, digest = release.size, (release.files["model"].uncompressed_hash or "").lower()
        whose = (
            "It is one of Mozilla's Firefox Translations models, which are"
            if from_mozilla
            else "That catalogue states no licence. Mozilla's own models are"
        )
        say(
            f"lenbeam: installing {name} ({size / MEGABYTE:,.1f} MB) from {self._address} in "
            f"{folder.parent}. {whose} under the Mozilla Public License 2.0."
        )
        for kind, url in urls.items():
            path, found = folder / NAMES[kind].format("".join(release.pair)), hashlib.sha256()
            with replacing(path) as file:
                for block in _unpacked(url, size if kind == "model" else MAX_OTHER_BYTES):
                    file.write(block)
                    found.update(block)
            if kind == "model" and (length := path.stat().st_size) != size:
                raise ModelError(f"{url} has {length:,} bytes, and the catalogue says {size:,}")
            if kind == "model" and found.hexdigest() != digest:
                raise ModelError(f"{url} does not have the SHA-256 hash that the catalogue gives")
        return {
            "sourceLanguage": release.source_language,
            "targetLanguage": release.target_language,
            "architecture": release.architecture,
            "byteSize": size,
            "hash": digest,
            "origin": urls["model"],
        }

    def _urls(self, release: Release) -> dict[str, str]:
        files, name, urls = release.files, pair_name(release.pair), {}
        vocabularies = ["srcVocab", "trgVocab"] if "srcVocab" in files else ["vocab"]
        for kind in ["model", *vocabularies, *files.keys() & {"lexicalShortlist"}]:
            if kind not in files:
                raise ModelError(f"{self._address} names no {kind} file for {name}")
            if {"", ".."} & set(re.split(r"[/\\]", path := files[kind].path)):
                raise ModelError(
                    f"{self._address} has the path {path!r:.200} for {name}, which does not stay "
                    "within its folder"
                )
            urls[kind] = self._base + quote(path)
        return urls


def _releases(index: _Index) -> Iterator[Release]:
    """Those that have the right shape, without any kind of file that lenbeam does not use."""
    for listed in index.models.values():
        for entry in listed if isinstance(listed, list) else ():
            with suppress(msgspec.ValidationError):
                fields = msgspec.convert(entry, dict[str, Any])
                files = msgspec.convert(fields.get("files"), dict[str, Any])
                used = {kind: files[kind] for kind in NAMES if files.get(kind)}
                release = msgspec.convert(fields | {"files": used}, Release)
                # A pair's folder is named after its codes.
                if all(re.fullmatch(CODE, code) for code in release.pair):
                    yield release


def _unpacked(url: str, limit: int) -> Iterator[bytes]:
    with _reading(url, url) as response:
        stated, name = response.headers.get("Content-Length", ""), url.rpartition("/")[2]
        total, size = int(stated) if stated.isdecimal() else None, 0
        bar: Any = tqdm.wrapattr(response, "read", total, desc=name, disable=None, leave=False)
        with bar as counted, gzip.open(counted) as file:
            while block := file.read(MEGABYTE):
                shutdown.check()
                if (size := size + len(block)) > limit:
                    raise _too_large(url, limit)
                yield block
        if not size:
            raise EOFError


@contextmanager
def _reading(url: str, name: str) -> Iterator[Any]:
    try:
        if urlsplit(url).scheme not in SCHEMES:
            raise ValueError("it must be a path, or start with https:// or http://")
        with urlopen(url, timeout=SILENT_SECONDS) as response:
            yield response
    except ModelError:
        raise
    except (EOFError, IncompleteRead):
        raise ModelError(f"{name} cannot be read: the download was cut short") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ModelError(f"{name} is damaged, or is no gzip file: {error}") from None
    except (OSError, HTTPException, ValueError) as error:
        cause = error if hasattr(error, "code") else getattr(error, "reason", error)
        said = getattr(cause, "strerror", None) or cause
        raise ModelError(f"{name} cannot be read: {said}") from None


def _too_large(url: str, limit: int) -> ModelError:
    return ModelError(f"{url} grows past its limit of {limit:,} bytes")
