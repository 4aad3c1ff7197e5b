"""The Triton attention against the plain one, which whole searches hold to the reference."""

import pytest
import torch

from lenbeam.backends.torch.fused import proofs
from lenbeam.backends.torch.static import attend


@pytest.mark.kernels("triton")
@pytest.mark.parametrize(("beam", "width"), [(1, 64), (3, 12)])
@pytest.mark.parametrize("kind", ["self", "self with a bias", "cross"])
def test_attention(fused, device, dtype, kind, beam, width):
    torch.manual_seed(0)
    slots, lengths, heads, capacity = torch.tensor([3, 0, 2]), torch.tensor([1, 32, 70]), 2, 75
    cache = torch.randn(4, 1 if kind == "cross" else beam, capacity, 2, heads, width).to(dtype)
    cache[1] = torch.nan  # As memory that was never written may be.
    for slot, length in zip(slots, lengths, strict=True):
        cache[slot, :, length:] = torch.nan
    stacked = torch.randn(3, beam, 3, heads, width).to(dtype)
    ancestors = torch.randint(beam, (3, beam, capacity), dtype=torch.uint8)
    rest = [cache, slots, lengths, None if kind == "cross" else ancestors]
    rest.append(torch.randn(heads, 19) if kind == "self with a bias" else None)

    moved = [None if each is None else each.to(device) for each in rest]
    found = fused.attend(stacked.to(device)[:, :, 0], *moved, 0.3)
    torch.testing.assert_close(found.cpu(), attend(stacked[:, :, 0], *rest, 0.3))


@pytest.mark.kernels("plain", "triton")
def test_the_kept_weights_as_the_check_at_first_contact_tries_them(fused, device, dtype):
    proofs.attend(fused.attend, device, dtype)
