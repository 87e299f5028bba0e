"""Who may ask. The defaults keep other machines, and other sites' pages, away from the model."""

import hmac
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from .. import page
from ..settings import HttpOptions

OPEN_PATHS = frozenset({"/healthz", "/readyz", "/metrics", *page.PATHS})


class Refusal(NamedTuple):
    status: int
    detail: str


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def why_not_learn(options: HttpOptions, allowed: bool) -> str | None:
    if not allowed:
        return "POST /learn is off; start the service with --allow-learn to let it append to the log"
    if not options.token and not is_loopback(options.host):
        return f"POST /learn is off; a service that listens on {options.host} needs --token for it"
    return None


class Access:
    def __init__(self, options: HttpOptions) -> None:
        self._token = options.token.get_secret_value().encode() if options.token else None
        self._names = {name.lower() for name in options.allow_hosts}
        # Off loopback, the names by which clients reach us are unknown unless the user lists them.
        self._checks_host = bool(self._names) or is_loopback(options.host)
        self._knows_host = lru_cache(64)(self._is_known)

    def refusal(self, path: str, headers: dict[bytes, bytes]) -> Refusal | None:
        if path in OPEN_PATHS:
            return None
        if self._token:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token, self._token):
                return Refusal(401, "send the service's token as `Authorization: Bearer TOKEN`")
        host = headers.get(b"host", b"localhost")
        if self._checks_host and not self._knows_host(host):
            return Refusal(403, "unknown name in the Host header; add it to --allow-hosts")
        origin = headers.get(b"origin")
        if origin and origin.partition(b"://")[2] != host and _hostname(origin) not in self._names:
            return Refusal(403, "requests from pages of another origin are refused")
        return None

    def _is_known(self, host: bytes) -> bool:
        """A page can point its own DNS name at this machine, but never an address or `localhost`."""
        name = _hostname(b"//" + host)
        try:
            ip_address(name)
        except ValueError:
            return name == "localhost" or name in self._names
        return True


def _hostname(url: bytes) -> str:
    try:
        return urlsplit(url.decode("latin-1")).hostname or ""
    except ValueError:
        return ""
