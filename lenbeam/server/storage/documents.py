"""Uploaded files, their translation in the background, and their removal.

The database has each one's state, so a result outlives a restart, and any server that shares the
data folder can hand it out. A file's own name is only ever data: on disk it is its random id.
"""

import asyncio
import os
import secrets
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.responses import FileResponse, StreamingResponse

from lenbeam import file_extensions
from lenbeam.server import metrics
from lenbeam.server.access import Usage, digest
from lenbeam.server.languages import DocumentLanguages
from lenbeam.server.limits import Limits
from lenbeam.server.refusal import (
    ASKS_FOR_ANOTHER_FILE,
    NO_SNIFFING,
    FileRefusal,
    Refusal,
    busy,
    refusal_of,
)
from lenbeam.server.storage.database import Database
from lenbeam.server.storage.folders import UPLOAD, DocumentFolders, new_id
from lenbeam.server.storage.names import extension_of, safe_name, translated_name
from lenbeam.server.storage.translation import FileOrder, translate_upload

AT_ONCE = 2  # One keeps every core busy. The second lets a short file pass a long one.
SWEEP_SECONDS = 5
POLL_SECONDS = 0.1
REPORT_SECONDS = 0.5
STOPPED = "The server stopped before the file was finished. Upload it again."
GONE = "There is no such document, or it has been removed."
UNFINISHED = "status IN ('queued', 'translating')"
CHARACTER_COUNT = "result.characters"  # A file in the document's folder.


class Document(NamedTuple):
    id: str
    owner: str
    key: str  # Its digest.
    name: str  # For the download.
    status: Literal["queued", "translating", "done", "error"]
    progress: float
    seconds_left: int | None
    error: str | None
    flags: bytes | None
    touched: float

    # Of an error, the database has only the message.
    def was_interrupted(self) -> bool:
        return self.error == STOPPED

    def needs_another_file(self) -> bool:
        return self.error is not None and self.error.endswith(ASKS_FOR_ANOTHER_FILE)


class DocumentJob(NamedTuple):
    id: str
    ended: Future[Refusal | None]  # With the cause, if it failed.


class Documents:
    def __init__(
        self, folders: DocumentFolders, database: Database, limits: Limits, usage: Usage
    ) -> None:
        self._folders = folders
        self._database = database
        self._limits = limits
        self._usage = usage
        self._workers = ThreadPoolExecutor(AT_ONCE, "lenbeam-document")
        self._jobs: set[DocumentJob] = set()  # Those of this server that have not ended.
        self._unsaved_errors: dict[str, str] = {}  # By the id. The disk had no room for them.
        self._stopping = threading.Event()
        self.extensions = sorted(file_extensions())
        metrics.documents.set_function(lambda: len(self._jobs))

    def check_room(self) -> None:
        if len(self._jobs) >= self._limits.max_documents:
            raise busy("files", 10)

    async def start(
        self, owner: str, key: str, file: UploadFile, languages: DocumentLanguages, **options: Any
    ) -> DocumentJob:
        """`key` is a secret of this document alone, or is empty."""
        name = safe_name(file.filename or "")
        if extension_of(name) not in self.extensions:
            advice = f"Save it as one of {', '.join(self.extensions)}"
            raise FileRefusal("The file's format is not supported", advice)
        self.check_room()
        job = DocumentJob(new_id(), Future())
        job.ended.set_running_or_notify_cancel()  # So that no waiter can cancel it.
        self._jobs.add(job)
        result_name = translated_name(name, languages.sources, languages.target)
        document = Document(
            job.id, owner, digest(key), result_name, "queued", 0, None, None, None, time.time()
        )
        order = FileOrder(name, languages.pair, options)
        await run_in_threadpool(self._accept, job, document, file, order)
        return job

    async def poll(self, id: str, key: str, owner: str, seconds: float) -> Document:
        """Returns it once it has ended, or after the `seconds`. Another server may have its job."""
        end = time.monotonic() + seconds
        while True:
            document = await run_in_threadpool(self.get, id, key, owner)
            if document.status in ("done", "error") or time.monotonic() > end:
                return document
            await asyncio.sleep(POLL_SECONDS)

    def get(self, id: str, key: str, owner: str | None) -> Document:
        """With no `owner`, it may be anyone's."""
        unsaved_error = self._unsaved_errors.get(id)
        with self._database.open() as db:
            row = db.execute("SELECT * FROM documents WHERE id=?", [id]).fetchone()
        if row:
            document = Document(*row)
            if unsaved_error:
                document = document._replace(status="error", error=unsaved_error)
            is_owner = owner in (None, document.owner)
            if is_owner and secrets.compare_digest(digest(key), document.key):
                return document
        raise Refusal(GONE, 404)

    def characters(self, document: Document) -> int | None:
        """Returns how many its texts had, once it is done."""
        with suppress(FileNotFoundError, ValueError):
            return int((self._folders.path(document.id) / CHARACTER_COUNT).read_text())
        return None

    def download(self, document: Document) -> StreamingResponse:
        """It goes as bytes of no type, so that no browser shows it as a page of this server's."""
        if document.error:
            raise Refusal(document.error)
        if document.status != "done":
            raise Refusal("The document is not translated yet.", 503, 1)
        path = self._path(document, "result")
        try:
            file = path.open("rb")  # Once open, it outlasts its removal.
        except FileNotFoundError:
            raise Refusal(GONE, 404) from None
        named = FileResponse(path, filename=document.name)  # It knows how to quote a name.
        headers = NO_SNIFFING | {
            "Content-Security-Policy": "sandbox",
            "Cache-Control": "no-store",
            "Content-Length": str(os.fstat(file.fileno()).st_size),
            "Content-Disposition": named.headers["Content-Disposition"],
        }
        return StreamingResponse(_blocks(file), 200, headers, "application/octet-stream")

    def remove(self, id: str) -> None:
        """A job that is under way stops when it next reports its progress."""
        self._folders.remove(id)
        with self._database.open(writing=True) as db:
            db.execute("DELETE FROM documents WHERE id=?", [id])

    def sweep(self) -> None:
        """Removes what has expired, and what a killed server has left. It logs any failure."""
        try:
            self._sweep()
        except Exception as error:
            refusal_of(error)

    async def sweep_for_ever(self) -> None:
        while True:
            await asyncio.sleep(min(SWEEP_SECONDS, self._limits.keep_files))
            await run_in_threadpool(self.sweep)

    async def wait_for_all(self, seconds: float) -> None:
        ends = [asyncio.wrap_future(job.ended) for job in list(self._jobs)]
        if ends:
            await asyncio.wait(ends, timeout=max(seconds, 0))

    def close(self) -> None:
        self._stopping.set()
        self._workers.shutdown()

    def _path(self, document: Document, stem: str) -> Path:
        return self._folders.path(document.id) / f"{stem}{extension_of(document.name)}"

    def _accept(
        self, job: DocumentJob, document: Document, file: UploadFile, order: FileOrder
    ) -> None:
        """Saves the upload and queues its job, or leaves nothing of it."""
        held = ExitStack()  # Until the job has ended.
        try:
            # Its translation will take about as much again.
            held.enter_context(self._folders.working_in(job.id, 2 * (file.size or 0)))
            with self._path(document, UPLOAD).open("wb") as upload:
                shutil.copyfileobj(file.file, upload)
            file.file.close()  # Which frees its temporary file.
            with self._database.open(writing=True) as db:
                places = ", ".join("?" for _ in document)
                db.execute(f"INSERT INTO documents VALUES ({places})", document)
            self._workers.submit(self._work, job, document, order, held)
        except BaseException:
            self._folders.remove(job.id)
            self._end(job, held, None)
            raise

    def _work(
        self, job: DocumentJob, document: Document, order: FileOrder, held: ExitStack
    ) -> None:
        refusal = None
        try:
            self._translate(document, order)
        except Exception as error:
            self._folders.remove(job.id)  # First, since the disk may be full.
            refusal = refusal_of(error)
            self._save_error(job.id, refusal.message)
        finally:
            self._end(job, held, refusal)

    def _save_error(self, id: str, message: str) -> None:
        """If that fails too, a sweep saves it later."""
        try:
            self._update(id, status="error", error=message)
        except sqlite3.Error:
            self._unsaved_errors[id] = message

    def _end(self, job: DocumentJob, held: ExitStack, refusal: Refusal | None) -> None:
        with held:
            self._jobs.discard(job)
        job.ended.set_result(refusal)

    def _translate(self, document: Document, order: FileOrder) -> None:
        upload = self._path(document, UPLOAD)
        report_progress = self._reporter(document.id)
        report_progress(0, 0)
        report = translate_upload(order, upload, self._path(document, "result"), report_progress)
        upload.unlink()
        upload.with_name(CHARACTER_COUNT).write_text(str(report.characters))
        self._usage.add(document.owner, report.characters, documents=1)
        for flag, count in report.items():
            metrics.flags.labels(flag).inc(count)
        flags = msgspec.json.encode(dict(report))
        self._update(document.id, status="done", progress=1, flags=flags)

    def _reporter(self, id: str) -> Callable[[int, int], None]:
        start = time.monotonic()
        next_report = start

        def report(done: int, total: int) -> None:
            nonlocal next_report
            if self._stopping.is_set():
                raise Refusal(STOPPED, 503)
            now = time.monotonic()
            if now < next_report:
                return
            next_report = now + REPORT_SECONDS
            self._folders.check_growth(id)
            left = round((now - start) * (total - done) / done) if done else None
            share = done / max(total, 1)
            if not self._update(id, status="translating", progress=share, seconds_left=left):
                raise Refusal(GONE, 404)

        return report

    def _update(self, id: str, **values: object) -> bool:
        """Returns whether it is still there."""
        values["touched"] = time.time()
        columns = ", ".join(f"{name}=:{name}" for name in values)
        with self._database.open(writing=True) as db:
            query = f"UPDATE documents SET {columns} WHERE id=:id"
            return db.execute(query, values | {"id": id}).rowcount > 0

    def _sweep(self) -> None:
        """It removes files before it writes, since they may be what fills the disk."""
        ids = self._folders.ids() | self._ids_where(UNFINISHED)
        idle = {id for id in ids if not self._folders.is_worked_in(id)}
        # A job writes its last state before it gives up its lock, so these are read afterwards.
        oldest = time.time() - self._limits.keep_files
        kept = self._ids_where("status='done' AND touched>=?", oldest)
        for id in idle - kept:
            self._folders.remove(id)
        self._folders.measure_all()

        errors = dict.fromkeys(idle - kept, STOPPED) | self._unsaved_errors
        with self._database.open(writing=True) as db:
            db.execute(f"DELETE FROM documents WHERE NOT {UNFINISHED} AND touched<?", [oldest])
            stop = f"UPDATE documents SET status='error', error=? WHERE id=? AND {UNFINISHED}"
            db.executemany(stop, [(message, id) for id, message in errors.items()])
        for id in errors:
            self._unsaved_errors.pop(id, None)

    def _ids_where(self, condition: str, *values: object) -> set[str]:
        with self._database.open() as db:
            rows = db.execute(f"SELECT id FROM documents WHERE {condition}", values)
            return {id for (id,) in rows}


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while block := file.read(FileResponse.chunk_size):
            yield block
