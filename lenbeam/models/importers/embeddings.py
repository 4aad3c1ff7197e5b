"""Which of a checkpoint's three vocabulary matrices are one and the same."""

import re
from typing import NamedTuple

from lenbeam.models.importers.config import Config
from lenbeam.models.storage.tensors import Tensors

HEAD = "lm_head.weight"


class Embeddings(NamedTuple):
    """Their stored names."""

    source: str
    target: str
    output: str

    @classmethod
    def find(cls, tensors: Tensors, prefix: str, tied: bool, *, keep_head: bool) -> "Embeddings":
        """If they are `tied`, a stored output matrix is taken for stale, unless `keep_head`."""
        shared = f"{prefix}shared.weight"
        own = [f"{prefix}{stack}.embed_tokens.weight" for stack in ("encoder", "decoder")]
        others = [*own, HEAD] if tied else own  # MADLAD-400 stores the decoder's for both.
        source, target = (tensors.find(name, shared, *others) or shared for name in own)
        if tied and not keep_head:
            return cls(source, target, target)
        return cls(source, target, tensors.find(HEAD) or (target if tied else HEAD))

    def stored_names(self) -> dict[str, str]:
        names = ["source_embedding.weight", "embedding.weight", "output_weight"]
        return dict(zip(names, self, strict=True))


def ran_as_stored(config: Config, tensors: Tensors) -> bool:
    """Whether a model used the output matrix that it has, even if its config ties that one.

    transformers 5 does, so a model that it saved may have been trained so, and one in memory
    computes with what it holds. Before, tying made the stored matrix idle, and a converter left
    a random one in several of OPUS-MT's models.
    """
    major = re.match(r"\d{1,3}", str(config.values.get("transformers_version")))
    return not tensors.paths or (major is not None and int(major[0]) >= 5)
