"""Recognises what a name or a folder holds, and hands it to the importer of its family."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from lenbeam._util import cache
from lenbeam.errors import ModelError
from lenbeam.models.checkpoint import Checkpoint, Network
from lenbeam.models.importers import bart, causal, own, t5, whisper
from lenbeam.models.importers.argos.package import is_package, package_files
from lenbeam.models.importers.marian.files import find_marian
from lenbeam.models.importers.marian.model import load_marian
from lenbeam.models.speech import SpeechModel
from lenbeam.models.storage.hub import WEIGHTS, ModelFiles, model_path
from lenbeam.models.storage.tensors import Tensors

Importer = TypeVar("Importer")
NETWORKS = dict.fromkeys(["t5", "mt5"], t5.network) | dict.fromkeys(bart.FAMILIES, bart.network)
NETWORKS[whisper.MODEL_TYPE] = whisper.network
CHECKPOINTS: dict[str, Callable[[ModelFiles, dict[str, Any]], Checkpoint]] = {}
CHECKPOINTS |= dict.fromkeys(["t5", "mt5"], t5.load) | dict.fromkeys(bart.FAMILIES, bart.load)
CHECKPOINTS[own.MODEL_TYPE] = own.load
NETWORKS |= dict.fromkeys(causal.FAMILIES, causal.network)
CHECKPOINTS |= dict.fromkeys(causal.FAMILIES, causal.load)
EXPERT_COUNTS = "num_experts", "num_local_experts", "n_routed_experts"
_FILES: dict[object, list[Path]] = {}  # That each name was last loaded from.
_LOADED: WeakValueDictionary[object, Checkpoint] = WeakValueDictionary()


def load_checkpoint(model: str | os.PathLike[str]) -> Checkpoint:
    """While its files are unchanged and it is still in use, the same one is given again."""
    path = model_path(model)
    if path.exists():
        path = path.absolute()  # Some files are read later, perhaps after a chdir.
    if is_package(path):
        from lenbeam.models.importers.argos.model import load_argos

        stamp = cache.stamp(package_files(path), path, path.resolve())
        return cache.shared(stamp, lambda: load_argos(path))
    # Before 3.0, CTranslate2 wrote no config.json, and Marian too has a model.bin.
    if (path / "model.bin").is_file() and any(path.glob("*_vocabulary.txt")):
        raise _converted(path)
    if found := find_marian(path):
        stamp = cache.stamp(found.paths(), model, found)
        return cache.shared(stamp, lambda: load_marian(os.fspath(model), found))
    if _is_gguf(path):
        raise ModelError(
            f"{model} is in the GGUF format, which lenbeam does not read: "
            "give the original model, whose weights are in safetensors"
        )
    files = ModelFiles(model)
    key = files.name, files.folder
    with suppress(KeyError):
        return _LOADED[key, cache.stamp(_FILES[key])]
    checkpoint, _FILES[key] = _load(files), files.found
    _LOADED[key, cache.stamp(files.found)] = checkpoint
    return checkpoint


def _is_gguf(path: Path) -> bool:
    """On the hub, such a model's name ends so."""
    if not path.is_dir():
        return path.name.lower().endswith((".gguf", "-gguf"))
    suffixes = {file.suffix for file in path.glob("*")}
    return ".gguf" in suffixes and suffixes.isdisjoint(WEIGHTS)


def _load(files: ModelFiles) -> Checkpoint:
    config = files.read_json("config.json")
    if _is_whisper(config):
        raise ModelError(
            f"{files.name} is a Whisper model, which reads audio and not text: "
            "use `lenbeam transcribe`, or lenbeam.Transcriber"
        )
    if "model_type" not in config and files.find("model.bin"):
        raise _converted(files.name)
    return _importer(files.name, config, CHECKPOINTS)(files, config)


def load_speech_model(model: str | os.PathLike[str]) -> SpeechModel:
    """Opens a Whisper model, as transformers saves it or as CTranslate2 converts it."""
    files = ModelFiles(model)
    config = (
        files.optional_json("config.json") if files.is_folder else files.read_json("config.json")
    )
    if not _is_whisper(config):
        raise ModelError(
            f"{files.name} is no Whisper model, so it cannot read audio. "
            "For text, use `lenbeam translate`, or lenbeam.Translator"
        )
    if "model_type" in config:
        return whisper.load(files, config)
    from lenbeam.models.importers.ctranslate2.whisper import load

    return load(files, config)


def _is_whisper(config: dict[str, Any]) -> bool:
    """CTranslate2's config names no type, and only Whisper's lists tokens to suppress."""
    if "model_type" in config:
        return bool(config["model_type"] == whisper.MODEL_TYPE)
    return "suppress_ids" in config


def _converted(name: object) -> ModelError:
    return ModelError(
        f"{name} is a CTranslate2 folder, which holds no tokenizer: "
        "open it with lenbeam.compat.ctranslate2.Translator"
    )


def load_network(name: str, config: dict[str, Any], tensors: Tensors) -> Network:
    return _importer(name, config, NETWORKS)(name, config, tensors)


def check_family(name: str, config: dict[str, Any]) -> None:
    _importer(name, config, NETWORKS)


def _importer(name: str, config: dict[str, Any], importers: Mapping[str, Importer]) -> Importer:
    family = str(config.get("model_type"))
    counts = [config.get(key) for key in EXPERT_COUNTS]
    if "moe" in family or any(isinstance(count, int) and count > 1 for count in counts):
        raise ModelError(f"{name} is a mixture of experts, and lenbeam runs only dense models")
    if family not in importers:
        with_encoder = [each for each in importers if each not in causal.FAMILIES]
        raise ModelError(
            f"{name} has the unsupported model type {family!r}; "
            f"lenbeam runs the encoder-decoder types {', '.join(with_encoder)}, "
            f"and the decoder-only types {', '.join(causal.FAMILIES)}"
        )
    if config.get("is_encoder_decoder") is False and family not in causal.FAMILIES:
        raise ModelError(f"{name} is only half of a {family} model; lenbeam runs encoder-decoders")
    return importers[family]
