"""Translates one uploaded file, and words its faults for a client."""

import codecs
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from lenbeam import FileReport, LenbeamError, file_extensions, translate_file
from lenbeam.server.languages import ServedPair
from lenbeam.server.refusal import FileRefusal, Refusal, refusal_of

# A client cannot name an encoding, so the file's mark must.
ENCODING_OF_MARK = {codecs.BOM_UTF16_LE: "UTF-16-LE", codecs.BOM_UTF16_BE: "UTF-16-BE"}
# The library's advice on the command's flags, which a client cannot follow.
FLAG_HINT = re.compile(r"(; |\. With )(?P<flag>--format text|--[a-z-]+).*")
ADVICE_FOR_FLAG = {
    "--encoding": "If it is text, save it in the encoding UTF-8",
    "--format text": "Save it as Android's strings, XLIFF or plain text",
}
WRONG_LANGUAGE = "If that is wrong, name the source language, and try again."
DAMAGED = "Correct it, or save it anew from the program that made it"


class FileOrder(NamedTuple):
    """What a client has asked for."""

    name: str  # The file's own. On the disk it has another.
    pair: ServedPair
    options: dict[str, Any]


def translate_upload(
    order: FileOrder, upload: Path, result: Path, progress: Callable[[int, int], None]
) -> FileReport:
    translator, source, target = order.pair
    with upload.open("rb") as file:
        marked_encoding = ENCODING_OF_MARK.get(file.read(2))
    try:
        report = translate_file(
            translator,
            upload,
            result,
            source=source,
            target=target,
            encoding="UTF-16" if marked_encoding else "UTF-8",
            record=False,
            processes=1,  # Workers would not give way to other requests.
            progress=progress,
            **order.options,
        )
    except LenbeamError as error:
        refusal = refusal_of(error)
        if refusal.status != 400:  # The file is not at fault.
            raise refusal from None
        cause = refusal.message.replace(str(upload), order.name).replace(str(result), order.name)
        raise _with_advice(cause) from None

    # The library ends every line of plain text.
    is_plain_text = file_extensions()[upload.suffix] == "text"
    line_end = "\n".encode(marked_encoding or "UTF-8")
    if is_plain_text and not _ends_with(upload, line_end) and _ends_with(result, b"\n"):
        os.truncate(result, result.stat().st_size - 1)
    return report


def _with_advice(cause: str) -> Refusal:
    hint = FLAG_HINT.search(cause)
    if hint is None:
        return FileRefusal(cause, DAMAGED)
    cause = cause[: hint.start()]
    if hint["flag"] == "--from":
        return Refusal(f"{cause}. {WRONG_LANGUAGE}")
    return FileRefusal(cause, ADVICE_FOR_FLAG.get(hint["flag"], DAMAGED))


def _ends_with(path: Path, ending: bytes) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(ending), 0))
        return file.read() == ending
