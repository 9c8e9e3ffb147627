"""A fixed webcam on a Raspberry Pi, with a RAK3172 LoRaWAN modem. README.md walks through it."""

import argparse
import logging
import re
import sys

import serial

from airglance import Camera, Scene, Sender
from airglance.camera.sources import filmed
from airglance.core.errors import AirglanceError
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


def watch(kit, device, webcam):
    camera = Camera.load(kit)
    with serial.Serial(device, 115_200, timeout=10) as modem:
        radio = radio_of(modem, port_of(camera.kit_id))
        with Sender(
            camera, radio, f"{kit}.outbox", link=LINK, scene=Scene(), on_wait=say_wait
        ) as sender:
            yield from sender.run(filmed(int(webcam) if webcam.isdecimal() else webcam, every_s=2))
            yield from sender.flush()  # A video ends before the duty cycle has let everything go.
            if sender.waiting:
                print(f"{sender.waiting} queued for the next run", file=sys.stderr)


def say_wait(outcome, seconds):
    print(f"sent {outcome.bytes} B, waiting {seconds:.0f} s", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kit", help="the kit file")
    parser.add_argument("device", help="the modem's serial port, such as /dev/ttyUSB0")
    parser.add_argument("--webcam", default="0", help="its number (0), a stream or a video file")
    logging.basicConfig()
    try:
        for outcome in watch(**vars(parser.parse_args())):
            print(outcome, flush=True)
    except (AirglanceError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
