"""A job never mixes up its files, harms another's, or loses its output to its surroundings."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from lenbeam import LenbeamError
from lenbeam.jobs.journal import Journal
from lenbeam.jobs.pair import FilePair
from tests.support.files.jobs import read_folder, read_outputs
from tests.support.mock_catalogue import STUDENT
from tests.support.paths import ROOT


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "en").mkdir()
    for name, lines in [("a.txt", 700), ("b.txt", 2), ("c.txt", 2)]:
        (folder / name).write_text("".join(f"{name} house {i}\n" for i in range(lines)))
    return folder


@pytest.fixture
def shell(arguments):
    """Runs the command as $L in a line of bash."""

    def run(line):
        command = subprocess.list2cmdline([sys.executable, "-m", "lenbeam", *arguments])
        done = subprocess.run(
            ["bash", "-c", line], env=os.environ | {"L": command}, capture_output=True, timeout=120
        )
        assert b"Traceback" not in done.stderr
        return done.returncode, done.stderr.decode()

    return run


@pytest.mark.slow
@pytest.mark.parametrize("content", ["b.txt house 0\n", "one\ntwo\nthree\n", "as\nmany\n"])
@pytest.mark.parametrize("moment", ["a.txt", "b.txt"])
def test_an_input_that_changes_under_a_job_is_noticed(run, folder, monkeypatch, content, moment):
    output = FilePair.open_output

    def changing(pair):
        if pair.input_name.endswith(moment):
            (folder / "b.txt").write_text(content)
        return output(pair)

    monkeypatch.setattr(FilePair, "open_output", changing)
    with pytest.raises(LenbeamError, match=r"en/b\.txt changed while"):
        run("-i", "en", "-o", "de", "--beam", 1)
    found = read_outputs(folder.with_name("de"))
    found.pop(".lenbeam-resume", None)
    assert {name: text.count(b"\n") for name, text in found.items()} == {"a.txt": 700}


@pytest.mark.parametrize("edit", [lambda x: x[:3] + x[4:], lambda x: x[:4] + x[3:]])
def test_a_journal_with_a_line_dropped_or_doubled_shifts_nothing(run, folder, monkeypatch, edit):
    (folder / "a.txt").write_text("".join(f"{'house ' * i}\n" for i in range(1, 9)))
    options, add = ["-i", "en", "--output-format", "jsonl", "-o"], Journal.add
    run(*options, "whole")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        left = iter(range(6, -1, -1))
        patch.setattr(Journal, "add", lambda *given: add(*given) or 1 / next(left))
        run(*options, "de")
    record = folder.with_name("de") / ".lenbeam-resume"
    record.write_bytes(b"".join(edit(record.read_bytes().splitlines(True))))
    run(*options, "de")
    assert read_folder(folder.with_name("de")) == read_folder(folder.with_name("whole"))


@pytest.mark.parametrize(
    ("setup", "options", "message"),
    [
        ("mkdir en/en; cp en/b.txt en/en", ["-i", "en", "-o", "."], "among the inputs"),
        ("mkdir de; ln -s ../en/c.txt de/b.txt", ["-i", "en", "-o", "de"], "among the inputs"),
        (
            "mkdir de; mv en/c.txt de/b.txt; ln -s ../de/b.txt en/c.txt",
            ["-i", "en", "-o", "de"],
            "is the input en/c.txt",
        ),
        ("mkdir de; ln -s b.txt de/c.txt", ["-i", "en", "-o", "de"], "they are one file"),
        ("", ["-i", "en", "-o", "en/de"], "must lie outside"),
        ("", ["-i", "", "-o", "de"], "-i must be a path"),
        ("", ["-i", "en/b.txt", "-o", ""], "-o must be a path"),
        ("ln -s loop loop", ["-i", "en", "-o", "loop"], "symbolic links"),
        ("ln -s loop loop", ["-i", "loop"], "symbolic links"),
        ("ln -s . en/again", ["-i", "en", "-o", "de"], "a link to a folder that holds it"),
        ("ln -s absent en/d.txt", ["-i", "en", "-o", "de"], "en/d.txt: it is a link that leads"),
        ("mkfifo en/d.txt", ["-i", "en", "-o", "de"], "en/d.txt: it is not a regular file"),
        ("", ["-i", "~no-such-user/x"], "No such file"),
        ("ln -s en/b.txt out", ["-i", "en/b.txt", "-o", "out"], "out: it is the input en/b.txt"),
        ("ln -s en/b.txt in", ["-i", "in", "-o", "en/b.txt"], "it is the input in"),
        ("cp en/b.txt .out.partial", ["-i", ".out.partial", "-o", "out"], "it is the input"),
        ("cp en/b.txt .out.resume", ["-i", ".out.resume", "-o", "out"], "it is the input"),
        ("ln en/b.txt .out.partial", ["-i", "en/b.txt", "-o", "out"], "it is the input"),
        ("mkdir de; ln en/b.txt de/.lenbeam-resume", ["-i", "en", "-o", "de"], "it is the input"),
        ("mkdir -p de/c.txt", ["-i", "en", "-o", "de"], "de/c.txt: it names a folder"),
        ("mkdir de; ln -s gone/c de/c.txt", ["-i", "en", "-o", "de"], "cannot write de/c.txt"),
    ],
)
def test_what_could_do_harm_is_refused_before_any_work(run, tmp_path, setup, options, message):
    subprocess.run(setup, shell=True, check=True)
    before = read_folder(tmp_path)
    with pytest.raises(LenbeamError, match=message):
        run(*options)
    assert read_folder(tmp_path) == before


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_the_model_is_an_input_too(run, tiny_t5, tmp_path, name):
    model = shutil.copytree(tiny_t5, tmp_path / "model")
    with pytest.raises(LenbeamError, match="it is the input"):
        run("-i", "en/b.txt", "-o", model / name, "--model", model, "--force")


def test_a_file_may_be_replaced_by_its_own_translation(run, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run("-i", "~/en/b.txt", "-o", "~/out")
    run("-i", "en/b.txt", "-o", folder / "../en/b.txt")
    assert (folder / "b.txt").read_bytes() == (tmp_path / "out").read_bytes()


def test_a_folder_job_locks_its_folder_from_within(run, folder, tmp_path, monkeypatch):
    (folder / "a.txt").write_text("A house.\n")
    (tmp_path / "de").mkdir()
    output, before = FilePair.open_output, tmp_path.stat().st_mtime_ns

    def meanwhile(pair):
        monkeypatch.setattr(FilePair, "open_output", output)
        for options in ["en/b.txt", "-o", "de/c.txt"], ["en", "-o", "de"], ["en", "-o", "de/in"]:
            with pytest.raises(LenbeamError, match=r"another run is writing .*de$"):
                run("-i", *options)
        return output(pair)

    monkeypatch.setattr(FilePair, "open_output", meanwhile)
    run("-i", "en", "-o", "de")
    assert FilePair.open_output is output
    assert sorted(read_outputs(tmp_path / "de")) == ["a.txt", "b.txt", "c.txt"]
    assert tmp_path.stat().st_mtime_ns == before  # So the parent may be read-only.


def test_a_journal_of_another_version_is_not_used(run, tmp_path):
    (tmp_path / ".out.resume").write_bytes(b'0bad0bad {"format version":1}\n')
    run("-i", "en/b.txt", "-o", "out", "--resume")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["en", "out"]


def test_the_command_names_any_other_error_of_the_system(lenbeam, arguments, monkeypatch):
    def refuse(path):  # Permissions would not stop root.
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr("lenbeam.jobs.paths.visible_in", refuse)
    said = lenbeam(*arguments, "-i", "en", "-o", "de").stderr
    assert said == "lenbeam: cannot use en: Permission denied\n"


def test_linked_folders_long_names_and_huge_speeds_work(run, folder, tmp_path):
    (folder / "a.txt").unlink()
    (tmp_path / "files").mkdir()
    (tmp_path / "files/linked").symlink_to(folder)
    run("-i", "files", "-o", "de")
    assert sorted(read_outputs(tmp_path / "de")) == ["linked/b.txt", "linked/c.txt"]
    run("-i", "en/b.txt", "-o", name := "a" + "ü" * 127)
    assert (tmp_path / name).read_bytes() == (tmp_path / "de/linked/b.txt").read_bytes()
    (tmp_path / "a.srt").write_text("1\n00:00:01,000 --> 00:00:09,000\nThe house.\n")
    assert "budget" not in run("-i", "a.srt", "-o", "b.srt", "--max-cps", "1e308")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("$L -i en/b.txt >> en/b.txt", "cannot write standard output: it is the input en/b.txt"),
        ("$L < en/b.txt >> en/b.txt", "cannot write standard output: it is also standard input"),
        ("${L%% translate *} score --source en/b.txt --target en/c.txt >> en/c.txt", "the input"),
        ("${L%% translate *} --version >&-", "cannot write standard output"),
        ("$L <&-", "standard input, line 1: cannot be read"),
        ("$L -i en/b.txt >&-", "cannot write standard output"),
    ],
)
def test_standard_streams_that_cannot_serve(shell, folder, line, message):
    before = read_folder(folder)
    status, said = shell(line)
    assert (status, read_folder(folder)) == (2, before)
    assert message in said.splitlines()[-1]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["2>&-", "2>/dev/full", "2>&1 | true", "<&- >&-"])
def test_messages_never_cost_the_output(shell, tmp_path, ending):
    status, _ = shell(f"set -o pipefail; $L --min-length 12 -i en/b.txt -o out {ending}")
    assert (status, (tmp_path / "out").read_text().count("\n")) == (0, 2)


def test_a_second_job_leaves_a_piped_one_alone(arguments, run, tmp_path):
    (tmp_path / "de").mkdir()
    command = [sys.executable, "-m", "lenbeam", *arguments, "-o", "de/a.txt"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as first:
        while not (tmp_path / "de/.a.txt.partial").exists() and first.poll() is None:
            time.sleep(0.02)
        for options in ["en/b.txt", "-o", "de/a.txt"], ["en", "-o", "de"]:
            with pytest.raises(LenbeamError, match=r"another run is writing de/a\.txt"):
                run("-i", *options)
        first.communicate(b"The house.\n")
    assert first.returncode == 0
    assert [text.count(b"\n") for text in read_folder(tmp_path / "de").values()] == [1]


def test_a_burst_of_signals_leaves_no_traceback_and_no_file(arguments, tmp_path):
    endless = ["--beam", "64", "--min-length", "12000", "--max-length", "12000"]
    command = [sys.executable, "-m", "lenbeam", *arguments, *endless, "-i", "en/a.txt", "-o", "out"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE)
    while not (tmp_path / ".out.partial").exists() and process.poll() is None:
        time.sleep(0.02)
    while process.poll() is None:
        process.send_signal(signal.SIGINT)
        time.sleep(0.0002)
    assert process.communicate()[1] == b""
    assert [path.name for path in tmp_path.iterdir()] == ["en"]


def test_a_signal_that_lands_in_a_finalizer_still_stops_the_command():
    code = """if True:
        import signal, sys, weakref
        from lenbeam import Translator
        from lenbeam.cli import process
        translator = Translator(sys.argv[1])
        process.prepare()
        watch = weakref.ref(set(), lambda _: signal.raise_signal(signal.SIGTERM))
        list(translator.stream(iter(lambda: "ka lo", None)))"""
    done = subprocess.run([sys.executable, "-c", code, STUDENT], capture_output=True)
    assert (done.returncode, done.stderr) == (143, b"")


@pytest.mark.parametrize("error", ["KeyboardInterrupt", "ValueError"])
def test_a_signal_that_a_library_turns_into_an_error_still_stops_the_command(error):
    code = f"""if True:
        import signal
        from lenbeam import cli

        @cli.lenbeam.command()
        def work():
            try:
                signal.raise_signal(signal.SIGTERM)
            except BaseException:
                raise {error} from None

        cli.main()"""
    done = subprocess.run([sys.executable, "-c", code, "work"], capture_output=True)
    assert (done.returncode, done.stderr) == (143, b"")


def test_ctrl_c_during_the_imports_leaves_no_traceback():
    code = """if True:
        import signal, sys, _lenbeam_command
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(lambda _, given: given[:1] == ("numpy",) and signal.raise_signal(2))
        _lenbeam_command.main()"""
    root = ROOT
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, cwd=root)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


@pytest.mark.slow
@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_a_signal_does_not_wait_for_a_stalled_reader(arguments, output):
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    options = ["--min-length", "12", "-i", "en/b.txt", "-o", output]
    command = [sys.executable, "-m", "lenbeam", *arguments, *options]
    with subprocess.Popen(command, stdout=writing, stderr=subprocess.PIPE) as process:
        assert b"length_cap" in process.stderr.readline()
        time.sleep(0.1)  # The line follows its warning.
        process.terminate()
        assert process.wait() == 143
    os.close(reading), os.close(writing)


@pytest.mark.parametrize(("source", "status"), [("en/b.txt", 0), ("-", 129)])
def test_only_a_job_on_files_outlives_its_terminal(lenbeam, arguments, monkeypatch, source, status):
    output = FilePair.open_output
    monkeypatch.setattr(
        FilePair, "open_output", lambda p: signal.raise_signal(signal.SIGHUP) or output(p)
    )
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may be under nohup.
    done = lenbeam(*arguments, "-i", source, "-o", "out")
    signal.signal(signal.SIGHUP, before)
    assert (done.returncode, Path("out").exists()) == (status, not status)


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.update(
            normalizer={"type": "Precompiled", "precompiled_charsmap": "AA=="}
        ),
        lambda file: file["model"].update(unk_token="absent"),
        lambda file: file.update(decoder=None),
        lambda file: [token.update(id=token["id"] + 1) for token in file["added_tokens"]],
    ],
)
def test_a_damaged_tokenizer_gives_one_line(lenbeam, tiny_t5, tmp_path, damage):
    path = shutil.copytree(tiny_t5, tmp_path / "model") / "tokenizer.json"
    damage(content := json.loads(path.read_text()))
    path.write_text(json.dumps(content))
    done = lenbeam("translate", "--model", path.parent, "--to", "de", stdin=b"The house.")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "tokenizer.json is not a usable tokenizer" in done.stderr


def test_a_folder_that_cannot_be_listed_is_named(rerun, monkeypatch):
    listed = Path.iterdir

    def forbidden(path):
        if path == Path("en"):
            raise PermissionError(13, "Permission denied")
        return listed(path)

    monkeypatch.setattr(Path, "iterdir", forbidden)
    with pytest.raises(LenbeamError, match="cannot read en: Permission denied"):
        rerun("en", "de")
