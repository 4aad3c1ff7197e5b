"""What `lenbeam translate` has for reruns and for CI."""

import json
import shutil
import signal

import pytest

from lenbeam import Translator, translate_file
from lenbeam.jobs.journal import Journal
from tests.support.files.jobs import read_folder


@pytest.fixture
def translate(lenbeam, tiny_t5, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_t5, "model")
    (tmp_path / "en").mkdir()
    (tmp_path / "en/a.md").write_text("# The house\n\nIt is small.\n")
    (tmp_path / "en/b.json").write_text('{"menu": {"open": "Open", "shut": "Shut"}}')
    return lambda *more: lenbeam("translate", "--model", "model", "--max-length", 6, *more)


@pytest.mark.slow
def test_check_and_a_rerun_with_nothing_to_do_need_no_model(translate, lenbeam, tmp_path):
    files = "--to", "de", "-i", "en", "-o", "de"
    missing = lenbeam("translate", *files, "--check")
    assert (missing.returncode, (tmp_path / "de").exists()) == (1, False)
    assert missing.stdout == b"de/a.md: missing: 2 texts\nde/b.json: missing: 2 texts\n"
    done = translate(*files)
    assert done.stderr.endswith("lenbeam: 4 new, 0 changed, 0 kept, 0 from memory, 0 set aside\n")

    (tmp_path / "model/model.safetensors").write_text("not a model")
    before = read_folder(tmp_path), (tmp_path / "de").stat().st_mtime_ns
    for done in translate(*files), translate(*files[2:], "--check"):
        assert (done.returncode, done.stdout) == (0, b"")
        assert done.stderr == "lenbeam: 0 new, 0 changed, 4 kept, 0 from memory, 0 set aside\n"
    assert (read_folder(tmp_path), (tmp_path / "de").stat().st_mtime_ns) == before

    (tmp_path / "en/a.md").write_text("# The house\n\nIt is large.\n")
    (tmp_path / "en/b.json").write_text('{"menu": {"open": "Open", "save": "Save"}}')
    stale = translate(*files, "--check")
    assert stale.returncode == 1
    assert stale.stdout.decode().splitlines() == [
        'de/a.md, for en/a.md, line 3: stale: "It is large."',
        'de/b.json, for en/b.json, line 1: missing: "menu.save"',
        'de/b.json, line 1: gone from the source: "menu.shut"',
    ]
    assert read_folder(tmp_path / "de").items() == {
        (name.removeprefix("de/"), data) for name, data in before[0].items() if name[:3] == "de/"
    }


@pytest.mark.slow
def test_strict_fails_on_a_flagged_line_once_the_output_is_written(translate, tmp_path):
    done = translate("--to", "de", "-i", "en/a.md", "-o", "a.md", "--min-length", 6, "--strict")
    assert (done.returncode, (tmp_path / "a.md").exists()) == (1, True)
    (tmp_path / "numbers.md").write_text("1 2 3\n")
    assert translate("--to", "de", "-i", "numbers.md", "-o", "b.md", "--strict").returncode == 0


@pytest.mark.slow
def test_each_target_gets_its_output(translate, tmp_path):
    done = translate("--to", "de,fr", "--to", "de-CH", "-i", "en/b.json", "-o", "out/{to}/b.json")
    assert "lenbeam: out/fr/b.json: 2 new, 0 changed" in done.stderr
    translator = Translator("model")
    for code in "de", "fr", "de-CH":
        report = translate_file(
            translator, "en/b.json", code, target=code, max_length=6, record=False
        )
        assert (tmp_path / f"out/{code}/b.json").read_text() == (tmp_path / code).read_text()
        assert (
            f"languages en {code[:2]}\n" in (tmp_path / f"out/{code}/.b.json.lenbeam").read_text()
        )
    assert (report.counts["new"], list(tmp_path.glob(".*"))) == (2, [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--to", "de", "--to", "fr", "-i", "en", "-o", "de"], "several targets, -o needs {to}"),
        (["--to", "de,fr", "-o", "{to}.txt"], "several targets need a file or a folder"),
        (["--to", "de,ja", "-i", "en", "-o", "{to}"], "does not translate to 'ja'"),
        (["--to", "de,", "-i", "en", "-o", "{to}"], "--to has an empty code"),
        (["--to", "de,en", "-i", "en/a.md", "-o", "{to}/a.md"], "the output for en is the input"),
        (["-i", "en", "-o", "{to}"], "-o has {to}, so it needs --to"),
        (["--to", "de", "-i", "en/a.md", "--check"], "--check cannot tell"),
        (["--to", "de", "-i", "en", "-o", "de", "--check", "--force"], "does not go with --force"),
    ],
)
def test_options_that_cannot_work(translate, options, message):
    done = translate(*options)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_ctrl_c_says_that_the_same_command_carries_on(translate, tmp_path, monkeypatch):
    def stopping(*given, add=Journal.add):
        add(*given)
        signal.raise_signal(signal.SIGINT)

    files = "--to", "de", "-i", "en/b.json", "-o", "de.json"
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # It may be ignored here.
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "add", stopping)
        done = translate(*files)
    signal.signal(signal.SIGINT, before)
    assert done.returncode == 130
    assert done.stderr == "lenbeam: stopped; the same command carries on from here\n"
    assert [path.name for path in tmp_path.glob(".*")] == [".de.json.resume"]
    assert translate(*files).returncode == 0
    assert list(json.loads((tmp_path / "de.json").read_text())["menu"]) == ["open", "shut"]
    assert [path.name for path in tmp_path.glob(".*")] == [".de.json.lenbeam"]


def test_a_finished_target_is_not_redone_if_a_later_one_stops(translate, tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_text("The house.\n")
    files = "-i", "a.txt", "-o", "a.{to}"
    assert translate("--to", "de,ja", *files).returncode == 2
    wanted = (tmp_path / "a.de").read_text()
    add = Journal.add

    def counted(*given):
        with (tmp_path / "added").open("a") as file:
            file.write("x")
        add(*given)

    monkeypatch.setattr(Journal, "add", counted)
    assert translate("--to", "de,fr", *files).returncode == 0
    assert ((tmp_path / "added").read_text(), (tmp_path / "a.de").read_text()) == ("x", wanted)
    assert list(tmp_path.glob(".*")) == []
