"""A new model, from a config and the data's lengths."""

from typing import Any

import torch
from torch import Tensor, nn

from lenbeam.evaluation.lengths import average_ratio
from lenbeam.length.spec import HeadSpec
from lenbeam.models.recurrent import RecurrentSpec
from lenbeam.models.spec import Architecture, ModelSpec
from lenbeam.nn.encoder_decoder import Connection, EncoderDecoder
from lenbeam.nn.length_encoding import LengthEncoder
from lenbeam.nn.recurrent import Recurrent
from lenbeam.nn.transformer import Transformer
from lenbeam.tokenizers.tokenizer import Tokenizer
from lenbeam.training import vocabulary
from lenbeam.training.config import OWN_KEYS, Config
from lenbeam.training.countdown import measure_encoding
from lenbeam.training.data import Corpus

# A length's sinusoids have few columns, so they are stronger than a position's, and less slow.
LENGTH_GAIN, LENGTH_BASE = 2, 300


def model_spec(config: Config, tokenizer: Tokenizer, corpus: Corpus) -> Architecture:
    model, (source, target) = config.model, tokenizer.vocabularies()
    head = HeadSpec(model.head, average_ratio(corpus.source.sizes, corpus.target.sizes))
    fields: dict[str, Any] = {key: getattr(model, key) for key in OWN_KEYS[model.architecture]}
    fields.update(
        vocabulary=len(target),
        source_vocabulary=None if source is target else len(source),
        width=model.width,
        encoder_layers=model.encoder_layers,
        decoder_layers=0 if config.variant == "length-only" else model.decoder_layers,
        max_source=model.positions,
        max_target=model.positions,
        embedding_scale=model.width**0.5,
        start=vocabulary.START,
        eos=vocabulary.EOS,
        pad=vocabulary.PAD,
        unknown=vocabulary.UNKNOWN,
        length_head=None if config.variant == "baseline" else head,
        cross_concat=config.variant == "cross-concat",
    )
    if model.architecture == "recurrent":
        return RecurrentSpec(**fields | {"embedding_scale": model.width**0.5 / 2})
    unit = model.length_encoding
    fields["length_encoding"] = None if unit == "none" else measure_encoding(unit, corpus)
    return ModelSpec(
        head_width=model.width // model.heads,
        norm="layer",
        norm_epsilon=1e-5,
        final_norm=model.pre_norm,
        positions="absolute",
        biases=True,
        attention_scale=(model.width // model.heads) ** -0.5,
        **fields,
    )


@torch.no_grad()
def new_model(spec: Architecture, config: Config, corpus: Corpus) -> EncoderDecoder:
    """The parts that a transformer's variants share start from the same weights in each."""
    torch.manual_seed(config.seed)
    model: Transformer | Recurrent
    if isinstance(spec, RecurrentSpec):
        model = Recurrent(spec, config.training.dropout)
    else:
        assert isinstance(spec, ModelSpec)
        model = Transformer(spec, config.training.dropout)
    random = torch.Generator().manual_seed(config.seed)
    for embedding in filter(None, (model.embedding, model.source_embedding)):
        embedding.weight.normal_(std=1 / spec.width**0.5, generator=random)
    for module in [*model.encoder.modules(), *model.decoder.modules()]:
        if isinstance(module, nn.Linear):
            if module.bias is not None:
                module.bias.zero_()
            if isinstance(module, Connection):
                module.weight.zero_()
            else:
                nn.init.xavier_uniform_(module.weight, gain=0.5**0.5, generator=random)
    if isinstance(model, Transformer):
        for stack in (model.encoder, model.decoder):
            stack.positions.requires_grad_(False).copy_(_sinusoids(*stack.positions.shape))
        if model.decoder.length_encoder:
            _fill_length_tables(model.decoder.length_encoder)
    if not spec.translates():
        model.decoder.requires_grad_(False)
        model.embedding.requires_grad_(model.source_embedding is None)
    if model.length_head:
        sizes, lengths = (torch.from_numpy(side.sizes) for side in (corpus.source, corpus.target))
        model.length_head.start_from(sizes, lengths)
    return model


def _sinusoids(positions: int, width: int, base: float = 10_000) -> Tensor:
    columns = torch.arange(width)
    angles = torch.arange(positions)[:, None] / base ** (columns // 2 * 2 / width)
    return torch.where(columns % 2 == 0, angles.sin(), angles.cos())


def _fill_length_tables(encoder: LengthEncoder) -> None:
    """Gives each bound a quarter of the columns: those in which the positions change least."""
    lengths, width = encoder.least.shape
    quarter = width // 4
    waves = LENGTH_GAIN * _sinusoids(lengths, quarter, LENGTH_BASE)
    encoder.least[:, width - 2 * quarter : width - quarter] = waves
    encoder.most[:, width - quarter :] = waves
    encoder.requires_grad_(False)
