"""Whisper, as CTranslate2 converts it."""

from dataclasses import replace
from typing import Any

import msgspec

from lenbeam.errors import ModelError
from lenbeam.models.importers.ctranslate2.converted import SOURCE, TARGET, Converted
from lenbeam.models.importers.ctranslate2.model_bin import read_model_bin
from lenbeam.models.importers.ctranslate2.token_model import read_tokens
from lenbeam.models.importers.whisper import read_tokenizer
from lenbeam.models.spec import Array, ModelSpec
from lenbeam.models.speech import Index, SpecialTokens, SpeechModel, with_timestamps
from lenbeam.models.storage.hub import ModelFiles

# The encoder stores none of these, and is built as the decoder is.
FROM_THE_DECODER = {
    SOURCE: TARGET,
    "encoder/activation": "decoder/activation",
    "encoder/pre_norm": "decoder/pre_norm",
    "encoder/scale_embeddings": "decoder/scale_embeddings",
}


class _Config(msgspec.Struct):
    suppress_ids: list[Index] | None = None
    suppress_ids_begin: list[Index] | None = None
    alignment_heads: list[tuple[Index, Index]] | None = None


def load(files: ModelFiles, stored: dict[str, Any]) -> SpeechModel:
    try:
        config = msgspec.convert(stored, _Config)
    except msgspec.ValidationError as error:
        raise ModelError(f"{files.name}: its config.json cannot be read: {error}") from None
    path = files.require("model.bin")
    variables, _, drop_pages = read_model_bin(path, speech=True)
    for name, original in FROM_THE_DECODER.items():
        if original in variables:
            variables.setdefault(name, variables[original])
    converted = Converted(path, variables)
    tokens = read_tokens(files.require_tokenizer("vocabulary.json", "vocabulary.txt"))
    vocabulary = with_timestamps(tokens, converted.sizes[1])
    special = SpecialTokens.find(files.name, vocabulary)
    found = converted.network(
        files.name, None, start=special.start, eos=special.eos, pad=special.eos, unknown=None
    )
    assert isinstance(found.spec, ModelSpec)
    if not found.spec.mel_bins:
        raise ModelError(f"{path} is damaged: it has no convolutions")
    drop_pages()

    def read(weight: str) -> Array:
        """The file's pages would otherwise count as memory beside the packed weights."""
        drop_pages()
        return found.read(weight)

    return SpeechModel(
        found.name,
        replace(found.spec, attention_layer=-1, attention_heads=0),
        read,
        vocabulary,
        special,
        lambda: read_tokenizer(files),
        config.suppress_ids or [],
        config.suppress_ids_begin or [],
        config.alignment_heads or [],
        converted.is_int8,
        paths=found.paths,
    )
