"""`airglance info`."""

from dataclasses import asdict
from typing import Annotated

import typer

import airglance
from airglance.cli.options import IndexFile, Json
from airglance.cli.output import calibration_line, count, say


def run(
    path: IndexFile,
    photos: Annotated[bool, typer.Option("--photos", help="List ids, labels and paths.")] = False,
    as_json: Json = False,
) -> None:
    """Describe an index and its kits, or list its photos."""
    with airglance.Index.open(path) as index:
        if photos:
            for label in index.labels():
                for photo, source in index.photos(label).items():
                    fields = {"photo": photo, "label": label, "path": source}
                    say(as_json, fields, f"{photo:>6}  {label}  {source}")
            return
        info = index.info()
    lines = [
        f"{path}: {count(info.photos, 'photo')}, {count(info.labels, 'label')}, "
        f"{info.file_bytes / 1e6:.1f} MB",
        *(f"kit {kit.id}: {kit.scheme}, {kit.file_bytes / 1e6:.1f} MB" for kit in info.kits),
        calibration_line(info),
    ]
    if info.unfinished:
        lines.append(f"{count(info.unfinished, 'photo')} not searchable yet: run the command again")
    say(as_json, asdict(info), *lines)
