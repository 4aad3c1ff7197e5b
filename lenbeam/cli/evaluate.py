"""lenbeam evaluate"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from lenbeam.cli.shared import (
    FILE,
    CommandWithLists,
    engine_options,
    models_options,
    search_options,
    task_options,
)
from lenbeam.errors import LenbeamError, OptionError, SentenceError
from lenbeam.evaluation.lengths import TOLERANCE
from lenbeam.length.policies import NO_PREDICTOR, POLICIES, Predicted
from lenbeam.opening import load_pipeline
from lenbeam.options import SearchOptions
from lenbeam.pipeline import Pipeline
from lenbeam.placement import require_extra
from lenbeam.text.files import LineError, writing
from lenbeam.text.parallel import read_parallel

if TYPE_CHECKING:
    from lenbeam.evaluation.compare import Score, System


@click.command(cls=CommandWithLists)
@models_options
@task_options
@click.option("--source", "source_file", type=FILE, metavar="FILE", required=True)
@click.option("--reference", type=FILE, metavar="FILE", required=True)
@click.option(
    "--length",
    metavar="POLICY...",
    multiple=True,
    help=f"Any of {', '.join(POLICIES)}. Each is tested against the first.  "
    "[default: norm, and predicted if there is a predictor]",
)
@search_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of a table.")
@click.option("--report", type=FILE, metavar="DIR", help="Draw the length head's errors there.")
@engine_options
def evaluate(
    *,
    source_file: Path,
    reference: Path,
    length: tuple[str, ...],
    beam: int,
    preset: str,
    alpha: float | None,
    as_json: bool,
    report: Path | None,
    **model_options: Any,
) -> None:
    """Score translations and predicted lengths against references."""
    require_extra("evaluate", "sacrebleu", "cer", "matplotlib")
    from lenbeam.evaluation import compare

    text = read_parallel([source_file], [reference])
    if not any(line.strip() for line in text.targets):
        raise LenbeamError(f"{reference} has no text")
    pipeline = load_pipeline(**model_options)
    searches = _searches(pipeline, length, beam, preset, alpha)
    if report:
        if pipeline.head is None:
            raise OptionError(f"--report draws a length head's errors, and {NO_PREDICTOR}")
        with writing(report):
            report.mkdir(parents=True, exist_ok=True)
    try:
        # Lengths come first, which also warms the engine before it is timed.
        lengths = compare.measure_lengths(pipeline, text) if pipeline.head else None
        outputs = {
            name: compare.run_system(pipeline, text.sources, options)
            for name, options in searches.items()
        }
    except SentenceError as error:
        raise LineError(str(source_file), error.index + 1, error.cause) from None
    systems, signatures = compare.score_systems(outputs, text.targets) if outputs else ([], {})
    accuracies = lengths.accuracies() if lengths else None
    if as_json:
        figures = {"lines": len(text), "beam": beam, "policies": systems}
        figures |= {"length_accuracy": accuracies, "signatures": signatures}
        click.echo(msgspec.json.format(msgspec.json.encode(figures, enc_hook=float)))
    else:
        _print_table(systems, accuracies, signatures)
    if report and lengths:
        from lenbeam.evaluation.plots import draw_report

        draw_report(lengths, report)


def _searches(
    pipeline: Pipeline, names: tuple[str, ...], beam: int, preset: str, alpha: float | None
) -> dict[str, SearchOptions]:
    if not names and pipeline.spec.translates():
        names = ("norm", "predicted") if pipeline.head or alpha is not None else ("norm",)
    if alpha is not None and "predicted" not in names:
        raise OptionError("--alpha belongs to the length policy 'predicted'")
    searches = {}
    for name in names:
        policy = Predicted(alpha) if name == "predicted" else name
        checked = pipeline.options(policy, beam=beam, preset=preset)
        # Without a summariser's own limits, so that only the policies differ.
        searches[name] = replace(checked, min_length=1, max_length=None, no_repeat_ngram=0)
    return searches


def _print_table(
    systems: list["System"], accuracies: dict[str, float] | None, signatures: dict[str, str]
) -> None:
    def shown(found: "Score") -> str:
        p_value = "" if found.p_value is None else f" (p {found.p_value:.3f})"
        return f"{found.score:.2f} ± {found.interval:.2f}{p_value}"

    rows = (
        [["policy", "BLEU", "chrF", "CharacTER", "length ratio", "tokens/s", "capped"]]
        if systems
        else []
    )
    for each in systems:
        figures = f"{each.character:.2f} {each.length_ratio:.3f} {each.tokens_per_second:,.0f}"
        rows.append(
            [
                each.name,
                shown(each.bleu),
                shown(each.chrf),
                *figures.split(),
                str(each.capped_lines),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    if accuracies:
        click.echo(
            f"length accuracy at {TOLERANCE:.0%}: {accuracies['head']:.1f}% "
            f"(ratio baseline: {accuracies['ratio_baseline']:.1f}%)"
        )
    for name, signature in signatures.items():
        click.echo(f"{name}: {signature}")
