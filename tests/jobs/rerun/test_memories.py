"""Memories in file jobs: those that are named, and what people have written in the outputs."""

import json

import pytest

from lenbeam import LenbeamError, OptionError, Translator, translate_file
from tests.support.files import documents, reruns
from tests.support.files.memories import po, tmx, write_tsv
from tests.support.files.reruns import edit

RUSSIAN_RULE = (
    "nplurals=3; plural=(n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && "
    "(n%100<10 || n%100>=20) ? 1 : 2);"
)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_format_takes_a_match(rerun, tmp_path):
    memory = write_tsv(tmp_path / "memory.tsv", ("The house is small", "Das Haus ist winzig"))
    source = documents.write_every_format(tmp_path / "en", "The house is small.")
    ran = rerun(source, "de", memory=memory)
    outputs = list((tmp_path / "de").glob("[!.]*"))
    assert ran.seen == [] and ran.counts == {"from memory": len(outputs)}
    for output in outputs:
        assert "Das Haus ist winzig." in documents.text_of(output), output
    assert rerun(source, "de", memory=memory).counts == {"kept": len(outputs)}


def test_a_new_memory_applies_to_new_texts_and_with_force_to_lenbeams_own(rerun, tmp_path):
    memory = write_tsv(tmp_path / "memory.tsv", ("Cats.", "Katzen."), ("Dogs.", "Hunde."))
    (tmp_path / "en.md").write_text("Cats.\n")
    rerun("en.md", "de.md")
    (tmp_path / "en.md").write_text("Cats.\n\nDogs.\n\nDogs. And mice.\n")
    ran = rerun("en.md", "de.md", memory=memory)
    assert (ran.seen, ran.counts) == (["And mice."], {"new": 1, "kept": 1, "from memory": 1})
    assert "another model, memory or search; --force" in ran.said
    rerun("en.md", "de.md", memory=memory, force=True)
    assert (tmp_path / "de.md").read_text() == "Katzen.\n\nHunde.\n\nHunde. AND MICE.\n"


def test_a_catalogue_serves_its_own_template(rerun, tmp_path):
    entries = [
        '#, fuzzy, c-format\nmsgid "%s has %d%%"\nmsgstr "%2$d%% hat %1$s"\n',
        '#, fuzzy\nmsgid "_Save as\\n"\nmsgstr "_Sichern als\\n"\n',
        '#, fuzzy, qt-format\nmsgid "%L1 of %n"\nmsgstr "%n hat %L1"\n',
        '#, fuzzy, c-format\nmsgid "%d cat"\nmsgid_plural "%d cats"\n'
        'msgstr[0] "Eine Katze"\nmsgstr[1] "%d Katzen"\n',
    ]
    translated = "\n".join(entries)
    (tmp_path / "memory.po").write_text(po(translated.replace("fuzzy", "no-wrap")))
    lines = [
        line.split('"')[0] + '""' if "msgstr" in line else line for line in translated.split("\n")
    ]
    (tmp_path / "app.pot").write_text("\n".join(lines))
    assert rerun("app.pot", "de.po", memory="memory.po").seen == []
    assert (tmp_path / "de.po").read_text().endswith(translated)


def test_each_form_of_a_plural_gets_its_own_translation(family, tmp_path):
    forms = 'msgstr[0] "%d kot"\nmsgstr[1] "%d kota"\nmsgstr[2] "%d kotov"\n'
    entries = (
        f'msgid "%d cat"\nmsgid_plural "%d cats"\n{forms}\nmsgid "%d dogs"\nmsgstr "%d psov"\n'
    )
    (tmp_path / "memory.po").write_text(po(entries, "ru", RUSSIAN_RULE))
    messages = {
        name: f"{{n, plural, one {{# {name}}} other {{# {name}s}}}}" for name in ("cat", "dog")
    }
    (tmp_path / "en.json").write_text(json.dumps(messages))
    translator = Translator(family("nllb"), source="en", target="ru")
    reruns.rerun(translator, "en.json", "ru.json", memory="memory.po")
    written = json.loads((tmp_path / "ru.json").read_text())
    assert written["cat"] == "{n, plural, one {# kot} few {# kota} many {# kotov} other {# kota}}"
    assert "psov" not in written["dog"]


SECOND_ENTRIES = {
    "a.json": ('"}', '", "b": "Open %s:"}'),
    "b.MD": ("\n", "\n\nOpen %s:\n"),
    "c.html": ("</p>", "</p><p>Open %s:</p>"),
    "d.txt": ("\n", "\nOpen %s:\n"),
    "f.csv": ("\n", "\n2;Open %s:\n"),
    "h.xml": ("</string>", '</string><string name="b">Open %s:</string>'),
    "i.xlf": ("</body>", '<trans-unit id="b"><source>Open %s:</source></trans-unit></body>'),
    "j.pot": ('msgstr ""\n', 'msgstr ""\n\nmsgid "Open %s:"\nmsgstr ""\n'),
    "k.srt": (".\n", ".\n\n2\n00:00:09,000 --> 00:00:12,000\nOpen %s:\n"),
}


@pytest.mark.parametrize("name", SECOND_ENTRIES)
@pytest.mark.parametrize("is_corrected", [True, False])
def test_only_a_persons_text_serves_as_a_memory(rerun, tmp_path, name, is_corrected):
    source, output = tmp_path / "en" / name, tmp_path / "de" / name
    source.parent.mkdir()
    source.write_text(documents.AROUND[name] % "Open {file}.")
    rerun("en", "de", change=lambda text: text.replace("Open", "Maschine"))
    if is_corrected:
        edit(output, "Maschine {file}.", "{file} öffnen.")
    edit(source, *SECOND_ENTRIES[name])
    ran = rerun("en", "de")
    assert ran.counts == {"kept": 1, "from memory" if is_corrected else "new": 1}
    assert ("%s öffnen:" in output.read_text()) == is_corrected


def test_a_correction_serves_the_other_files_before_a_named_memory(rerun, tmp_path):
    memory = write_tsv(tmp_path / "memory.tsv", ("Read <a>the guide</a>.", "<a>Alt</a> lesen."))
    (tmp_path / "en").mkdir()
    (tmp_path / "en/z.md").write_text("Read [the guide](a).\n\nSee [one](1) or [two](2).\n")
    rerun("en", "de", memory=memory)
    (tmp_path / "de/z.md").write_text("[Das Heft](a) lesen.\n\n[Zwei](2) oder [eins](1).\n")
    (tmp_path / "en/a.md").write_text("Hi. Read *the guide*.\n\nSee [one](3) or [two](4).\n")
    rerun("en", "de", memory=memory)
    # Nothing tells which link became which, so that correction is not used.
    wanted = "HI. *Das Heft* lesen.\n\nSEE [ONE](3) OR [TWO](4).\n"
    assert (tmp_path / "de/a.md").read_text() == wanted


def test_a_missing_memory_is_refused_even_with_nothing_to_do(rerun, tmp_path):
    (tmp_path / "en.md").write_text("Cats.\n")
    rerun("en.md", "de.md")
    with pytest.raises(LenbeamError, match=r"cannot read none\.tmx"):
        rerun("en.md", "de.md", memory="none.tmx")


def test_a_stopped_job_keeps_the_models_part_of_a_text(rerun, tmp_path):
    memory = write_tsv(tmp_path / "memory.tsv", ("Cats.", "Katzen."))
    (tmp_path / "en.md").write_text("*Dogs* bark. Cats. Mice run.\n\nThe end.\n")

    def stop_at_end(text):
        if "end" in text:
            raise KeyboardInterrupt
        return text.upper()

    with pytest.raises(KeyboardInterrupt):
        rerun("en.md", "de.md", change=stop_at_end, memory=memory)
    write_tsv(memory, ("Cats.", "Kater."))
    assert rerun("en.md", "de.md", memory=memory).seen == ["The end."]
    assert (tmp_path / "de.md").read_text() == "*DOGS* BARK. Kater. MICE RUN.\n\nTHE END.\n"


def test_a_memory_is_no_output(tiny_t5, tmp_path):
    memory = write_tsv(tmp_path / "memory.txt", ("Cats.", "Katzen."))
    (tmp_path / "en.txt").write_text("Cats.\n")
    translator = Translator(tiny_t5, target="de")
    with pytest.raises(OptionError, match="it is the input"):
        translate_file(translator, "en.txt", memory, memory=memory)
    assert translate_file(translator, "en.txt", "de.txt", memory=memory).counts["from memory"] == 1


def test_the_command_takes_a_memory_for_each_target(lenbeam, tiny_t5, tmp_path):
    (tmp_path / "all.tmx").write_text(tmx({"en": "Cats.", "de": "Katzen.", "fr": "Chats."}))
    write_tsv(tmp_path / "de.tsv", ("Dogs.", "Köter."), ("Dogs.", "Hunde."))
    write_tsv(tmp_path / "fr.tsv", ("Dogs.", "Chiens."))
    (tmp_path / "en.md").write_text("Cats. Dogs.\n")
    arguments = ["translate", "--model", tiny_t5, "--to", "de,fr", "-i", tmp_path / "en.md"]
    arguments += ["-o", tmp_path / "{to}.md", "--memory", tmp_path / "all.tmx", "--memory"]

    refused = lenbeam(*arguments, tmp_path / "de.tsv")
    assert refused.returncode == 2 and "does not name its language" in refused.stderr
    done = lenbeam(*arguments, tmp_path / "{to}.tsv")
    assert "1 entry repeats a source" in done.stderr and done.stderr.count("1 from memory") == 2
    assert (tmp_path / "de.md").read_text() == "Katzen. Hunde.\n"
    assert (tmp_path / "fr.md").read_text() == "Chats. Chiens.\n"
