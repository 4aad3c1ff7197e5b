"""lenbeam score"""

from pathlib import Path
from typing import Any

import click
import msgspec

from lenbeam._util.files import LineError
from lenbeam.cli import shared
from lenbeam.cli.sections import CommandWithSections
from lenbeam.cli.shared import FILE, open_translator
from lenbeam.errors import SentenceError
from lenbeam.text.parallel import read_parallel

PAIRS_AT_ONCE = 1024
SECTIONS = {
    "Common options": "--source --target --model --from --to --json",
    **shared.TRANSLATOR_SECTIONS,
}
EXAMPLES = """\b
Examples:
  lenbeam score --model google-t5/t5-small --to de --source news.en --target news.de
"""


@click.command(cls=CommandWithSections, sections=SECTIONS, epilog=EXAMPLES)
@shared.translator_options
@shared.source_file_option
@click.option(
    "--target",
    "target_file",
    type=FILE,
    metavar="FILE",
    required=True,
    help="The translations to score.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, with each token's score.")
def score(*, source_file: Path, target_file: Path, as_json: bool, **model: Any) -> None:
    """Print the log-probability of each given translation."""
    from tqdm import tqdm  # It would slow the start of every other command.

    text = read_parallel([source_file], [target_file])
    translator = open_translator(model)
    with tqdm(total=len(text), unit=" lines", disable=None, leave=False) as bar:
        for first in range(0, len(text), PAIRS_AT_ONCE):
            part = slice(first, first + PAIRS_AT_ONCE)
            try:
                scores = translator.score(text.sources[part], text.targets[part])
            except SentenceError as error:
                files = f"{source_file} and {target_file}"
                raise LineError(files, first + error.index + 1, error.cause) from None
            bar.clear()
            for each in scores:
                click.echo(msgspec.json.encode(each) if as_json else f"{each.log_probability:.4f}")
            bar.update(len(scores))
