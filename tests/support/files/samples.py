"""Small files of each format, and strings that are hard to write into one."""

import csv
import io

import pysubs2
from hypothesis import strategies as st

SIGNS = ["<", "&", '"', "'", "\\", "]]>", "|", "#", "@", "?", "{", "}", "=", "%", "$", "é", "\\n"]
NASTY = st.lists(st.sampled_from(SIGNS), min_size=1, max_size=4).map("".join)

PO = r"""msgid ""
msgstr ""
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n < 5 ? 1 : 2;\n"

#: a.c:1
#, c-format
msgid "Open %s\n"
msgstr ""

msgid "Done"
msgstr "Fertig\a"

#| msgid "old"
msgctxt "menu"
msgid ""
"Say \"no\""
msgstr ""

#, c-format
msgid "one file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#~ msgid "gone"
#~ msgstr ""
"""

SRT = """1
00:00:01,000 --> 00:00:03,000
<i>When the rain had stopped,</i>

2
00:00:03,000 --> 00:00:05,000 X1:40
we walked home
together. It was late.

7
00:00:09,000 --> 00:00:10,000
- Who is there?
- Me.

8
00:00:11,000 --> 00:00:12,000

"""
VTT = """WEBVTT A title
Kind: captions

STYLE
::cue { color: red }

NOTE leave this
as it is

first
00:01.000 --> 00:03.000 align:start
<v Tom>Salt &amp; pepper...

00:03.000 --> 00:05.000
...are &lt;b&gt;.

"""


def subrip(*texts, times=None):
    """Each cue lasts for 2 seconds, unless it has its own milliseconds."""
    times = times or [(2000 * index, 2000 * index + 2000) for index in range(len(texts))]
    stamp = pysubs2.formats.subrip.SubripFormat.ms_to_timestamp
    return "".join(
        f"{number}\n{stamp(start)} --> {stamp(end)}\n{text}\n\n"
        for number, (text, (start, end)) in enumerate(zip(texts, times, strict=True), 1)
    )


def saved(rows, dialect):
    csv.writer(file := io.StringIO(), **dialect).writerows(rows)
    return file.getvalue()
