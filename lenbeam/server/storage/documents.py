"""Uploaded files, their translation in the background, and their removal.

The store has each one's state, so a result outlives a restart, and any server that shares the data
folder can hand it out. A file's own name is only ever data: on disk it is its random id.
"""

import asyncio
import codecs
import os
import re
import secrets
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, Literal, NamedTuple

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.responses import FileResponse, StreamingResponse

from lenbeam import file_extensions, translate_file
from lenbeam.server import metrics
from lenbeam.server.access import digest
from lenbeam.server.languages import ServedLanguages, ServedPair
from lenbeam.server.limits import Limits
from lenbeam.server.refusal import Refusal, busy, refusal_of
from lenbeam.server.storage.database import Store

AT_ONCE = 2  # One keeps every core busy. The second lets a short file pass a long one.
SWEEP = 5  # Seconds between sweeps, which also show other servers that a job is alive.
POLL = 0.1  # Seconds.
SILENT = 60  # Seconds after which an unfinished job counts as that of a killed server.
UTF_16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
STOPPED = "The server stopped before the file was finished. Upload it again."
GONE = "There is no such document, or it has been removed."
# The library's advice on the command's flags, which a client cannot follow.
FLAG_HINT = re.compile(r"(; |\. With )--[a-z].*")
UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f"<>:|?*\u202a-\u202e\u2066-\u2069]')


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


class Documents:
    def __init__(
        self, folder: Path, store: Store, languages: ServedLanguages, limits: Limits
    ) -> None:
        folder.mkdir(0o700, exist_ok=True)
        self._folder, self._store = folder.absolute(), store
        self._languages, self._limits = languages, limits
        self._workers = ThreadPoolExecutor(AT_ONCE, "lenbeam-document")
        self._jobs: dict[str, Future[None]] = {}  # Those of this server that have not ended.
        self._stopping = threading.Event()
        self.extensions = sorted(file_extensions())
        metrics.documents.set_function(lambda: len(self._jobs))

    def check_room(self) -> None:
        if len(self._jobs) >= self._limits.max_documents:
            raise busy("files", 10)

    async def start(
        self,
        owner: str,
        key: str,
        file: UploadFile,
        source: str | None,
        target: str,
        **options: Any,
    ) -> str:
        """Gives the document's id. `key` is a secret of this document alone, or is empty."""
        name = UNSAFE.sub("_", re.split(r"[/\\]", file.filename or "")[-1])[-150:]
        stem, suffix = PurePosixPath(name).stem, PurePosixPath(name).suffix.lower()
        if suffix not in self.extensions:
            known = ", ".join(self.extensions)
            raise Refusal(f"The file's format is not supported. This server takes {known}.")
        pair = self._pair(source, target)
        self.check_room()
        id = secrets.token_hex(16).upper()
        self._jobs[id] = job = Future[None]()
        job.set_running_or_notify_cancel()
        shown = f"{stem.lstrip('.')}_{self._languages.resolve(source, target)[1]}{suffix}"
        try:
            row = id, owner, digest(key), shown, time.time()
            path = await run_in_threadpool(self._save, row, file.file, suffix)
        except BaseException:
            del self._jobs[id]
            raise
        self._workers.submit(self._work, id, path, name, pair, options)
        return id

    async def wait(self, id: str) -> None:
        """For the end of a job that this server has started."""
        if job := self._jobs.get(id):
            await asyncio.wait([asyncio.wrap_future(job)])

    async def poll(self, id: str, key: str, owner: str, seconds: float) -> Document:
        """Gives it once it has ended, or after the `seconds`. Another server may have its job."""
        end = time.monotonic() + seconds
        while True:
            found = await run_in_threadpool(self.get, id, key, owner)
            if found.status in ("done", "error") or time.monotonic() > end:
                return found
            await asyncio.sleep(POLL)

    def get(self, id: str, key: str, owner: str | None) -> Document:
        """With no `owner`, it may be anyone's."""
        with self._store.open() as db:
            row = db.execute("SELECT * FROM documents WHERE id=?", [id]).fetchone()
        found = Document(*row) if row else None
        if (
            found
            and owner in (None, found.owner)
            and secrets.compare_digest(digest(key), found.key)
        ):
            return found
        raise Refusal(GONE, 404)

    def download(self, document: Document) -> StreamingResponse:
        """As bytes of no type, so that no browser shows a page of it as this server's own."""
        if document.error:
            raise Refusal(document.error)
        if document.status != "done":
            raise Refusal("The document is not translated yet.", 503, 1)
        path = self._folder / document.id / f"result{PurePosixPath(document.name).suffix}"
        try:
            file = path.open("rb")  # Once open, it outlasts its removal.
        except FileNotFoundError:
            raise Refusal(GONE, 404) from None
        headers = {"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}
        headers["Cache-Control"] = "no-store"
        headers["Content-Length"] = str(os.fstat(file.fileno()).st_size)
        named = FileResponse(path, filename=document.name)  # It knows how to quote a name.
        headers["Content-Disposition"] = named.headers["Content-Disposition"]
        return StreamingResponse(_blocks(file), 200, headers, "application/octet-stream")

    def remove(self, id: str) -> None:
        """A job that is under way stops when it next reports its progress."""
        with self._store.open(writing=True) as db:
            db.execute("DELETE FROM documents WHERE id=?", [id])
        shutil.rmtree(self._folder / id, ignore_errors=True)

    async def sweep_for_ever(self) -> None:
        while True:
            try:
                await run_in_threadpool(self._sweep, list(self._jobs))
            except Exception as error:
                refusal_of(error)  # It logs it.
            await asyncio.sleep(min(SWEEP, self._limits.keep_files))

    async def wait_for_all(self, seconds: float) -> None:
        if jobs := [asyncio.wrap_future(job) for job in list(self._jobs.values())]:
            await asyncio.wait(jobs, timeout=max(seconds, 0))

    def close(self) -> None:
        self._stopping.set()
        self._workers.shutdown()

    def _pair(self, source: str | None, target: str) -> ServedPair:
        """A file is detected by a model, so among the languages of the one that reads the most."""
        source, target = self._languages.resolve(source, target)
        if source == target:
            raise Refusal("The source and the target language are the same.")
        pairs = self._languages.pairs[target]
        if source is not None:
            return pairs[source]
        ((widest, count),) = Counter(each.translator for each in pairs.values()).most_common(1)
        pair = next(each for each in pairs.values() if each.translator is widest)
        return pair if count == 1 else pair._replace(source="auto")

    def _save(self, row: tuple[Any, ...], content: BinaryIO, suffix: str) -> Path:
        with self._store.open(writing=True) as db:
            columns = "id, owner, key, name, touched, status, progress"
            db.execute(f"INSERT INTO documents ({columns}) VALUES (?,?,?,?,?, 'queued', 0)", row)
        path: Path = self._folder / row[0] / f"upload{suffix}"
        path.parent.mkdir(parents=True)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        return path

    def _work(
        self, id: str, path: Path, name: str, pair: ServedPair, options: dict[str, Any]
    ) -> None:
        result = path.with_stem("result")
        options |= {"source": pair.source, "target": pair.target}
        try:
            (report := self._reporter(id))(0, 0)
            with path.open("rb") as file:  # A client cannot name an encoding, so its mark must.
                options["encoding"] = "UTF-16" if file.read(2) in UTF_16_MARKS else "UTF-8"
            flags = translate_file(pair.translator, path, result, progress=report, **options)
            path.unlink(missing_ok=True)
            for flag, count in flags.items():
                metrics.flags.labels(flag).inc(count)
            self._update(id, status="done", progress=1, flags=msgspec.json.encode(flags))
        except Exception as error:
            shutil.rmtree(path.parent, ignore_errors=True)
            cause = FLAG_HINT.sub("", refusal_of(error).message)
            cause = cause.replace(str(path), name).replace(str(result), name)
            self._update(id, status="error", error=cause)
        finally:
            self._jobs.pop(id).set_result(None)

    def _reporter(self, id: str) -> Callable[[int, int], None]:
        start, last = time.monotonic(), -1.0

        def report(done: int, total: int) -> None:
            nonlocal last
            if self._stopping.is_set():
                raise Refusal(STOPPED)
            if (spent := time.monotonic() - start) > last + 0.5:
                last, left = spent, round(spent * (total - done) / done) if done else None
                share = done / max(total, 1)
                if not self._update(id, status="translating", progress=share, seconds_left=left):
                    raise Refusal("The document was removed.")

        return report

    def _update(self, id: str, **values: object) -> bool:
        """Whether it is still there."""
        values["touched"] = time.time()
        columns = ", ".join(f"{name}=:{name}" for name in values)
        with self._store.open(writing=True) as db:
            query = f"UPDATE documents SET {columns} WHERE id=:id"
            return db.execute(query, values | {"id": id}).rowcount > 0

    def _sweep(self, alive: list[str]) -> None:
        now, unfinished = time.time(), "status IN ('queued', 'translating')"
        with self._store.open(writing=True) as db:
            db.executemany("UPDATE documents SET touched=? WHERE id=?", [(now, e) for e in alive])
            lost = f"UPDATE documents SET status='error', error=? WHERE {unfinished} AND touched<?"
            db.execute(lost, [STOPPED, now - SILENT])
            expired = f"DELETE FROM documents WHERE NOT {unfinished} AND touched<?"
            db.execute(expired, [now - self._limits.keep_files])
            kept = {id for (id,) in db.execute("SELECT id FROM documents WHERE status!='error'")}
            with suppress(FileNotFoundError):
                for folder in self._folder.iterdir():
                    if re.fullmatch("[0-9A-F]{32}", folder.name) and folder.name not in kept:
                        shutil.rmtree(folder, ignore_errors=True)


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while block := file.read(FileResponse.chunk_size):
            yield block
