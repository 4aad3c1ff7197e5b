"""The TOML file that describes a training run. docs/training.md explains each key."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from lenbeam._util.files import read_file
from lenbeam.errors import OptionError
from lenbeam.length.spec import HeadKind
from lenbeam.models.recurrent import AttentionKind, Cell
from lenbeam.models.spec import Activation, Size

MAX_COUNT = 1 << 31
Count = Annotated[int, Meta(ge=1, le=MAX_COUNT)]
CountOrZero = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
Layers = Annotated[int, Meta(ge=1, le=1024)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Weight = Annotated[float, Meta(ge=0, le=1e30)]
Files = Annotated[tuple[Path, ...], Meta(min_length=1)]
Variant = Literal["baseline", "length-only", "no-connection", "cross-concat"]
# The keys under [model] that only one architecture has.
OWN_KEYS = {
    "transformer": ("heads", "hidden_width", "pre_norm", "activation", "length_encoding"),
    "recurrent": ("cell", "bidirectional", "attention", "input_feeding"),
}


class Data(Struct, frozen=True, kw_only=True):
    source: str
    target: str
    train_source: Files
    train_target: Files
    validation_source: Path
    validation_target: Path
    units: Literal["subwords", "words"] = "subwords"
    vocabulary: Annotated[int, Meta(ge=16, le=1 << 20)] = 8000
    max_length: Size = 250
    origin: str = ""  # Where to get the files, for whoever lacks one.

    def check_present(self) -> None:
        training = *self.train_source, *self.train_target
        for path in *training, self.validation_source, self.validation_target:
            if not path.exists():
                advice = f". {self.origin.strip()}" if self.origin else ""
                raise OptionError(f"the data file {os.path.normpath(path)} is missing{advice}")


class Model(Struct, frozen=True, kw_only=True):
    architecture: Literal["transformer", "recurrent"] = "transformer"
    width: Size = 512
    heads: Size = 8
    hidden_width: Size = 2048
    encoder_layers: Layers = 6
    decoder_layers: Layers = 6
    positions: Size = 1024
    pre_norm: bool = True
    activation: Activation = "relu"
    cell: Cell = "gru"
    bidirectional: bool = True
    attention: AttentionKind = "bilinear"
    input_feeding: bool = True
    head: HeadKind = "additive"
    length_encoding: Literal["none", "tokens", "characters"] = "none"

    def __post_init__(self) -> None:
        if self.architecture == "recurrent" and self.bidirectional and self.width % 2:
            raise ValueError(f"width ({self.width}) must be even, for a bidirectional encoder")
        if self.architecture == "transformer" and self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")


class Training(Struct, frozen=True, kw_only=True):
    steps: Count = 100_000
    batch_tokens: Count = 4096
    accumulate: Count = 1
    learning_rate: Weight = 7e-4
    warmup: Count = 4000
    schedule: Literal["inverse-sqrt", "linear"] = "inverse-sqrt"
    dropout: Share = 0.1
    label_smoothing: Share = 0.1
    length_weight: Weight = 1.0
    weight_decay: Weight = 0.0
    clip_norm: Weight = 0.0
    validate_every: Count = 1000
    patience: CountOrZero = 10
    checkpoint_every: Count = 1000
    keep_checkpoints: Annotated[int, Meta(ge=2)] = 5
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    threads: Annotated[int, Meta(ge=1, le=1024)] | None = None


class Config(Struct, frozen=True, kw_only=True):
    output: Path
    variant: Variant = "no-connection"
    seed: CountOrZero = 1
    data: Data
    model: Model = Model()
    training: Training = Training()


def fixed_settings(config: Config) -> dict[str, Any]:
    """Those that a run must keep when it resumes, by their keys."""
    data = ["source", "target", "units", "vocabulary", "max_length"]
    return (
        {"variant": config.variant, "seed": config.seed}
        | {f"data.{key}": getattr(config.data, key) for key in data}
        | {f"model.{key}": value for key, value in msgspec.structs.asdict(config.model).items()}
    )


def read_config(path: Path) -> Config:
    """Its paths count from the file's own folder."""
    lines = read_file(path)

    def refuse(key: str, cause: str) -> OptionError:
        pattern = re.compile(rf"\s*\[?{re.escape(key.rpartition('.')[2])}\s*[=\]]")
        places = (f", line {n}" for n, line in enumerate(lines, 1) if key and pattern.match(line))
        return OptionError(f"{path}{next(places, '')}: {cause}")

    def to_path(wanted: type, value: object) -> Path:
        if not isinstance(value, str):
            raise TypeError("Expected a path")
        return path.parent / os.path.expanduser(value)  # noqa: PTH111 (Path's raises for ~nouser)

    try:
        content = tomllib.loads("\n".join(lines))
    except tomllib.TOMLDecodeError as error:
        raise OptionError(f"{path} is not TOML: {error}") from None
    known = dict(_known_keys(Config))
    for key in _given_keys(content):
        if key not in known:
            raise refuse(key, f"the key {key} is unknown; the nearest is {_nearest(key, known)}")
    if isinstance(model := content.get("model"), dict) and model.get("architecture") == "recurrent":
        content["model"] = {"encoder_layers": 1, "decoder_layers": 1} | model
    try:
        config = msgspec.convert(content, Config, dec_hook=to_path)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        key = place.rstrip("`").partition("[")[0]
        if get_origin(known.get(key)) is Literal:
            cause += f"; it must be one of {', '.join(get_args(known[key]))}"
        raise refuse(key, f"{key}: {cause}" if key else cause) from None
    for architecture, keys in OWN_KEYS.items():
        for key in keys:
            if architecture != config.model.architecture and key in (model or ()):
                raise refuse(key, f'model.{key} needs architecture = "{architecture}"')
    if config.variant == "length-only" and config.model.length_encoding != "none":
        cause = 'model.length_encoding needs a decoder, and the variant "length-only" has none'
        raise refuse("length_encoding", cause)
    return config


def _known_keys(section: type[Struct], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for field in msgspec.structs.fields(section):
        yield prefix + field.name, field.type
        if field.type in (Data, Model, Training):
            yield from _known_keys(field.type, f"{field.name}.")


def _given_keys(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in table.items():
        yield prefix + name
        if isinstance(value, dict):
            yield from _given_keys(value, f"{prefix}{name}.")


def _nearest(key: str, known: Iterable[str]) -> str:
    """By the last word alone, so that a key in the wrong section is found too."""
    by_word = {each.rpartition(".")[2]: each for each in known}
    by_word["lr"] = by_word["learning_rate"]
    return by_word[difflib.get_close_matches(key.rpartition(".")[2], by_word, 1, 0)[0]]
