"""Each link: a query across it, and then a long message or a sweep."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import quote

from numpy.random import default_rng
from uplink import SPEC

from airglance import Camera, Index, open_link
from airglance.links import registry
from airglance.links.radios.radio import PacketRadio
from airglance.study.sweep import measure
from timing import peers
from timing.clock import Cases, Row, agree, once, warm
from timing.inputs import Inputs
from timing.interfaces import kept_serving, shell

_CHANNEL = "symbols=1024,snr_db=12"
_SPECS = {"awgn": f"awgn:{_CHANNEL}", "fading": f"fading:{_CHANNEL},csi=receiver", "nr": SPEC}
_QUERY_BYTES, _LONG_BYTES, _BLOCKS = 240, 60_000, 1000


def cases(inputs: Inputs) -> Cases:
    """Every link of the registry."""
    return {name: partial(_link, inputs, name) for name in registry.names()}


def _write_log(path: Path) -> None:
    rates = default_rng(0).integers(5, 500, 3600)
    path.write_text("time_s,kbit_per_s\n" + "".join(f"{t},{r}\n" for t, r in enumerate(rates)))


def _link(inputs: Inputs, name: str) -> Iterator[Row]:
    spec = (_SPECS | {"log": f"log:file={inputs.kept('log.csv', _write_log)}"}).get(name, name)
    link = open_link(spec)
    yield _query(inputs, spec, isinstance(link, PacketRadio) and name != "log")
    if isinstance(link, PacketRadio):
        message = default_rng(0).bytes(_LONG_BYTES)
        taken = warm(lambda: link.connect(default_rng(0)).send(message))
        yield Row("Carry 60 kB", taken, note=f"{taken.result.cost.packets:,} packets")
        planned = warm(lambda: link.plan(link.room(_LONG_BYTES)))
        command = shell("link", spec, f"--bytes={_LONG_BYTES}")
        agree(planned.result.packets, command.result["packets"])
        yield Row("Cost 60 kB", planned, command)
        return
    for snr_db in (15, 3) if name == "nr" else (link.snr_db,):
        size = None if name == "nr" else _QUERY_BYTES
        sweep = partial(measure, link.changed(snr_db=snr_db), _BLOCKS, block_bytes=size, threads=1)
        alone, words = once(sweep), [f"--snr-db={snr_db}", *[f"--bytes={size}"] * bool(size)]
        command, point = shell("link", spec, *words, "--threads=1"), alone.result
        agree(point.bler, command.result["bler"])
        if name == "nr":
            block, title = peers.uplink(inputs.sionna, snr_db, point.block_bits)
        else:
            block, title = peers.channel(link, point.block_bits)
        work, note = f"{_BLOCKS:,} blocks at {snr_db:g} dB", f"{point.mbit_per_s:.1f} Mb/s"
        peer = block and block.scaled(_BLOCKS)
        yield Row(f"{work}, one thread", alone, command, None, peer, title, note)
        if snr_db == 15:
            every = once(partial(sweep, threads=None))
            yield Row(f"{work}, every core", every, note=f"{_BLOCKS / every.wall_s:,.0f} a second")


def _query(inputs: Inputs, spec: str, is_served: bool) -> Row:
    """The page's trials cross packet radios, but not one that reads a file of the server's."""
    path, photo, link = inputs.index("glance"), inputs.queries[0], open_link(spec)
    message, server = Camera.load(inputs.kit("glance")).encode(photo, _QUERY_BYTES), None
    with Index.open(path) as index:
        library = warm(lambda: index.search(link.connect(default_rng(0)).send(message).reception))
    command = shell("search", path, f"--message={message.hex()}", "--link", spec)
    agree(library.result.label, command.result["label"])
    if is_served:
        client = kept_serving(path)
        trial = client.ask("/api/trials", photo.read_bytes())["id"]
        route = f"/api/trials/{trial}?bytes={_QUERY_BYTES}&link={quote(spec)}"
        server = client.repeat(route)
    return Row(f"Carry and search {_QUERY_BYTES} B", library, command, server)
