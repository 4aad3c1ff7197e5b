"""Opens any model, converted or not, as CTranslate2 would see it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from lenbeam.errors import ModelError
from lenbeam.models.checkpoint import Network
from lenbeam.models.importers.argos.package import is_package
from lenbeam.models.importers.ctranslate2.token_model import (
    TokenModel,
    Vocabulary,
    is_converted,
    load_converted,
)
from lenbeam.models.loading import load_checkpoint
from lenbeam.models.spec import ModelSpec
from lenbeam.models.storage.hub import ModelFiles

UNCONVERTED_WEIGHTS = [
    f"{name}{end}"
    for name in ("model.safetensors", "pytorch_model.bin")
    for end in ("", ".index.json")
]


def load_token_model(name: str) -> TokenModel:
    files = ModelFiles(name)
    if files.is_folder and is_package(Path(name)):
        files = ModelFiles(Path(name, "model"))
    if is_converted(files):
        return load_converted(files)
    has_weights = any(map(files.has_local, UNCONVERTED_WEIGHTS))
    if files.has_local("model.bin") and files.has_local("config.json") and not has_weights:
        raise ModelError(
            f"{name} has a model.bin, but its config.json is that of transformers, which has "
            "overwritten the one that CTranslate2 wrote"
        )
    return _unconverted(files)


def _unconverted(files: ModelFiles) -> TokenModel:
    checkpoint = load_checkpoint(files.name)
    if not isinstance(checkpoint.spec, ModelSpec):
        raise ModelError(f"{files.name} is a recurrent model: open it with lenbeam.Translator")
    if not checkpoint.spec.translates():
        raise ModelError(f"{files.name} was trained as length-only, so it cannot translate")
    # As CTranslate2's converters do, it takes the attention of the first head alone.
    spec = replace(checkpoint.spec, unplaced_pad=False, attention_heads=1)
    source, target = map(
        _vocabulary, checkpoint.tokenizer.vocabularies(), (spec.source_tokens(), spec.vocabulary)
    )
    network = Network(checkpoint.name, spec, checkpoint.read, paths=checkpoint.paths)
    start = None if checkpoint.tags and checkpoint.tags.place == "last" else spec.start
    absent = (spec.pad,) if files.optional_json("config.json").get("model_type") == "marian" else ()
    for token in absent:
        target.tokens[token] = target.unknown
        if spec.source_vocabulary is None:
            source.tokens[token] = source.unknown
    bos = "<s>" if "<s>" in source.ids or absent else target.tokens[spec.pad]
    return TokenModel(network, source, target, start, absent, bos, target.tokens[spec.eos])


def _vocabulary(ids: Mapping[str, int], size: int) -> Vocabulary:
    texts = {index: token for token, index in ids.items()}
    return Vocabulary([texts.get(i, f"madeupword{i - len(texts)}") for i in range(size)])
