"""lenbeam attention"""

import itertools
from pathlib import Path
from typing import Any

import click

from lenbeam._util.checks import require_extra
from lenbeam._util.files import LineError
from lenbeam._util.outputs import write_file
from lenbeam.cli import shared
from lenbeam.cli.sections import CommandWithSections
from lenbeam.cli.shared import FILE, PLACE, open_translator, with_alpha
from lenbeam.errors import LenbeamError, OptionError, SentenceError
from lenbeam.jobs.pair import FilePair
from lenbeam.jobs.paths import check_apart

MOST_SENTENCES = 10
MOST_CHARACTERS = 100_000
SECTIONS = {
    "Common options": "--model --from --to --input --output",
    "The search": "--beam --preset --alpha --allow-unknown",
    **shared.TRANSLATOR_SECTIONS,
}
EXAMPLES = """\b
Examples:
  lenbeam attention --model google-t5/t5-small --to de -i sentences.en -o attention.svg
"""


@click.command(cls=CommandWithSections, sections=SECTIONS, epilog=EXAMPLES)
@shared.translator_options
@click.option(
    "-i", "--input", "path", help="Up to ten sentences.  [default: standard input]", **PLACE
)
@click.option(
    "-o", "--output", type=FILE, metavar="PICTURE", required=True, help="A .png or .svg file."
)
@shared.search_options
@click.option("--allow-unknown", is_flag=True, help="Let the model write <unk>.")
def attention(*, path: str, output: Path, alpha: float | None, **options: Any) -> None:
    """Translate a few sentences, and draw where the model looked."""
    require_extra("attention", "matplotlib")
    kind = output.suffix[1:].lower()
    if kind not in ("png", "svg"):
        raise OptionError(f"the picture must be a .png or an .svg file, not {output}")
    pair = FilePair(path, str(output))
    check_apart([pair.input], [output, 1])
    all_lines = enumerate(pair.source("UTF-8").lines(), 1)
    numbered = ((number, line) for number, line in all_lines if line.strip())
    lines = dict(itertools.islice(numbered, MOST_SENTENCES + 1))
    limit = f"a picture takes 1 to {MOST_SENTENCES} sentences, and {pair.name} has"
    if len(lines) > MOST_SENTENCES or sum(map(len, lines.values())) > MOST_CHARACTERS:
        raise LenbeamError(f"{limit} more")
    translator = open_translator(options)
    options["length"] = with_alpha("auto", alpha)
    try:
        translations = translator.translate(lines.values(), attention=True, **options)
    except SentenceError as error:
        raise LineError(pair.name, list(lines)[error.index], error.cause) from None
    panels = [panel for each in translations for panel in each.attention]
    if not 1 <= len(panels) <= MOST_SENTENCES:
        raise LenbeamError(f"{limit} {'more' if panels else 'none'}")
    from lenbeam.evaluation.attention import draw_attention

    write_file(output, draw_attention(panels, kind))
    for each in translations:
        click.echo(each.text)
