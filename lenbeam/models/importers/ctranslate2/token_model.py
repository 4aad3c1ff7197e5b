"""A model as CTranslate2 sees it: a network, and token strings for its ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec

from lenbeam.errors import ModelError, OptionError
from lenbeam.models.checkpoint import Network
from lenbeam.models.importers.ctranslate2.converted import Converted
from lenbeam.models.importers.ctranslate2.model_bin import read_model_bin
from lenbeam.models.storage.hub import ModelFiles, read_json
from lenbeam.tokenizers.tokenizer import UNKNOWN_TEXT

PADS = "<blank>", "<pad>"  # OpenNMT's and fairseq's.


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str]
    unknown: str = UNKNOWN_TEXT

    @cached_property
    def ids(self) -> dict[str, int]:
        """Of two equal tokens, the first."""
        return {token: index for index, token in reversed(list(enumerate(self.tokens)))}

    def number(self, tokens: Sequence[str]) -> list[int]:
        if isinstance(tokens, str) or not isinstance(tokens, Sequence):
            raise OptionError(f"a sentence must be a list of tokens, not {tokens!r:.60}")
        for token in tokens:
            if not isinstance(token, str):
                raise OptionError(f"a token must be a string, not {token!r:.60}")
            if token not in self.ids and self.unknown not in self.ids:
                raise OptionError(f"the vocabulary has neither {token!r} nor {self.unknown}")
        return [self.ids[token if token in self.ids else self.unknown] for token in tokens]


@dataclass(frozen=True)
class TokenModel:
    network: Network
    source: Vocabulary
    target: Vocabulary
    start: int | None  # None if the target prefix brings it.
    absent: tuple[int, ...]  # The start token, where CTranslate2 takes it out of the vocabulary.
    source_bos: str
    source_eos: str
    before: tuple[str, ...] = ()  # Each source.
    after: tuple[str, ...] = ()
    is_int8: bool = False

    @cached_property
    def needs_language(self) -> bool:
        """Whether it has the tags of M2M-100, NLLB or mBART."""
        return not {"__en__", "eng_Latn", "en_XX"}.isdisjoint(self.target.ids)

    def is_blank(self, source: Sequence[str]) -> bool:
        """Whether it is no more than BOS, EOS and a language tag after that."""
        text = source[1:] if source and source[0] == self.source_bos else source
        if len(text) == 2:
            return text[0] == self.source_eos and text[1] != self.source_eos
        return list(text) in ([], [self.source_eos])


class _Config(msgspec.Struct):
    bos_token: str = "<s>"
    eos_token: str = "</s>"
    unk_token: str = UNKNOWN_TEXT
    decoder_start_token: str | None = "<s>"
    add_source_bos: bool = False
    add_source_eos: bool = False
    layer_norm_epsilon: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None


def vocabulary_files(side: str) -> list[str]:
    return [f"{whose}_vocabulary.{kind}" for whose in ("shared", side) for kind in ("json", "txt")]


def is_converted(files: ModelFiles) -> bool:
    """Before 3.0, CTranslate2 wrote no config.json."""
    if files.find("config.json"):
        return "model_type" not in files.read_json("config.json") and bool(files.find("model.bin"))
    return any(map(files.find, vocabulary_files("target")))


def load_converted(files: ModelFiles) -> TokenModel:
    variables, stored, _ = read_model_bin(path := files.require("model.bin"))
    converted = Converted(path, variables)
    config = _Config(**stored) if stored else read_json(files.require("config.json"), _Config)
    source, target = (
        _read_vocabulary(files, side, size, config.unk_token)
        for side, size in zip(("source", "target"), converted.sizes, strict=True)
    )

    def special(token: str) -> int:
        if token not in target.ids:
            raise ModelError(f"{files.name}: its vocabulary lacks the special token {token!r}")
        return target.ids[token]

    eos, named = special(config.eos_token), config.decoder_start_token
    if named is not None and converted.zero_start:  # Its vocabulary need not have that token.
        named = config.eos_token
    start = eos if named is None else special(named)
    pad = next((target.ids[token] for token in PADS if token in target.ids), start)
    tokens = {"start": start, "eos": eos, "pad": pad, "unknown": target.ids.get(target.unknown)}
    return TokenModel(
        converted.network(files.name, config.layer_norm_epsilon, **tokens),
        source,
        target,
        None if named is None else start,
        (),
        config.bos_token,
        config.eos_token,
        (config.bos_token,) * config.add_source_bos,
        (config.eos_token,) * config.add_source_eos,
        converted.is_int8,
    )


def _read_vocabulary(files: ModelFiles, side: str, size: int, unknown: str) -> Vocabulary:
    path = files.require_tokenizer(*vocabulary_files(side))
    tokens = read_tokens(path)
    if len(tokens) == size - 1 and unknown not in tokens:  # OpenNMT-tf leaves it out.
        tokens.append(unknown)
    if len(tokens) < size:
        raise ModelError(f"{path} has {len(tokens):,} tokens, and the model has {size:,}")
    return Vocabulary(tokens[:size], unknown)


def read_tokens(path: Path) -> list[str]:
    return read_json(path, list[str]) if path.suffix == ".json" else _read_lines(path)


def _read_lines(path: Path) -> list[str]:
    """A token may be any control character, so a CR ends a line only if it ends them all."""
    try:
        lines = path.read_bytes().decode("utf-8-sig").removesuffix("\n").split("\n")
    except (OSError, UnicodeError) as error:
        raise ModelError(f"{path} cannot be read: {error}") from None
    has_crlf = all(line.endswith("\r") for line in lines[:-1])
    return [line.removesuffix("\r") for line in lines] if has_crlf else lines
