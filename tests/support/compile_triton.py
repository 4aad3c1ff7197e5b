"""Compiles every Triton kernel for a GPU that need not be there: compile_triton.py 90:real 80:odd

It makes the calls that lenbeam makes, so Triton specialises each kernel as it would on the device.
"""

import sys
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from lenbeam.backends.torch.fused.choice import triton_kernels
from lenbeam.backends.torch.state import SearchState, Shape

# The type, the beam, the vocabulary, a head's width and the length.
CASES = {
    "real": (torch.bfloat16, 4, 32128, 64, 30),
    "smallest": (torch.float32, 1, 5, 1, 1),  # Triton turns an argument of 1 into a constant.
    "odd": (torch.float16, 12, 203, 12, 9),
}


def call_each_kernel(dtype, beam, vocabulary, width, length):
    kernels, slots = triton_kernels(), torch.arange(min(length, 2))
    state = SearchState(Shape(2, beam, length, length, length), vocabulary, 1, torch.device("cpu"))
    logits = torch.zeros(len(slots) * beam, vocabulary, dtype=dtype)
    kernels.search_step(logits, torch.zeros(len(logits)), slots, state)

    queries = torch.zeros(len(slots), beam, 8, width, dtype=dtype)
    cache = torch.zeros(2, beam, length, 2, 8, width, dtype=dtype)
    ancestors = state.next_rows(slots).ancestors
    kernels.attend(queries, cache, slots, slots, ancestors, torch.zeros(8, 257), 1.0)
    kept = torch.zeros(2, 8), torch.zeros(len(slots), beam, length)
    kernels.attend(queries, cache, slots, slots, None, None, 1.0, *kept)

    x = torch.zeros(len(slots), length, 8 * width, dtype=dtype, requires_grad=True)
    kernels.conv_pool(x, slots, torch.zeros(64, 8 * width, 3), torch.zeros(64)).sum().backward()


def main(targets):
    run = triton.JITFunction.run

    def compile_only(self, *arguments, grid, warmup, **options):
        kernel = run(self, *arguments, grid=grid, warmup=True, **options)
        assert kernel.asm["cubin"]
        assert kernel.metadata.shared <= 99 << 10, "more shared memory than an Ampere card has"
        print(triton.__version__, kernel.metadata.target.arch, kernel.name)

    triton.JITFunction.run = compile_only
    for target in targets:
        architecture, case = target.split(":")
        number = int(architecture)
        driver = SimpleNamespace(
            get_current_device=lambda number=number: number,
            get_current_stream=lambda device: 0,
            get_current_target=lambda number=number: GPUTarget("cuda", number, 32),
        )
        triton.runtime.driver.set_active(driver)
        call_each_kernel(*CASES[case])


if __name__ == "__main__":
    main(sys.argv[1:])
