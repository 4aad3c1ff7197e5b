"""The formats of a memory, as tools and people save them."""

import pytest

from lenbeam import LenbeamError, OptionError
from lenbeam.formats.document import FileLanguages
from lenbeam.pieces import plain
from lenbeam.translate.memory.files import open_memory
from lenbeam.translate.memory.matching import Matcher
from tests.support.files.memories import po, tmx, write_tsv

pytestmark = pytest.mark.filterwarnings("error")

HOUSE = {"en": "The house", "de": "Das Häuschen"}
XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en-US" target-language="%s"><body><group>%s</group></body></file></xliff>"""
XLIFF_2 = """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en"
trgLang="de"><file id="f"><unit id="u">%s</unit></file></xliff>"""
PAIR = "<source>The house</source><target>Das Häuschen</target>"
FILES = {
    "a.tmx": tmx(HOUSE),
    "regions.TMX": tmx({"fr-FR": "La maison", "DE-de": "Das Häuschen", "EN-GB": "The house"}),
    "old.tmx": tmx(HOUSE).replace("xml:lang", "lang"),
    "a.po": po('#~ msgid "a"\n#~ msgstr "b"\n\nmsgid "The "\n"house"\nmsgstr "Das Häuschen"\n'),
    "untidy.po": po(
        '#, fuzzy\n#~ msgid "a"\n#~ msgstr "b"\nmsgid "A"\nmsgstr "B" # So.\n'
        'msgid  "The house"\nmsgstr "Das "\n# So.\n"Häuschen"\n# The end.'
    ),
    "obsolete.po": po(
        '#, fuzzy\n#~ msgid "a"\n\nmsgid "The house"\nmsgstr "Das H\\303\\244uschen"'
    ),
    "key.po": po('msgid "The _house"\nmsgstr "_Das Häuschen"\n', "de_AT"),
    "1.xlf": XLIFF_1 % ("de-DE", f'<trans-unit id="a">{PAIR}</trans-unit>'),
    "2.xliff": XLIFF_2 % f"<segment>{PAIR}</segment>",
    "segments.sdlxliff": XLIFF_1
    % (
        "de",
        '<trans-unit id="a"><source>Hi. The house</source><seg-source><mrk mtype="seg" mid="1">Hi.'
        '</mrk> <mrk mtype="seg" mid="2">The house</mrk></seg-source><target><mrk mtype="seg"'
        ' mid="2">Das Häuschen</mrk></target></trans-unit>',
    ),
    "a.tsv": '"Hi,\t"Hallo,\n\nThe dog\t\nThe house \tDas Häuschen\ta note\n',
    "header.tsv": "id\tfr\tde-DE\tEnglish\n1\tLa maison\tDas Häuschen\tThe house\n",
    "mac.tsv": "en\tde\rThe dog\tDer Hund\rThe house\tDas Häuschen\r",
    "sides.txt": "Translation\tSource\nDas Häuschen\tThe house\n",
    "quoted.tsv": '"source"\t"target"\n"A\nb"\t"C\nd"\n"The house"\t"Das Häuschen"\n',
}


def looked_up(paths, text, languages=("en", "de")):
    memory = open_memory(paths, FileLanguages(*languages))
    translation = Matcher([memory], is_plain=True).translation((text,))
    return translation and plain(translation)


def written(folder, name, content, encoding="utf-8"):
    (folder / name).write_bytes(content.encode(encoding))
    return [folder / name]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_its_entry(tmp_path, name, encoding):
    content = FILES[name].replace("\n", "\n" if encoding == "utf-8" else "\r\n")
    assert looked_up(written(tmp_path, name, content, encoding), "The house") == "Das Häuschen"


@pytest.mark.parametrize(
    ("declared", "encoding"),
    [("UTF-16", "utf-16"), ("utf-16", "utf-16-be"), ("utf-16", "utf-8"), ("ISO-8859-1", "latin-1")],
)
def test_tmx_in_other_encodings(tmp_path, declared, encoding):
    paths = written(tmp_path, "a.tmx", tmx(HOUSE, encoding=declared), encoding)
    assert looked_up(paths, "The house") == "Das Häuschen"


@pytest.mark.parametrize("name", ["a.tmx", "1.xlf", "header.tsv"])
def test_a_file_that_names_both_languages_serves_both_ways(tmp_path, name):
    paths = written(tmp_path, name, FILES[name])
    assert looked_up(paths, "Das Häuschen", ("de", "en")) == "The house"


def test_a_model_that_names_no_languages_takes_the_two_that_there_are(tmp_path):
    paths = written(tmp_path, "a.tmx", tmx({"fr": "Oui", "it": "Sì"}))
    assert looked_up(paths, "Oui", ("en", "")) == "Sì"


def test_the_nearest_region_counts_and_another_script_does_not(tmp_path):
    units = [{"en": "Bus", "pt-BR": "Ônibus"}, {"en": "Bus", "pt-PT": "Autocarro"}]
    units += [{"en": "Tram", "pt-PT": "Elétrico", "zh-TW": "電車"}, {"en": "Bus", "zh-CN": "公交"}]
    paths = written(tmp_path, "a.tmx", tmx(*units))
    assert looked_up(paths, "Bus", ("en", "pt", "pt-BR")) == "Ônibus"
    assert looked_up(paths, "Bus", ("en", "pt", "pt-PT")) == "Autocarro"
    assert looked_up(paths, "Tram", ("en", "pt", "pt-BR")) == "Elétrico"
    assert looked_up(paths, "Tram", ("en", "zh", "zh-Hans")) is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.tmx",
            tmx(
                {
                    "en": 'Give <ph x="1">{0}</ph> to <bpt i="1" x="2">&lt;b></bpt>Tom<ept i="1"/>',
                    "de": '<bpt i="7" x="2">&lt;b></bpt>Tim<ept i="7"/> kriegt <ph x="1">{0}</ph>',
                }
            ),
        ),
        (
            "a.xlf",
            XLIFF_2 % '<segment><source>Give <ph id="1"/> to <pc id="2">Tom</pc></source>'
            '<target><pc id="2">Tim</pc> kriegt <ph id="1"/></target></segment>',
        ),
    ],
)
def test_inline_elements_stand_for_the_texts_own_spans(tmp_path, name, content):
    paths = written(tmp_path, name, content)
    assert looked_up(paths, "Give %s to <i>Tom</i>") == "<i>Tim</i> kriegt %s"
    assert looked_up(paths, "Give {it} to Tom") == "Tim kriegt {it}"


def test_quotation_marks_in_tsv(tmp_path):
    content = '"Say ""hi"""\t"Sag ""hallo"""\n"Yes."\t"Ja."\n"Go" now\t"Los" jetzt\n'
    paths = written(tmp_path, "a.tsv", content)
    assert looked_up(paths, 'Say "hi"') == 'Sag "hallo"'
    assert looked_up(paths, '"Yes."') == '"Ja."'
    assert looked_up(paths, '"Go" now') == '"Los" jetzt'


def test_of_two_targets_the_later_is_used_and_counted(tmp_path):
    first = write_tsv(tmp_path / "a.tsv", ("Car", "Auto"), ("Car", "Wagen"), ("Car", "Wagen"))
    second = write_tsv(tmp_path / "b.tsv", ("Car", "Pkw"))
    with pytest.warns(UserWarning, match="1 entry repeats a source with another translation"):
        assert looked_up([first], "Car") == "Wagen"
    with pytest.warns(UserWarning, match="2 entries repeat"):
        assert looked_up([first, second], "Car") == "Pkw"


def test_a_file_is_read_again_only_if_it_has_changed(tmp_path):
    paths = [write_tsv(tmp_path / "a.tsv", ("Car", "Auto"))]
    languages = FileLanguages("en", "de")
    assert open_memory(paths, languages) is open_memory(paths, languages)
    write_tsv(paths[0], ("Car", "Wagen"))
    assert looked_up(paths, "Car") == "Wagen"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("empty.tsv", ""),
        ("french.tmx", tmx({"en": "The house", "fr": "La maison"})),
        ("french.po", po('msgid "The house"\nmsgstr "La maison"\n', "fr")),
        ("french.xlf", XLIFF_1 % ("fr", f'<trans-unit id="a">{PAIR}</trans-unit>')),
        ("french.tsv", "en\tfr\nThe house\tLa maison\n"),
        (
            "unnamed.tsv",
            "The house\tLa maison\nIt is so\tIl est dans la rue et nous ne sommes pas\n",
        ),
        ("fuzzy.po", po('#, fuzzy\nmsgid "The house"\nmsgstr "Die Maus"\n')),
        ("draft.xlf", XLIFF_2 % f'<segment state="initial">{PAIR}</segment>'),
    ],
)
def test_a_memory_with_nothing_for_the_pair_is_named(tmp_path, name, content):
    with pytest.warns(UserWarning, match=f"{name} has no translations from en into de"):
        assert looked_up(written(tmp_path, name, content), "The house") is None


LAUGHS = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tmx", tmx(HOUSE)[:-20], "a.tmx, line 4: is not well-formed XML"),
        ("a.tmx", "", "a.tmx, line 1: is not well-formed XML"),
        ("a.tmx", "<html/>", "has the root <html>, not <tmx> or <xliff>"),
        ("a.tmx", tmx(HOUSE, encoding="Shift_JIS"), "must be in UTF-8 or UTF-16"),
        ("a.tmx", f'<!DOCTYPE tmx [<!ENTITY a0 "ha">{LAUGHS}]><tmx>&a9;</tmx>', "amplification"),
        ("a.tmx", tmx({"en": "<hi>" * 200 + "a" + "</hi>" * 200, "de": "b"}), "nested over 100"),
        ("a.po", 'msgid "a"\nmsgstr "b\n', "a.po, line 2: is neither a comment"),
        ("a.tsv", "a\tb\nc,d\n", "a.tsv, line 2: must be a text and its translation"),
        ("a.tsv", "a\tb\nc\t\xe4\n", "a.tsv, line 2: is not UTF-8"),
        ("a.docx", "", "must be a .tmx, .po, .xlf or .tsv file"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, name, content, message):
    with pytest.raises(LenbeamError, match=message):
        looked_up(written(tmp_path, name, content, "latin-1" if "tsv" in name else "utf-8"), "a")


def test_a_bad_option_is_refused(translator, tmp_path):
    with pytest.raises(OptionError, match="memory, or each item of its list, must be a path"):
        translator.translate([], memory={"a": "b"})
    with pytest.raises(LenbeamError, match=r"cannot read .*none\.tmx: No such file"):
        translator.translate([], memory=[tmp_path / "none.tmx"])
