"""The answer to a request that cannot be served."""

import errno
import logging
import re
import sqlite3
import traceback

import msgspec
from starlette.responses import Response

from lenbeam import LenbeamError, ModelError, SentenceError

log = logging.getLogger("lenbeam.server")
NO_SNIFFING = {"X-Content-Type-Options": "nosniff"}
ASKS_FOR_ANOTHER_FILE = ", and upload it again."
_NO_SPACE = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


class Refusal(Exception):
    """Its message goes to the client, and never to the log, since it may quote the user's text."""

    def __init__(self, message: str, status: int = 400, retry_after: int | None = None) -> None:
        self.message = message
        self.status = status
        self.retry_after = retry_after
        self.headers = {"Retry-After": str(retry_after)} if retry_after else {}


class KeyRefusal(Refusal):
    """Another key would help, as it would not with any other 403."""

    def __init__(self, message: str) -> None:
        super().__init__(message, 403)
        self.headers["WWW-Authenticate"] = "Bearer"


class FileRefusal(Refusal):
    """The same file would be refused again. `advice` says how to make one that is not."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(f"{cause.rstrip('.')}. {advice}{ASKS_FOR_ANOTHER_FILE}")
        self.headers["Lenbeam-Needs-Another-File"] = "true"


class EntryRefusal(Refusal):
    """One line of a glossary is at fault. The first has the `number` 1."""

    def __init__(self, number: int, cause: str) -> None:
        super().__init__(f"Entry {number} {cause}.")
        self.headers["Lenbeam-Entry"] = str(number)


class LanguageRefusal(Refusal):
    """`side` is "source" or "target"."""

    def __init__(self, side: str, message: str) -> None:
        super().__init__(message)
        self.side = side


def busy(what: str, seconds: int = 1) -> Refusal:
    return Refusal(f"The server has too many {what} at the moment. Try again soon.", 429, seconds)


def disk_full(cause: object) -> Refusal:
    log.error("cannot write to the disk: %s", cause)
    return Refusal("The server's disk has no room for this. Try again later.", 507)


def refusal_of(error: Exception) -> Refusal:
    """Returns what the client may know of an error. One that is the operator's is logged."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, ModelError):
        log.error("%s", error)
        return Refusal("The model for these languages cannot be loaded. The log says why.", 503)
    # The library raises an error of its own in the place of a failed write's.
    original = error.__context__ if isinstance(error, LenbeamError) else error
    if _is_lack_of_space(original):
        return disk_full(_cause(original))
    if isinstance(error, SentenceError):
        return Refusal(f"A text {error.cause}")
    if isinstance(error, LenbeamError):
        return Refusal(str(error))
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s (%s)\n%s", type(error).__name__, _cause(error), frames)
    return Refusal("The server could not finish this request. The log says why.", 503)


def _is_lack_of_space(error: BaseException | None) -> bool:
    if isinstance(error, OSError):
        return error.errno in _NO_SPACE
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL


def _cause(error: BaseException | None) -> str:
    """Only the system's and SQLite's messages are sure to quote no user's text."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if isinstance(error, sqlite3.DatabaseError) and hasattr(error, "sqlite_errorname"):
        return f"{error.sqlite_errorname}: {error}"
    return "its message is left out, since it may quote a text"


def is_deepls(path: str) -> bool:
    """DeepL's protocol has the paths with a version."""
    return re.match(r"/v\d+/", path) is not None and not is_openais(path)


def is_openais(path: str) -> bool:
    return path.startswith("/v1/audio/")


def error_name(path: str) -> str:
    return "message" if is_deepls(path) else "error"


def error_response(path: str, refusal: Refusal) -> Response:
    message = refusal.message
    if isinstance(refusal, LanguageRefusal) and is_deepls(path):
        # DeepL's clients look for these words.
        message = f"Value for '{refusal.side}_lang' not supported. {message}"
    status = refusal.status
    error: object = message
    if is_openais(path):
        status = 401 if isinstance(refusal, KeyRefusal) else status
        kind = "server_error" if status >= 500 else "invalid_request_error"
        error = {"message": message, "type": kind, "param": None, "code": None}
    content = msgspec.json.encode({error_name(path): error})
    return Response(content, status, NO_SNIFFING | refusal.headers, "application/json")
