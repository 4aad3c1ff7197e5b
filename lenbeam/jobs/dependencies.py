"""What a job depends on besides its inputs: the files that it must not harm, and its settings."""

from collections.abc import Sequence
from pathlib import Path

from lenbeam import __version__
from lenbeam._util import cache
from lenbeam.jobs.job import FileJob
from lenbeam.models.importers.argos.package import is_package, package_files
from lenbeam.translate.call import Call

_MODEL_FILES = "*.json", "*.model", "*.spm", "*.safetensors", "*.bin", "merges.txt"


def files_read(call: Call) -> list[Path]:
    """Lists the files of the models, the predictor, the dictionary and the glossary."""
    files = [path for pipeline in call.pipelines for path in pipeline.paths]
    for folder in {path.parent for path in files}:
        if is_package(folder.parent):
            files += package_files(folder.parent)
        elif (folder / "config.json").exists():
            for pattern in _MODEL_FILES:
                files += folder.glob(pattern)
    options = call.plan.options
    for word_list in options.replace_unknown, options.glossary:
        if isinstance(word_list, Path):
            files.append(word_list)
    return files


def resume_facts(job: FileJob, call: Call, digests: Sequence[str]) -> dict[str, str]:
    """Returns all that a resumed job must share with the stopped one, by the names in errors."""
    outputs = [(Path(pair.output_name).name, name) for pair, name in job.formats.items()]
    models = " ".join(pipeline.identity for pipeline in call.pipelines)
    facts = {
        "input": cache.stamp([], outputs, digests),
        "version of lenbeam": __version__,
        "model, task, precision or instruction set": models,
        "encoding": job.encoding,
        "output format": str(job.describes),
    }
    for name, value in _resolved_options(job, call).items():
        facts[f"option {name}"] = cache.stamp([], value)
    return facts


def _resolved_options(job: FileJob, call: Call) -> dict[str, object]:
    """An option that names a file counts by what the file holds."""
    options = vars(call.plan.options) | vars(job.format_options)
    del options["source"], options["target"]  # The models' identities have them.
    all_settings = [route.last for route in call.routes]
    options["length"] = [settings.lengths for settings in all_settings]
    options["replace_unknown"] = [settings.dictionary for settings in all_settings]
    glossaries = [settings.glossary for settings in all_settings]
    options["glossary"] = [glossary.entries if glossary else None for glossary in glossaries]
    return options
