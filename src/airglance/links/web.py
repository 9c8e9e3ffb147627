"""Posting to an HTTP server, with the standard library alone. A camera can import this."""

import http.client
from collections.abc import Mapping
from contextlib import closing
from urllib.parse import urlsplit

from airglance.core.errors import NetworkError, SettingsError

_WAIT_S = 20
_MOST_BYTES = 1 << 16
_CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}


def check_url(url: str) -> str:
    """Refuse what cannot be posted to."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in _CONNECTIONS and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in parts.netloc or not url.isascii() or " " in url:
        raise SettingsError("an address is http://HOST[:PORT]/PATH or https://..., in ASCII")
    return url


def post(url: str, body: bytes, headers: Mapping[str, str]) -> tuple[int, bytes]:
    """Return the status and the start of the response. No redirect is followed: keys stay put."""
    parts = urlsplit(url)
    target = (parts.path or "/") + f"?{parts.query}" * bool(parts.query)
    try:
        with closing(_CONNECTIONS[parts.scheme](parts.netloc, timeout=_WAIT_S)) as connection:
            connection.request("POST", target, body, dict(headers))
            response = connection.getresponse()
            return response.status, response.read(_MOST_BYTES)
    except (OSError, http.client.HTTPException) as error:
        reason = getattr(error, "strerror", None) or error
        raise NetworkError(f"cannot reach {parts.netloc}: {reason}") from error
    except ValueError:
        raise SettingsError(f"the key for {parts.netloc} is not one line of ASCII") from None
