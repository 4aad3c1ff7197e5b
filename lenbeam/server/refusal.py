"""The answer to a request that cannot be served."""

import logging
import traceback

from lenbeam import LenbeamError, ModelError, SentenceError

log = logging.getLogger("lenbeam.server")


class Refusal(Exception):
    """Its message goes to the client, and never to the log, since it may quote the user's text."""

    def __init__(self, message: str, status: int = 400, retry_after: int | None = None) -> None:
        self.message, self.status, self.retry_after = message, status, retry_after


def busy(what: str, seconds: int = 1) -> Refusal:
    return Refusal(f"The server has too many {what} at the moment. Try again soon.", 429, seconds)


def refusal_of(error: Exception) -> Refusal:
    """What the client may know of an error. One that is the operator's business is logged."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, ModelError):
        log.error("%s", error)
        return Refusal("The model for these languages cannot be loaded. The log says why.", 503)
    if isinstance(error, SentenceError):
        return Refusal(f"A text {error.cause}")
    if isinstance(error, LenbeamError):
        return Refusal(str(error))
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s (%s)\n%s", type(error).__name__, getattr(error, "strerror", "no text"), frames)
    return Refusal("The server could not finish this request. The log says why.", 503)
