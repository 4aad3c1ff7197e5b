"""Each kernel of the convolutional head, against the published operations."""

import pytest
import torch

from lenbeam.backends.torch.fused import proofs
from tests.support.networks.conv_head import as_published, conv_problem


def moved(tensors, device):
    return [each.to(device) for each in tensors]


def test_each_precision(fused, device, dtype):
    x, sizes, weight, bias = conv_problem([1, 8, 32, 199, 200, 230], width=70)
    x, weight = x.to(dtype), weight.to(dtype)
    wanted = as_published(x.float(), sizes, weight.float(), bias).to(dtype)
    torch.testing.assert_close(
        fused.conv_pool(*moved([x, sizes, weight, bias], device)).cpu(), wanted
    )


def test_the_check_at_first_contact_passes_it(fused, device, dtype):
    proofs.conv_pool(fused.conv_pool, device, dtype)


@pytest.mark.kernels("triton")
def test_the_check_before_training_passes_it(fused, device, dtype):
    proofs.training(fused.conv_pool, device, dtype)


@pytest.mark.parametrize(("width", "channels"), [(300, 3), (5, 70)])
def test_other_shapes_and_nan(fused, device, width, channels):
    problem = conv_problem([31, 9], width, channels)
    problem[0][0, 10, 3] = problem[0][1, 9] = torch.nan  # The second is past its sentence's end.
    found = fused.conv_pool(*moved(problem, device)).cpu()
    torch.testing.assert_close(found, as_published(*problem), equal_nan=True)


@pytest.mark.kernels("triton")
@pytest.mark.parametrize("sizes", [[1, 33, 199, 200, 230], [3] * 17])
def test_the_backward_pass(fused, device, sizes):
    def gradients(function, device):
        x, lengths, weight, bias = moved(conv_problem(sizes, width=70, channels=20), device)
        inputs = [each.requires_grad_() for each in (x, weight, bias)]
        pooled = function(x, lengths, weight, bias)
        above = torch.randn(pooled.shape) / len(sizes) ** 0.5
        return moved(torch.autograd.grad(pooled, inputs, above.to(device)), "cpu")

    torch.testing.assert_close(gradients(fused.conv_pool, device), gradients(as_published, "cpu"))
