"""lenbeam serve"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import click
from platformdirs import user_data_path

from lenbeam import Transcriber, Translator
from lenbeam._util import cache, system
from lenbeam._util.checks import require_extra
from lenbeam._util.progress import say
from lenbeam.cli import shared
from lenbeam.cli.process import libraries_silenced
from lenbeam.cli.sections import CommandWithSections, OptionWithoutRange
from lenbeam.server.limits import Limits

NEEDS = """
    starlette uvicorn httptools python_multipart prometheus_client swagger_ui py3langid
    language_data filelock
"""
OPEN_FILES = 8192  # Each connection is one.
LIMIT_FLAGS = {each: f"--{each.name.replace('_', '-')}" for each in fields(Limits)}
SECTIONS = {
    "Common options": "--model --speech-model --host --port --data",
    "Access": "--api-key-file --allow-no-keys --allow-host --cors --access-log",
    "Limits": " ".join([*LIMIT_FLAGS.values(), "--max-models"]),
    "The machine": "--threads --precision --device",
}
EXAMPLES = """\b
Examples:
  lenbeam serve --model google-t5/t5-small
  lenbeam serve --host 0.0.0.0 --api-key-file keys.txt --allow-host translate.example.org
"""


def _limit_options(command: shared.Command) -> shared.Command:
    for each, flag in reversed(LIMIT_FLAGS.items()):
        command = click.option(
            flag,
            cls=OptionWithoutRange,
            type=click.IntRange(each.metadata["lowest"], 10**12),
            metavar="N",
            default=each.default,
            show_default=True,
            help=each.metadata["meaning"],
        )(command)
    return command


@contextmanager
def _data_folder(given: Path | None) -> Iterator[tuple[Path, bool]]:
    """Gives the folder, and whether it lasts.

    A read-only home does not stop the server. A folder that was asked for is never replaced.
    """
    folder = given.expanduser() if given else user_data_path("lenbeam") / "server"
    if given or cache.is_writable(folder):
        yield folder, True
        return
    import tempfile

    say(
        f"lenbeam: cannot write {folder}, so glossaries are refused, and files are kept only for "
        "this run; --data names another folder"
    )
    with tempfile.TemporaryDirectory("-lenbeam", ignore_cleanup_errors=True) as made:
        yield Path(made), False


@click.command(
    cls=CommandWithSections,
    sections=SECTIONS,
    epilog=EXAMPLES,
    short_help="Serve a web page, and DeepL's and LibreTranslate's protocols.",
)
@click.option(
    "--model",
    "models",
    metavar="MODEL",
    multiple=True,
    help="A name on the Hugging Face hub, a model's folder, or a folder of models. Of several, the "
    "first that has a language pair serves it.  [default: the catalogue]",
)
@click.option(
    "--speech-model",
    metavar="MODEL",
    help="Whisper, for OpenAI's audio routes. With no --model, the server then has only those.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen at.")
@click.option(
    "--port",
    cls=OptionWithoutRange,
    type=click.IntRange(0, 65535),
    metavar="N",
    default=5000,
    show_default=True,
    help="The port to listen at.",
)
@click.option(
    "--api-key-file", type=shared.FILE, metavar="FILE", help="Accept only its keys, one a line."
)
@click.option("--allow-no-keys", is_flag=True, help="Listen beyond this machine with no keys.")
@click.option(
    "--allow-host",
    "allowed_hosts",
    metavar="NAME",
    multiple=True,
    help="A further name by which clients reach it, as through a proxy or a container, or *.",
)
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="For glossaries and files.  [default: in the platform's data folder]",
)
@click.option(
    "--cors", metavar="ORIGIN", multiple=True, help="A site whose pages may call it, or *."
)
@click.option("--access-log", is_flag=True, help="Log each request's route, status and time.")
@_limit_options
@click.option(
    "--max-models", metavar="N", default=8, show_default=True, help="Models that stay loaded."
)
@click.option("--precision", metavar="NAME", help="As for translate.")
@click.option("--device", metavar="NAME", default="cpu", help="As for translate.")
@shared.threads_option
def serve(
    *,
    models: tuple[str, ...],
    speech_model: str | None,
    host: str,
    port: int,
    api_key_file: Path | None,
    allow_no_keys: bool,
    allowed_hosts: tuple[str, ...],
    data: Path | None,
    cors: tuple[str, ...],
    access_log: bool,
    **options: Any,
) -> None:
    """Serve a web page, and the HTTP protocols of DeepL, LibreTranslate and OpenAI's audio."""
    require_extra("the server", *NEEDS.split(), extra="server")
    if speech_model is not None:
        require_extra("--speech-model", "av", extra="speech")
    from lenbeam.server.access import Keys
    from lenbeam.server.app import Server, start_logging
    from lenbeam.server.http.listener import listen
    from lenbeam.server.http.sites import Sites
    from lenbeam.server.service import Service

    start_logging(logs_requests=access_log)
    limits = Limits(**{each.name: options.pop(each.name) for each in fields(Limits)})
    keys = Keys(api_key_file)
    sites = Sites(host, allowed_hosts, cors)
    with (
        listen(host, port, has_keys=keys.required, allows_no_keys=allow_no_keys) as listener,
        _data_folder(data) as (folder, is_lasting),
    ):
        with libraries_silenced():
            translators = {name: Translator(name, **options) for name in models}
            transcriber = None
            if speech_model is not None:
                placement = {name: options[name] for name in ("device", "precision", "threads")}
                transcriber = Transcriber(speech_model, **placement)
            elif not translators:
                translators = {"the catalogue": Translator(**options)}
        service = Service(
            translators,
            keys,
            limits,
            max_models=options["max_models"],
            data=folder,
            is_lasting=is_lasting,
            transcriber=transcriber,
        )
        server = Server(service, sites, system.allow_open_files(OPEN_FILES))
        server.run_on(listener, system.STOPPING)
