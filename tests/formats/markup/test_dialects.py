"""The dialects of sites: MDX, MkDocs, MyST, Obsidian and others, and templates in HTML.

The stand-in for the model writes capitals. So in each page, what is in capitals is prose.
"""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lenbeam import LenbeamError
from lenbeam.pieces import Inline, Role
from tests.support.files import documents

MARKDOWN = [
    "AA\n{% highlight ruby %}\ndef a\n\n  b c\n{% endhighlight %}\nBB",
    "{{< highlight go >}}\na b\n{{< /highlight >}}\n\nAA {{< code >}}b c{{< /code >}} DD",
    '{{< code file="a" >}}\nAA\n\n{{% note %}}\nBB\n{{% /note %}}',
    "[AA]({{ site.url }}/b) [CC]({{< ref d >}})\n\n[e]: {% link f g %}",
    "import A from 'a';\nimport {\n  b,\n\n} from 'b';\n\nexport const c = 'd e';\n\nFF",
    '<Tabs items={[a, b]}>\n  <Tab value="a" label="AA">\n    BB\n\n    - CC\n  </Tab>\n'
    "</Tabs>\n\n    d e",
    '=== "AA"\n\n    BB\n\n    ===+ "CC"\n        DD\n\n            e f\n\nGG',
    '!!! note "AA"\n    BB\n\n\n    CC',
    "/// tip | AA\n    type: warning\nBB\n///\n\n//// html | div.a\nCC\n////",
    "::: a.b\n  options:\n    members:\n      - c d\n\nEE",
    'AA\n--8<-- "a b.md"\nBB\n--8<--\nc d\n--8<--\n\n{!e f!}\n\n*[html]: GG',
    "[AA](b){ .md-button } ++ctrl+del++ ==CC== :a-b:{ .lg } ![DD](e){ width=3 }",
    '<div class="grid" markdown>\n- AA\n- BB\n</div>',
    "AA\n:   BB\n\n    CC\n\nDD\nEE\n: FF",
    "> [!tip]- AA\n> BB\n\n> [!div class=a]\n> [CC](d)",
    ":::tip[AA]{.b}\nCC\n:::\n\n::: details DD {open}\nEE\n:::",
    "::: zone pivot=a\nFF\n::: zone-end",
    "::card\n---\ntitle: a b\n---\nCC\n::\n\n::: {.callout-note}\nDD\n:::",
    ":::{figure} a b\n:width: 9px\n:align: center\n\nCC\n:::\n\n:::{math}\na b\n:::\nDD",
    "````{note} AA\n:class: b\nCC\n```\nd e\n```\n````\nFF\n\n```{toctree}\ng h\n```",
    "(a-b)=\n# CC\n\n% d e\n\n{ref}`FF <g>` {doc}`h i` :abbr[JJ]{k=l} [MM]{.n} ^[OO] [@p, q]",
    "AA [!include[b](c.md)] DD\n[!include [e](f.md)]\nGG",
    "AA ^b-c\n\nDD #e ![[f g]] %% h i %%\n\n%%\nj k\n\nl\n%%",
    "[note]\nAA\n[/note]\n\n[BB]",
    "layout: default\nauthor: me\n\nAA",
    "\\[\nsum of a\n+ b\n\\]\n\n\\[ sum of a + b \\]\n\n\\[AA\\]",
    "\n---\ntitle: AA\nb: c\n---\nDD",
    "---js\n{ a: 'b c' }\n---\nDD",
]
MDX = [
    "import {a} from 'b'\nexport function c() {\n\n  return <p>d's</p>\n}\n\n# EE {#f}",
    "AA {props.b} {c ? 'd}' : `e f`} {/* g h */} <>II</>",
    "{[1].map(a => (\n\n  <b>c d</b>\n))}\n\n    EE",
    '<Card\n  title="AA"\n  on={() => a > b}\n  {...c}\n>\n'
    "      DD\n      - EE\n      - FF\n    </Card>",
    "<A1>\n    ```\nb c\n    ```\n    DD\n</A1>",
    '<div>\n<p>AA</p>\n<a\n  href="b"\n>CC</a>\n</div>',
    'AA <Link to="b">CC</Link> <Code>d e</Code> <Version /> <Icon>home</Icon>',
    "<CodeBlock>\n\na b\n\n</CodeBlock>\n\n<style>{`\n\nc d`}</style>\n\n<!-- e f -->",
    '<Meta title="a/b" />\n\n<img alt={c} title="DD" />',
]
HTML = [
    "---\nlayout: default\ntitle: AA\n---\n<p>BB</p>",
    '<i class="material-icons">home</i>AA <mat-icon>add</mat-icon> <b class="has-icon">BB</b>',
    "{{#each a}}BB{{else}}CC{{/each}} {{- if .d }}EE{{ end }} {{! f g }}",
    "@if (a<b && c>d) { EE } @else if (f) {GG} @for (h of i; track h) { JJ } @empty { KK }",
    "@section('a') BB @endsection @php c d @endphp @code { e { f } g } HH",
    "{% comment %}a <img alt=b>{% endcomment %} CC",
    "[note]<p>AA</p>[/note] [code]b c[/code] [DD]",
    # Code within a tag.
    '<option <?php if ($a->b) echo "c"; ?> value="d">EE</option>',
    '<a href="<?php echo $a["b"] ?>">CC</a>',
    '<li <% if a > 1 %>class="b"<% end %> title="CC">DD</li>',
    '<li <#if a>class="b"</#if>>CC</li> <li {% if a > 1 %}class="b"{% endif %}>DD</li>',
    '<li @if ($a->b) class="c" @endif {{ $d->merge(["e" => "f"]) }}>GG</li>',
    "<% for (i = 0; i<n; i++) { %>AA<% } %> {% if a<b and c>d %}EE{% endif %}",
    "<p>AA {!! $a->b !!} {$c->d} ${e > 1} <@f g='h'/> [% i > 1 %] @(j > k) BB</p>",
    "<#list a as b><li>CC</li></#list>\n<#if (d > e)>FF<#else>GG</#if>",
    '#if ($a > 1)\nBB\n#else\nCC\n#end\n#set ($d = "e f")\n## g h\n#* <p>i</p> *#',
    "<#-- <p>a</p> -->{# <p>b</p> #}{{-- <p>c</p> --}}<%-- <p>d</p> --%>@* <p>e</p> *@ FF",
    "<@a.b c='d'>EE</@a.b> [% IF f > 1 %]GG[% END %]",
    "<code>{%</code> AA <code>%}</code> BB",
    "@endsection\n{# a b #} CC",
]
PAGES = [
    *(("markdown", page) for page in MARKDOWN),
    *(("mdx", page) for page in MDX),
    *(("html", page) for page in HTML),
]


def source_of(page):
    return re.sub(r"\b([A-Z])\1\b", lambda word: word[0].lower(), page)


@pytest.mark.parametrize(("kind", "page"), PAGES, ids=range(len(PAGES)))
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_prose_changes_and_nothing_else(kind, page, newline):
    page = page.replace("\n", newline)
    ran = documents.run(kind, source_of(page))
    assert ran.written == page
    assert not any(ran.flags.values())


def sentences(kind, content):
    """Returns the texts between which no word may move."""
    texts = []
    for unit in documents.run(kind, content).units:
        parts = [
            "|" * (piece.role is Role.BREAK) if isinstance(piece, Inline) else piece
            for piece in unit.text
        ]
        texts += [" ".join(text.split()) for text in "".join(parts).split("|")]
    return list(filter(None, texts))


@pytest.mark.parametrize(
    ("kind", "content", "wanted"),
    [
        ("markdown", "> [!tip] a\n> b\n> c", ["a", "b c"]),
        ("markdown", "a\nb\n: c\nd", ["a b", "c d"]),
        ("markdown", "a\n@@ b\nc\nkey: d\ne", ["a", "@@ b", "c", "key: d", "e"]),
        ("markdown", "a [b](c){.d} e", ["a b e"]),
        ("markdown", "import the file from here\n%s is", ["import the file from here %s is"]),
        ("mdx", "<Tab>a</Tab>\n<Tab>b</Tab>", ["a", "b"]),
        ("mdx", "a\n<Link>b</Link>\nc", ["a b c"]),
        ("html", "a [b]c[/b] d", ["a c d"]),
    ],
)
def test_what_is_one_sentence(kind, content, wanted):
    assert sentences(kind, content) == wanted


def test_an_option_still_sends_what_it_did():
    content = '<option>a\n b<option selected> "c" </option><option value=d>e<option [value]="f">g'
    assert documents.run("html", content).written == (
        '<option value="a b">A\n B<option selected value=\'"c"\'> "C" </option>'
        '<option value=d>E<option [value]="f">G'
    )


SIGNS = ["{", "}", "<", "<A>", "import ", ":::", "===", "%%", "^a", "==", ": ", "\n", " ", "w"]


@given(st.lists(st.sampled_from(SIGNS), max_size=5).map("".join))
@settings(max_examples=40)
def test_whatever_the_model_writes_stays_text_in_mdx(text):
    ran = documents.run("mdx", "<Note>\n  a\n</Note>", lambda _: f"{text}w")
    if not any(ran.flags.values()):
        assert " ".join(sentences("mdx", ran.written)).split() == f"{text}w".split()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\n\nb {c\n\nd", r"line 3: has a \{ that is not closed"),
        ('a\n\n<A1 b="c>\n', "line 3: has a tag that is malformed"),
        ("<Tabs>\n\n<Tab>\n\na\n\n</Tabs>", "line 7: has </Tabs> where MDX wants </Tab>"),
        ("<FAQ>a</TOC>", "line 1: has </TOC> where MDX wants </FAQ>"),
        ("a\n\nb <Note> c", "line 3: has a <Note> that is not closed"),
        ("a\n\nexport const b = {\n\nc", "line 3: has an import or an export with a bracket"),
    ],
)
def test_malformed_mdx_is_named_by_line(content, message):
    with pytest.raises(LenbeamError, match=f"file, {message}"):
        documents.run("mdx", content)


@pytest.mark.parametrize("mark", ["- ", "> "])
def test_the_limit_counts_the_levels_that_a_file_has(mark):
    assert documents.run("markdown", mark * 100 + "a").written == mark * 100 + "A"
    with pytest.raises(LenbeamError, match="line 1: nests deeper than the limit of 100"):
        documents.run("markdown", mark * 101 + "a")
