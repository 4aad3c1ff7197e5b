"""Tries the lenbeam that is installed, wherever one system can differ from another.

Run it as a file, with the Python to be tried. It needs no network and no other package.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from lenbeam import Translator, _native
from lenbeam._util import machine, outputs

MARIAN = Path(__file__).resolve().parents[1] / "tests/fixtures/marian"
RESULTS = json.loads((MARIAN / "results.json").read_bytes())
LINES, WANTED = RESULTS["lines"][:8], RESULTS["student"]["beam 4"][:8]
MARIANS_SEARCH = {"preset": "exact", "split": False, "length": "none"}
TRANSLATE = "-m", "lenbeam", "translate", "--model", str(MARIAN / "student")
STOPPED_IN_A_FINALIZER = """
import signal
from pathlib import Path
from lenbeam.cli import process
from lenbeam._util.outputs import replacing

class Stopper:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
process.prepare()
with replacing(Path("out"), alone=True):
    Stopper()
"""


class Installed(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory("ü語")))
        cache = self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        self.enterContext(mock.patch.dict(os.environ, LENBEAM_CACHE=cache))

    def python(self, *arguments, given=b""):
        command = [*os.environ.get("EMULATOR", "").split(), sys.executable, *arguments]
        return subprocess.run(command, input=given, capture_output=True, cwd=self.folder)

    def test_every_instruction_set_writes_what_marian_writes(self):
        names = [name for name, runs in _native.instruction_sets().items() if runs]
        self.assertGreater(len(names), 1)
        for name in names:
            for precision in ("float32", "int8"):
                os.environ[machine.INSTRUCTION_SET_VARIABLE] = name
                with Translator(MARIAN / "student", precision=precision, threads=2) as translator:
                    found = translator.submit(LINES, **MARIANS_SEARCH).result()
                for ours, (text, score) in zip(found, WANTED, strict=True):
                    self.assertEqual(ours.text, text, (name, precision))
                    if precision == "float32":
                        self.assertAlmostEqual(ours.score, score, delta=1e-4)

    def test_an_exception_leaves_the_engine(self):
        self.assertRaisesRegex(ValueError, "cannot run", _native.Kernels.named, "mmx")

    def test_pipes_carry_utf8_and_need_no_cache(self):
        (self.folder / "file").touch()
        os.environ["LENBEAM_CACHE"] = str(self.folder / "file/cache")
        given = '{"text": "ka lo", "note": "Grüße 語"}\r\n'.encode()
        done = self.python(*TRANSLATE, "--format", "jsonl", given=given)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn('"Grüße 語"'.encode(), done.stdout)
        self.assertIn(b'"one two"', done.stdout)
        self.assertNotIn(b"\r\r", done.stdout)
        self.assertIn("ü語".encode(), done.stderr)  # In the warning about the cache.

    def test_a_file_has_one_writer_and_is_replaced_whole(self):
        (path := self.folder / "größe 語.txt").write_bytes(b"ka lo\n")
        in_place = *TRANSLATE, "-i", path.name, "-o", path.name
        with outputs.claim(path, outputs.JOURNAL):
            self.assertIn(b"another run is writing", self.python(*in_place).stderr)
        done = self.python(*in_place)
        self.assertEqual((done.returncode, done.stderr), (0, b""))
        self.assertEqual(path.read_bytes(), b"one two\n")
        self.assertEqual(list(self.folder.iterdir()), [path])

    def test_a_stopped_run_leaves_nothing(self):
        done = self.python("-c", STOPPED_IN_A_FINALIZER)
        self.assertEqual((done.returncode, done.stderr), (128 + signal.SIGINT, b""))
        self.assertEqual(list(self.folder.iterdir()), [])


if __name__ == "__main__":
    unittest.main()
