"""lenbeam evaluate"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from lenbeam._util.checks import require_extra
from lenbeam._util.files import LineError
from lenbeam._util.outputs import writing
from lenbeam.cli import shared
from lenbeam.cli.shared import FILE, CommandWithLists, open_translator
from lenbeam.cli.tables import print_table
from lenbeam.errors import LenbeamError, OptionError, SentenceError
from lenbeam.evaluation.lengths import TOLERANCE
from lenbeam.length.policies import NO_PREDICTOR, POLICIES, Predicted
from lenbeam.options import USUAL_BEAM
from lenbeam.text.parallel import read_parallel

if TYPE_CHECKING:
    from lenbeam.evaluation.compare import MetricScore, System

COLUMNS = ["policy", "BLEU", "chrF", "CharacTER", "length ratio", "tokens/s", "capped"]
SECTIONS = {
    "Common options": "--source --reference --model --from --to --json --report",
    "The search": "--length --beam --preset --alpha",
    **shared.TRANSLATOR_SECTIONS,
}
EXAMPLES = """\b
Examples:
  lenbeam evaluate --model google-t5/t5-small --to de --source news.en --reference news.de
  lenbeam evaluate --model runs/multi30k --source test.de --reference test.en --length norm gnmt
"""


@click.command(cls=CommandWithLists, sections=SECTIONS, epilog=EXAMPLES)
@shared.translator_options
@shared.source_file_option
@click.option(
    "--reference", type=FILE, metavar="FILE", required=True, help="Their translations by people."
)
@click.option(
    "--length",
    metavar="POLICY...",
    multiple=True,
    help=f"Any of auto, {', '.join(POLICIES)}. Each is tested against the first.  "
    "[default: norm, and predicted if there is a predictor]",
)
@shared.search_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of a table.")
@click.option("--report", type=FILE, metavar="DIR", help="Draw the length head's errors there.")
def evaluate(
    *,
    source_file: Path,
    reference: Path,
    length: tuple[str, ...],
    alpha: float | None,
    as_json: bool,
    report: Path | None,
    **options: Any,
) -> None:
    """Score translations and predicted lengths against references."""
    require_extra("evaluate", "sacrebleu", "cer", "matplotlib")
    from lenbeam.evaluation import compare

    text = read_parallel([source_file], [reference])
    if not any(line.strip() for line in text.targets):
        raise LenbeamError(f"{reference} has no text")
    translator = open_translator(options)
    names = length or compare.default_policies(translator, alpha)
    if alpha is not None and "predicted" not in names:
        raise OptionError("--alpha belongs to the length policy 'predicted'")
    policies = {name: Predicted(alpha) if name == "predicted" else name for name in names}
    for policy in policies.values():
        translator.translate([], length=policy, **options)  # It checks them, before any work.
    try:
        # Lengths come first, which also warms the engine before it is timed.
        lengths = compare.measure_lengths(translator, text)
        if report and not lengths:
            raise OptionError(f"--report draws a length head's errors, and {NO_PREDICTOR}")
        if report:
            with writing(report):
                report.mkdir(parents=True, exist_ok=True)
        if options["beam"] is None:  # A policy needs hypotheses to choose among.
            options["beam"] = USUAL_BEAM
        outputs = {
            name: compare.run_system(translator, text.sources, length=policy, **options)
            for name, policy in policies.items()
        }
    except SentenceError as error:
        raise LineError(str(source_file), error.index + 1, error.cause) from None
    systems, signatures = compare.score_systems(outputs, text.targets) if outputs else ([], {})
    accuracies = lengths.accuracies() if lengths else None
    if as_json:
        figures = {"lines": len(text), "beam": options["beam"], "policies": systems}
        figures |= {"length_accuracy": accuracies, "signatures": signatures}
        click.echo(msgspec.json.format(msgspec.json.encode(figures, enc_hook=float)))
    else:
        _print_table(systems, accuracies, signatures)
    if report and lengths:
        from lenbeam.evaluation.plots import draw_report

        draw_report(lengths, report)


def _print_table(
    systems: list["System"], accuracies: dict[str, float] | None, signatures: dict[str, str]
) -> None:
    if systems:
        print_table([COLUMNS, *map(_row, systems)])
    if accuracies:
        click.echo(
            f"length accuracy at {TOLERANCE:.0%}: {accuracies['head']:.1f}% "
            f"(ratio baseline: {accuracies['ratio_baseline']:.1f}%)"
        )
    for name, signature in signatures.items():
        click.echo(f"{name}: {signature}")


def _row(system: "System") -> list[str]:
    return [
        system.name,
        _with_interval(system.bleu),
        _with_interval(system.chrf),
        f"{system.character:.2f}",
        f"{system.length_ratio:.3f}",
        f"{system.tokens_per_second:,.0f}",
        str(system.capped_lines),
    ]


def _with_interval(metric: "MetricScore") -> str:
    p_value = "" if metric.p_value is None else f" (p {metric.p_value:.3f})"
    return f"{metric.score:.2f} ± {metric.interval:.2f}{p_value}"
