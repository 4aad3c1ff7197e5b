"""What both halves of the search step read of a slot."""

from types import ModuleType

import triton
import triton.language as tl

from lenbeam.kernels import layout

BEAM_WORDS, RULES_WORDS = tl.constexpr(layout.BEAM_WORDS), tl.constexpr(layout.RULES_WORDS)
# Where each field is. A module is the only namespace that a kernel may read. Triton's cache does
# not see into it, so the kernels also take OFFSETS, as an argument that they never use.
AT = ModuleType("fields")
vars(AT).update({name: tl.constexpr(word) for name, word in layout.WORD_OF.items()})
OFFSETS = repr(layout.WORD_OF)
INFINITY = tl.constexpr(float("inf"))
NO_TOKEN = tl.constexpr(1 << 30)


@triton.jit
def real(word: tl.tensor) -> tl.tensor:
    """A field that is a float."""
    return tl.load(word).to(tl.float32, bitcast=True)


@triton.jit
def forced_token(
    state: tl.tensor, own: tl.tensor, prefix: tl.tensor, eos: tl.constexpr
) -> tl.tensor:
    """Or -1."""
    step = tl.load(state + AT.length)
    token = tl.load(prefix + step, step < tl.load(own + AT.prefix_size), -1)
    ends = (tl.load(own + AT.forced_eos) != 0) & (step + 1 == tl.load(state + AT.cap))
    return tl.where(ends, eos, token)


@triton.jit
def history_at(
    links: tl.tensor, ancestors: tl.tensor, at: tl.tensor, wanted: tl.tensor, beam: tl.constexpr
) -> tl.tensor:
    """A hypothesis's tokens at those positions, with the start token at 0."""
    places = tl.load(ancestors + at, wanted, 0).to(tl.int32)
    return tl.load(links + (at * beam + places) * 2 + 1, wanted, 0)
