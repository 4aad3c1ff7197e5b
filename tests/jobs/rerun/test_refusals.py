"""Outputs and records that lenbeam must not write over, and runs that are killed."""

import itertools
import os
import shutil
import sys
import warnings

import pytest

from lenbeam import LenbeamError
from tests.support.files.jobs import read_folder
from tests.support.files.reruns import asides_of, edit, record_of
from tests.support.paths import FIXTURES

SOURCES = {
    "md": "First one.\n\nSecond one.\n",
    "json": '{"a": "First one.", "b": "Second one."}',
    "po": 'msgid "First one."\nmsgstr ""\n',
    "xlf": '<xliff version="1.2"><file><body><trans-unit id="a"><source>First one.</source>'
    "</trans-unit></body></file></xliff>",
    "txt": "First one.\n",
}
CONFLICT = "<<<<<<< HEAD\n%s\n=======\n>>>>>>> other\n"
FRENCH = '{"a": "Le fichier est dans la corbeille et vous ne pouvez pas le lire avec les autres"}'


@pytest.fixture
def files(tmp_path):
    def write(suffix):
        (source := tmp_path / f"en.{suffix}").write_text(SOURCES[suffix])
        return source, tmp_path / f"de.{suffix}"

    return write


def assert_refused(rerun, source, output, message, **options):
    before = read_folder(output.parent)
    with pytest.raises(LenbeamError, match=message):
        rerun(source, output, **options)
    assert read_folder(output.parent) == before


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("md", b"Von Hand.\n", "it has no record, so all of it counts as a person's work"),
        ("json", '{"a": "Eins"}'.encode("utf-16"), "line 1: is not UTF-8"),
        ("json", (CONFLICT % '{"a": "Eins"}').encode(), "a merge conflict in line 1"),
        ("json", b'{"a": "Eins",}', "line 1: is not JSON"),
        ("json", b"old", "line 1: is not JSON"),
        ("json", b'["Eins"]', "is not laid out as it is in the source"),
        ("json", b'{"@@locale": "fr", "a": "Un"}', "it is in French, and this run is into German"),
        ("json", FRENCH.encode(), "it is in French"),
        ("po", b'msgid ""\nmsgstr "Language: fr\\n"\n\nmsgid "a"\nmsgstr "b"\n', "it is in French"),
        ("po", b"<resources/>", "line 1: is neither a comment"),
        ("xlf", b'<xliff><file target-language="fr-CA"/></xliff>', "it is in French"),
    ],
)
def test_an_output_that_cannot_be_merged_is_left_alone(rerun, files, suffix, content, message):
    source, output = files(suffix)
    output.write_bytes(content)
    assert_refused(rerun, source, output, f"{output.name} is left as it is, because .*{message}")
    rerun(source, output, force=True)
    assert "FIRST ONE." in output.read_text()


@pytest.mark.parametrize("suffix", ["md", "json"])
def test_the_record_knows_the_outputs_language_and_format(rerun, files, suffix):
    source, output = files(suffix)
    rerun(source, output)
    assert_refused(rerun, source, output, "in German, and this run is into French", target="fr")
    assert_refused(rerun, files("txt")[0], output, "it is in another format")
    assert_refused(rerun, source, output, "it is in another format", describes=True)


def test_lines_replace_a_single_file_unless_its_name_says_that_it_is_more(rerun, files):
    source, output = files("txt")
    output.write_text("Von Hand.\n")
    rerun(source, output)
    assert (output.read_text(), record_of(output).exists()) == ("FIRST ONE.\n", False)
    assert_refused(rerun, source, files("po")[0], "it has no record")
    for text in "First one.\n", "Another.\n":  # What lenbeam wrote there is still its own.
        source.write_text(text)
        rerun(source, facts := output.with_name("facts.json"), describes=True)
        assert text.upper().strip() in facts.read_text()


@pytest.mark.parametrize(
    "damage", [lambda text: (CONFLICT % text).encode(), lambda text: text.encode("utf-16")]
)
def test_a_page_that_was_spoilt_is_named_though_its_source_is_the_same(rerun, files, damage):
    source, output = files("md")
    rerun(source, output)
    output.write_bytes(damage(output.read_text()))
    assert_refused(rerun, source, output, "merge conflict|is not UTF-8")


@pytest.mark.parametrize("suffix", ["md", "json", "txt"])
def test_an_output_that_is_read_only_or_is_saved_meanwhile_is_left_alone(rerun, files, suffix):
    def saving(text):
        if text.startswith("Best"):
            edit(output, "FIRST", "Erste")
        return text.upper()

    source, output = files(suffix)
    rerun(source, output)
    edit(source, "First", "Best")
    output.chmod(0o444)
    assert_refused(rerun, source, output, "it is read-only")
    output.chmod(0o644)
    with pytest.raises(LenbeamError, match="was changed during the run"):
        rerun(source, output, saving)
    assert "Erste ONE." in output.read_text()
    assert rerun(source, output).seen == []  # The journal has it.
    assert "BEST ONE." in output.read_text()
    assert suffix == "txt" or asides_of(output) == ["Erste ONE."]


def test_the_other_files_of_a_folder_are_done_and_share_their_records_with_a_single_run(
    rerun, tmp_path
):
    english, german = tmp_path / "en", tmp_path / "de"
    for folder, names in (english, "abc"), (german, "ac"):
        folder.mkdir()
        for name in names:
            (folder / f"{name}.md").write_text(f"In {folder.name}.\n")
    with pytest.raises(LenbeamError, match=r"a\.md is left .*\nlenbeam: .*c\.md is left"):
        rerun(english, german)
    assert sorted(read_folder(german)) == [".b.md.lenbeam", "a.md", "b.md", "c.md"]
    assert rerun(english / "b.md", german / "b.md").counts == {"kept": 1}


DAMAGES = {
    "conflict": lambda text: (CONFLICT % text).encode(),
    "cut short": lambda text: text[:-9].encode(),
    "bad row": lambda text: text.replace("=", "==", 1).encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
}


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
@pytest.mark.parametrize("suffix", ["md", "json"])
def test_with_a_damaged_record_everything_counts_as_a_persons(rerun, files, suffix, damage):
    source, output = files(suffix)
    rerun(source, output)
    edit(output, "SECOND", "Zweite")
    edit(source, "Second", "Next")
    rerun(source, output)
    record_of(output).write_bytes(damaged := damage(record_of(output).read_text()))
    edit(source, "First", "Best")
    if suffix == "md":
        assert_refused(rerun, source, output, "is damaged or has a merge conflict")
        return
    ran = rerun(source, output)
    assert (ran.counts, "is damaged, and counts as absent" in ran.said) == ({"kept": 2}, True)
    assert output.with_name(".de.json.lenbeam.damaged").read_bytes() == damaged


@pytest.mark.parametrize("side", [0, 1])
def test_either_side_of_a_conflict_in_a_record_loses_nothing(rerun, files, side):
    source, output = files("md")
    rerun(source, output)
    start = read_folder(output.parent)
    records = []
    for word in "First", "Second":  # Each is changed on a branch of its own.
        for name, data in start.items():
            output.with_name(name).write_bytes(data)
        edit(source, word, f"New {word}")
        rerun(source, output)
        records.append(record_of(output).read_bytes())
    edit(source, "First", "New First")
    output.write_text("Neu eins.\n\nNeu zwei.\n")
    record_of(output).write_bytes(records[side])
    rerun(source, output)
    wanted = [("Neu eins.\n\nNEW SECOND ONE.\n", ["Neu zwei."])]
    wanted += [("NEW FIRST ONE.\n\nNeu zwei.\n", ["Neu eins."])]
    assert (output.read_text(), asides_of(output)) == wanted[side]


def test_a_record_as_git_and_editors_save_it_is_sound_and_a_later_one_is_refused(rerun, files):
    source, output = files("md")
    rerun(source, output)
    record = record_of(output)
    record.write_text("\ufeff" + record.read_text().replace("\n", " \r\n\r\n").rstrip())
    edit(source, "First", "Best")
    assert rerun(source, output).seen == ["Best one."]
    edit(record, "record 1", "record 2")
    assert_refused(rerun, source, output, r"\.de\.md\.lenbeam has the format version 2", force=True)


def test_the_records_of_version_1_still_serve(rerun, tmp_path):
    folder = shutil.copytree(FIXTURES / "records-1", tmp_path / "copy")
    before = read_folder(folder)
    assert rerun(folder / "en", folder / "de").counts == {"kept": 6}
    assert read_folder(folder) == before
    for source in (folder / "en").iterdir():
        edit(source, "small", "large")
        edit(source, "late", "early")
    assert rerun(folder / "en", folder / "de").counts == {"changed": 4, "kept": 2, "set aside": 2}
    assert asides_of(folder / "de/page.md") == ["Ein alter Satz.", "Der Zug kommt zu spät."]
    assert asides_of(folder / "de/app.json") == ["Der Zug kommt zu spät."]


def killed(step, work):
    """Does the work in a child, which dies at that step on files. Tells whether it got so far."""
    steps = itertools.count()

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.rename", "os.remove", "os.truncate")) and next(steps) == step:
            os._exit(9)

    with warnings.catch_warnings(action="ignore"):  # Of forking beside idle threads.
        child = os.fork()
    if not child:
        try:
            sys.addaudithook(watch)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 9)
    return status == 9


@pytest.mark.slow
@pytest.mark.parametrize("is_first_run", [True, False])
def test_a_kill_at_any_step_loses_nothing(rerun, tmp_path, is_first_run):
    def in_folder(folder):
        return rerun(folder / "en.md", folder / "de.md")

    (start := tmp_path / "start").mkdir()
    (start / "en.md").write_text("First one.\n\nSecond one.\n\nThird one.\n")
    if not is_first_run:
        in_folder(start)
        edit(start / "de.md", "FIRST", "Erste")
        edit(start / "en.md", "First", "Best")
    results = []
    for step in itertools.count():
        folder = shutil.copytree(start, tmp_path / str(step))
        was_killed = killed(step, lambda folder=folder: in_folder(folder))
        if not is_first_run:  # A person goes on working before the next run.
            edit(folder / "de.md", "THIRD", "Dritte")
        in_folder(folder)
        results.append(read_folder(folder))
        if not was_killed:
            break
    assert step > 6
    assert results == [results[-1]] * len(results)
    assert asides_of(folder / "de.md") == ([] if is_first_run else ["Erste ONE."])
