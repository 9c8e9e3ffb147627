"""Tiny galleries, and a fixed camera whose gallery and queries share one background."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import Outcome, Query, ask, gather, label_of, report
from PIL import Image, ImageEnhance

from airglance import Camera, Index

SIZES = (4, 10, 24, 50, 240)
STRANGERS = 12


def staged(photo: Path | None, background: Path, rng: np.random.Generator) -> Image.Image:
    """Put the photo down near the middle of the scene, on a tenth of its area."""
    scene = Image.open(background).convert("RGB").resize((640, 480))
    if photo:
        item = Image.open(photo).convert("RGBA")
        scale = (0.1 * 640 * 480 / (item.width * item.height)) ** 0.5 * rng.uniform(0.9, 1.1)
        item = item.resize((round(item.width * scale), round(item.height * scale)))
        item = item.rotate(rng.uniform(-20, 20), Image.Resampling.BICUBIC, expand=True)
        corner = (np.subtract(scene.size, item.size) / 2 + rng.uniform(-30, 30, 2)).astype(int)
        scene.paste(item, tuple(corner), item)
    return ImageEnhance.Brightness(scene).enhance(rng.uniform(0.85, 1.15))


def trial(folders: list[Path], count: int, background: Path | None, seed: int) -> list[Outcome]:
    """Index `count` labels, and ask about them and about others of the same set."""
    rng = np.random.default_rng(seed)
    chosen = [folders[i] for i in rng.permutation(len(folders))[: count + STRANGERS]]
    with tempfile.TemporaryDirectory() as name:
        gallery = gather(chosen[:count], Path(name, "photos"))
        if background:
            for photo in sorted(gallery.glob("*/*")):
                staged(photo, background, rng).save(photo)
        index = Index.build(gallery, Path(name, "small.index"))
        camera, queries = Camera(index.kit()), []
        for place, folder in enumerate(chosen):
            taken = sorted((folder.parents[1] / "queries" / folder.name).iterdir())
            for photo in taken[: 3 if place < count < 5 else 1]:
                shown = staged(photo, background, rng) if background else photo
                queries.append(Query("", label_of(folder), camera.encode(shown, max(SIZES))))
        if background:
            queries.append(Query("", "", camera.encode(staged(None, background, rng), max(SIZES))))
        return ask(index, queries, SIZES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+", help="folders with gallery/ and queries/")
    parser.add_argument("--labels", type=int, nargs="+", default=[1, 2, 3, 10])
    parser.add_argument("--backgrounds", type=Path, help="a folder of scenes, for a fixed camera")
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    scenes = sorted(arguments.backgrounds.iterdir()) if arguments.backgrounds else [None]
    for count in arguments.labels:
        outcomes = []
        for seed, folder in enumerate(arguments.sets * arguments.repeats):
            labels = sorted(folder.glob("gallery/*"))
            outcomes += trial(labels, count, scenes[seed % len(scenes)], seed)
        strangers = sum(o.stranger for o in outcomes) // len(SIZES)
        known = len(outcomes) // len(SIZES) - strangers
        report(f"{count} labels: {known} queries, {strangers} strangers", outcomes)


if __name__ == "__main__":
    main()
