"""A fixed webcam on a Raspberry Pi, with a RAK3172 LoRaWAN modem. README.md walks through it."""

import logging
import re
import sys

import serial

from airglance import Camera, Scene, Sender
from airglance.camera.sources import filmed
from airglance.links.exchange import port_of

# The modem must be held at this data rate. The budget is The Things Network's fair use.
LINK = "lorawan:region=eu868,dr=3,reserved_bytes=15,airtime_s_a_day=30"


def radio_of(modem, port):
    """Return a function that sends a frame, and gives back any downlink that follows it."""

    def radio(frame):
        modem.write(f"AT+SEND={port}:{frame.hex()}\r\n".encode())
        # The modem has said all once it is silent for longer than both receive windows.
        said = b"".join(iter(modem.readline, b"")).decode(errors="replace")
        if "+EVT:TX_DONE" not in said:
            raise OSError(f"the modem did not send: {said.strip()!r}")
        heard = re.search(rf"\+EVT:RX_[12]:.*:UNICAST:{port}:((?:[0-9a-fA-F]{{2}})+)", said)
        return bytes.fromhex(heard[1]) if heard else None

    return radio


def main(kit, device):
    logging.basicConfig()
    camera = Camera.load(kit)
    with serial.Serial(device, 115_200, timeout=10) as modem:
        radio = radio_of(modem, port_of(camera.kit_id))
        with Sender(camera, radio, f"{kit}.outbox", link=LINK, scene=Scene()) as sender:
            for outcome in sender.run(filmed(0, every_s=2)):
                print(outcome, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
