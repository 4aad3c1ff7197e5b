"""Each format of app strings, against its messages as plain lines."""

import json
import statistics
import time
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

from lenbeam import translate_file
from lenbeam.formats.po_source import quoted

SENTENCES = Path(__file__).with_name("everyday.en").read_text().splitlines()
MESSAGES = [f"%1$s: {text}" if n % 4 == 0 else text for n, text in enumerate(SENTENCES)]


def write(path, texts):
    rows = list(enumerate(texts))
    if path.suffix == ".json":
        content = json.dumps({f"m{n}": text for n, text in rows}, indent=2)
    elif path.suffix == ".xml":
        strings = (f'<string name="m{n}">{escape(quoted(text))}</string>\n' for n, text in rows)
        content = f"<resources>{''.join(strings)}</resources>"
    elif path.suffix == ".xlf":
        units = (
            f'<trans-unit id="{n}"><source>{escape(text)}</source></trans-unit>\n'
            for n, text in rows
        )
        content = f'<xliff version="1.2"><file><body>{"".join(units)}</body></file></xliff>'
    elif path.suffix == ".pot":
        content = "".join(f'msgctxt "{n}"\nmsgid {quoted(text)}\nmsgstr ""\n' for n, text in rows)
    else:
        content = "".join(f"{text}\n" for text in texts)
    path.write_text(content)
    return path


@pytest.mark.parametrize("suffix", [".json", ".xml", ".xlf", ".pot"])
def test_messages_take_little_more_time_than_lines(suffix, translator, tmp_path, request):
    files = [write(tmp_path / f"a{each}", MESSAGES[:100]) for each in (suffix, ".txt")]
    ratios, output = [], tmp_path / "output"
    for _ in range(request.config.getoption("--rounds")):
        seconds = []
        for path in files:
            start = time.perf_counter()
            translate_file(translator, path, output)
            seconds.append(time.perf_counter() - start)
            output.unlink()  # Or it would be an earlier translation.
        ratios.append(seconds[0] / seconds[1])
    print(suffix, "against lines:", *map("{:.2f}".format, ratios))
    assert statistics.median(ratios) <= 1.4
