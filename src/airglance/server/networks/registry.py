"""The networks by name."""

from collections.abc import Iterable

from airglance.core.errors import SettingsError
from airglance.core.settings import split_spec
from airglance.server.networks.chirpstack import ChirpStack
from airglance.server.networks.contract import Network
from airglance.server.networks.meshtastic import Meshtastic
from airglance.server.networks.mqtt import Mqtt
from airglance.server.networks.rockblock import RockBlock
from airglance.server.networks.things import Things
from airglance.server.networks.udp import Udp


class Http(Network):
    """A frame is a request's body, and the reply is the response's."""

    name = "http"
    direct = True
    reply_bytes = 1024


HOOKS = (Things, ChirpStack, RockBlock)
_NETWORKS: dict[str, type[Network]] = {kind.name: kind for kind in (*HOOKS, Meshtastic, Mqtt, Udp)}


def open_networks(specs: Iterable[str]) -> dict[str, Network]:
    """Return the networks that are spelt, with HTTP and the webhooks, which are always there."""
    given: dict[str, Network] = {}
    for spec in specs:
        name, options = split_spec(spec, "network", _NETWORKS)
        if name in given:
            raise SettingsError(f"the network {name} is given twice")
        given[name] = _NETWORKS[name].parse(options)
    return {kind.name: kind.parse("") for kind in (Http, *HOOKS)} | given
