"""Starts the lenbeam command. It is outside the package, so that it runs before those imports."""

import signal


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C then leaves no traceback.
    from lenbeam import cli

    cli.main()
