"""Files that another run holds or removes, or that a signal interrupts, at the worst moment."""

import itertools
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from lenbeam import LenbeamError
from lenbeam._util import outputs, system
from lenbeam._util.outputs import (
    FOLDER_JOURNAL,
    claim,
    hidden_file,
    is_stream,
    replacing,
    write_file,
)
from lenbeam.jobs.locks import lock_file
from lenbeam.models.importers.argos import archive
from lenbeam.text.glossary_file import open_glossary
from tests.support.networks import argos


@pytest.fixture
def vanish(monkeypatch):
    """Removes a file just after it has been looked at, or after a later look."""

    def arrange(path, looks=1):
        left, stat = [looks], os.stat

        def look(given, **options):
            found = stat(given, **options)
            if str(given) == str(path):
                left[0] -= 1
                if not left[0]:
                    path.unlink()
            return found

        monkeypatch.setattr(os, "stat", look)

    return arrange


@pytest.mark.slow
def test_many_that_wait_for_one_file_each_get_it_alone(tmp_path):
    (count := tmp_path / "count").write_text("0")

    def add(_):
        with claim(count, "lock", wait=True):
            count.write_text(str(int(count.read_text()) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(2000)))
    assert (count.read_text(), list(tmp_path.iterdir())) == ("2000", [count])


def test_jobs_beside_the_record_of_a_stopped_job_do_not_refuse_each_other(tmp_path):
    (record := hidden_file(tmp_path, FOLDER_JOURNAL)).write_text("What it had done.")

    def start(number):
        with lock_file(tmp_path / str(number)):
            pass

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(start, range(500)))
    assert list(tmp_path.iterdir()) == [record]


@pytest.mark.parametrize(
    "block",
    [lambda path: claim(path, "lock"), replacing, lambda path: replacing(path, alone=True)],
    ids=["claim", "replacing", "replacing alone"],
)
def test_a_stop_as_any_call_returns_leaves_no_hidden_file(tmp_path, block):
    """That is where Python runs the handler of a signal that came during the call."""

    def stop(frame, event, _):
        is_ours = frame.f_code.co_filename in (outputs.__file__, system.__file__)
        if event == "c_return" and is_ours and next(left) == 0:
            raise KeyboardInterrupt

    for moment in itertools.count():
        left = itertools.count(moment, -1)
        sys.setprofile(stop)
        try:
            with block(tmp_path / "out"):
                pass
            break
        except KeyboardInterrupt:
            assert list(tmp_path.glob(".*")) == []
        finally:
            sys.setprofile(None)
    assert moment > 3


def test_a_lock_that_vanishes_is_no_error(tmp_path, vanish):
    vanish(hidden_file(tmp_path / "a", "lock"))
    with claim(tmp_path / "a", "lock"):
        pass
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_vanishes_is_no_stream(tmp_path, vanish):
    (path := tmp_path / "a").touch()
    vanish(path)
    assert not is_stream(path)


@pytest.mark.parametrize("looks", [1, 2, 3])
def test_a_file_that_vanishes_as_it_is_replaced_is_written(tmp_path, vanish, looks):
    (path := tmp_path / "a").write_bytes(b"old")
    vanish(path, looks)
    write_file(path, b"new")
    assert path.read_bytes() == b"new"


def test_a_glossary_that_vanishes_is_named(tmp_path, vanish):
    (path := tmp_path / "terms.tsv").write_text("house\tHaus\n")
    vanish(path)
    with pytest.raises(LenbeamError, match=r"cannot read .*terms\.tsv"):
        open_glossary(path, ("en", "de"))


def test_a_package_is_unpacked_again_if_the_cache_is_cleared_meanwhile(tmp_path, vanish):
    argos.save_package(tmp_path / "package")
    zipped, names = argos.pack(tmp_path / "package"), [archive.METADATA]
    vanish(unpacked := archive.unpack(zipped, names) / archive.METADATA)
    for _ in range(2):
        archive.unpack(zipped, names)
    assert unpacked.read_bytes() == (tmp_path / "package" / archive.METADATA).read_bytes()
