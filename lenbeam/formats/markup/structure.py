"""Tells what each tag of HTML or XML is to a sentence: a part of it, its end, or something to keep.

Each span that it makes has its own range in the file as its `data`.
"""

import bisect
import html
import itertools
from collections.abc import Collection, Iterable, Iterator
from html.entities import html5

import regex

from lenbeam._util.patterns import pattern
from lenbeam.formats.markup.tags import Tag, closing_tags, find_tags, forbids_translation
from lenbeam.formats.markup.templates import TEMPLATE, placed_span
from lenbeam.options import Tags
from lenbeam.pieces import Inline, Placed, Role, plain
from lenbeam.text.alignment import Range
from lenbeam.text.inline.grammar import VOID_ELEMENT
from lenbeam.text.inline.letters import TOUCHING

LONGEST_MARK = 12  # Of a superscript or a subscript, in characters and in tags.
LONGEST_REFERENCE = 34  # Of one that stands for a character, with its & and its semicolon.

REFERENCE = pattern(r"&#?[\w.:\u00b7-]++;|&#?\w{1,32}")
_TEMPLATE_OR_REFERENCE = pattern(f"{TEMPLATE}|{REFERENCE.pattern}", regex.DOTALL)
_THOSE_OR_LINE_BREAK = pattern(
    rf"{_TEMPLATE_OR_REFERENCE.pattern}|(?P<statement>\r\n?|\n)", regex.DOTALL
)

_CODE_ELEMENTS = frozenset(["code", "kbd", "samp", "tt", "var", "pre", "math", "svg"])
_CODE_COMPONENT = pattern(
    r"(?:Inline|Block|Live|Dynamic)?(?:Code|Math)(?:[Bb]lock|Snippet)?|Pre|Kbd|Keyboard|Mermaid"
    r"|Katex|Latex|Terminal|SyntaxHighlighter|Prism|FileTree"
)
_PICTURE_COMPONENT = pattern(r"Icon|Badge|Im(?:a?ge?)|Logo|Figure|Video")
# A font draws the name within such an element as a picture.
_ICON = pattern(
    r"""(?i)<(?:[\w-]*icon[\s>]|[^<>]*(?:material|google)-(?:icons|symbols)"""
    r"""|(?:i|span)\s[^<>]*\bclass(?:name)?=["']?(?:[^"'<>]*\s)?(?!with|has)[\w-]*icons?["'\s>])"""
)
_ICON_NAME = pattern(r"\s*+[a-z\d_-]++\s*+")
_ENDS_PARAGRAPH = (
    "address|article|aside|blockquote|body|caption|d[dlt]|details|dialog|div|fieldset|figcaption"
    "|figure|footer|form|h[1-6r]|head|header|html|legend|li|main|nav|[ou]l|p|pre|section|summary"
    "|table|t(?:body|foot|head|[dhr])"
)
_ENDS_SENTENCE = pattern(
    f"{_ENDS_PARAGRAPH}|br|button|input|label|link|meta|option|rt|script|select|style|textarea|title"
    "|audio|canvas|center|hgroup|iframe|menu|noscript|optgroup|search|template|video"
)
# An element that needs no closing tag, a space, and an element whose start closes it.
_IMPLIED_END = pattern(
    f"p (?:{_ENDS_PARAGRAPH})|li li|d[dt] d[dt]|option opt(?:ion|group)|r[pt] r[pt]|head body"
    "|t[dh] t[dh]|(?:t[dhr]|caption) tr|(?:t(?:[dhr]|head|body)|caption) t(?:head|body|foot)"
)
_HAS_WORD = pattern(r"\p{L}{3}|\p{L}\p{Ll}|\p{Lo}")  # So TM is none.
_FIRST_LETTERS = pattern(TOUCHING)
_LAST_LETTERS = pattern(TOUCHING, regex.REVERSE)
_ANY_TAG = pattern(r"<[^<>]*>")


def spelled(reference: str) -> str:
    """Returns the characters that it stands for. It is empty if only the document knows them."""
    is_whole_name = reference.endswith(";") and not reference.startswith("&#")
    if len(reference) > LONGEST_REFERENCE or (is_whole_name and reference[1:] not in html5):
        return ""
    characters = html.unescape(reference)
    return "" if characters == reference else characters


def escapes_in(text: str, start: int, end: int, *, line_breaks: bool = False) -> Iterator[Placed]:
    """Yields the references and the template's tags in a range that has no other markup.

    With `line_breaks`, each of those ends a sentence, as a template's statement does.
    """
    escapes = _THOSE_OR_LINE_BREAK if line_breaks else _TEMPLATE_OR_REFERENCE
    for match in escapes.finditer(text, start, end):
        if match["statement"]:
            yield placed_span(Role.BREAK, *match.span())
            continue
        characters = "" if match["value"] else spelled(match[0])
        if characters:
            yield Placed(*match.span(), characters)
        elif match["value"] or match[0].endswith(";"):
            yield placed_span(Role.WORD, *match.span(), text=match[0])


class Structure:
    """What a fragment's tags mean. Its ranges count from `offset`.

    Attributes:
        spans: In order, one for each tag, or for each element that stays whole.
        tags: Those that lie in no element which stays whole. Their attributes may be prose.
        kept: The ranges that stay as they are.
    """

    def __init__(
        self,
        text: str,
        rules: Tags,
        *,
        is_html: bool,
        offset: int = 0,
        has_components: bool = False,
    ) -> None:
        self._text = text
        self._rules = rules
        self._is_html = is_html
        self._offset = offset
        self._all_tags = find_tags(
            text, is_html=is_html, offset=offset, has_components=has_components
        )
        self._closers = closing_tags(self._all_tags)
        self._closing = set(self._closers.values())
        self._breaks = self._find_breaks()
        self._allowed = [index for index in sorted(self._closers) if self._allows(index)]

        self.spans: list[Placed] = []
        self.tags: list[Tag] = []
        self.kept: list[Range] = []
        # By the tag after an element that says translate="yes": the end of the kept one around it.
        self._interrupted: dict[int, int] = {}
        index = 0
        while index < len(self._all_tags) or index in self._interrupted:
            if index in self._interrupted:
                index = self._resume_kept(index)
            else:
                index = self._read_tag(index)

    def _read_tag(self, index: int) -> int:
        """Adds the span that begins with that tag. Returns the index of the first tag after it."""
        tag = self._all_tags[index]
        self.tags.append(tag)
        is_break = index in self._breaks
        if self._is_raised_mark(index):
            closer = self._closers[index]
            self._add(Role.BREAK if is_break else Role.MARK, tag.start, self._end_of(closer))
            return closer + 1
        if self._is_icon(index):
            self._add(
                Role.BREAK if is_break else Role.MARK, tag.start, self._end_of(index + 1), tag.name
            )
            return index + 2
        if self._is_kept(tag):
            return self._keep(tag.start, index + 1, self._end_of_element(index), is_break=is_break)
        if tag.role is Role.WORD or _stands_for_words(tag):
            self.kept.append((tag.start, tag.end))
            self._add(Role.BREAK if is_break else Role.WORD, tag.start, tag.end)
        elif is_break:
            self._add(Role.BREAK, tag.start, tag.end)
        else:
            if self._is_next_link(index):
                self._add(Role.BREAK, tag.start, tag.start)
            self.spans.append(Placed(tag.start, tag.end, tag.span()))
        return index + 1

    def _resume_kept(self, index: int) -> int:
        end = self._interrupted.pop(index)
        return self._keep(self._end_of(index - 1), index, end, is_break=True)

    def _keep(self, start: int, first_tag: int, end: int, *, is_break: bool) -> int:
        """Keeps a range, or its part before the first element that allows translation again."""
        following = bisect.bisect_left(self._all_tags, end, first_tag, key=lambda tag: tag.start)
        position = bisect.bisect_left(self._allowed, first_tag)
        if position < len(self._allowed) and self._closers[self._allowed[position]] < following:
            following = self._allowed[position]
            self._interrupted[self._closers[following] + 1] = end
            end = self._all_tags[following].start
            is_break = True
        self.kept.append((start, end))
        self._add(Role.BREAK if is_break else Role.WORD, start, end)
        return following

    def _add(self, role: Role, start: int, end: int, name: str = "") -> None:
        self.spans.append(placed_span(role, start, end, name=name))

    def _slice(self, start: int, end: int) -> str:
        return self._text[start - self._offset : end - self._offset]

    def _end_of(self, index: int) -> int:
        return self._all_tags[index].end

    def _end_of_element(self, opener: int) -> int:
        """With no closing tag, it ends with its parent, or at a start that implies its end."""
        if opener in self._closers:
            return self._end_of(self._closers[opener])
        name = self._all_tags[opener].name[:9]  # No longer one has an implied end.
        index = opener + 1
        while index < len(self._all_tags):
            tag = self._all_tags[index]
            is_implied = self._is_html and _IMPLIED_END.fullmatch(f"{name} {tag.name}")
            if is_implied or index in self._closing:
                return tag.start
            index = self._closers.get(index, index) + 1
        return self._offset + len(self._text)

    def _is_raised_mark(self, opener: int) -> bool:
        """Tells whether it opens a short superscript or subscript with no word, as a footnote's."""
        if self._all_tags[opener].name not in ("sup", "sub") or opener not in self._closers:
            return False
        closer = self._closers[opener]
        if closer - opener > LONGEST_MARK:
            return False
        neighbours = itertools.pairwise(self._all_tags[opener : closer + 1])
        text = "".join(self._slice(left.end, right.start) for left, right in neighbours)
        text = REFERENCE.sub("&", text).strip()
        return len(text) <= LONGEST_MARK and not _HAS_WORD.search(text)

    def _is_icon(self, opener: int) -> bool:
        if not self._is_html or self._closers.get(opener) != opener + 1:
            return False
        tag, closing = self._all_tags[opener : opener + 2]
        return bool(
            _ICON_NAME.fullmatch(self._slice(tag.end, closing.start)) and _ICON.match(tag.text)
        )

    def _is_kept(self, tag: Tag) -> bool:
        """Tells whether it opens an element whose contents must stay."""
        if tag.role is not Role.OPEN or (self._is_html and VOID_ELEMENT.fullmatch(tag.name)):
            return False
        is_code = tag.name in _CODE_ELEMENTS or _CODE_COMPONENT.fullmatch(tag.name)
        if self._is_named(tag, self._rules.ignore) or (self._is_html and is_code):
            return True
        return "translate" in tag.text.lower() and forbids_translation(tag.attributes())

    def _allows(self, index: int) -> bool:
        """Tells whether that tag says translate="yes"."""
        tag = self._all_tags[index]
        if "translate" not in tag.text.lower():
            return False
        attribute = tag.attributes().get("translate")
        return attribute is not None and attribute.value.lower() in ("yes", "")

    def _is_next_link(self, index: int) -> bool:
        """Links that touch, as in a menu, are no sentence."""
        if not self._is_html or index == 0 or "a" in self._rules.join:
            return False
        last, tag = self._all_tags[index - 1 : index + 1]
        are_links = last.name == tag.name == "a"
        touch = last.end == tag.start
        return are_links and touch and (last.role, tag.role) == (Role.CLOSE, Role.OPEN)

    def _is_named(self, tag: Tag, names: Collection[str]) -> bool:
        """XML's names have a case, and HTML's have none."""
        if not names or not tag.name:
            return False
        if self._is_html:
            return tag.name.lower() in map(str.lower, names)
        return tag.written_name() in names

    def _find_breaks(self) -> set[int]:
        """Returns the indices of the tags that end a sentence."""
        tags = self._all_tags
        if not self._rules.outline:
            usual = set()
        elif self._is_html:
            usual = {index for index, tag in enumerate(tags) if _ENDS_SENTENCE.fullmatch(tag.name)}
            if any(map(Tag.is_component, tags)):  # Nothing is known of them, as in XML.
                usual.update(index for index in self._outside_text() if tags[index].is_component())
        else:
            usual = self._outside_text()
        joining = {index for index in usual if self._is_named(tags[index], self._rules.join)}
        named = {index for index, tag in enumerate(tags) if self._is_named(tag, self._rules.split)}
        return (usual - joining) | named

    def _outside_text(self) -> set[int]:
        """In XML, an element is a part of a sentence only if one around it has text of its own."""
        root = -1
        open_elements = [root]
        parents = []
        with_text = set()
        position = self._offset
        for index, tag in enumerate(self._all_tags):
            if self._slice(position, tag.start).strip():
                with_text.add(open_elements[-1])
            if index in self._closing:
                open_elements.pop()
            parents.append(open_elements[-1])
            if index in self._closers:
                open_elements.append(index)
            position = tag.end
        if self._text[position - self._offset :].strip():
            with_text.add(root)
        for opener in sorted(self._closers):
            if parents[opener] in with_text:
                with_text.add(opener)
        return {index for index, parent in enumerate(parents) if parent not in with_text}


def _stands_for_words(tag: Tag) -> bool:
    """So does a component such as <ProductName />."""
    return tag.role is Role.MARK and tag.is_component() and not _PICTURE_COMPONENT.search(tag.name)


def outermost(spans: list[Placed]) -> list[Placed]:
    """Sorts the spans, and drops each that another holds. Two that overlap become one WORD."""
    result: list[Placed] = []
    for span in sorted(spans, key=lambda span: (span.start, span.end > span.start, -span.end)):
        if not result or result[-1].end <= span.start:
            result.append(span)
        elif result[-1].end < span.end:
            last = result.pop()
            result.append(placed_span(Role.WORD, last.start, span.end, text=plain([last.piece])))
    return result


def whole_words(text: str, spans: Iterable[Placed], offset: int) -> list[Placed]:
    """Makes one WORD of H<sub>2</sub>O, and of a WORD with all that follows it with no space.

    `text` holds the spans, and begins at `offset`.
    """
    text_end = offset + len(text)
    result: list[Placed] = []
    for each, following in itertools.pairwise([*spans, Placed(text_end, text_end, "")]):
        if not (_is_word(each) or _is_raised(each)):
            result.append(each)
            continue
        last_end = result[-1].end if result else offset
        before = _LAST_LETTERS.match(text, last_end - offset, each.start - offset)
        after = _FIRST_LETTERS.match(text, each.end - offset, following.start - offset)
        if result and _is_word(result[-1]) and last_end == each.start:
            start = result.pop().start
        elif _is_word(each):
            start = each.start
        elif before and after:
            start = offset + before.start()
        elif result and _is_raised(result[-1]) and last_end == each.start:  # As in m<sup>2</sup>*.
            result[-1] = placed_span(Role.MARK, result[-1].start, each.end)
            continue
        else:
            result.append(each)
            continue
        result.append(placed_span(Role.WORD, start, offset + after.end() if after else each.end))
    return [_with_text(each, text, offset) for each in result]


def _is_word(placed: Placed) -> bool:
    return isinstance(placed.piece, Inline) and placed.piece.role is Role.WORD


def _is_raised(placed: Placed) -> bool:
    """Tells a superscript or a subscript from a MARK that is one tag, which has that tag's name."""
    span = placed.piece
    return isinstance(span, Inline) and span.role is Role.MARK and not span.name


def _with_text(placed: Placed, text: str, offset: int) -> Placed:
    """Gives a span that is more than a tag the text that a reader sees of it."""
    if not (_is_word(placed) or _is_raised(placed)):
        return placed
    start, end, _ = placed
    markup = _ANY_TAG.sub("", text[start - offset : end - offset])
    visible = REFERENCE.sub(lambda match: spelled(match[0]) or match[0], markup)
    return placed_span(Role.WORD if _is_word(placed) else Role.MARK, start, end, text=visible)
