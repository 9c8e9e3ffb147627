"""A client of an MQTT broker, for the camera and the server. Only MQTT's users import this."""

import logging
import threading
from collections.abc import Callable
from urllib.parse import quote, unquote, urlsplit

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from airglance.core.errors import NetworkError, SettingsError

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_WAIT_S = 10
_LONGEST_PAUSE_S = 15

log = logging.getLogger("airglance")


def level(name: str) -> str:
    """Write a name as one level of a topic, in which `/`, `+` and `#` mean nothing."""
    return quote(name, safe="@!")


class Broker:
    """Connects in the background, and again whenever the connection is lost.

    With a `session`, the broker keeps what comes meanwhile. `heard(topic, payload)` is called on
    the client's thread, and the broker is told that a message came only if that returns True.
    """

    def __init__(
        self,
        url: str,
        login: tuple[str | None, str | None] = (None, None),
        *,
        session: str = "",
        topic: str = "",
        heard: Callable[[str, bytes], bool] = lambda topic, payload: True,
    ) -> None:
        try:
            parts = urlsplit(url)
            host, port = parts.hostname or "", parts.port or _PORTS[parts.scheme]
            if not host or parts.scheme not in _PORTS:
                raise ValueError
        except (KeyError, ValueError):
            raise SettingsError("a broker is mqtt://HOST[:PORT] or mqtts://HOST[:PORT]") from None
        self.name, self._topic, self._heard = f"the broker at {host}:{port}", topic, heard
        self.ready = threading.Event()
        self._trouble = ""
        self._client = client = mqtt.Client(
            CallbackAPIVersion.VERSION2, session, clean_session=not session, manual_ack=True
        )
        if username := login[0] or unquote(parts.username or ""):
            client.username_pw_set(username, login[1] or unquote(parts.password or ""))
        if parts.scheme == "mqtts":
            client.tls_set()
        client.reconnect_delay_set(1, _LONGEST_PAUSE_S)
        client.on_connect = lambda _, __, ___, reason, ____: self._connected(reason)
        client.on_connect_fail = lambda *_: self._report("cannot be reached")
        client.on_subscribe = lambda _, __, ___, reasons, ____: self._subscribed(reasons[0])
        client.on_disconnect = lambda *_: self.ready.clear()
        client.on_message = lambda _, __, message: self._take(message)
        client.connect_async(host, port)
        client.loop_start()

    def publish(self, topic: str, payload: bytes, qos: int = 1, wait_s: float = _WAIT_S) -> None:
        """Return once the broker has the message. Never call this from `heard`."""
        if self.ready.wait(wait_s):
            sent = self._client.publish(topic, payload, qos)
            if sent.rc == mqtt.MQTT_ERR_SUCCESS:
                sent.wait_for_publish(wait_s)
                if sent.is_published():
                    return
        raise NetworkError(f"{self.name} {self._trouble or 'does not answer'}")

    def close(self) -> None:
        """Disconnect."""
        self._client.disconnect()
        self._client.loop_stop()

    def _connected(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._report(f"refuses the connection: {reason}")
        elif self._topic:
            self._client.subscribe(self._topic, 1)
        else:
            self._subscribed(reason)

    def _subscribed(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._report(f"refuses the topic {self._topic}")
        else:
            self._trouble = ""
            self.ready.set()

    def _take(self, message: mqtt.MQTTMessage) -> None:
        # A retained message is an old one, which comes again with each subscription.
        if message.retain or self._heard(message.topic, bytes(message.payload)):
            self._client.ack(message.mid, message.qos)

    def _report(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("%s %s; trying again", self.name, trouble)
        self._trouble = trouble
