"""A new transformer, from a config and the data's lengths."""

import torch
from torch import Tensor, nn

from lenbeam.checkpoints.spec import ModelSpec
from lenbeam.evaluation.lengths import average_ratio
from lenbeam.length.spec import HeadSpec
from lenbeam.nn.transformer import Connection, Transformer
from lenbeam.training import vocabulary
from lenbeam.training.config import Config
from lenbeam.training.data import Corpus


def model_spec(config: Config, pieces: int, corpus: Corpus) -> ModelSpec:
    model = config.model
    head = HeadSpec(model.head, average_ratio(corpus.source.sizes, corpus.target.sizes))
    return ModelSpec(
        vocabulary=pieces,
        width=model.width,
        heads=model.heads,
        head_width=model.width // model.heads,
        hidden_width=model.hidden_width,
        encoder_layers=model.encoder_layers,
        decoder_layers=0 if config.variant == "length-only" else model.decoder_layers,
        max_source=model.positions,
        max_target=model.positions,
        norm="layer",
        norm_epsilon=1e-5,
        pre_norm=model.pre_norm,
        final_norm=model.pre_norm,
        positions="absolute",
        activation=model.activation,
        biases=True,
        embedding_scale=model.width**0.5,
        attention_scale=(model.width // model.heads) ** -0.5,
        start=vocabulary.START,
        eos=vocabulary.EOS,
        pad=vocabulary.PAD,
        unknown=vocabulary.UNKNOWN,
        length_head=None if config.variant == "baseline" else head,
        cross_concat=config.variant == "cross-concat",
    )


@torch.no_grad()
def new_model(spec: ModelSpec, config: Config, corpus: Corpus) -> Transformer:
    """The parts that variants share start from the same weights in each."""
    torch.manual_seed(config.seed)
    model = Transformer(spec, config.training.dropout)
    random = torch.Generator().manual_seed(config.seed)
    model.embedding.weight.normal_(std=1 / spec.embedding_scale, generator=random)
    for stack in (model.encoder, model.decoder):
        stack.positions.requires_grad_(False).copy_(_sinusoids(*stack.positions.shape))
        for module in stack.modules():
            if isinstance(module, nn.Linear):
                module.bias.zero_()
                if isinstance(module, Connection):
                    module.weight.zero_()
                else:
                    nn.init.xavier_uniform_(module.weight, gain=0.5**0.5, generator=random)
    if not spec.decoder_layers:
        model.decoder.requires_grad_(False)
    if model.length_head:
        sizes, lengths = (torch.from_numpy(side.sizes) for side in (corpus.source, corpus.target))
        model.length_head.start_from(sizes, lengths)
    return model


def _sinusoids(positions: int, width: int) -> Tensor:
    columns = torch.arange(width)
    angles = torch.arange(positions)[:, None] / 10_000 ** (columns // 2 * 2 / width)
    return torch.where(columns % 2 == 0, angles.sin(), angles.cos())
