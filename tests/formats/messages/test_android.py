"""Android's resources, with a stand-in for the model. aapt compiles what is written."""

import re
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.files.app_strings import ANDROID
from tests.support.files.documents import run
from tests.support.files.samples import NASTY


def compiled(folder, content):
    """What Android's own compiler reads in it."""
    (folder / "values").mkdir(exist_ok=True)
    (folder / "values/strings.xml").write_text(content)
    subprocess.run(["aapt2", "compile", "-o", ".", "values/strings.xml"], cwd=folder, check=True)
    command = ["aapt2", "dump", "apc", "values_strings.arsc.flat"]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def test_android_keeps_its_escapes_and_gets_the_plurals_of_the_target(need, tmp_path):
    need("aapt2")
    written = run("android", ANDROID, languages=("en", "cs")).written
    found = compiled(tmp_path, written)
    for text in [
        '"keep me"',
        "@string/id",
        '"DON\'T SAY "NO" & GO\n',
        '"IT\'S  HERE "',
        '"SEND ALL TO %1$s, 5%% OF Acme" b:5,7',
        '"READ <a href="x">THE RULES</a>"',
        '["FIRST", "SECOND"]',
        'one="ONE SONG"',
        *(f'{name}="%d SONGS"' for name in ("few", "many", "other")),
    ]:
        assert text in found
    assert "<!-- A comment -->" in written


@settings(max_examples=15)
@given(st.lists(NASTY, min_size=8, max_size=8))
def test_whatever_the_model_writes_stays_text_for_android(need, tmp_path_factory, extras):
    need("aapt2")
    forms = ["a", "<![CDATA[a]]>"] * 4
    strings = "".join(f'<string name="s{n}">{form}</string>\n' for n, form in enumerate(forms))
    texts = [extra.replace("{", "(") + " a" for extra in extras]
    left = iter(texts)
    written = run("android", f"<resources>{strings}</resources>", lambda _: next(left)).written
    found = compiled(tmp_path_factory.mktemp("android"), written)
    assert sorted(re.findall(r'\(\) "(.* a)"', found)) == sorted(texts)


def test_android_keeps_the_bare_quotation_marks_of_a_tag():
    around = '<resources><string name="a"><![CDATA[%s <a href="x" title="b c">%s</a>]]></string>'
    written = run("android", around % ("read", "this") + "</resources>").written
    assert written == around % ("READ", "THIS") + "</resources>"
