"""The links by name. Each is imported on demand, so a packet radio never waits for Numba."""

from pkgutil import resolve_name
from typing import Any

from airglance.core.errors import SettingsError
from airglance.core.settings import split_spec
from airglance.links.contract import Link

_LINKS: dict[str, type[Link] | str] = {
    "lorawan": "airglance.links.radios.lorawan:LoRaWan",
    "meshtastic": "airglance.links.radios.meshtastic:Meshtastic",
    "iridium": "airglance.links.radios.iridium:Iridium",
    "sigfox": "airglance.links.radios.sigfox:Sigfox",
    "pipe": "airglance.links.radios.pipe:Pipe",
    "log": "airglance.links.radios.log:Log",
    "awgn": "airglance.links.channels:Awgn",
    "fading": "airglance.links.channels:Rayleigh",
    "nr": "airglance.links.nr.uplink:Uplink",
}


def names() -> list[str]:
    """Return every link's name."""
    return list(_LINKS)


def register(link: type[Link]) -> None:
    """Add a link under its `name`."""
    if not hasattr(link, "name"):
        raise SettingsError(f'{link.__name__} needs a name: give the class name = "..."')
    if _LINKS.setdefault(link.name, link) is not link:
        raise SettingsError(f"the link name {link.name!r} is taken")


def open_link(spec: str, **settings: Any) -> Link:
    """Return the link that `name:key=value,...` spells; `settings` override what it says."""
    name, options = split_spec(spec, "link", _LINKS)
    entry = _LINKS[name]
    kind: type[Link] = resolve_name(entry) if isinstance(entry, str) else entry
    return kind.parse(options, **settings)
