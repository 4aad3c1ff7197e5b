"""lenbeam info"""

import sys

import click

from lenbeam import __version__, _native
from lenbeam._util import machine
from lenbeam.opening.gpu import gpu_facts


@click.command()
@click.option("--check", is_flag=True, help="Test the GPU's kernels again. A fault gives status 1.")
def info(check: bool) -> None:
    """Show what lenbeam will run on here."""
    sets = _native.instruction_sets()
    facts = {
        "version": __version__,
        "instruction set": machine.instruction_set(),
        "this CPU runs": ", ".join(name for name, supported in sets.items() if supported),
        "threads": machine.usable_cores(),
        **gpu_facts(check=check),
    }
    for name, value in facts.items():
        click.echo(f"{name}: {value}")
    if check and facts["GPU faults"] != "none":
        sys.exit(1)
