"""lenbeam fit-length"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from lenbeam._util.checks import require_extra
from lenbeam._util.progress import say
from lenbeam.cli.shared import FILE, CommandWithLists, model_option, task_options, threads_option
from lenbeam.errors import OptionError
from lenbeam.length.spec import HeadKind
from lenbeam.text.parallel import SourceText, read_parallel, read_sources

Files = tuple[Path, ...]
SECTIONS = {
    "Common options": "--model --from --to --source --target --output",
    "The fitting": "--dev-source --dev-target --head --max-pairs --threads",
    "The model": "--prefix --prompt",
}
EXAMPLES = """\b
Examples:
  lenbeam fit-length --model google-t5/t5-small --to fr --source text.en -o en-fr.safetensors
"""


def _files(*names: str, **settings: Any) -> Callable[[Any], Any]:
    return click.option(*names, type=FILE, metavar="FILE...", multiple=True, **settings)


def _read(sources: Files, targets: Files) -> SourceText:
    return read_parallel(sources, targets) if targets else read_sources(sources)


@click.command(
    cls=CommandWithLists,
    sections=SECTIONS,
    epilog=EXAMPLES,
    short_help="Fit a length predictor to a model.",
)
@model_option
@task_options
@_files("--source", "sources", required=True, help="Sentences, one a line.")
@_files("--target", "targets", help="Their translations.  [default: the model's own]")
@_files("--dev-source", help="For stopping and tuning.  [default: a part held out of --source]")
@_files("--dev-target", help="The translations of --dev-source.")
@click.option(
    "--head",
    type=click.Choice(get_args(HeadKind)),
    default="additive",
    show_default=True,
    help="The kind of length head.",
)
@click.option(
    "--max-pairs",
    type=click.IntRange(min=1000),
    metavar="N",
    default=50_000,
    show_default=True,
    help="From more pairs, this many are taken at random.",
)
@threads_option
@click.option(
    "-o", "--output", type=FILE, metavar="FILE", required=True, help="The predictor's file."
)
def fit_length(
    *,
    model: str,
    sources: Files,
    targets: Files,
    dev_source: Files,
    dev_target: Files,
    head: HeadKind,
    max_pairs: int,
    threads: int | None,
    output: Path,
    **task: str | None,
) -> None:
    """Fit a length predictor to a model, from source text or parallel text."""
    require_extra("fit-length", "torch", "sacrebleu", "cer")
    if dev_target and not dev_source:
        raise OptionError("--dev-target needs --dev-source")
    if targets and dev_source and not dev_target:
        raise OptionError("with --target, --dev-source needs --dev-target")
    text = _read(sources, targets)
    dev = _read(dev_source, dev_target) if dev_source else None
    from lenbeam.training.predictor.fitting import check_output, fit_predictor

    check_output(output)
    predictor = fit_predictor(
        model, task, text, dev, kind=head, max_pairs=max_pairs, threads=threads
    )
    predictor.write(output)
    say(f"wrote {output}")
