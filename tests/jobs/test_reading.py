"""How often a job reads its files, and what it notices of them."""

import json
import os
from collections import Counter

import pytest

from lenbeam import LenbeamError, Translator, translate_file
from lenbeam.formats.messages.json.document import JsonStrings
from lenbeam.jobs import reading, snapshot
from lenbeam.jobs.snapshot import Snapshot
from tests.support.files.jobs import read_outputs

CATALOGUE = '{"a": "The house."}'


@pytest.fixture(scope="module")
def translator(tiny_t5):
    return Translator(tiny_t5, target="de")


@pytest.fixture
def job(translator, tmp_path, monkeypatch):
    """Translates three catalogues, which count as written long ago."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(snapshot, "COARSEST_TICK_NS", float("-inf"))
    (tmp_path / "en").mkdir()
    for name in "abc":
        (tmp_path / f"en/{name}.json").write_text(CATALOGUE)

    def translate(output="de", after_check=lambda: None):
        def progress(done, total):
            if done == 0:
                after_check()

        translate_file(translator, "en", output, beam=1, max_length=4, progress=progress)
        return read_outputs(tmp_path / output)

    return translate


def count_calls(monkeypatch, owner, method, name_of=lambda it: it.name):
    """By the name of the file."""
    calls, original = Counter(), getattr(owner, method)

    def counted(self):
        calls[name_of(self)] += 1
        return original(self)

    monkeypatch.setattr(owner, method, counted)
    return calls


def test_a_file_is_hashed_once_and_parsed_once(job, monkeypatch):
    hashes = count_calls(monkeypatch, Snapshot, "_read_digest", lambda it: it._open.__self__.name)
    parses = count_calls(monkeypatch, JsonStrings, "units")
    job()
    assert hashes == parses == {"en/a.json": 1, "en/b.json": 1, "en/c.json": 1}


def test_files_beyond_the_bound_on_memory_are_checked_and_read_again(job, monkeypatch, tmp_path):
    wanted = job("whole")
    monkeypatch.setattr(reading, "MOST_HELD_BYTES", 2 * len(CATALOGUE))
    parses = count_calls(monkeypatch, JsonStrings, "units")
    assert job() == wanted
    assert parses == {"en/a.json": 1, "en/b.json": 1, "en/c.json": 2}
    (tmp_path / "en/c.json").write_text(CATALOGUE[:-1])
    with pytest.raises(LenbeamError, match=r"c\.json, line 1: is not JSON"):
        job("refused", after_check=pytest.fail)


def test_a_change_that_keeps_the_size_and_the_time_is_noticed(job, tmp_path):
    path = tmp_path / "en/c.json"
    before = path.stat()

    def change():
        while path.stat().st_ctime_ns == before.st_ctime_ns:  # Until the clock has ticked.
            path.write_text(CATALOGUE.upper())
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    with pytest.raises(LenbeamError, match=r"c\.json changed while"):
        job(after_check=change)
    assert read_outputs(tmp_path / "de").keys() == {"a.json", "b.json", ".lenbeam-resume"}


def test_an_input_that_is_only_touched_has_not_changed(job):
    assert len(job(after_check=lambda: os.utime("en/c.json", (0, 0)))) == 3


def test_a_correction_that_is_saved_before_the_files_turn_is_kept(job, tmp_path):
    job()
    (tmp_path / "en/c.json").write_text('{"a": "The house.", "b": 1}')
    written = job(after_check=lambda: (tmp_path / "de/c.json").write_text('{"a": "Mein Haus."}'))
    assert json.loads(written["c.json"]) == {"a": "Mein Haus.", "b": 1}


@pytest.mark.parametrize("name", ["a.txt", "a.json"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_an_input_in_another_encoding_is_told_of_the_option(translator, tmp_path, name, encoding):
    (tmp_path / name).write_text('["A café"]', encoding)
    with pytest.raises(LenbeamError, match=r"line 1: .*is not UTF-8.*; --encoding names"):
        translate_file(translator, tmp_path / name, tmp_path / "out")


def test_a_glossary_is_not_told_of_an_option_that_does_not_apply_to_it(translator, tmp_path):
    (tmp_path / "a.txt").write_text("The house.")
    (tmp_path / "terms.tsv").write_text("house\tCafé\n", "cp1252")
    with pytest.raises(LenbeamError, match=r"terms\.tsv, line 1: is not UTF-8") as refusal:
        translate_file(
            translator, tmp_path / "a.txt", tmp_path / "out", glossary=tmp_path / "terms.tsv"
        )
    assert "--encoding" not in str(refusal.value)


def test_an_earlier_output_is_not_told_of_an_option_that_does_not_apply_to_it(job, tmp_path):
    (tmp_path / "de").mkdir()
    (tmp_path / "de/a.json").write_text('{"a": "Ein Café"}', "cp1252")
    with pytest.raises(LenbeamError, match=r"de/a\.json is left .*line 1: is not UTF-8") as caught:
        job()
    assert "--encoding" not in str(caught.value)


def test_utf_16_that_is_cut_off_is_named_by_line(translator, tmp_path):
    (tmp_path / "a.csv").write_bytes("one\ntwo".encode("utf-16")[:-1] + b"\0\0")
    with pytest.raises(LenbeamError, match=r"a\.csv, line 2: is not utf-16"):
        translate_file(translator, tmp_path / "a.csv", tmp_path / "out", encoding="utf-16")
