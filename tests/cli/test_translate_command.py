"""`lenbeam translate` and `lenbeam info`."""

import os
import pty
import resource
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest

from lenbeam import Translator
from lenbeam._util import machine
from tests.support.networks.models import SENTENCES

LINES = [SENTENCES[0], "", SENTENCES[1]]
CLEAN = "".join(f"{line}\n" for line in LINES).encode()


@pytest.fixture(scope="module")
def arguments(tiny_t5):
    return ["translate", "--model", str(tiny_t5), "--to", "de", "--max-length", "12"]


@pytest.fixture(scope="module")
def wanted(tiny_t5):
    found = Translator(tiny_t5, target="de").translate(LINES, max_length=12)
    return "".join(f"{each.text}\n" for each in found).encode()


def start(*arguments, **streams):
    return subprocess.Popen([sys.executable, "-m", "lenbeam", *arguments], **streams)


@pytest.mark.parametrize(
    "content",
    [CLEAN, b"\xef\xbb\xbf" + CLEAN, CLEAN.replace(b"\n", b"\r\n"), CLEAN[:-1]],
    ids=["clean", "BOM", "CRLF", "no last newline"],
)
def test_a_file_as_people_save_it(lenbeam, arguments, wanted, content):
    assert lenbeam(*arguments, stdin=content).stdout == wanted


def test_only_lf_and_crlf_end_a_line(lenbeam, arguments):
    text = "a\x85b\N{LINE SEPARATOR}c\x0cd\re\n"
    assert lenbeam(*arguments, stdin=text.encode()).stdout.count(b"\n") == 1


@pytest.mark.parametrize(
    ("name", "warns"), [("b.vtt", True), ("b.pdf", True), ("b.SRT", False), ("b.txt", False)]
)
def test_an_output_that_is_named_for_another_format(lenbeam, arguments, tmp_path, name, warns):
    (source := tmp_path / "a.srt").write_text("1\n00:00:01,000 --> 00:00:03,000\nThe house.\n")
    done = lenbeam(*arguments, "-i", source, "-o", tmp_path / name)
    assert done.returncode == 0
    assert ("will be in the format srt" in done.stderr) == warns


def test_the_output_may_be_the_input(lenbeam, arguments, wanted, tmp_path):
    (path := tmp_path / "text").write_bytes(CLEAN)
    path.chmod(0o600)
    assert lenbeam(*arguments, "-i", path, "-o", path).returncode == 0
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (wanted, 0o600)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"caf\xe9", "is not UTF-8"),
        (b"house " * 5000, "4,096 tokens"),
        (b"a" * 2**21, "longer than"),
    ],
    ids=["Latin-1", "long", "huge"],
)
def test_a_bad_line_is_named_and_the_old_output_kept(lenbeam, arguments, tmp_path, line, cause):
    (source := tmp_path / "in").write_bytes(CLEAN + line)
    (output := tmp_path / "out").write_text("old")
    for name, options in ((source, ["-i", source]), ("standard input", [])):
        done = lenbeam(*arguments, *options, "--no-split", "-o", output, stdin=source.read_bytes())
        assert done.returncode == 2
        assert f"{name}, line 4: " in done.stderr
        assert cause in done.stderr
        assert (output.read_text(), sorted(tmp_path.iterdir())) == ("old", [source, output])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--beam", "65"], "beam must be"),
        (["--from", "ja"], "does not translate from 'ja'"),
        (["--model", "./absent"], "there is no model folder"),
        (["-i", "absent.txt"], "cannot read absent.txt: No such file"),
        (["-o", "absent/out.txt"], "cannot write absent/out.txt: No such file"),
        (["-o", "absent/"], "it names a folder"),
        (["--length", "predicted"], "fit-length"),
        (["--length", "norm", "--alpha", "3"], "--alpha belongs"),
    ],
)
def test_bad_options_give_one_line(lenbeam, arguments, options, message):
    done = lenbeam(*arguments, *options, stdin=CLEAN)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, b"", 1)
    assert message in done.stderr


def test_a_full_disk_keeps_the_old_output(lenbeam, arguments, tmp_path):
    (output := tmp_path / "out").write_text("old")
    done = lenbeam(
        *arguments,
        "-o",
        output,
        stdin=CLEAN * 50,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},  # Python would leave it cut short.
    )
    assert done.returncode == 2
    assert f"cannot write {output}" in done.stderr
    assert (output.read_text(), list(tmp_path.iterdir())) == ("old", [output])


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output_is_an_error(lenbeam, arguments):
    with Path("/dev/full").open("wb") as full:
        for command in arguments, ["info"]:
            done = lenbeam(*command, stdin=CLEAN, stdout=full)
            assert done.returncode == 2
            assert done.stderr.endswith("No space left on device\n")


def test_the_cap_is_reported_by_line(lenbeam, arguments):
    done = lenbeam(*arguments, "--min-length", "12", stdin=b"\nThe house.\n")
    assert done.returncode == 0
    assert "line 2: the translation reached the length cap" in done.stderr


def test_a_piped_line_is_answered_before_the_next(arguments, wanted):
    with start(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for line, answer in zip(CLEAN.splitlines(True), wanted.splitlines(True), strict=True):
            process.stdin.write(line)
            assert process.stdout.readline() == answer
    assert process.returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_hours_of_work_and_leaves_no_file(arguments, tmp_path, number):
    (source := tmp_path / "in").write_bytes(CLEAN * 100)
    endless = ["--beam", "64", "--min-length", "12000", "--max-length", "12000"]
    process = start(
        *arguments, *endless, "-i", source, "-o", tmp_path / "out", stderr=subprocess.PIPE
    )
    while len(list(tmp_path.iterdir())) == 1 and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(number)
    assert process.communicate(timeout=60)[1] == b""
    assert (process.returncode, list(tmp_path.iterdir())) == (128 + number, [source])


def test_a_terminal_gets_a_progress_bar(arguments, tmp_path):
    (source := tmp_path / "in").write_bytes(CLEAN)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    assert start(*arguments, "-i", source, "-o", tmp_path / "out", stderr=terminal).wait() == 0
    assert b"3/3" in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)


def test_info_names_the_instruction_set(lenbeam, isa):
    assert f"instruction set: {isa}\n" in lenbeam("info").stdout.decode()


def test_an_instruction_set_that_cannot_run_is_refused(lenbeam, monkeypatch):
    monkeypatch.setenv(machine.INSTRUCTION_SET_VARIABLE, "mmx")
    done = lenbeam("info")
    assert done.returncode == 2
    assert "this CPU runs only" in done.stderr
