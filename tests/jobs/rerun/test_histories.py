"""Random histories of edits to a source, edits to its output and reruns, in each format.

Every word is used once. The stand-in writes a source's words in capitals, and a person's begin
with "zz". So a word alone tells who wrote it, and for which text.
"""

import itertools
import random
import re
from typing import NamedTuple

import pytest

from tests.support.files import word
from tests.support.files.jobs import read_folder
from tests.support.files.reruns import asides_of

SEEDS = 4
ROUNDS = 5


class Layout(NamedTuple):
    """A file of some format: its items, each with a name and a text, between a head and a tail."""

    item: str
    separator: str = "\n"
    head: str = ""
    tail: str = "\n"
    pattern: str = r"(?m)^.+$"  # It finds the items of an output.
    has_keys: bool = False


def xml_catalogue(item, head, tail):
    element = re.match(r"<([\w-]+)", item)[1]
    return Layout(item, "\n  ", f"{head}\n  ", f"\n{tail}\n", f"<{element} .*?</{element}>", True)


TIMING = "00:{name:02}:01{point}000 --> 00:{name:02}:09{point}000"
CUES = r"(?m)^\d\d:.*\n.+$"
LAYOUTS = {
    "a.md": Layout("{text}", "\n\n", "---\nlayout: page\n---\n\n", pattern=r"(?m)^[A-Zz].+$"),
    "list.md": Layout("- {text}"),
    "a.html": Layout("<p>{text}</p>", "\n  ", "<div>\n  ", "\n</div>\n", "<p>.*?</p>"),
    "packed.html": Layout("<li>{text}</li>", "", "<ul>", "</ul>", "<li>.*?</li>"),
    "a.txt": Layout("{text}"),
    "a.jsonl": Layout('{{"id":{name},"text":"{text}"}}'),
    "a.csv": Layout("{name},{text}"),
    "a.tsv": Layout("{name}\t{text}"),
    "a.srt": Layout(TIMING.replace("{point}", ",") + "\n{text}", "\n\n", pattern=CUES),
    "a.vtt": Layout(TIMING.replace("{point}", ".") + "\n{text}", "\n\n", "WEBVTT\n\n", "\n", CUES),
    "a.ass": Layout(
        "Dialogue: 0:{name:02}:01.00,0:{name:02}:09.00,{text}",
        head="[Events]\nFormat: Start, End, Text\n",
        pattern=r"(?m)^Dialogue.+$",
    ),
    "a.docx": Layout(
        '<w:p><w:r><w:t xml:space="preserve">{text}</w:t></w:r></w:p>',
        "",
        '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'
        "<w:body>",
        "<w:sectPr/></w:body></w:document>",
        "<w:p>.*?</w:p>",
    ),
    "a.json": Layout('"k{name}": "{text}"', ",\n ", '{"a": {\n ', "\n}}\n", '"k.*"', True),
    "en.yml": Layout("k{name}: {text}", "\n    ", "en:\n  a:\n    ", "\n", r"k\d+: .*", True),
    "a.xml": xml_catalogue('<string name="k{name}">{text}</string>', "<resources>", "</resources>"),
    "a.xlf": xml_catalogue(
        '<trans-unit id="k{name}"><source>{text}</source></trans-unit>',
        '<xliff version="1.2"><file><body>',
        "</body></file></xliff>",
    ),
    "2.xlf": xml_catalogue(
        '<unit id="k{name}"><segment><source>{text}</source></segment></unit>',
        '<xliff version="2.0"><file id="f">',
        "</file></xliff>",
    ),
    "a.po": Layout(
        'msgctxt "k{name}"\nmsgid "{text}"\nmsgstr ""',
        "\n\n",
        pattern=r'(?m)^(?:#, fuzzy\n)?msgctxt.*\n.*\nmsgstr ".*"',
        has_keys=True,
    ),
}
MACHINES = re.compile(r"\b[A-Z]{4,}\b(?<!WEBVTT)(?<!MIME)")
PERSONS = re.compile(r"\bzz[a-z]+\b")


class History:
    def __init__(self, name, folder, seed):
        self.layout = LAYOUTS[name]
        self.chance = random.Random(seed)
        self.source, self.output = folder / "en" / name, folder / "de" / name
        self.source.parent.mkdir(parents=True)
        syllables = [consonant + vowel for consonant in "bdfgklmnprst" for vowel in "aeiou"]
        self.words = iter(self.chance.sample(list(itertools.product(syllables, repeat=2)), 900))
        self.names = itertools.count()
        self.items = [(next(self.names), self.text()) for _ in range(12)]
        self.persons = {}  # For each of their words, the source's texts that it belongs to.
        self.touched = set()  # The source's texts whose translation a person has changed.
        self.neighbours = []  # Each set has texts whose translations a person has joined.
        self.newline = "\n"

    def word(self):
        return "".join(next(self.words)) + "x" * self.chance.randrange(4)

    def text(self):
        return " ".join(self.word() for _ in range(self.chance.randint(2, 5))).capitalize() + "."

    def read(self, path):
        if path.suffix == ".docx":
            return word.parts_of(path.read_bytes())[word.BODY].decode()
        return path.read_text()

    def write(self, path, content, newline="\n"):
        if path.suffix == ".docx":
            path.write_bytes(word.zipped(word.parts_of(word.small()) | {word.BODY: content}))
        else:
            path.write_text(content, newline=newline)

    def write_source(self):
        items = [self.layout.item.format(name=name, text=text) for name, text in self.items]
        content = self.layout.head + self.layout.separator.join(items) + self.layout.tail
        self.write(self.source, content)

    def edit_source(self):
        index = self.chance.randrange(len(self.items))
        name, text = self.items[index]
        kind = self.chance.choice(["change", "add", "delete", "move", "rename"])
        if kind != "add":
            del self.items[index]
        if kind == "move":
            index = self.chance.randrange(len(self.items) + 1)
        if kind in ("add", "rename"):
            name = next(self.names)
        if kind in ("add", "change"):
            text = self.text()
        if kind == "rename" and self.source.suffix == ".jsonl":  # Its line is one part.
            text = self.text()
        if kind != "delete":
            self.items.insert(index, (name, text))

    def owners(self, item, sources):
        """Returns the source's texts that an item of the output is a translation of."""
        words = set(MACHINES.findall(item))
        owners = {text for text in sources if words & set(MACHINES.findall(text.upper()))}
        return owners.union(*(self.persons[each] for each in PERSONS.findall(item)))

    def persons_word(self, owners):
        new = f"zz{self.word()}"
        self.persons[new] = owners
        return new

    def edit_output(self, sources):
        content = self.read(self.output)
        matches = list(re.finditer(self.layout.pattern, content))
        first, second = self.chance.choice(list(itertools.pairwise(matches)))
        item, between = first[0], content[first.end() : second.start()]
        owners = self.owners(item, sources)
        words = list(re.finditer(f"{MACHINES.pattern}|{PERSONS.pattern}", item))
        kinds = ["correct", "correct", "rewrite", "add", "swap", "line ends"]
        if not self.layout.has_keys:
            kinds += ["delete", "split", "join"]
        kind = self.chance.choice(kinds)
        end = first.end()
        if kind == "line ends":
            self.newline = self.chance.choice(["\n", "\r\n"])
        elif kind in ("correct", "rewrite"):
            for old in words if kind == "rewrite" else self.chance.choices(words):
                item = re.sub(rf"\b{old[0]}\b", self.persons_word(owners), item)
        elif kind == "add" and self.source.suffix in (".po", ".xlf"):  # These add a note.
            note = self.persons_word(owners)
            is_po = self.source.suffix == ".po"
            item = f"# {note}\n{item}" if is_po else item.replace(">", f"><!--{note}-->", 1)
        elif kind == "add":
            new = self.layout.item.format(name=next(self.names), text=self.persons_word(set()))
            item += self.layout.separator + new
        elif kind == "swap":
            item, end = second[0] + between + item, second.end()
        elif kind == "delete":
            item, end = "", second.start()
        elif kind == "split" and len(words) > 1:
            cut = self.chance.choice(words[1:]).start()
            rest = self.layout.item.format(name=next(self.names), text=item[cut : words[-1].end()])
            item = item[: cut - 1] + item[words[-1].end() :] + self.layout.separator + rest
        elif kind == "join":
            others = re.findall(f"{MACHINES.pattern}|{PERSONS.pattern}", second[0])
            item = " ".join([item[: words[-1].end()], *others]) + item[words[-1].end() :]
            end = second.end()
            owners |= self.owners(second[0], sources)
            self.neighbours.append(owners)
        if kind not in ("line ends", "add", "swap"):
            self.touched |= owners
        content = content[: first.start()] + item + content[end:]
        self.write(self.output, content, self.newline)
        return kind


def play(rerun, name, folder, seed):
    history = History(name, folder, seed)
    edits_output = seed % SEEDS > 0
    sources = set()
    kinds = set()  # Of the person's edits.
    before = set()  # The person's words in the output.
    for _ in range(ROUNDS):
        history.write_source()
        earlier, sources = sources, {text for _, text in history.items}
        ran = rerun(folder / "en", folder / "de")
        content = history.read(history.output)
        live = re.sub(r"(?m)(?:^# .*\n)*(?:^#, fuzzy\n)?^#~.*", "", content)
        after = set(PERSONS.findall(live))

        # No person's text is lost.
        assert before <= set(PERSONS.findall(content + " ".join(asides_of(history.output))))
        # No stale machine text stays, and every new text is translated.
        current = {each for text in sources for each in MACHINES.findall(text.upper())}
        stale = set(MACHINES.findall(live)) - current
        wanted = [text.upper() for text in sources - earlier]
        assert [text for text in wanted if text not in live] == []
        if kinds <= {"correct", "add", "line ends"} or history.layout.has_keys:
            # With such edits there is no doubt which text is which, so nothing else moves.
            assert stale == set()
            assert sorted(ran.seen) == sorted(sources - earlier)
            assert {each for each in before if history.persons[each] <= sources} <= after
        else:
            touched = {each for text in history.touched for each in MACHINES.findall(text.upper())}
            # A half that a person has split off, and has moved away, is theirs.
            assert stale <= (touched if {"split", "swap"} <= kinds else set())
            assert set(ran.seen) <= (sources - earlier) | history.touched
        if history.newline == "\r\n" and not name.endswith("docx"):
            assert not re.search(rb"(?<!\r)\n", history.output.read_bytes())
        if not edits_output:
            rerun(folder / "en", folder / "fresh")
            fresh = history.read(folder / "fresh" / name)
            assert sorted(content.split()) == sorted(fresh.split()) or history.layout.has_keys
            assert MACHINES.findall(content) == MACHINES.findall(fresh) or history.layout.has_keys
            (folder / "fresh" / name).unlink()

        files = read_folder(folder / "de")
        assert rerun(folder / "en", folder / "de").seen == []
        assert read_folder(folder / "de") == files

        for _ in range(history.chance.randrange(3) if edits_output else 0):
            kinds.add(history.edit_output(sources))
        before = set(PERSONS.findall(history.read(history.output)))
        for _ in range(history.chance.randrange(4)):
            history.edit_source()


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("name", LAYOUTS)
def test_no_persons_text_is_lost_and_no_stale_text_stays(rerun, tmp_path, name, seed):
    play(rerun, name, tmp_path, seed)
