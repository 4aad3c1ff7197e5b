"""Reads a catalogue's index, as db/updater.py of mozilla/translations writes it, and its files."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

import msgspec

from lenbeam._util.outputs import replacing
from lenbeam._util.progress import printable, say
from lenbeam.errors import LenbeamError, ModelError, OptionError
from lenbeam.models.catalogue import download
from lenbeam.models.catalogue.download import MEGABYTE
from lenbeam.models.catalogue.routing import CODE, ModelPair, pair_name

# Once unpacked. Mozilla's largest are far below these.
MAX_INDEX_BYTES = 20 * MEGABYTE
MAX_MODEL_BYTES = 1000 * MEGABYTE
MAX_OTHER_BYTES = 100 * MEGABYTE
# A pair's models are compared by the first of these that they all have on one test set.
METRICS = "comet22", "chrf"
RELEASED = "Release Android", "Release", "Release Desktop"  # In a tie, the last is the best.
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
    metrics: Any = None  # By the test set, and then by the metric. Odd ones count as none.

    @property
    def pair(self) -> ModelPair:
        return self.source_language, self.target_language

    @property
    def size(self) -> int:
        """Of the weights."""
        weights = self.files.get("model")
        return (weights.uncompressed_size or 0) if weights else 0

    @property
    def is_released(self) -> bool:
        return self.release_status in RELEASED

    def scores(self, metric: str) -> dict[str, float]:
        """Returns that metric on each test set that has it."""
        try:
            test_sets = msgspec.convert(self.metrics, dict[str, dict[str, Any]])
        except msgspec.ValidationError:
            return {}
        scores = {name: figures.get(metric) for name, figures in test_sets.items()}
        return {name: score for name, score in scores.items() if isinstance(score, int | float)}


class _Index(msgspec.Struct, rename="camel"):
    base_url: str
    models: dict[str, Any]  # One odd entry must not spoil the others.


class Index:
    """The catalogue at an address.

    Attributes:
        releases: The best model of each pair. Only `with_unreleased` may that be an unreleased one.
        unusable: Why a model of that pair was dropped.
    """

    def __init__(self, address: str, *, with_unreleased: bool = False) -> None:
        self._address = address
        content = download.read(address, f"the catalogue {address}", MAX_INDEX_BYTES)
        try:
            index = msgspec.json.decode(content, type=_Index)
            self._base = urljoin(address, index.base_url.rstrip("/") + "/")
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise ModelError(f"{address} is not a catalogue: {printable(str(error))}") from None
        is_allowed = urlsplit(self._base).scheme in SCHEMES[urlsplit(address).scheme]
        if not (is_allowed and index.base_url.isprintable()):
            raise ModelError(f"{address} may not keep its files at {index.base_url!r:.200}")

        self.unusable: dict[ModelPair, LenbeamError] = {}
        usable = defaultdict(list)
        for release in _releases(index):
            try:
                if not with_unreleased:
                    _check_released(release)
                self._check_files(release)
            except LenbeamError as error:
                self.unusable[release.pair] = error
            else:
                usable[release.pair].append(release)
        self.releases = {pair: _best(releases) for pair, releases in usable.items()}

    def download(self, release: Release, folder: Path, *, from_mozilla: bool) -> dict[str, Any]:
        """Unpacks its files into the folder. Returns its metadata, under Mozilla's names."""
        self._announce(release, folder.parent, from_mozilla)
        urls = self._urls(release)
        digest = (release.files["model"].uncompressed_hash or "").lower()
        for kind, url in urls.items():
            path = folder / NAMES[kind].format("".join(release.pair))
            limit = release.size if kind == "model" else MAX_OTHER_BYTES
            with replacing(path) as file:
                file.writelines(download.unpacked(url, limit))
            if kind == "model":
                _check_weights(path, url, release.size, digest)
        return {
            "sourceLanguage": release.source_language,
            "targetLanguage": release.target_language,
            "architecture": release.architecture,
            "byteSize": release.size,
            "hash": digest,
            "origin": urls["model"],
        }

    def _announce(self, release: Release, folder: Path, from_mozilla: bool) -> None:
        if from_mozilla:
            whose = "It is one of Mozilla's Firefox Translations models, which are"
        else:
            whose = "That catalogue states no licence. Mozilla's own models are"
        state = "" if release.is_released else ", unreleased"
        say(
            f"lenbeam: installing {pair_name(release.pair)} ({release.size / MEGABYTE:,.1f} MB"
            f"{state}) from {self._address} in {folder}. "
            f"{whose} under the Mozilla Public License 2.0."
        )

    def _check_files(self, release: Release) -> None:
        urls = self._urls(release)
        if not (release.files["model"].uncompressed_hash and release.size > 0):
            name = pair_name(release.pair)
            raise ModelError(f"{self._address} gives no size and hash to check {name} against")
        if release.size > MAX_MODEL_BYTES:
            raise download.too_large(urls["model"], MAX_MODEL_BYTES)

    def _urls(self, release: Release) -> dict[str, str]:
        files = release.files
        name = pair_name(release.pair)
        kinds = ["model", "srcVocab", "trgVocab"] if "srcVocab" in files else ["model", "vocab"]
        if "lexicalShortlist" in files:
            kinds.append("lexicalShortlist")
        urls = {}
        for kind in kinds:
            if kind not in files:
                raise ModelError(f"{self._address} names no {kind} file for {name}")
            path = files[kind].path
            if not {"", ".."}.isdisjoint(re.split(r"[/\\]", path)):
                raise ModelError(
                    f"{self._address} has the path {path!r:.200} for {name}, which does not stay "
                    "within its folder"
                )
            urls[kind] = self._base + quote(path)
        return urls


def _releases(index: _Index) -> Iterator[Release]:
    """Yields those that have the right shape, without any file that lenbeam does not use."""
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


def _check_released(release: Release) -> None:
    if not release.is_released:
        name = pair_name(release.pair)
        status = printable(release.release_status or "no status")
        raise OptionError(
            f"the catalogue's model for {name} is not released: {status:.40}; "
            f"to use it all the same, run `lenbeam models install --unreleased {name}`"
        )


def _best(releases: list[Release]) -> Release:
    """Returns the one with the best score. Without scores, its status and its size decide."""
    metric, test_set = _common_measure(releases) or ("", "")

    def merit(release: Release) -> tuple[float, int, int]:
        status = RELEASED.index(str(release.release_status)) if release.is_released else -1
        return release.scores(metric).get(test_set, 0), status, release.size

    return max(releases, key=merit)


def _common_measure(releases: list[Release]) -> tuple[str, str] | None:
    """Returns a metric and a test set for which they all have a score."""
    for metric in METRICS:
        test_sets = set.intersection(*(set(release.scores(metric)) for release in releases))
        if test_sets:
            return metric, min(test_sets)
    return None


def _check_weights(path: Path, url: str, size: int, digest: str) -> None:
    length = path.stat().st_size
    if length != size:
        raise ModelError(f"{url} has {length:,} bytes, and the catalogue says {size:,}")
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != digest:
            raise ModelError(f"{url} does not have the SHA-256 hash that the catalogue gives")
