"""Options that several commands have."""

import inspect
import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from lenbeam import OptionError, Translator
from lenbeam._util.checks import check_path
from lenbeam.cli.process import libraries_silenced
from lenbeam.cli.sections import CommandWithSections
from lenbeam.jobs.pair import STANDARD_STREAM
from lenbeam.jobs.paths import check_apart
from lenbeam.length import Predicted
from lenbeam.options import ENSEMBLES, PRESETS, Options, Policy, checked_options

Command = TypeVar("Command", bound=Callable[..., Any])


class _File(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: object) -> Any:
        check_apart([path := check_path(param.opts[-1] if param else "a file", value)], [1])
        return path


FILE = _File()
PLACE: dict[str, Any] = {"metavar": "FILE", "default": STANDARD_STREAM, "type": os.path.expanduser}

# The sections of help for those of `translator_options` that few people need.
TRANSLATOR_SECTIONS = {
    "The model": "--prefix --prompt --predictor --weight --ensemble",
    "The machine": "--threads --precision --device --backend",
}


def open_translator(given: dict[str, Any]) -> Translator:
    """Takes its arguments out of a command's. What is left over are the options of a call."""
    check_names_model(given)
    arguments = take_translator_arguments(given)
    with libraries_silenced():
        return Translator(**arguments)


def check_names_model(given: dict[str, Any]) -> None:
    if given["model"] is None and not (given["source"] and given["target"]):
        raise OptionError("give --model, or both --from and --to for a model from the catalogue")


def take_translator_arguments(given: dict[str, Any]) -> dict[str, Any]:
    # A bad option is refused before any download.
    of_call = inspect.signature(Options).parameters
    checked_options(**{name: given[name] for name in of_call if name in given})
    names = inspect.signature(Translator).parameters
    return {name: given.pop(name) for name in names if name in given}


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


model_option = click.option(
    "--model", metavar="MODEL", required=True, help="A name on the Hugging Face hub, or a folder."
)
_prefix_option = click.option(
    "--prefix", help="A task prefix of your own, in place of --from and --to."
)
_prompt_option = click.option(
    "--prompt", help="For a decoder-only model: a prompt of your own, with {text}."
)
task_options = _together(
    click.option("--from", "source", metavar="CODE", help="The source language."),
    click.option("--to", "target", metavar="CODE", help="The target language, such as de."),
    _prefix_option,
    _prompt_option,
)
# In other commands, --source and --target name files.
_task_options_for_many = _together(
    click.option(
        "--from", "--source", "source", metavar="CODE", help="The source language, or auto."
    ),
    click.option(
        "--to",
        "--target",
        "targets",
        metavar="CODE",
        multiple=True,
        help="The target language, such as de. With several, as in de,fr, -o must have {to}.",
    ),
    _prefix_option,
    _prompt_option,
)
place_options = _together(
    click.argument("input_argument", metavar="[FILE]", required=False, type=os.path.expanduser),
    click.option(
        "-i",
        "--input",
        "input_path",
        help="A file or a folder. The -i may be left out.  [default: standard input]",
        **PLACE,
    ),
    click.option(
        "-o",
        "--output",
        "output_path",
        help="A file or a folder.  [default: standard output]",
        **PLACE,
    ),
)
glossary_option = click.option(
    "--glossary", type=FILE, metavar="FILE", help="Terms and their translations: TSV or CSV."
)
reading_speed_options = _together(
    click.option("--max-cps", type=float, help="For subtitles: the most characters a second."),
    click.option(
        "--retime", is_flag=True, help="Lengthen a cue that is over --max-cps into silence."
    ),
)
source_file_option = click.option(
    "--source",
    "source_file",
    type=FILE,
    metavar="FILE",
    required=True,
    help="Sentences, one a line.",
)
threads_option = click.option(
    "--threads", type=int, help="[default: the cores that this process may use]"
)
_model_options = _together(
    click.option(
        "--model",
        metavar="MODEL",
        multiple=True,
        callback=lambda context, option, models: models or None,
        help="A name on the Hugging Face hub, a model's folder, or a folder of models. Give it "
        "several times for an ensemble.  [default: the catalogue's, for --from and --to]",
    ),
    click.option(
        "--weight",
        "weights",
        type=float,
        multiple=True,
        callback=lambda context, option, weights: weights or None,
        help="A model's weight in an ensemble. Give it once for each --model.  [default: equal]",
    ),
    click.option(
        "--ensemble",
        type=click.Choice(ENSEMBLES),
        default="linear",
        show_default=True,
        help="How an ensemble combines its models' probabilities.",
    ),
)
_running_options = _together(
    click.option(
        "--predictor", type=FILE, metavar="FILE", help="A length predictor from fit-length."
    ),
    click.option(
        "--precision",
        metavar="NAME",
        help="int8 (the default) or float32. On a GPU, bfloat16 (the default), float16 or float32.",
    ),
    click.option(
        "--device", metavar="NAME", default="cpu", help="cpu (the default), cuda or cuda:N."
    ),
    threads_option,
    click.option(
        "--backend",
        metavar="NAME",
        default="auto",
        help="auto (the default), native, torch or reference.",
    ),
)
translator_options = _together(_model_options, task_options, _running_options)
options_for_many_targets = _together(_model_options, _task_options_for_many, _running_options)
search_options = _together(
    click.option(
        "--beam",
        type=int,
        help="How many hypotheses to keep, from 1 to 64.  [default: 4, or 1 for Firefox's models]",
    ),
    click.option(
        "--preset",
        type=click.Choice(PRESETS),
        help="fast prunes the search, for more speed and nearly the same quality.  "
        "[default: exact, or fast for Firefox's models]",
    ),
    click.option("--alpha", type=float, help="The predicted length's weight.  [default: as tuned]"),
)


def named_input(argument: str | None, option: str) -> str:
    """Returns the input that a command was given, with -i or without."""
    if argument is None:
        return option
    if option != STANDARD_STREAM:
        raise OptionError(f"give one input, and not both {argument} and -i {option}")
    return argument


def with_alpha(length: str, alpha: float | None) -> str | Policy:
    if alpha is None:
        return length
    if length not in ("auto", "predicted"):
        raise OptionError(f"--alpha belongs to the length policy 'predicted', not to {length!r}")
    return Predicted(alpha)


class CommandWithLists(CommandWithSections):
    """An option that may be repeated also takes several values at once, as a shell's * gives."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        lists = {name for option in self.params if option.multiple for name in option.opts}
        spelt_out: list[str] = []
        current = None
        for word in args:
            if word.startswith("-"):
                current = word if word in lists else None
            elif current and spelt_out[-1] != current:
                spelt_out.append(current)
            spelt_out.append(word)
        return super().parse_args(ctx, spelt_out)
