"""Runs `lenbeam translate` on lines, and measures its memory."""

import subprocess
import sys
from pathlib import Path

from bench.contenders import MODEL
from lenbeam._util.files import read_file

COMMAND = Path(sys.executable).with_name("lenbeam")  # It starts sooner than `python -m lenbeam`.
# It prints its peak memory from inside, where its parent's does not count.
MEASURED_COMMAND = """
import atexit, bench.contenders, lenbeam.cli
atexit.register(lambda: print(bench.contenders.peak_bytes()))
lenbeam.cli.main()
"""


def run_command(lines, folder, *options):
    """Translates folder/in.en. Returns the translations, and the peak memory in MB."""
    source = folder / "in.en"
    output = folder / "out.de"
    source.write_bytes("".join(f"{line}\n" for line in lines).encode())
    output.unlink(missing_ok=True)
    arguments = ["translate", "--model", MODEL, "--to", "de", "-i", source, "-o", output, *options]
    command = [sys.executable, "-c", MEASURED_COMMAND, *arguments]
    peak = subprocess.run(command, capture_output=True, check=True).stdout
    return read_file(output), int(peak) / 1e6
