"""lenbeam models"""

import click

from lenbeam._util.progress import say
from lenbeam.errors import ModelError, OptionError
from lenbeam.models.catalogue.install import Catalogue
from lenbeam.models.catalogue.routing import Step, name_of, step_named


def _steps(context: object, argument: object, names: tuple[str, ...]) -> list[Step]:
    for name in names:
        if not step_named(name):
            raise OptionError(f"a language pair is written like en-de, not {name!r:.60}")
    return list(filter(None, map(step_named, names)))


pairs_argument = click.argument(
    "pairs", metavar="PAIR...", nargs=-1, required=True, callback=_steps
)


@click.group()
def models() -> None:
    """List, install and remove the catalogue's models."""


@models.command("list")
@click.option("--installed", is_flag=True, help="Only those that are here. It needs no network.")
def list_models(installed: bool) -> None:
    """Print each pair's architecture and size, and whether it is installed."""
    catalogue = Catalogue()
    releases = {} if installed else catalogue.index().releases
    rows = {step: (each.architecture, each.size, "") for step, each in releases.items()}
    for step in catalogue.installed():
        try:
            facts = catalogue.metadata(step)
            rows[step] = facts.architecture, facts.byte_size, "installed"
        except ModelError as error:
            say(f"lenbeam: {error}")
            rows[step] = None, 0, "unusable"
    for step, (kind, size, state) in sorted(rows.items()):
        click.echo(f"{name_of(step):12}{kind or '-':13}{size / 1e6:5.1f} MB  {state}".rstrip())


@models.command()
@pairs_argument
def install(pairs: list[Step]) -> None:
    """Download the models for pairs such as en-de. A pair that goes through English takes two."""
    catalogue = Catalogue()
    for step in dict.fromkeys(step for pair in pairs for step in catalogue.route(*pair)):
        done = "installed" if catalogue.install(step) else "already installed:"
        catalogue.metadata(step)  # It refuses one that is damaged.
        say(f"{done} {name_of(step)}")


@models.command()
@pairs_argument
def remove(pairs: list[Step]) -> None:
    """Delete installed models, by the names that `list` gives."""
    catalogue = Catalogue()
    installed = catalogue.installed()
    if missing := [name_of(step) for step in pairs if step not in installed]:
        here = ", ".join(map(name_of, installed)) or "none"
        raise OptionError(f"{missing[0]} is not installed; {catalogue.folder} has {here}")
    for step in dict.fromkeys(pairs):
        catalogue.remove(step)
        say(f"removed {name_of(step)}")
