"""A model as CTranslate2 sees it: a network, and token strings for its ids."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec

from lenbeam.checkpoints import load_checkpoint
from lenbeam.checkpoints.checkpoint import Network
from lenbeam.checkpoints.converted import Converted
from lenbeam.checkpoints.files import ModelFiles, read_json
from lenbeam.checkpoints.spec import ModelSpec
from lenbeam.errors import ModelError, OptionError
from lenbeam.files import read_file
from lenbeam.text.tokenizer import UNKNOWN_TEXT

UNCONVERTED_WEIGHTS = [
    f"{name}{end}"
    for name in ("model.safetensors", "pytorch_model.bin")
    for end in ("", ".index.json")
]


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
        bos, eos = self.source_bos, self.source_eos
        return list(source) in ([], [bos], [eos], [bos, eos])


class _Config(msgspec.Struct):
    bos_token: str = "<s>"
    eos_token: str = "</s>"
    unk_token: str = UNKNOWN_TEXT
    decoder_start_token: str | None = "<s>"
    add_source_bos: bool = False
    add_source_eos: bool = False
    layer_norm_epsilon: float | None = None


def load_model(name: str) -> TokenModel:
    files = ModelFiles(name)
    if "model_type" not in files.read_json("config.json"):
        return _converted(files)
    if files.has_local("model.bin") and not any(map(files.has_local, UNCONVERTED_WEIGHTS)):
        raise ModelError(
            f"{name} has a model.bin, but its config.json is that of transformers, which has "
            "overwritten the one that CTranslate2 wrote"
        )
    return _unconverted(files)


def shorten(ids: list[int], limit: int, eos: int | None, what: str) -> list[int]:
    """To `limit`, unless that is 0. EOS, and a language tag after it, stay at the end."""
    if not 0 < limit < len(ids):
        return ids
    warnings.warn(
        f"a {what} of {len(ids):,} tokens was cut to {limit:,}; max_input_length=0 cuts none",
        stacklevel=2,
    )
    kept = 1 if ids[-1] == eos else 2 if ids[-2] == eos and limit > 1 else 0
    return ids[: limit - kept] + ids[len(ids) - kept :]


def _converted(files: ModelFiles) -> TokenModel:
    converted = Converted(files.require("model.bin"))
    config = read_json(files.require("config.json"), _Config)
    source, target = (
        Vocabulary(_read_tokens(files, side, size), config.unk_token)
        for side, size in zip(("source", "target"), converted.sizes, strict=True)
    )

    def special(token: str) -> int:
        if token not in target.ids:
            raise ModelError(f"{files.name}: its vocabulary lacks the special token {token!r}")
        return target.ids[token]

    network = converted.network(files.name, special(config.eos_token), config.layer_norm_epsilon)
    absent = (network.spec.start,) if converted.adds_start else ()
    named = config.decoder_start_token
    return TokenModel(
        network,
        source,
        target,
        absent[0] if absent else None if named is None else special(named),
        absent,
        config.bos_token,
        config.eos_token,
        (config.bos_token,) * config.add_source_bos,
        (config.eos_token,) * config.add_source_eos,
        converted.is_int8,
    )


def _read_tokens(files: ModelFiles, side: str, size: int) -> list[str]:
    names = [f"{whose}_vocabulary.{kind}" for whose in ("shared", side) for kind in ("json", "txt")]
    path = files.require_tokenizer(*names)
    tokens = read_json(path, list[str]) if path.suffix == ".json" else read_file(path)
    if len(tokens) < size:
        raise ModelError(f"{path} has {len(tokens):,} tokens, and the model has {size:,}")
    return tokens[:size]


def _unconverted(files: ModelFiles) -> TokenModel:
    checkpoint = load_checkpoint(files.name)
    if not isinstance(checkpoint.spec, ModelSpec):
        raise ModelError(f"{files.name} is a recurrent model: open it with lenbeam.Translator")
    spec = replace(checkpoint.spec, unplaced_pad=False)
    source, target = map(
        _vocabulary, checkpoint.tokenizer.vocabularies(), (spec.source_tokens(), spec.vocabulary)
    )
    network = Network(checkpoint.name, spec, checkpoint.read, paths=checkpoint.paths)
    start = None if checkpoint.tags and checkpoint.tags.place == "last" else spec.start
    absent = (spec.pad,) if files.read_json("config.json")["model_type"] == "marian" else ()
    for token in absent:
        target.tokens[token] = target.unknown
        if spec.source_vocabulary is None:
            source.tokens[token] = source.unknown
    bos = "<s>" if "<s>" in source.ids or absent else target.tokens[spec.pad]
    return TokenModel(network, source, target, start, absent, bos, target.tokens[spec.eos])


def _vocabulary(ids: Mapping[str, int], size: int) -> Vocabulary:
    texts = {index: token for token, index in ids.items()}
    return Vocabulary([texts.get(i, f"madeupword{i - len(texts)}") for i in range(size)])
