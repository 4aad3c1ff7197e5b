"""Reads a catalogue's files, from a server or from a disk."""

import gzip
import io
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx2
from tqdm import tqdm

from lenbeam._util import shutdown
from lenbeam._util.progress import printable, say
from lenbeam.errors import ModelError

MEGABYTE = 1_000_000
# A download ends if so many seconds bring fewer bytes. A telephone modem is twice as fast.
PATIENCE_SECONDS = 30
LEAST_BYTES = 100_000
BUSY_STATUSES = 429, 500, 502, 503, 504
RETRY_SECONDS = 1, 2, 4, 8  # The wait before each further try, unless the server names its own.
LONGEST_WAIT = 60  # In seconds. A server that asks for more is not tried again.


def read(url: str, name: str, limit: int) -> bytes:
    """Returns a file of at most `limit` bytes. `name` is for messages."""
    with _faults_of(name), _opened(url) as (blocks, _):
        return b"".join(_limited(blocks, url, limit))


def unpacked(url: str, limit: int) -> Iterator[bytes]:
    """Yields what a gzip file holds, which is at most `limit` bytes. A terminal shows a bar."""
    with _faults_of(url), _opened(url) as (blocks, size):
        name = url.rpartition("/")[2]
        packed: Any = _BlockReader(blocks)
        bar: Any = tqdm.wrapattr(packed, "read", size, desc=name, disable=None, leave=False)
        with bar as counted, gzip.open(counted) as file:
            if not file.peek(1):
                raise EOFError
            yield from _limited(iter(lambda: file.read(MEGABYTE), b""), url, limit)


def too_large(url: str, limit: int) -> ModelError:
    return ModelError(f"{url} grows past its limit of {limit:,} bytes")


def _limited(blocks: Iterator[bytes], url: str, limit: int) -> Iterator[bytes]:
    size = 0
    for block in blocks:
        shutdown.check()
        size += len(block)
        if size > limit:
            raise too_large(url, limit)
        yield block


@contextmanager
def _opened(url: str) -> Iterator[tuple[Iterator[bytes], int | None]]:
    """Gives a file's blocks, and its size if that is known."""
    parts = urlsplit(url)
    if parts.scheme == "file":
        host = "" if parts.netloc in ("", "localhost") else f"//{parts.netloc}"
        path = Path(url2pathname(host + parts.path))
        with path.open("rb") as file:
            yield iter(lambda: file.read(MEGABYTE), b""), path.stat().st_size
    elif parts.scheme in ("https", "http"):
        with _client() as client:
            response = _get(client, url)
            stated = response.headers.get("Content-Length", "")
            yield _at_pace(response.iter_raw()), int(stated) if stated.isdecimal() else None
    else:
        raise ValueError("it must be a path, or start with https:// or http://")


def _client() -> httpx2.Client:
    """It has the system's certificates and the environment's proxy, as the hub's client does."""
    return httpx2.Client(
        headers={"Accept-Encoding": "identity"},  # The files are packed already.
        timeout=PATIENCE_SECONDS,
    )


def _get(client: httpx2.Client, url: str) -> httpx2.Response:
    """Returns a successful response whose body is still to be read. It waits for a busy server."""
    response = _redirected(client, url)
    for usual_wait in RETRY_SECONDS:
        asked_wait = response.headers.get("Retry-After", "")
        wait = int(asked_wait) if asked_wait.isdecimal() else usual_wait
        if response.status_code not in BUSY_STATUSES or wait > LONGEST_WAIT:
            break
        response.close()
        say(f"lenbeam: {url} gave {_status(response)}; trying again in {wait} s")
        time.sleep(wait)
        shutdown.check()
        response = _redirected(client, url)
    if not response.is_success:
        raise ValueError(_status(response))
    return response


def _redirected(client: httpx2.Client, url: str) -> httpx2.Response:
    """Follows redirects, without reading their bodies and never from HTTPS to HTTP."""
    request = client.build_request("GET", url)
    for _ in range(client.max_redirects):
        response = client.send(request, stream=True)
        if response.next_request is None:
            return response
        response.close()
        if request.url.scheme == "https" and response.next_request.url.scheme != "https":
            raise ValueError("it leads to an address without HTTPS")
        request = response.next_request
    raise ValueError("it has too many redirects")


def _status(response: httpx2.Response) -> str:
    """The reason is the standard one, and not the server's own text."""
    reason = httpx2.codes.get_reason_phrase(response.status_code)
    return f"HTTP Error {response.status_code}: {reason}"


def _at_pace(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Gives up on a server that keeps the connection alive and sends next to nothing."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    size = 0
    for block in blocks:
        size += len(block)
        if size >= LEAST_BYTES:
            deadline = time.monotonic() + PATIENCE_SECONDS
            size = 0
        elif time.monotonic() > deadline:
            raise TimeoutError(f"it timed out, with {size:,} bytes in {PATIENCE_SECONDS} seconds")
        yield block


class _BlockReader:
    """Blocks as a file, which is what gzip reads."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._block = io.BytesIO()

    def read(self, size: int) -> bytes:
        content = self._block.read(size)
        while len(content) < size:
            block = next(self._blocks, None)
            if block is None:
                break
            self._block = io.BytesIO(block)
            content += self._block.read(size - len(content))
        return content


@contextmanager
def _faults_of(name: str) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except (EOFError, httpx2.RemoteProtocolError):
        raise ModelError(f"{name} cannot be read: the download was cut short") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ModelError(f"{name} is damaged, or is no gzip file: {error}") from None
    except (OSError, ValueError, httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise ModelError(f"{name} cannot be read: {printable(_cause(error))}") from None


def _cause(error: Exception) -> str:
    """Returns the system's own words without their number, which the HTTP library passes on."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return re.sub(r"^\[Errno -?\d+\] ", "", str(error))
