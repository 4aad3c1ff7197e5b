"""Runs the command in a forked child, which need not spend seconds on importing PyTorch again."""

import os
import subprocess
import sys
import tempfile
import traceback
import warnings
from contextlib import suppress

import torch

from lenbeam import cli


def is_safe():
    """A forked child cannot use CUDA once its parent has, and even asking for a GPU counts."""
    return not torch.cuda.is_available()


def run(arguments, stdin):
    reading, writing = os.pipe()
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        with warnings.catch_warnings(action="ignore"):  # Of forking beside idle threads.
            child = os.fork()
        if not child:
            os.close(writing)
            os._exit(_main(arguments, [reading, out.fileno(), err.fileno()]))
        os.close(reading)
        with suppress(BrokenPipeError), os.fdopen(writing, "wb") as pipe:
            pipe.write(stdin)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(arguments, status, out.read(), err.read())


def _main(arguments, descriptors):
    try:
        for number, name in enumerate(["stdin", "stdout", "stderr"]):
            os.dup2(descriptors[number], number)
            setattr(sys, name, os.fdopen(number, "w" if number else "r", 1, closefd=False))
        sys.argv = ["lenbeam", *arguments]
        warnings.simplefilter("ignore", DeprecationWarning)
        cli.main()
    except SystemExit as stop:
        return stop.code or 0
    except BaseException:
        traceback.print_exc()
    return 1
