"""lenbeam models"""

import click

from lenbeam._util.progress import printable, say
from lenbeam.errors import ModelError, OptionError
from lenbeam.models.catalogue.install import Catalogue
from lenbeam.models.catalogue.routing import ModelPair, pair_name, pair_named

EXAMPLES = """\b
Examples:
  lenbeam models list --installed
  lenbeam models install en-de de-fr
"""


def _named_pairs(context: object, argument: object, names: tuple[str, ...]) -> list[ModelPair]:
    for name in names:
        if not pair_named(name):
            raise OptionError(f"a language pair is written like en-de, not {name!r:.60}")
    return list(filter(None, map(pair_named, names)))


pairs_argument = click.argument(
    "pairs", metavar="PAIR...", nargs=-1, required=True, callback=_named_pairs
)
unreleased_option = click.option(
    "--unreleased", is_flag=True, help="Also the models that the catalogue has not released."
)


@click.group(epilog=EXAMPLES)
def models() -> None:
    """List, install and remove the catalogue's models."""


@models.command("list", short_help="List the pairs, and which of them are installed.")
@click.option("--installed", is_flag=True, help="Only those that are here. It needs no network.")
@unreleased_option
def list_models(installed: bool, unreleased: bool) -> None:
    """Print each pair's architecture and size, and whether it is installed."""
    catalogue = Catalogue(with_unreleased=unreleased)
    releases = {} if installed else catalogue.index().releases
    rows = {}
    for pair, release in releases.items():
        state = "" if release.is_released else "unreleased"
        rows[pair] = release.architecture, release.size, state
    for pair in catalogue.installed():
        try:
            facts = catalogue.metadata(pair)
            rows[pair] = facts.architecture, facts.byte_size, "installed"
        except ModelError as error:
            say(f"lenbeam: {error}")
            rows[pair] = None, 0, "unusable"
    for pair, (architecture, size, state) in sorted(rows.items()):
        kind = printable(architecture or "-")
        click.echo(f"{pair_name(pair):12}{kind:13.40}{size / 1e6:5.1f} MB  {state}".rstrip())


@models.command()
@pairs_argument
@unreleased_option
def install(pairs: list[ModelPair], unreleased: bool) -> None:
    """Download the models for pairs such as en-de. A pair that goes through English takes two."""
    catalogue = Catalogue(with_unreleased=unreleased)
    routes = (catalogue.route(source, target) for source, target in pairs)
    for pair in dict.fromkeys(pair for route in routes for pair in route):
        done = "installed" if catalogue.install(pair) else "already installed:"
        catalogue.metadata(pair)  # It refuses one that is damaged.
        say(f"{done} {pair_name(pair)}")


@models.command()
@pairs_argument
def remove(pairs: list[ModelPair]) -> None:
    """Delete installed models, by the names that `list` gives."""
    catalogue = Catalogue()
    installed = catalogue.installed()
    missing = [pair_name(pair) for pair in pairs if pair not in installed]
    if missing:
        here = ", ".join(map(pair_name, installed)) or "none"
        raise OptionError(f"{missing[0]} is not installed; {catalogue.folder} has {here}")
    for pair in dict.fromkeys(pairs):
        catalogue.remove(pair)
        say(f"removed {pair_name(pair)}")
