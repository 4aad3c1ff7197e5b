"""Which of a checkpoint's three vocabulary matrices are one and the same."""

from typing import NamedTuple

from lenbeam.checkpoints.tensors import Tensors


class Embeddings(NamedTuple):
    """Their stored names."""

    source: str
    target: str
    output: str

    @classmethod
    def find(cls, tensors: Tensors, prefix: str, tied: bool) -> "Embeddings":
        """As in transformers, one that is stored is used, whatever the config says of tying."""
        shared = f"{prefix}shared.weight"
        own = [f"{prefix}{stack}.embed_tokens.weight" for stack in ("encoder", "decoder")]
        others = [*own, "lm_head.weight"] if tied else []
        source, target = (tensors.find(name, shared, *others) or shared for name in own)
        return cls(
            source, target, tensors.find("lm_head.weight") or (target if tied else "lm_head.weight")
        )

    def stored_names(self) -> dict[str, str]:
        names = ["source_embedding.weight", "embedding.weight", "output_weight"]
        return dict(zip(names, self, strict=True))
