"""lenbeam bench"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lenbeam import OptionError
from lenbeam._util import machine
from lenbeam._util.files import read_file
from lenbeam._util.progress import say
from lenbeam.cli import shared
from lenbeam.cli.shared import FILE
from lenbeam.cli.tables import print_table

if TYPE_CHECKING:
    from lenbeam.benchmark.comparison import Comparison

DEFAULT_MODEL = "google-t5/t5-small"
DEFAULT_TARGET = "de"
EXAMPLES = """\b
Examples:
  lenbeam bench
  lenbeam bench --model my-model --from fr --to en -i sentences.fr
"""


@click.command(epilog=EXAMPLES, short_help="Measure lenbeam's speed here, beside its rivals.")
@click.option(
    "--model",
    metavar="MODEL",
    help=f"A name on the Hugging Face hub, or a folder.  [default: {DEFAULT_MODEL}, or with "
    "--from and --to the catalogue's]",
)
@shared.task_options
@click.option(
    "-i",
    "--input",
    "input_path",
    type=FILE,
    metavar="FILE",
    help="Sentences, one on each line.  [default: English ones that come with lenbeam]",
)
@click.option(
    "--precision",
    type=click.Choice(["int8", "float32"]),
    default="int8",
    show_default=True,
    help="For lenbeam and CTranslate2.",
)
@shared.threads_option
def bench(*, input_path: Path | None, **arguments: Any) -> None:
    """Measure lenbeam's speed on this machine's CPU.

    If CTranslate2 or transformers is installed, it runs the same model on the same lines.
    With both, it takes about two minutes.
    """
    from lenbeam.benchmark.comparison import compare

    lines = None
    if input_path:
        lines = [line for line in read_file(input_path) if line.strip()]
        if not lines:
            raise OptionError(f"{input_path} has no text")
    if not arguments["model"] and not (arguments["source"] and arguments["target"]):
        arguments["model"] = DEFAULT_MODEL
    model = arguments["model"]
    names_task = any(arguments[name] for name in ("target", "prefix", "prompt"))
    if model == DEFAULT_MODEL and not names_task:
        arguments["target"] = DEFAULT_TARGET
    precision = arguments["precision"]
    threads = arguments["threads"] or machine.usable_cores()
    translator = shared.open_translator(arguments)
    comparison = compare(translator, model, lines, threads=threads, precision=precision, say=say)
    click.echo(
        f"{model or 'The catalogue'}, {comparison.task}: {comparison.lines:,} lines of "
        f"{comparison.words:,} words, in {precision}, on {threads} threads with "
        f"{machine.instruction_set()}\n"
    )
    _print_results(comparison)


def _print_results(comparison: "Comparison") -> None:
    rivals = comparison.rivals
    rows = [["", "Lines a second", *(f"Against {rival.name}" for rival in rivals)]]
    for call, speed in comparison.lines_a_second.items():
        speedups = (f"{rival.speedups[call]:.1f} x" for rival in rivals)
        rows.append([f"lenbeam, {call}", f"{speed:,.1f}", *speedups])
    for rival in rivals:
        rows.append([rival.name, f"{rival.lines_a_second:,.1f}", *[""] * len(rivals)])
    print_table(rows)
    click.echo()
    for rival in rivals:
        click.echo(
            f"{rival.name} {rival.description}: the same text as lenbeam's same search "
            f"on {rival.same_text:.0%} of the lines."
        )
    for name, reason in comparison.absent.items():
        click.echo(f"{name} was not timed: {reason}.")
