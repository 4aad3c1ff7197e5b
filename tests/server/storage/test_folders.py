"""The space that documents take, and a disk that is full."""

import asyncio
import errno
import io
import os
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from starlette.datastructures import UploadFile

from lenbeam.server.languages import DocumentLanguages
from lenbeam.server.limits import Limits
from lenbeam.server.refusal import Refusal
from lenbeam.server.storage.database import Database
from lenbeam.server.storage.documents import Documents
from lenbeam.server.storage.folders import DocumentFolders, new_id
from tests.support.serving import GERMAN, Server, until

TERMS = {"name": "A", "source_lang": "de", "target_lang": "en", "entries": "Haus\thome"}


def store(folders, size):
    with folders.working_in(id := new_id(), size):
        (folders.path(id) / "result.txt").write_bytes(bytes(size))
    return id


def status_of_storing(folders, size):
    with pytest.raises(Refusal) as refused:
        store(folders, size)
    return refused.value.status


def test_all_documents_together_have_a_bound(tmp_path):
    folders, other_servers = DocumentFolders(tmp_path, 100_000), DocumentFolders(tmp_path, 100_000)
    assert status_of_storing(folders, 100_001) == 413
    with folders.working_in(new_id(), 60_000):
        assert status_of_storing(folders, 60_000) == 429
    first = store(folders, 60_000)
    other_servers.measure_all()
    assert status_of_storing(folders, 60_000) == status_of_storing(other_servers, 60_000) == 429
    folders.remove(first)
    other_servers.measure_all()
    store(other_servers, 60_000)


def test_a_job_that_outgrows_the_bound_is_stopped(tmp_path):
    folders = DocumentFolders(tmp_path, 100_000)
    with folders.working_in(id := new_id(), 10):
        (folders.path(id) / "a").write_bytes(bytes(90_000))
        folders.check_growth(id)
        (folders.path(id) / "b").write_bytes(bytes(90_000))
        with pytest.raises(Refusal, match="no more room"):
            folders.check_growth(id)


def test_another_server_sees_whether_a_job_is_alive(tmp_path):
    folders, other_servers = DocumentFolders(tmp_path, 100_000), DocumentFolders(tmp_path, 100_000)
    with folders.working_in(id := new_id(), 10):
        assert other_servers.is_worked_in(id) and folders.is_worked_in(id)
    (tmp_path / f"{id}.lock").touch()  # As a killed server leaves it.
    assert not other_servers.is_worked_in(id)
    assert [each.name for each in tmp_path.iterdir()] == [id]


def test_a_job_under_which_the_disk_fills_frees_its_space_and_gives_the_cause(
    tmp_path, monkeypatch
):
    def only_read(writing=False):
        if writing:
            raise sqlite3.OperationalError("database or disk is full")
        return Database.open(database)

    def fill_the_disk(order, upload, result, progress):
        left_open.append(upload.open("rb"))  # As the library's reader is, until it is collected.
        database.open = only_read
        raise OSError(errno.ENOSPC, "No space left on device")

    def new_documents():
        return Documents(DocumentFolders(tmp_path / "documents", 10**6), database, Limits(), None)

    monkeypatch.setattr("lenbeam.server.storage.documents.translate_upload", fill_the_disk)
    database, left_open = Database(tmp_path), []
    documents = new_documents()
    file = UploadFile(io.BytesIO(GERMAN.encode()), filename="a.txt")
    starting = documents.start("", "", file, DocumentLanguages(None, ["de"], "en"))
    with ThreadPoolExecutor(1) as pool:  # Playwright may have a loop in this thread.
        job = pool.submit(asyncio.run, starting).result()
    assert job.ended.result(60).status == 507
    with left_open[0] as upload:
        assert os.fstat(upload.fileno()).st_size == 0
    assert "disk has no room" in documents.get(job.id, "", "").error

    del database.open
    documents.sweep()
    assert "disk has no room" in new_documents().get(job.id, "", "").error


@pytest.mark.slow
def test_a_full_disk_heals(tmp_path, students, need):
    """The disk has 3 MB, and only the server sees it. No one file may pass 400 kB."""
    need("unshare")
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this system allows no mount namespace")
    (data := tmp_path / "data").mkdir()
    mount = 'mount -t tmpfs -o size=3m none "$0" && exec prlimit --fsize=400000 "$@"'
    under = ["unshare", "-rm", "sh", "-c", mount, data]
    with Server(tmp_path, "--model", students, "--keep-files=1", under=under) as server:
        disk = Path(f"/proc/{server.process.pid}/root{data}")

        def upload(content):
            return server.upload("a.txt", content, source_lang="DE", target_lang="EN")

        def check_healed():
            until(lambda: not list(disk.glob("documents/*")))
            assert server("POST", "/v2/glossaries", json=TERMS).ok
            assert upload(GERMAN).ok

        # The first needs more than is free, and the second fails half-way.
        for size, cause in (1_000_000, "are free"), (500_000, "File too large"):
            (disk / "other").write_bytes(bytes(size))
            assert upload("a" * size).status_code == 507 and cause in server.log()
            check_healed()

        # The upload fits, and the record of its translation does not.
        fields, files = {"source": "de", "target": "en"}, {"file": ("a.txt", "1\n" * 40_000)}
        refused = server("POST", "/translate_file", data=fields, files=files)
        assert refused.status_code == 507 and str(data) not in refused.text
        check_healed()

        # Something else has filled it, and then it is a killed server's upload that does.
        until(lambda: not list(disk.glob("documents/*")))
        (folder := disk / "killed").mkdir()
        with suppress(OSError):
            (folder / "upload.txt").write_bytes(bytes(4_000_000))
        assert server("POST", "/v2/glossaries", json=TERMS).status_code == 507
        assert "database or disk is full" in server.log()
        folder.rename(disk / "documents" / new_id())
        check_healed()
