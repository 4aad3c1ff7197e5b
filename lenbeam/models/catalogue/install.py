"""Mozilla's released models, which are installed when they are first asked for.

Each is a folder such as en-de in the user's data. Beside them is a list of the catalogue's pairs,
so that with no network a language code still means what it meant.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import platformdirs

from lenbeam._util import cache, shutdown
from lenbeam._util.checks import check_path
from lenbeam._util.outputs import claim, write_file, writing
from lenbeam._util.progress import printable
from lenbeam.errors import LenbeamError, ModelError, OptionError
from lenbeam.models.catalogue.folder import is_model
from lenbeam.models.catalogue.routing import ModelPair, find_route, pair_name, pair_named
from lenbeam.models.loading import load_checkpoint
from lenbeam.models.storage.hub import read_json
from lenbeam.models.storage.stored import check_version

if TYPE_CHECKING:
    from lenbeam.models.catalogue.index import Index

ADDRESS_VARIABLE, FOLDER_VARIABLE = "LENBEAM_CATALOGUE", "LENBEAM_MODELS"
MOZILLA = (
    "https://storage.googleapis.com/moz-fx-translations-data--303e-prod-translations-data"
    "/db/models.json"
)
FORMAT_VERSION = 1  # Of both files.
METADATA_FILE, PAIRS_FILE = "metadata.json", ".pairs.json"


class _Pairs(msgspec.Struct):
    format_version: int
    catalogue: str
    pairs: list[ModelPair]


class Metadata(msgspec.Struct, rename="camel"):
    """Of an installed model. Its other fields, too, have the names that Mozilla gives them."""

    format_version: int = msgspec.field(default=1, name="format_version")
    architecture: str | None = None
    byte_size: int = 0


class Catalogue:
    """It installs only released models, unless it is `with_unreleased`."""

    name = "the catalogue"

    def __init__(
        self,
        address: str | None = None,
        folder: Path | None = None,
        *,
        with_unreleased: bool = False,
    ) -> None:
        address = address or os.environ.get(ADDRESS_VARIABLE) or MOZILLA
        if "://" not in address:
            address = check_path(ADDRESS_VARIABLE, address).absolute().as_uri()
        if not folder and os.environ.get(FOLDER_VARIABLE):
            folder = check_path(FOLDER_VARIABLE, os.environ[FOLDER_VARIABLE]).absolute()
        self._address = address
        self._named_folder = folder
        self._with_unreleased = with_unreleased
        self.folder = folder or platformdirs.user_data_path("lenbeam") / "models"
        self._index: Index | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy on another machine has the same catalogue, whatever its environment."""
        return Catalogue, (self._address, self._named_folder)

    def installed(self) -> list[ModelPair]:
        """With those that are damaged."""
        pairs = (pair_named(path.name) for path in self.folder.glob("*/"))
        return sorted(filter(None, pairs))

    def index(self) -> "Index":
        """It is fetched once."""
        from lenbeam.models.catalogue.index import Index

        if self._index is None:
            self._index = Index(self._address, with_unreleased=self._with_unreleased)
            if not self._with_unreleased:
                self._remember(list(self._index.releases))
        return self._index

    def pairs(self) -> set[ModelPair]:
        return {*self.installed(), *(self._listed() or self.index().releases)}

    def route(self, source: str, target: str) -> list[ModelPair]:
        """It needs no network if the models are installed."""
        installed = set(self.installed())
        with suppress(OptionError):
            pairs = find_route(self.name, installed.union(self._listed()), source, target)
            # The list lacks the unreleased pairs, and one of those may suit better.
            if installed.issuperset(pairs) and not self._with_unreleased:
                return pairs
        try:
            released = self.index().releases
        except ModelError as error:
            raise ModelError(f"{source} to {target} is not installed, and {error}") from None
        usable, unusable = installed.union(released), self.index().unusable
        try:
            return find_route(self.name, usable, source, target)
        except OptionError as error:
            more = "; `lenbeam models list` shows all" if str(error).endswith(" more") else ""
            refusal: LenbeamError = OptionError(f"{error}{more}")
        with suppress(OptionError):
            pairs = find_route(self.name, usable.union(unusable), source, target)
            refusal = next((unusable[pair] for pair in pairs if pair not in usable), refusal)
        raise type(refusal)(*refusal.args)

    def locate(self, pair: ModelPair) -> Path:
        if not (self._named_folder or pair in self.installed() or cache.is_writable(self.folder)):
            folder = cache.stand_in(self.folder, FOLDER_VARIABLE)
            return Catalogue(self._address, folder).locate(pair)
        self.install(pair)
        self.metadata(pair)
        return self.folder / pair_name(pair)

    @contextmanager
    def loading(self, pair: ModelPair) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            name = pair_name(pair)
            raise ModelError(
                f"{error}; run `lenbeam models remove {name}` and `lenbeam models install {name}`"
            ) from None

    def metadata(self, pair: ModelPair) -> Metadata:
        """It refuses a later format, and a model that lacks a file."""
        path = self.folder / pair_name(pair) / METADATA_FILE
        with self.loading(pair):
            facts = read_json(path, Metadata)
            check_version(path, facts.format_version, FORMAT_VERSION)
            if not is_model(path.parent):
                raise ModelError(f"{path.parent} lacks its weights or its vocabulary")
        return facts

    def install(self, pair: ModelPair) -> bool:
        """False if it is there already. The folder gets its name only when it is whole."""
        if pair in self.installed():
            return False
        release = self.index().releases.get(pair)
        if release is None:
            raise ModelError(f"{pair_name(pair)} is no longer installed, nor in the catalogue")
        with self._alone(pair) as (folder, partial):
            if pair in self.installed():  # By the process that this one waited for.
                return False
            partial.mkdir()
            origin = self.index().download(release, partial, from_mozilla=self._address == MOZILLA)
            facts = {"format_version": FORMAT_VERSION, **origin}
            write_file(partial / METADATA_FILE, msgspec.json.format(msgspec.json.encode(facts)))
            try:
                _read_whole(partial)
            except ModelError as error:
                cause = printable(str(error).replace(str(partial), pair_name(pair)))
                raise ModelError(f"the catalogue's model cannot be used: {cause}") from None
            partial.rename(folder)
        return True

    def remove(self, pair: ModelPair) -> None:
        with self._alone(pair) as (folder, partial):
            if folder.is_symlink():
                folder.unlink()
            else:
                folder.rename(partial)

    @contextmanager
    def _alone(self, pair: ModelPair) -> Iterator[tuple[Path, Path]]:
        """The model's folder, and a free name beside it, where whatever is left is deleted."""
        folder, partial = self.folder / pair_name(pair), self.folder / f".{pair_name(pair)}.partial"
        with writing(folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            with claim(folder, "lock", wait=True):
                shutil.rmtree(partial, ignore_errors=True)  # Of a process that was killed.
                try:
                    yield folder, partial
                finally:
                    shutil.rmtree(partial, ignore_errors=True)

    def _remember(self, pairs: list[ModelPair]) -> None:
        listed = _Pairs(FORMAT_VERSION, self._address, pairs)
        with suppress(OSError, LenbeamError):  # It will be fetched again.
            self.folder.mkdir(parents=True, exist_ok=True)
            write_file(self.folder / PAIRS_FILE, msgspec.json.encode(listed))

    def _listed(self) -> list[ModelPair]:
        """The catalogue's pairs when it was last fetched."""
        with suppress(ModelError):
            listed = read_json(self.folder / PAIRS_FILE, _Pairs)
            if (listed.format_version, listed.catalogue) == (FORMAT_VERSION, self._address):
                return listed.pairs
        return []


@shutdown.postponed()
def _read_whole(folder: Path) -> None:
    """It leaves no file open, or Windows would not rename the folder."""
    model = load_checkpoint(folder)
    for weight in model.spec.weight_shapes():
        model.read(weight)
    if model.shortlist:
        model.shortlist()
