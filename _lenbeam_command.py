"""Starts the lenbeam command. It is outside the package, so that it runs before those imports."""

import gc
import os
import signal


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C then leaves no traceback.
    # In cycles, as a power of two. By default, NumPy's import keeps every core spinning for 0.1 s.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # What the imports make stays to the end, so the collector need never walk it, even at exit.
    gc.disable()
    from lenbeam import cli

    gc.freeze()
    gc.enable()
    cli.main()
