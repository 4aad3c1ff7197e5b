"""Makes and reads files of subtitles."""

import re

import srt

from lenbeam.pieces import plain

HEAD = """[Script Info]
; A comment
Title: The train
ScriptType: v4.00+

[V4+ Styles]
Format: Name, Fontname, Fontsize
Style: Default,Arial,20

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
"""


def substation(*texts):
    return HEAD + "".join(
        f"Dialogue: 0,0:00:{index:02}.00,0:00:{index:02}.90,Default,,0,0,0,,{text}\n"
        for index, text in enumerate(texts)
    )


def texts_of(ran):
    return [plain(unit.text) for unit in ran.units]


def cues_of(written):
    return [cue.content for cue in srt.parse(written)]


def shouted(text):
    """As the stand-in leaves it: in capitals, but for its tags."""
    return re.sub(r"<.*?>|\{.*?\}|\\.|(\w)", lambda m: m[0].upper() if m[1] else m[0], text)
