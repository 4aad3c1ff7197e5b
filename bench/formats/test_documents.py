"""HTML and Markdown on real files. `make documents ARGS=--documents=FOLDER` runs it.

The folder is searched for .md and .html files. By default it is Python's own, with its packages.
"""

import functools
import random
import re
import sys
from pathlib import Path

import pytest

from bench.support.metrics import percent
from lenbeam.pieces import Role
from lenbeam.text.sentences import sentence_ends
from tests.support.files import documents, pages

SUFFIXES = {"markdown": ".md", "html": ".html"}
MOST_FILES, MOST_BYTES = 200, 60_000
PROSE = re.compile(r"\b[a-z]{2,} [a-z]{2,} [a-z]{2,}\b")
SENTENCE_END = re.compile(r"(?<=\w)(?=[.!?]\s|\W*\Z)")


@pytest.fixture(scope="module", params=SUFFIXES)
def corpus(request, quick):
    """The format, and the contents of its files in a seeded order. Templates are left out."""
    kind, folder = request.param, request.config.getoption("--documents") or Path(sys.prefix)
    paths = [p for p in sorted(folder.rglob(f"*{SUFFIXES[kind]}")) if p.is_file()]
    paths = [path for path in paths if path.stat().st_size < MOST_BYTES]
    random.Random(0).shuffle(paths)
    texts = [
        path.read_bytes().decode(errors="replace") for path in paths[: 30 if quick else MOST_FILES]
    ]
    if not (texts := [text for text in texts if PROSE.search(text) and "{%" not in text]):
        pytest.skip(f"{folder} has no {kind} files: give --documents")
    return kind, texts


@pytest.fixture
def timed_characters(quick):
    """Of prose."""
    return 4_000 if quick else 12_000


def sentences(kind, text):
    """As plain lines: a word in place of code, and no other markup."""
    for unit in documents.run(kind, text, str).units:
        shown = {Role.WORD: "X1", Role.BREAK: "\0"}
        whole = "".join(p if isinstance(p, str) else shown.get(p.role, "") for p in unit.text)
        for run in (" ".join(each.split()) for each in whole.split("\0")):
            start = 0
            for end in sentence_ends(run, "en"):
                if any(map(str.isalpha, run[start:end].replace("X1", ""))):
                    yield run[start:end].strip()
                start = end


def sample(kind, texts, size):
    """Whole files with about so much prose."""
    chosen = []
    for text in texts:
        if 0 < (own := sum(map(len, sentences(kind, text)))) <= size:
            chosen.append(text)
            size -= own
    return chosen


def write(folder, texts, suffix):
    folder.mkdir()
    for number, text in enumerate(texts):
        (folder / f"{number}{suffix}").write_bytes(text.encode())
    return folder


def test_the_same_bytes_and_the_same_structure(corpus):
    kind, texts = corpus
    for text in texts:
        assert documents.run(kind, text, str).written == text
        written = documents.run(kind, text, lambda own: own.replace("e", "é")).written
        found, wanted = pages.parse(kind, written), pages.parse(kind, text)
        assert (found.elements, found.kept) == (wanted.elements, wanted.kept)
        assert found.live_links >= wanted.live_links
    print(f"{len(texts)} {kind} files, {sum(map(len, texts)):,} characters")


def test_the_prose_changes_in_little_more_time_than_lines(
    figures, corpus, timed_characters, judge_against_lines, tmp_path
):
    kind, texts = corpus[0], sample(*corpus, timed_characters)
    lines = ["\n".join(sentences(kind, text)) for text in texts]
    files, plain = (
        write(tmp_path / "a", texts, SUFFIXES[kind]),
        write(tmp_path / "b", lines, ".txt"),
    )
    judge_against_lines(files, plain)
    changed = []
    for path in files.iterdir():
        old, new = (
            pages.parse(kind, p.read_text()) for p in (path, tmp_path / "a.out" / path.name)
        )
        assert (new.elements, new.kept) == (old.elements, old.kept), path
        assert new.live_links >= old.live_links
        written = " ".join("".join(new.prose).split())
        changed += [
            " ".join(each.split()) not in written for each in old.prose if PROSE.search(each)
        ]
    print(f"{len(texts)} {kind} files: {sum(changed)} of {len(changed)} texts changed")
    figures.at_least("Texts that changed, %", percent(changed), 90)


def test_ten_times_the_file(corpus, judge_ten_times, tmp_path):
    kind = corpus[0]
    text = "\n\n".join(sample(*corpus, 1_500)) + "\n\n"
    large, small = (tmp_path / f"{copies}{SUFFIXES[kind]}" for copies in (10, 1))
    # A sentence that comes again is translated only once, so each copy's get a number.
    numbered = (functools.partial(SENTENCE_END.sub, f" {number}") for number in range(10, 20))
    copies = [documents.run(kind, text, change).written for change in numbered]
    large.write_text("".join(copies))
    small.write_text(copies[0])
    judge_ten_times(large, small)
