"""Who may do what: where the server listens, and the tokens of its owner, cameras and networks."""

import hmac
import ipaddress
import json
import secrets
import socket
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeAlias

from pydantic import Field, TypeAdapter, ValidationError

from airglance.core.errors import ExistsError, FormatError, MissingError, NetworkError
from airglance.core.files import PathLike, written_whole
from airglance.core.tables import text_of
from airglance.links.datagrams import key_of
from airglance.links.exchange import check_name
from airglance.server.journal import Journal

Role: TypeAlias = Literal["owner", "camera", "network"]

_TOKEN_BYTES, _SHORTEST_TOKEN = 24, 16
_Key = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_ROWS = TypeAdapter(list[tuple[str, Literal["camera", "network"], _Key]])


class Caller(NamedTuple):
    """The holder of a token."""

    role: Role
    name: str = ""


OWNER = Caller("owner")


def token_path(index: PathLike) -> Path:
    """Return where the owner's token is."""
    return Path(f"{index}.token")


def owner_token(index: PathLike) -> str:
    """Read the owner's token, or make one in a file that only the owner can read."""
    if not (path := token_path(index)).exists():
        with written_whole(path, overwrite=False) as scratch:
            scratch.touch(0o600)
            scratch.write_text(f"{secrets.token_hex(_TOKEN_BYTES)}\n")
    with text_of(path, "token") as text:
        if len(token := text.strip()) < _SHORTEST_TOKEN:
            raise FormatError(f"a token is {_SHORTEST_TOKEN} letters or more: delete it to get one")
        return token


class Tokens:
    """Cameras' and networks' tokens. The journal keeps only their hashes."""

    def __init__(self, journal: Journal, owner: str | None = None) -> None:
        self._journal, self._owner = journal, owner and key_of(owner)

    def issue(self, name: str, role: Role) -> str:
        """Make a token. A camera's is good for the device of that name alone."""
        token = secrets.token_hex(_TOKEN_BYTES)
        sql = "INSERT OR IGNORE INTO tokens VALUES (?, ?, ?) RETURNING 1"
        if not self._journal.run(sql, check_name(name), role, key_of(token)):
            raise ExistsError(f"{name!r} has a token: revoke it first (--revoke)")
        return token

    def revoke(self, name: str) -> None:
        """End a token, at once."""
        if not self._journal.run("DELETE FROM tokens WHERE name = ? RETURNING 1", check_name(name)):
            raise MissingError(f"{name!r} has no token")

    def holders(self) -> list[Caller]:
        """List who has one."""
        return [Caller(*row) for row in self._journal.run("SELECT role, name FROM tokens")]

    def exported(self) -> str:
        """Return every token's hash, as JSON for another server. It can seal datagrams."""
        rows = self._journal.run("SELECT name, role, lower(hex(key)) FROM tokens ORDER BY name")
        return json.dumps(rows)

    def take_over(self, exported: bytes, *, overwrite: bool) -> int:
        """Have just the tokens that another server `exported`, at once. Return how many."""
        try:
            rows = {
                (check_name(n), r, bytes.fromhex(k)) for n, r, k in _ROWS.validate_json(exported)
            }
        except ValidationError:
            raise FormatError("this is not all of what `airglance token --export` prints") from None
        with self._journal.transaction():
            own = set(self._journal.run("SELECT name, role, key FROM tokens"))
            if own - rows and not overwrite:
                name = min(own - rows)[0]
                raise ExistsError(f"this would end {name!r}'s token: to allow it, give --overwrite")
            for name, *_ in own - rows:
                self.revoke(name)
            for row in sorted(rows - own):
                self._journal.run("INSERT INTO tokens VALUES (?, ?, ?)", *row)
        return len(rows)

    def holder(self, token: str) -> Caller | None:
        """Say whose a token is."""
        key = key_of(token)
        if self._owner and hmac.compare_digest(key, self._owner):
            return OWNER
        rows = self._journal.run("SELECT role, name FROM tokens WHERE key = ?", key)
        return Caller(*rows[0]) if rows else None

    def camera_key(self, device: str) -> bytes | None:
        """Return the key that seals a camera's datagrams."""
        sql = "SELECT key FROM tokens WHERE name = ? AND role = 'camera'"
        key: bytes | None = self._journal.value(sql, device)
        return key


def is_loopback(host: str) -> bool:
    """Say whether a name or address can only mean this machine."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def bound(host: str, port: int, kind: socket.SocketKind) -> socket.socket:
    """Return a socket at this address."""
    try:
        family, _, protocol, _, address = socket.getaddrinfo(host, port, type=kind)[0]
        if kind == socket.SOCK_STREAM:
            return socket.create_server(address, family=family, backlog=1024)
        line = socket.socket(family, kind, protocol)
        line.bind(address)
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise NetworkError(f"cannot listen on {host}, port {port}: {reason}") from error
    return line
