"""The importer of an Argos package: CTranslate2's model, and the text around it."""

from dataclasses import replace
from pathlib import Path

from lenbeam.errors import LenbeamError, ModelError
from lenbeam.models.checkpoint import Checkpoint, Task
from lenbeam.models.importers.argos.archive import unpack
from lenbeam.models.importers.argos.package import FILES, TOKENIZERS, Metadata, read_metadata
from lenbeam.models.importers.ctranslate2.token_model import TokenModel, load_converted
from lenbeam.models.storage.hub import ModelFiles
from lenbeam.tokenizers.codec import Codec, Frame
from lenbeam.tokenizers.pieces import Cutter, MosesCutter, PieceTokenizer, SentencePieceCutter


class _Codec(Codec):
    """A source ends with EOS only if the frame has that, and most packages' have not."""

    def _framed(self, tokens: list[int]) -> list[int]:
        return [*self.frame.before, *tokens, *self.frame.after] or [self.eos]

    def overhead(self) -> int:
        return super().overhead() - 1

    def text_range(self, size: int) -> slice:
        return super().text_range(size + 1)

    def text_tokens(self, source: list[int]) -> list[int]:
        """Without the words that only share a number with one of the target's special tokens."""
        special, (sources, targets) = {self.eos, *self.frame.hidden}, self._pieces
        text = source[len(self.frame.before) : len(source) - len(self.frame.after)]
        return [each for each in text if each not in special or sources[each] == targets[each]]


class _Package(Checkpoint):
    def codec(self, task: Task) -> Codec:
        return _Codec(self.tokenizer, self.spec.eos, task.prefix, self.frame)


def load_argos(path: Path) -> Checkpoint:
    if (metadata := read_metadata(path)).type != "translate":
        raise ModelError(f"{path} has the type {metadata.type!r:.40}, and does not translate")
    if path.is_dir():
        return _load(path, metadata, ModelFiles(path), ModelFiles(path / "model"))
    files = ModelFiles(unpack(path, FILES))
    try:
        return replace(_load(path, metadata, files, files), paths=(path,))
    except LenbeamError as error:  # Whoever reads it knows the zip, and not the cache.
        raise ModelError(str(error).replace(files.name, str(path))) from None


def _load(path: Path, metadata: Metadata, files: ModelFiles, inner: ModelFiles) -> Checkpoint:
    model, cutting = load_converted(inner), files.require_tokenizer(*TOKENIZERS)
    source, target, network = model.source, model.target, model.network
    if source.unknown not in source.ids or target.unknown not in target.ids:
        raise ModelError(f"{path}: its vocabulary lacks the special token {target.unknown!r}")
    cutters: list[Cutter]
    if cutting.name == "bpe.model":
        cutters = [MosesCutter(cutting, code) for code in (metadata.from_code, metadata.to_code)]
    else:
        cutters = [SentencePieceCutter(cutting)] * 2
    return _Package(
        str(path),
        network.spec,
        network.read,
        PieceTokenizer((cutters[0], source.ids), (cutters[1], target.ids), target.unknown),
        (Task(*metadata.pair(), ""),),
        frame=_frame(path, model, metadata.target_prefix),
        paths=network.paths,
    )


def _frame(path: Path, model: TokenModel, prefix: str) -> Frame:
    spec, target = model.network.spec, model.target
    if prefix and prefix not in target.ids:
        raise ModelError(f"{path}: its vocabulary lacks its target_prefix {prefix[:40]!r}")
    tags = [target.ids[prefix]] if prefix else []
    if model.start is None and not tags:
        raise ModelError(f"{path} has neither a start token nor a target_prefix")
    start, *forced = tags if model.start is None else [model.start, *tags]
    silent = {spec.pad, start, *tags, *target.number([model.source_bos])}
    return Frame(
        before=tuple(model.source.number(model.before)),
        after=tuple(model.source.number(model.after)),
        start=start,
        forced=tuple(forced),
        hidden=frozenset(silent - {spec.eos, target.ids[target.unknown]}),
    )
