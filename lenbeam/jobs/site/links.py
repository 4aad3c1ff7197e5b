"""Finds the headings of each page that other pages link to, so that they can keep their anchors.

Each generator has its own way from a link to a file. So a link is taken to mean every page that has
its last name, or else every page. An anchor too many does no harm.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from lenbeam._util.files import open_input, read_bytes
from lenbeam.formats import EXTENSIONS
from lenbeam.formats.markup.markdown_anchors import PageLink, links_in
from lenbeam.jobs.job import FileJob
from lenbeam.jobs.pair import FilePair

_HAVE_HEADINGS = "markdown", "mdx"
_HAVE_LINKS = *_HAVE_HEADINGS, "html"
_INDEX = "index"
_INDEX_NAMES = "", "readme", "_index"
_ORDERING = re.compile(r"\A[\d-]+[-_ ](?=.)")  # As in 01-intro.md, which Docusaurus calls intro.
_OTHER_SITE = re.compile(r"[a-zA-Z]+:|//")


def linked_anchors(job: FileJob) -> dict[FilePair, frozenset[str]]:
    names = {
        pair: _names_of_page(Path(pair.input_name))
        for pair, format_name in job.formats.items()
        if format_name in _HAVE_HEADINGS
    }
    if not names or not job.is_folder:
        return {}
    all_names = {name for pair in job.all_pairs for name in _names_of_page(Path(pair.input_name))}
    anchors: dict[str | None, set[str]] = defaultdict(set)
    for path, anchor in _links(job):
        name = _last_name(PurePosixPath(path).name)
        anchors[name if name in all_names else None].add(anchor)
    return {
        pair: frozenset(anchors[None].union(*(anchors[name] for name in own_names)))
        for pair, own_names in names.items()
    }


def _links(job: FileJob) -> Iterator[PageLink]:
    """A page that is only copied has links too."""
    for pair in job.all_pairs:
        extension = Path(pair.input_name).suffix.lower()
        if job.formats.get(pair, EXTENSIONS.get(extension)) not in _HAVE_LINKS:
            continue
        with open_input(pair.input_name, pair.name) as file:
            text = read_bytes(file, pair.name).decode(job.encoding, "replace")
        yield from (
            each for each in links_in(text) if each.path and not _OTHER_SITE.match(each.path)
        )


def _names_of_page(path: Path) -> list[str]:
    name = _last_name(path.name)
    return [name, _last_name(path.absolute().parent.name)] if name == _INDEX else [name]


def _last_name(file_name: str) -> str:
    stem = _ORDERING.sub("", file_name.lower().partition(".")[0])
    return _INDEX if stem in _INDEX_NAMES else stem
