"""The rules for language codes that the library and the server share."""

import pytest

from lenbeam import OptionError, match_language, standard_codes


@pytest.mark.parametrize(
    ("code", "languages", "written", "read"),
    [
        ("EN-US", ["de", "en"], "en", "en"),
        ("de", ["deu_Latn", "gsw_Latn"], "deu_Latn", "deu_Latn"),
        ("ZT", ["zh", "zh-Hant"], "zh-Hant", "zh-Hant"),
        ("pb", ["pt", "pt-BR"], "pt-BR", "pt-BR"),
        ("zh-TW", ["zh"], None, "zh"),
        ("zh", ["cmn", "cmn_Hans", "cmn_Hant", "yue_Hans"], "cmn_Hans", "cmn"),
        ("sr", ["srp", "srp_Cyrl", "srp_Latn"], "srp_Cyrl", "srp"),
        ("bg", ["bul", "bul_Latn"], "bul", "bul"),
        ("hr", ["hbs"], None, "hbs"),
        ("nn", ["nb"], None, None),
        ("", ["en"], None, None),
    ],
)
def test_match_language(code, languages, written, read):
    assert match_language(code, languages) == written
    assert match_language(code, iter(languages), reading=True) == read


def test_standard_codes():
    wanted = {"de_DE": "de", "de-CH": "de-CH", "pob": "pt-BR", "no": "nb", "kor_Hang": "ko"}
    wanted |= {
        "zho_Hant": "zh-Hant",
        "azj_Latn": "az",
        "pbt_Arab": "pbt",
        "not a code": "not a code",
    }
    assert {code: standard_codes(code)[0] for code in wanted} == wanted
    assert standard_codes("hbs", reading=True) == ["bs", "hr", "sr"]
    assert standard_codes("hbs") == ["sr-Latn"]


def test_what_is_no_code_is_refused():
    for arguments in ("de", "de"), (None, ["de"]), ("de", [None]):
        with pytest.raises(OptionError, match="list of language codes"):
            match_language(*arguments)
    with pytest.raises(OptionError, match="one language code"):
        standard_codes(["de"])
