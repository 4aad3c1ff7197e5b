"""The tree's ranges and text, against lxml."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from lenbeam._util.files import LineError
from lenbeam.formats.splice import spliced
from lenbeam.formats.xml_source import Element, Opaque, Text, XmlSource, escaped

LEAVES = ["é b", "\r\n", "&amp;", "&#x1F600;", "<![CDATA[<a>]]>", "<![CDATA[]]>", "<!--c-->"]
LEAVES += ["<?p i?>", "<e/>", "<x:e x:k='>' />", "<e></e >"]
CONTENT = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.lists(inner, max_size=4).map(lambda parts: f"<g>{''.join(parts)}</g>"),
)


def text_of(xml, element):
    """Checks on the way that the children fill their parent."""
    done, text = element.inner_start, ""
    for child in element.children:
        assert child.start == done
        done = child.end
        if isinstance(child, Element):
            assert xml.raw(child.start, child.inner_start).startswith(
                f"<{child.prefix}{child.name}"
            )
            text += text_of(xml, child)
        elif isinstance(child, Text):
            text += child.text
    assert done == element.inner_end
    assert xml.raw(done, element.end) in ("", "</e >", f"</{element.name}>")
    return text


@pytest.mark.slow
@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(CONTENT, max_size=5), st.sampled_from(["", "\ufeff"]))
def test_the_ranges_cover_the_file_and_the_text_is_that_of_lxml(parts, mark):
    data = f'{mark}<r xmlns:x="urn:x">{"".join(parts)}</r>'.encode()
    xml = XmlSource("a.xml", data)
    assert text_of(xml, xml.root) == etree.fromstring(data).xpath("string()")
    assert xml.data == data


def test_what_is_written_stays_text():
    xml = XmlSource("a.xml", b"<?xml version='1.0' encoding='latin1'?><r><a k='1' /><b/></r>")
    first, second = xml.root.elements()
    text = "<é> & ]]> \"'\r\n\t"
    edits = [xml.set_attribute(each, "k", text) for each in (first, second)]
    edits += [xml.set_content(each, escaped(text + "\1")) for each in (first, second)]
    edited = spliced(xml.data, edits).encode()
    found = [(each.get("k"), each.text) for each in etree.fromstring(edited)]
    assert found == [(text, text + "\ufffd")] * 2


def test_entities_are_neither_fetched_nor_expanded_without_bound(tmp_path):
    (secret := tmp_path / "secret").write_text("secret")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    start = f'<!DOCTYPE r [<!ENTITY e0 "ha">{laughs}<!ENTITY f SYSTEM "{secret.as_uri()}">]>\n'
    xml = XmlSource("a.xml", f"{start}<r>&e12;&f;</r>".encode())
    found = [(type(each), xml.raw(each.start, each.end)) for each in xml.root.children]
    assert found == [(Opaque, "&e12;"), (Opaque, "&f;")]
    with pytest.raises(LineError, match=r"line 2.*amplification"):
        XmlSource("a.xml", f'{start}<r k="&e12;"/>'.encode())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<r>\n<a></r>", "mismatched tag"),
        ("<r>\n&nbsp;</r>", "undefined"),
        ("\n" + "<a>" * 101, "100"),
    ],
)
def test_a_fault_is_named_with_its_line(text, cause):
    with pytest.raises(LineError, match=rf"a\.xml.*line 2.*{cause}"):
        XmlSource("a.xml", text.encode())
