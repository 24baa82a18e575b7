"""Who may reach the gateway: the checks of Host, Origin and the token."""

import hmac
import ipaddress
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from websockets.datastructures import Headers

from cospeech.choices import VIEW_HOST, VIEW_PORT
from cospeech.config import TOKEN_VARIABLE, Config
from cospeech.errors import UserError

_MAKE_TOKEN = 'make one with: python -c "import secrets; print(secrets.token_urlsafe())"'
_PLACE = r"(?P<name>[a-z0-9_.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?"


@dataclass(frozen=True)
class Access:
    """Where the gateway listens, and whom it lets in. Port 0 takes any free port."""

    host: str = VIEW_HOST
    port: int = VIEW_PORT
    origins: Sequence[str] = ()  # other sites whose pages may connect
    token: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "origins", tuple(map(_as_browsers_send_it, self.origins)))
        if self.token and not re.fullmatch(r"[!-~]{16,256}", self.token):
            raise UserError(
                f"view_token must be 16 to 256 ASCII characters with no spaces; {_MAKE_TOKEN}"
            )
        if not self.token and not _is_loopback(self.host):
            raise UserError(
                f"view_host {self.host!r} would let other hosts in, so it needs view_token or "
                f"{TOKEN_VARIABLE}; {_MAKE_TOKEN}"
            )

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(config.view_host, config.view_port, config.view_origins, config.token)

    def refusal(self, headers: Headers) -> str:
        """The cause and the cure if Host or Origin is not allowed, or else an empty string."""
        host = ",".join(headers.get_all("Host")).lower()
        if not self._knows(host):
            return (
                f"the host name {host[:100]!a} is not allowed; use 127.0.0.1, or set view_token "
                "and add the page's origin to view_origins"
            )
        # A browser names the page that opens a socket. Other programs name none.
        if "Origin" in headers:
            origin = ",".join(headers.get_all("Origin"))
            if origin.lower() not in (f"http://{host}", *self.origins):
                return (
                    f"a page from another origin is not allowed; if it is yours, "
                    f"put view_origins = [{origin[:100]!a}] in config.toml"
                )
        return ""

    def has_token(self, headers: Headers) -> bool:
        """True also if none is needed. Addresses end up in logs, so they never carry the token."""
        if not self.token:
            return True
        # A browser can set no header on a WebSocket but the list of subprotocols.
        offered = [*headers.get_all("Authorization"), *subprotocols(headers)]
        return any(
            hmac.compare_digest(given.encode(errors="replace"), right.encode())
            for given in offered
            for right in (f"Bearer {self.token}", f"token.{self.token.encode().hex()}")
        )

    def _knows(self, host: str) -> bool:
        """A site can point its own name at this machine, and its pages then share our origin.

        So only known names pass. Any port does, because SSH may forward the page from another.
        """
        if not (place := re.fullmatch(_PLACE, host)):
            return False
        name = place["name"].strip("[]")
        if _is_loopback(name):
            return True
        machine = socket.gethostname().lower()
        known = {self.host.lower(), machine, f"{machine}.local"}
        known |= {urlsplit(origin).hostname or "" for origin in self.origins}
        return bool(self.token) and (name in known or _ip_address(name) is not None)


def subprotocols(headers: Headers) -> list[str]:
    return [name.strip() for name in ",".join(headers.get_all("Sec-WebSocket-Protocol")).split(",")]


def _as_browsers_send_it(origin: str) -> str:
    plain = origin.lower().removesuffix("/")
    if not re.fullmatch(rf"[a-z][a-z0-9+.-]*://{_PLACE}", plain):
        raise UserError(
            f"view_origins cannot hold {origin!r}; name each site in full and with no path, "
            'as in "http://localhost:5173"'
        )
    return plain.removesuffix({"http": ":80", "https": ":443"}.get(plain.partition(":")[0], ""))


def _ip_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _ip_address(name)
    return address.is_loopback if address else name == "localhost"
