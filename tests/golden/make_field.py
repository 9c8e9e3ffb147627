"""Write a journal, an outbox and their packets, beside the index that make.py wrote.

PYTHONPATH=tests python tests/golden/make_field.py v2
"""

import json
import shutil
import sys
import tempfile
import time
from contextlib import chdir, suppress
from unittest import mock

from field import Receiver, Site, things_up, view
from support import GOLDEN

from airglance import Camera, Sender
from airglance.camera.allowance import Allowance
from airglance.camera.sources import Shot
from airglance.links.datagrams import Datagram, key_of
from airglance.links.exchange import Reply, Slice, Verb
from airglance.links.frames import Splitter

# Nothing that was stored in 2100 has expired when a test opens it.
YEAR_2100 = 4_102_444_800
SLICES = [
    Slice(5, 0, b"\xaa"),
    Slice(511, 300, b"abc", listens=False, ends=True, age_s=7200),
    Slice(64, 128, b"\0", picture=True, age_s=(1 << 27) + 640),
]
REPLIES = [
    Reply(Verb.MORE, 1),
    Reply(Verb.MORE, 300, gap=range(160, 176)),
    Reply(Verb.NAMED, 5, "é", 1.0),
    Reply(Verb.NAMED_IN_PART, 5, "cat…", 0.8),
    Reply(Verb.NO_MATCH, 511, None, 0.2, wanted=(511, 2048)),
    Reply(Verb.MORE_PICTURE, 7, gap=range(51)),
    Reply(Verb.HAS_PICTURE, 7),
    Reply(Verb.NOTHING, 0, wanted=(3, 1024)),
]


def packets():
    """Return what today's code makes of them, in hex."""
    datagram = Datagram("gate", "0a1b2c3d", SLICES[0].packed())
    made = {
        "slices": [one.packed() for one in SLICES],
        "replies": [one.packed(6 if one.label else 51) for one in REPLIES],
        "frames": [*Splitter(11, 9).split(b"whole"), *Splitter(11, 63).split(bytes(range(20)))],
        "datagrams": [datagram.packed(None), datagram.packed(key_of("token"))],
    }
    return {kind: [packet.hex() for packet in each] for kind, each in made.items()}


def in_the_field(site, camera):
    """Leave a row in every table. The camera is cut off part of the way through a query."""
    token, left = site.parts.tokens.issue("gate", "camera"), [1000]
    site.http.put("/api/devices?name=barn", json={"kit": camera.kit_id, "listens": False})
    site.frame(*Splitter(242, 1).split(camera.encode(view(4), 120)), "barn")
    event = things_up(*Splitter(242, 2).split(camera.encode(view(5), 120)))
    site.http.post("/hooks/things", json=event).raise_for_status()
    site.parts.journal.take_downlink("dev1", 10, time.time())

    def radio(frame):
        left[0] -= 1
        if left[0] < 0:
            raise OSError("cut off")
        return site.http.post("/api/frames?device=gate", content=frame).content

    link = Allowance(200, packets_a_day=1000)
    with Sender(camera, radio, "site.kit.outbox", link=link) as sender:
        list(sender.run([Shot(view(1).resize((96, 96)), "1.jpg", time.time(), b"watched")]))
        sender.send(view(40).resize((96, 96)))
        site.http.post("/api/sightings/4/picture?bytes=1024").raise_for_status()
        sender.send(view(2).resize((96, 96)))
        left[0] = 1
        for number in (41, 3):
            with suppress(OSError):
                sender.send(view(number).resize((96, 96)))
    return {"token": token, "event": event} | {x: site.get(x) for x in ("sightings", "devices")}


def main(version):
    folder = (GOLDEN / version).resolve()
    with tempfile.TemporaryDirectory() as work, chdir(work), Receiver() as down:
        down.statuses = [503] * 1000
        shutil.copy(folder / "site.index", work)
        with (
            mock.patch("time.time", lambda: YEAR_2100),
            Site("site.index", notify=[down.url]) as site,
        ):
            facts = in_the_field(site, Camera.load(folder / "site.kit"))
        for name in ("site.index.sightings", "site.kit.outbox"):
            shutil.copyfile(name, folder / name)
    facts |= {"notify": down.url, "packets": packets()}
    (folder / "field.json").write_text(json.dumps(facts) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
