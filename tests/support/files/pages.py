"""What other libraries' parsers find in HTML and Markdown: html5lib, and GitHub's own cmark-gfm."""

import re
from typing import NamedTuple
from urllib.parse import unquote

import cmarkgfm
import html5lib
from cmarkgfm.cmark import Options

KEPT = {"code", "pre", "script", "style", "kbd", "samp", "tt", "var", "textarea", "svg", "math"}
PROSE = {"alt", "title", "placeholder", "aria-label", "content", "value", "label"}
FOLLOWS = {"lang", "xml:lang", "dir", "charset"}


class Parsed(NamedTuple):
    elements: list  # Each one's path and fixed attributes, sorted, since words change their order.
    kept: list
    prose: list
    live_links: int  # To the page's own headings.


def parse(kind, text):
    text = text.removeprefix("\ufeff")
    if kind == "markdown":
        text = re.sub(r"(?s)\A---\s*\n\w+:.*?\n---", "", text)
        options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
        text = cmarkgfm.markdown_to_html_with_extensions(
            text, options, ["table", "strikethrough", "tasklist"]
        )
    root = html5lib.parse(text, namespaceHTMLElements=False)
    elements, kept, prose, anchors, links = [], [], [], set(), []

    def visit(node, path):
        if not isinstance(node.tag, str):
            kept.append(node.text)
            return
        name, words = node.tag.rpartition("}")[2], "".join(node.itertext())
        fixed = {str(k): v for k, v in node.items() if k not in PROSE | FOLLOWS}
        if kind == "markdown" and fixed.get("href", "").startswith("#"):
            links.append(unquote(fixed["href"][1:]).lower())
        if re.fullmatch(r"h\d", name):
            anchor = stem = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            for count in range(1, len(anchors) + 2):
                anchor = f"{stem}-{count}" if anchor in anchors else anchor
            anchors.add(anchor)
        is_kept_anchor = re.search(r"/h\d$", path) and (name, *fixed, words) == ("a", "id", "")
        if not is_kept_anchor:
            elements.append((f"{path}/{name}", sorted(fixed.items())))
        if name in KEPT or node.get("translate") == "no" or "notranslate" in node.get("class", ""):
            kept.append(words)
            return
        prose.append(node.text or "")
        for child in node:
            visit(child, f"{path}/{name}")
            prose.append(child.tail or "")

    visit(root, "")
    anchors |= {(node.get("id") or node.get("name") or "").lower() for node in root.iter()}
    return Parsed(sorted(elements), sorted(kept), prose, sum(link in anchors for link in links))


def structure(kind, text):
    found = parse(kind, text)
    return found.elements, found.kept, found.live_links
