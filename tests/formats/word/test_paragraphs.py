"""The runs, links and fields of Word's paragraphs, with a stand-in for the model."""

import re

import pytest
from docx.oxml.ns import nsdecls
from hypothesis import given, settings
from hypothesis import strategies as st

from lenbeam import Translator, translate_file
from lenbeam.formats import FORMATS
from lenbeam.formats.document import FileLanguages, FormatOptions
from lenbeam.pieces import plain
from tests.support.files.documents import from_notation, notation, run, source_of
from tests.support.files.word import (
    BODY,
    BOLD,
    ITALIC,
    opened,
    parts_of,
    r,
    saved,
    small,
    with_paragraphs,
    zipped,
)


def link(*runs):
    return f'<w:hyperlink w:anchor="top">{"".join(runs)}</w:hyperlink>'


def field(code, result):
    begin, separate, end = (
        r(f'<w:fldChar w:fldCharType="{kind}"/>') for kind in ("begin", "separate", "end")
    )
    return begin + r(f"<w:instrText>{code}</w:instrText>") + separate + result + end


def body_of(data):
    return re.search(r"<w:body>\s*(.*?)<w:sectPr", parts_of(data)[BODY].decode(), re.DOTALL)[1]


def reordered(content, change):
    """The paragraph, if the model does that to the string that it gets."""
    document = FORMATS["docx"].load()(
        source_of(with_paragraphs(content)), FileLanguages("en", "de"), FormatOptions()
    )
    pairs = []
    for unit in document.units():
        pieces = unit.input().pieces
        pairs.append((unit, unit.result(from_notation(change(notation(pieces)), pieces))))
    return body_of(b"".join(document.render(pairs, lambda *_: None)))


def test_runs_that_look_alike_are_one_text():
    mark = '<w:bookmarkStart w:id="0" w:name="a"/><w:bookmarkEnd w:id="0"/>'
    content = r("The ho") + '<w:proofErr w:type="spellStart"/>' + r("u", "<w:noProof/>") + mark
    ran = run("docx", with_paragraphs(content + r("se is") + r(" ", BOLD) + r("small.")))
    assert [plain(unit.text) for unit in ran.units] == ["The house is small."]
    assert body_of(ran.written) == f"<w:p>{r('THE HOUSE')}{mark}{r(' IS SMALL.')}</w:p>"


@pytest.mark.parametrize(
    "content",
    [
        r("see ") + link(r("the whole ", BOLD), r("page", ITALIC)) + r(" now"),
        r("see ") + field("HYPERLINK x", r("the page", BOLD)),
        r("page ") + field("PAGE", r("ii")) + r(" now"),
        r("see ") + f'<w:fldSimple w:instr="DATE">{r("may")}</w:fldSimple>',
        link(r("the"), r("<w:tab/>"), r("whole"), r("<w:tab/>"), field("PAGEREF x", r("ii"))),
        r("see") + r("<w:br/>") + r("now") + r("      ", BOLD),
        r("see ") + r("ls -l", '<w:rStyle w:val="VerbatimChar"/>') + r("hidden", "<w:vanish/>"),
        f"<w:ins>{r('see')}</w:ins><w:del>{r('<w:delText>old</w:delText>')}</w:del>",
        f"<w:sdt><w:sdtPr/><w:sdtContent>{r('the page')}</w:sdtContent></w:sdt>",
        r(f"<w:pict><w:txbxContent><w:p>{r('the whole')}</w:p></w:txbxContent></w:pict>")
        + r("now"),
        r('<w:fldChar w:fldCharType="begin"/>') + r("<w:instrText>TOC</w:instrText>") + r("now"),
        '<w:pPr><w:pStyle w:val="SourceCode"/></w:pPr>' + r("ls -l"),
    ],
    ids=range(12),
)
def test_only_prose_changes(content):
    wanted = re.sub(r"\b(see|the|whole|page|now)\b", lambda m: m[0].upper(), content)
    assert body_of(run("docx", with_paragraphs(content)).written) == f"<w:p>{wanted}</w:p>"


def test_formatting_moves_with_its_words():
    start, end = '<w:bookmarkStart w:id="0" w:name="a"/>', '<w:bookmarkEnd w:id="0"/>'
    content = r("we have ") + link(start, r("read", ITALIC)) + end + r(" the ") + r("book", BOLD)

    def change(text):
        read, mark, book = re.match(r"we have (<g.*?</g\d+>)(<m\d+/>) the (.*)", text).groups()
        return f"das {book}{mark} {read}"

    wanted = r("das ") + r("book", BOLD) + start + r(" ") + link(end, r("read", ITALIC))
    assert reordered(content, change) == f"<w:p>{wanted}</w:p>"


TEXT = st.lists(st.sampled_from(["go", " ", "é", "<", "&", '"', "]]>", "1"]), min_size=1).map(
    "".join
)


@settings(max_examples=25)
@given(st.lists(st.tuples(TEXT | st.sampled_from("\t\n"), st.booleans()), max_size=8), TEXT)
def test_any_runs_keep_their_look_and_any_translation_stays_text(runs, extra):
    def looks(data):
        found = opened(data).paragraphs[0].runs
        return [(sign, each.bold) for each in found for sign in each.text if sign != " "]

    document = opened(small())
    paragraph = document.add_paragraph()
    for text, bold in runs:
        paragraph.add_run(text).bold = bold or None
    data = saved(document)
    assert run("docx", data, str).written == data
    assert looks(run("docx", data, lambda text: text.replace("é", extra)).written) == [
        (new, bold) for sign, bold in looks(data) for new in sign.replace("é", extra) if new != " "
    ]


def test_a_real_model_puts_formatting_on_the_right_words(tmp_path):
    content = r("I have ") + r("read", ITALIC) + r(" the ") + r("bo", BOLD) + r("ok", BOLD) + r(".")
    (path := tmp_path / "a.DOCX").write_bytes(with_paragraphs(content))
    translate_file(Translator("google-t5/t5-small", target="de"), path, path)
    (paragraph,) = opened(path.read_bytes()).paragraphs
    assert paragraph.text == "Ich habe das Buch gelesen."
    assert [each.text for each in paragraph.runs if each.bold] == ["Buch"]
    assert [each.text for each in paragraph.runs if each.italic] == ["gelesen"]


def test_paragraphs_get_the_direction_of_the_target():
    own = '<w:pPr><w:keepNext/>%s<w:jc w:val="center"/></w:pPr>'
    source = with_paragraphs(own % "" + r("one"), r("two"), r("12"))
    written = run("docx", source, languages=("en", "he")).written
    heads = re.findall("<w:pPr>.*?</w:pPr>", parts_of(written)[BODY].decode())
    assert heads == [own % "<w:bidi/>", "<w:pPr><w:bidi/></w:pPr>"]
    source = with_paragraphs(own % "<w:bidi/>" + r("one", "<w:rtl/>"))
    written = run("docx", source, languages=("he", "en")).written
    assert opened(written).paragraphs[0].text == "ONE"
    assert not re.search(b"<w:(bidi|rtl)", parts_of(written)[BODY])


@pytest.mark.parametrize(
    "content",
    [
        r("the ho") + r("<w:softHyphen/>") + r("use"),
        r("the ho") + r("use", '<w:spacing w:val="2"/>'),
        r("the ")
        + r(f"<w:ruby><w:rt>{r('hows')}</w:rt><w:rubyBase>{r('house')}</w:rubyBase></w:ruby>"),
    ],
    ids=["an optional hyphen", "letter spacing", "a phonetic guide"],
)
def test_what_belongs_to_the_old_words_goes_with_them(content):
    written = run("docx", with_paragraphs(content)).written
    assert body_of(written) == f"<w:p>{r('THE HOUSE')}</w:p>"


def test_an_equation_stays_and_a_pictures_description_is_translated():
    equation = f"<m:oMath {nsdecls('m')}><m:r><m:t>sin x</m:t></m:r></m:oMath>"
    picture = f'<wp:inline {nsdecls("wp")}><wp:docPr id="1" name="a" descr="a dog"/></wp:inline>'
    source = with_paragraphs(r("see ") + equation + r(f"<w:drawing>{picture}</w:drawing>"))
    wanted = body_of(source).replace("see", "SEE").replace("a dog", "A DOG")
    assert body_of(run("docx", source).written) == wanted


def test_a_chart_is_left_and_counted():
    parts = parts_of(with_paragraphs(r("Hello")))
    kind = "application/vnd.openxmlformats-officedocument.drawingml.chart+xml"
    listed = f'<Override PartName="/word/chart.xml" ContentType="{kind}"/></Types>'.encode()
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(b"</Types>", listed)
    parts["word/chart.xml"] = b"<chart>Sales by month</chart>"
    ran = run("docx", zipped(parts))
    assert parts_of(ran.written)["word/chart.xml"] == parts["word/chart.xml"]
    assert ran.counts == {"charts or diagrams were left as they are": 1}


def test_a_line_is_the_number_of_its_paragraph():
    units = run("docx", with_paragraphs(r("One"), "", r("Three"))).units
    assert [unit.line for unit in units] == [1, 3]
