"""What a job depends on besides its inputs: the files that it must not harm, and its settings."""

from pathlib import Path

from lenbeam import __version__
from lenbeam._util import cache
from lenbeam.models.importers.argos.package import is_package, package_files
from lenbeam.options import Options, memory_paths
from lenbeam.translate.call import Call
from lenbeam.translate.plan import Route

_MODEL_FILES = "*.json", "*.model", "*.spm", "*.safetensors", "*.bin", "merges.txt"


def files_read(call: Call, options: Options) -> list[Path]:
    """Lists the files of the models, the predictor, the dictionary, the glossary and memories."""
    files = [path for pipeline in call.pipelines for path in pipeline.paths]
    for folder in {path.parent for path in files}:
        if is_package(folder.parent):
            files += package_files(folder.parent)
        elif (folder / "config.json").exists():
            for pattern in _MODEL_FILES:
                files += folder.glob(pattern)
    for word_list in options.replace_unknown, options.glossary:
        if isinstance(word_list, Path):
            files.append(word_list)
    return [*files, *memory_paths(options.memory)]


def stamp_of(route: Route, options: Options) -> str:
    """Returns a hash of all that a text's translation depends on, besides that text.

    An option that names a file counts by what the file holds.
    """
    settings = route.last
    values = vars(options) | {
        "source": None,  # The models' identities have the languages.
        "target": None,
        "length": settings.lengths,
        "replace_unknown": settings.dictionary,
        "glossary": settings.glossary.entries if settings.glossary else None,
    }
    models = [pipeline.identity for pipeline in route.pipelines]
    return cache.stamp([], __version__, models, values)
