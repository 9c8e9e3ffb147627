"""Each scheme: indexing, encoding and searching."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from airglance import Camera, Index
from airglance.cli.messages import as_text, from_text
from airglance.core.messages import MAX_QUERY_BYTES
from airglance.schemes import registry
from timing import peers
from timing.clock import Cases, Row, agree, each, once, warm
from timing.inputs import USUAL_PHOTOS, Inputs
from timing.interfaces import Client, served, shell

_BYTES = 240
_PHOTOS = {"640 px": (640, 480), "12 MP": (4032, 3024)}
_MESSAGES = 20


def cases(inputs: Inputs) -> Cases:
    """Every scheme of the registry."""
    return {name: partial(_scheme, inputs, name) for name in registry.names()}


def _scheme(inputs: Inputs, name: str) -> Iterator[Row]:
    camera, small = Camera.load(inputs.kit(name)), inputs.photo(*_PHOTOS["640 px"])
    # A scheme that sends all or nothing may need more than a packet.
    size = camera.sends_bytes and (_BYTES if camera.encode(small, _BYTES) else MAX_QUERY_BYTES)
    encode = partial(camera.encode, max_bytes=size) if size else camera.encode_symbols

    def write_messages(path: Path) -> None:
        path.write_text("\n".join(as_text(encode(photo)) for photo in inputs.queries[:_MESSAGES]))

    lines = inputs.kept(f"{name}.messages", write_messages).read_text().split()
    messages = list(map(from_text, dict.fromkeys(lines)))
    for photos in (USUAL_PHOTOS, 10 * USUAL_PHOTOS):
        path = inputs.index(name, photos)
        with Index.open(path) as index, ExitStack() as stack:
            # The server takes no symbols.
            is_served = size and (inputs.slow or photos > USUAL_PHOTOS)
            client = stack.enter_context(served(path)) if is_served else None
            yield _searching(name, index, path, client, messages)
            for title, sides in _PHOTOS.items() if photos > USUAL_PHOTOS else ():
                photo = inputs.photo(*sides)
                library = warm(partial(encode, photo))
                command = shell(
                    "encode", inputs.kit(name), photo, *[f"--bytes={size}"] * (size > 0)
                )
                agree(as_text(library.result), command.result["message"])
                post = f"/api/search?bytes={size}", photo.read_bytes()
                server = client and client.repeat(*post)
                peer = peers.encoding(name, photo)
                yield Row(f"Encode {title}", library, command, server, *peer)
    yield from _indexing(inputs, name)


def _searching(
    name: str, index: Index, path: Path, client: Client | None, messages: list[bytes | np.ndarray]
) -> Row:
    """Matchers remember what they have decoded, so no timed message comes twice."""
    first, *rest = messages
    index.search(first)
    library = each(lambda message: asdict(index.search(message)), rest)
    command, server = shell("search", path, f"--message={as_text(rest[-1])}"), None
    if client:
        client.repeat("/api/search", first)
        server = each(partial(client.ask, "/api/search"), rest, client.cpu)
    agree(*(own.result["matches"][0]["label"] for own in (library, command, server) if own))
    photos, unit = index.info().photos, "B" if isinstance(first, bytes) else "symbols"
    work = f"Search {photos:,} photos, {max(map(len, rest))} {unit}"
    return Row(work, library, command, server, *peers.searching(name, photos))


def _indexing(inputs: Inputs, name: str) -> Iterator[Row]:
    spec = inputs.scheme(name)
    with tempfile.TemporaryDirectory(dir=inputs.work) as folder:

        def build(photos: int, spec: str) -> None:
            Index.build(inputs.gallery(photos), Path(folder, "a"), spec, overwrite=True).close()

        few = USUAL_PHOTOS // 10
        words = "index", inputs.gallery(few), "-o", Path(folder, "b"), "--scheme", spec
        command = shell(*words) if inputs.slow or name == "glance" else None
        yield Row(f"Index {few} photos", once(partial(build, few, spec)), command)
        options = ["", *[":views=0"] * inputs.slow] if name == "glance" else [""] * inputs.slow
        for option in options:
            taken = once(partial(build, USUAL_PHOTOS, spec + option))
            work = f"Index {USUAL_PHOTOS} photos" + f", `{option[1:]}`" * bool(option)
            yield Row(work, taken, note=f"{USUAL_PHOTOS / taken.wall_s:.1f} a second")
