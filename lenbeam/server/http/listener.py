"""The socket on which the server listens."""

import socket

from lenbeam import OptionError
from lenbeam.server.http.sites import is_loopback
from lenbeam.server.refusal import log


def listen(host: str, port: int, *, has_keys: bool, allows_no_keys: bool) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        check_exposure(str(address[0]), has_keys=has_keys, allows_no_keys=allows_no_keys)
        listener = socket.create_server(address[:2], family=family, backlog=2048)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise OptionError(f"cannot listen on {host}, port {port}: {cause}") from None
    return listener


def check_exposure(address: str, *, has_keys: bool, allows_no_keys: bool) -> None:
    if has_keys or is_loopback(address):
        return
    danger = (
        f"with no API key, anyone who can reach {address} may use this server and read its "
        "glossaries: give --api-key-file"
    )
    if not allows_no_keys:
        raise OptionError(f"{danger}, or --allow-no-keys if that is what you want")
    log.warning("warning: %s", danger)
