"""The ids of Marian's tokens: a YAML mapping, or plain text with a token on each line.

YAML's own parsers refuse OPUS-MT's files, which have raw control characters, so this one reads
the one entry on each line.
"""

import re
from pathlib import Path

from lenbeam.errors import ModelError
from lenbeam.models.importers.marian.weights import read_bytes

_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)")
_ESCAPED = dict(zip("0abtnvfreN_LP", "\0\a\b\t\n\v\f\r\x1b\x85\xa0\u2028\u2029", strict=True))


def read_vocabulary(path: Path) -> dict[str, int]:
    content = read_bytes(path)
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
        if ".yml" not in path.suffixes[-2:]:  # SentencePiece's own list has scores, after a tab.
            return {line.partition("\t")[0]: token for token, line in enumerate(text.split("\n"))}
        lines = re.sub(r"(?m)^\? (.*)\n(?=:)", r"\1", text).split("\n")  # A long key has two.
        return dict(_entry(line) for line in lines if line not in ("", "---"))
    except (ValueError, OverflowError) as error:
        raise ModelError(f"{path} is damaged: {error}") from None


def _entry(line: str) -> tuple[str, int]:
    key, colon, token = line.rpartition(":")
    if not (colon and token.strip().isdecimal()):
        raise ValueError(f"{line[:40]!r} is not a token and its id")
    key = key.strip(" ")
    if len(key) > 1 and key[0] == key[-1] == '"':
        key = _ESCAPE.sub(_unescaped, key[1:-1])
    elif len(key) > 1 and key[0] == key[-1] == "'":
        key = key[1:-1].replace("''", "'")
    return key, int(token)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if code[1:] else _ESCAPED.get(code, code)
