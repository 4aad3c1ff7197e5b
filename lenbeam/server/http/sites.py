"""Keeps other sites' pages from using the server through its user's browser.

Such a page may send a form here, which its Origin gives away. Or its site may point its own name
at this machine, and then read the answers too, which the Host gives away.
"""

import functools
import ipaddress
import socket
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from lenbeam import OptionError
from lenbeam.server.refusal import Refusal, error_response, log

ANY = "*"
MOST_LOGGED = 20  # Of the refusals. Each different one is logged once.


class _Address(NamedTuple):
    name: str
    port: int | None


class Sites:
    """The hosts and the origins that are accepted.

    Args:
        listening_host: What the server was told to listen on.
        hosts: Its further names, each perhaps with a port.
        origins: Those of other sites whose pages may call it.
    """

    def __init__(self, listening_host: str, hosts: Iterable[str], origins: Iterable[str]) -> None:
        self.origins = [origin.rstrip("/") for origin in origins]
        self._added = {_added_address(host) for host in hosts}
        self._names = {"localhost", listening_host.lower()}
        self._names.update(address.name for address in self._added)
        if not is_loopback(listening_host):
            self._names.add(socket.gethostname().lower())

    def check(self, headers: dict[bytes, bytes], reached_at: str) -> None:
        """`reached_at` is the address of this machine that the client connected to."""
        host = headers.get(b"host", b"").decode("latin-1")
        origin = headers.get(b"origin", b"").decode("latin-1")
        # A browser always names a host. A proxy's check of health may not.
        if host and ANY not in self._names and not self._is_own(_address_of(host), reached_at):
            raise Refusal(
                f"The host {host!r:.100} is not one of this server's names. "
                "If it should be, start the server with --allow-host and that name."
            )
        if ANY in self.origins or origin in self.origins:
            return
        if origin and not self._is_own_origin(origin, host):
            raise Refusal(
                f"Pages of the origin {origin!r:.100} may not call this server. To let them, start "
                "it with --cors and that origin, or with --allow-host if that is its own proxy.",
                403,
            )
        if not origin and _is_embedded_by_another_site(headers):
            raise Refusal("Another site's page may not call this server, without --cors.", 403)

    def _is_own(self, address: _Address, reached_at: str) -> bool:
        name = address.name
        return name in self._names or name == reached_at or is_loopback(name)

    def _is_own_origin(self, origin: str, host: str) -> bool:
        """Another port is another program. A proxy may have put its own name in the Host."""
        page = _address_of(origin.partition("://")[2])
        asked = _address_of(host)
        if not page.name:
            return False
        if page == asked or page in self._added:
            return True
        return page.port == asked.port and is_loopback(page.name) and is_loopback(asked.name)


class SiteGuard:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, sites: Sites) -> None:
        self._app = app
        self._sites = sites
        self._logged: set[str] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] == "http":
            try:
                self._sites.check(dict(scope["headers"]), scope["server"][0])
            except Refusal as refusal:
                self._log(refusal.message)
                answer = error_response(scope["path"], refusal)
        await answer(scope, receive, send)

    def _log(self, message: str) -> None:
        if message not in self._logged and len(self._logged) < MOST_LOGGED:
            self._logged.add(message)
            log.warning("refused a request. %s", message)


@functools.lru_cache(256)
def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


@functools.lru_cache(256)
def _address_of(host: str) -> _Address:
    """The name is empty if the host is malformed."""
    try:
        parts = urlsplit(f"//{host}")
        if parts.netloc == host and "@" not in host:
            return _Address((parts.hostname or "").removesuffix("."), parts.port)
    except ValueError:
        pass
    return _Address("", None)


def _added_address(host: str) -> _Address:
    is_bare_ipv6 = host.count(":") > 1 and "[" not in host and "/" not in host
    address = _address_of(f"[{host}]" if is_bare_ipv6 else host)
    if not address.name or not host.isascii() or (ANY in host and host != ANY):
        raise OptionError(
            f"--allow-host takes one name in ASCII, such as translate.example.org, or {ANY} for "
            f"all, and not {host!r}"
        )
    return address


def _is_embedded_by_another_site(headers: dict[bytes, bytes]) -> bool:
    """As for a picture or a frame, whose request has no Origin. Following a link is fine."""
    if headers.get(b"sec-fetch-site") not in (b"cross-site", b"same-site"):
        return False
    is_navigation = headers.get(b"sec-fetch-mode") == b"navigate"
    return not (is_navigation and headers.get(b"sec-fetch-dest") in (b"document", b"empty"))
