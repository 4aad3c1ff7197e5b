"""lenbeam info"""

from importlib.util import find_spec

import click

from lenbeam import __version__, _native, machine
from lenbeam.errors import OptionError
from lenbeam.placement import require_extra


@click.command()
def info() -> None:
    """Show what lenbeam will run on here."""
    sets = _native.instruction_sets()
    facts = {
        "version": __version__,
        "instruction set": machine.instruction_set(),
        "this CPU runs": ", ".join(name for name, supported in sets.items() if supported),
        "threads": machine.usable_cores(),
        "GPU kernels": _gpu_kernels(),
    }
    for name, value in facts.items():
        click.echo(f"{name}: {value}")


def _gpu_kernels() -> str:
    try:
        require_extra("a GPU", "torch", "triton", extra="gpu")
        from lenbeam.backends.torch.devices import find_device
        from lenbeam.backends.torch.kernels import kernels_for

        return kernels_for(find_device("cuda")).name
    except OptionError as error:
        built = "were" if find_spec("lenbeam._cuda") else "were not"
        return f"none in use ({error}); the CUDA kernels {built} built"
