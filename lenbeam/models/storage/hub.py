"""A checkpoint's files, from a folder or the Hugging Face hub. None of them is ever run."""

import json
import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from lenbeam._util import cache
from lenbeam._util.checks import check_path
from lenbeam.errors import ModelError, OptionError

Content = TypeVar("Content")
WEIGHTS = (".safetensors", ".bin")
HUB_SECONDS = 3  # For the hub to show that it is there, if the model may be whole without it.


class _Listing(msgspec.Struct):
    """All the files of one commit, as `hf download` notes them in the hub's cache."""

    format_version: Literal[1]
    files: dict[str, msgspec.Raw]


def model_path(model: str | os.PathLike[str]) -> Path:
    """Returns where the model would be on disk. A name on the hub is a path that is not there."""
    try:
        return check_path("model", model)
    except OptionError as error:
        raise ModelError(str(error)) from None


class ModelFiles:
    def __init__(self, model: str | os.PathLike[str]) -> None:
        self.name = os.fspath(model)
        folder = model_path(model)
        self.folder = folder.absolute() if folder.is_dir() else None
        self.is_folder = self.folder is not None
        self.found = [self.folder] if self.folder else []  # All that a change would show in.
        self._unreachable: str | None = None
        self._known = False  # Whether the hub's cache had this model's weights before.
        if self.folder:
            return
        if folder.is_file() and folder.suffix == ".zip":
            raise ModelError(f"{self.name} is a zip file: unpack it, and give its folder")
        if folder.is_file():
            raise ModelError(f"{self.name} is a file, and a model is a folder or a hub name")
        if not isinstance(model, str) or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", model):
            raise ModelError(f"there is no model folder {self.name!r}")

    def find(self, filename: str) -> Path | None:
        path = self.folder / filename if self.folder else self._fetch(filename)
        if not (path and path.is_file()):
            return None
        self.found.append(path)
        return path

    def require(self, filename: str) -> Path:
        path = self.find(filename)
        if path is None:
            raise self.lacks(filename)
        return path

    def require_tokenizer(self, *choices: str) -> Path:
        """The first of these files that is there."""
        for filename in choices:
            if path := self.find(filename):
                return path
        raise self.lacks(f"tokenizer: no {' or '.join(choices)}")

    def lacks(self, what: str) -> ModelError:
        why = f" here, and the hub gave none: {self._unreachable}" if self._unreachable else ""
        return ModelError(f"the model {self.name} has no {what}{why}")

    def has_local(self, filename: str) -> bool:
        return self.folder is not None and self.find(filename) is not None

    def read_json(self, filename: str) -> dict[str, Any]:
        return read_json(self.require(filename), dict[str, Any])

    def optional_json(self, filename: str) -> dict[str, Any]:
        return self.read_json(filename) if self.find(filename) else {}

    def _fetch(self, filename: str) -> Path | None:
        """From the hub's cache first, so that a model once downloaded starts with no network.

        Its layout is documented, and importing the library's reader of it slows a start by a third.
        """
        from huggingface_hub.constants import HF_HUB_CACHE

        cached = Path(HF_HUB_CACHE, "--".join(["models", *self.name.split("/")]))
        with suppress(OSError, msgspec.MsgspecError):
            commit = (cached / "refs/main").read_text()
            self.found.append(cached / "refs/main")
            if (cached / ".no_exist" / commit / filename).is_file():
                return None
            if (path := cached / "snapshots" / commit / filename).is_file():
                if filename == "config.json":
                    self._known = any(each.suffix in WEIGHTS for each in path.parent.iterdir())
                return path
            listing = (cached / "trees" / f"{commit}.json").read_bytes()
            if filename not in msgspec.json.decode(listing, type=_Listing).files:
                return None
        # As in transformers, a model that was downloaded before has the files that it has.
        return None if self._known and not self._hub_answers else self._download(filename)

    @cached_property
    def _hub_answers(self) -> bool:
        """Asked once and briefly, because a download is retried for half a minute."""
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        try:
            url = hf_hub_url(self.name, "config.json")
            get_hf_file_metadata(url, token=_token(), timeout=HUB_SECONDS)
        except Exception as error:  # The hub passes on whatever its HTTP library raises.
            self._unreachable = _reason(error)
        return self._unreachable is None

    def _download(self, filename: str) -> Path | None:
        from huggingface_hub import errors, hf_hub_download
        from huggingface_hub.constants import HF_HUB_CACHE

        if not cache.is_writable(folder := Path(HF_HUB_CACHE)):
            folder = cache.stand_in(folder, "HF_HOME")
        try:
            return Path(hf_hub_download(self.name, filename, cache_dir=folder, token=_token()))
        except errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:
            if _hidden_status(error) == 404:  # As a mirror may answer for an absent file.
                return None
            raise ModelError(
                f"the model {self.name} is no folder here, and its {filename} could not be "
                f"downloaded from the hub: {_reason(error)}"
            ) from None


def _token() -> Literal[False] | None:
    """None leaves it to the hub's library, which fails in a home that cannot be read."""
    from huggingface_hub import get_token

    try:
        get_token()
    except OSError:
        return False
    return None


def _hidden_status(error: Exception) -> int | None:
    """The library reports an HTTP error without the hub's own error code as a lost connection."""
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    if isinstance(error, LocalEntryNotFoundError) and isinstance(error.__cause__, HfHubHTTPError):
        return int(error.__cause__.response.status_code)
    return None


def _reason(error: Exception) -> str:
    if status := _hidden_status(error):
        return f"the answer was HTTP {status}"
    return next((line for line in str(error).splitlines() if line), type(error).__name__)


def read_json(path: Path, kind: type[Content]) -> Content:
    try:
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise ModelError(f"{path} cannot be read: {error}") from None
