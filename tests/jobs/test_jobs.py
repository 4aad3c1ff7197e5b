"""Formats through the command, folders, --resume and --ray."""

import json
import random
import signal
import subprocess
import sys

import pytest

from lenbeam import LenbeamError
from lenbeam._util.outputs import claim
from lenbeam.jobs.journal import Journal
from tests.support.files.documents import write_every_format
from tests.support.files.jobs import read_outputs
from tests.support.files.samples import PO, SRT, VTT
from tests.support.networks.models import SENTENCES
from tests.support.paths import ROOT

CONTENTS = {
    "a.srt": SRT,
    "b.vtt": VTT,
    "deep/c.po": PO,
    "d.jsonl": '{"text": "The house."}\n',
    "empty.srt": "",
    "f.txt": "The house.\n\nThe café.\n",
    "no cues.vtt": "WEBVTT\n",
}


def write_folder(folder, encoding="utf-8", newline="\n"):
    for name, content in CONTENTS.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding, newline=newline)
    return folder


def test_a_folder_gives_what_each_file_does_however_it_was_saved(run, tmp_path):
    clean, wanted = write_folder(tmp_path / "clean"), {}
    for name in CONTENTS:
        run("-i", clean / name, "-o", one := tmp_path / f"one{len(wanted)}")
        wanted[name] = one.read_bytes()
    assert b"#, fuzzy" in wanted["deep/c.po"]
    for encoding, named in [("utf-8-sig", "utf-8"), ("utf-16", "utf-16"), ("cp1252", "cp1252")]:
        saved = write_folder(tmp_path / encoding, encoding, "\r\n")
        run("-i", saved, "-o", tmp_path / f"{encoding}.out", "--encoding", named)
        found = read_outputs(tmp_path / f"{encoding}.out")
        assert found["a.srt"].startswith("\ufeff1\r\n".encode()) == (encoding == "utf-8-sig")
        assert wanted == {
            name: data.removeprefix("\ufeff".encode()).replace(b"\r\n", b"\n")
            for name, data in found.items()
        }


def test_flags_are_described_and_counted(run, tmp_path):
    (source := tmp_path / "in").write_text("\nThe house.\n\nThe train.\n")
    said = run("-i", source, "-o", tmp_path / "out", "--min-length", 12, "--output-format", "jsonl")
    assert said.endswith("lenbeam: 2 flagged lines\n  length_cap: line 2, 4\n")
    records = list(map(json.loads, (tmp_path / "out").read_text().splitlines()))
    assert [(r["line"], r["length"], r["flags"]) for r in records[:2]] == [
        (1, 0, []),
        (2, 12, ["length_cap"]),
    ]
    assert records[1]["score"] < 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--max-cps", "15"], "--max-cps is for --format srt or vtt"),
        (["--format", "srt", "--max-cps", "nan"], "above 0"),
        (["--format", "srt", "--retime"], "--retime needs --max-cps"),
        (["--field", "en"], "--field is for --format jsonl"),
        (["--processes", "0"], "--processes must be a whole number"),
        (["--processes", "2", "--ray", "local"], "does not go with --ray"),
        (["--encoding", "rot13"], "no text encoding"),
        (["--resume", "-o", "/dev/null"], "--resume needs a file"),
        (["-i", sys.executable], "line 1: (is not UTF-8|has a NUL)"),
    ],
)
def test_bad_options_and_files(run, tmp_path, options, message):
    (source := tmp_path / "in").write_text("The house is small.\n")
    with pytest.raises(LenbeamError, match=message):
        run("-i", source, "-o", tmp_path / "out", *options)
    assert list(tmp_path.iterdir()) == [source]


@pytest.fixture
def long_file(tmp_path):
    (source := tmp_path / "in").write_text("".join(f"{SENTENCES[i % 5]} {i}\n" for i in range(600)))
    return source


@pytest.mark.slow
def test_a_run_that_is_killed_again_and_again_gives_the_same_bytes(arguments, run, long_file):
    unbroken, output, journal = (long_file.with_name(n) for n in ("whole", "out", ".out.resume"))
    said, chance, sizes = run("-i", long_file, "-o", unbroken), random.Random(0), [0]
    code = """if True:
        import itertools, signal
        from lenbeam import cli
        from lenbeam.jobs.journal import Journal

        def add(*given, add=Journal.add, count=itertools.count()):
            add(*given)
            if next(count) == 100:
                signal.raise_signal(signal.SIGKILL)

        Journal.add = add
        cli.main()"""
    full = [sys.executable, "-c", code, *arguments, "-i", long_file, "-o", output]
    for turn in range(3):
        done = subprocess.run([*full, *["--resume"][:turn]], stderr=subprocess.DEVNULL)
        assert done.returncode == -signal.SIGKILL
        # As if it had been killed in the middle of a line.
        journal.write_bytes(journal.read_bytes()[: -chance.randint(1, 60)])
        sizes.append(journal.stat().st_size)
    assert sizes == sorted(set(sizes))
    assert run("-i", long_file, "-o", output) == said
    assert output.read_bytes() == unbroken.read_bytes()
    assert sorted(path.name for path in long_file.parent.iterdir()) == ["in", "out", "whole"]


def test_a_stopped_job_redoes_only_what_has_changed(run, long_file, monkeypatch):
    options, added, add = ["-i", long_file, "-o", long_file.with_name("out")], [], Journal.add

    def counted(self, key, translation):
        added.append(translation)
        if len(added) in (400, 410):
            raise LenbeamError("stopped")
        add(self, key, translation)

    monkeypatch.setattr(Journal, "add", counted)
    for change in [], ["--beam", 2]:  # What another search has found does not count.
        with pytest.raises(LenbeamError, match="stopped"):
            run(*options, *change)
    long_file.write_text("A new line.\n" + long_file.read_text().replace(" 7\n", " seven\n"))
    run(*options, "--threads", 1)
    assert len(added) == 410 + (600 - 399) + 2
    assert sorted(path.name for path in long_file.parent.iterdir()) == ["in", "out"]
    run(*options[:-1], long_file.with_name("whole"))
    assert long_file.with_name("out").read_bytes() == long_file.with_name("whole").read_bytes()


def test_two_runs_cannot_write_one_file(run, long_file):
    output = long_file.with_name("out")
    with claim(output, "resume"), pytest.raises(LenbeamError, match="another run"):
        run("-i", long_file, "-o", output)


@pytest.mark.slow
def test_ray_keeps_the_order_and_redoes_a_lost_workers_share(
    arguments, run, long_file, tmp_path, need
):
    need("unshare")
    need("ip")
    namespace = ["unshare", "-rnpf", "--mount-proc", "--kill-child"]
    if subprocess.run([*namespace, "true"]).returncode:
        pytest.skip("this system allows no network namespace, and Ray must not run outside one")
    folder = write_folder(tmp_path / "files")
    write_every_format(folder, "The house is small.")
    (folder / "page.md").write_text("# The *house*\n\nA [train](a) is <b>late</b>.\n")
    for copy in range(3):
        (folder / f"long{copy}.txt").write_text(long_file.read_text()[copy * 99 :])
    run("-i", folder, "-o", tmp_path / "wanted")
    script = ROOT / "tests/support/on_ray.py"
    inside = [*namespace, sys.executable, script]
    done = subprocess.run(
        [*inside, *arguments, "-i", folder, "-o", tmp_path / "found"],
        timeout=600,
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert "killed a worker" in done.stdout
    assert read_outputs(tmp_path / "found") == read_outputs(tmp_path / "wanted")
