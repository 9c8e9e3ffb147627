"""What every report is made with: CSV, figures, and a page that stands alone."""

import base64
import csv
import io
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import onnxruntime
from matplotlib.figure import Figure

from airglance.core.files import written_whole
from airglance.core.tables import inert

_LIBRARIES = ("airglance", "numpy", "opencv-python-headless", "pillow", "faiss-cpu")


def write(path: Path, data: bytes) -> None:
    """Take the place of any file at `path`."""
    with written_whole(path, overwrite=True) as scratch:
        scratch.write_bytes(data)


def as_csv(rows: list[dict[str, Any]]) -> bytes:
    """Return a file with a column for every field."""
    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows({name: inert(value) for name, value in row.items()} for row in rows)
    return file.getvalue().encode(errors="replace")


def inline(data: bytes, kind: str) -> str:
    """Return a picture as a data URI."""
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def saved(figure: Figure, stem: Path) -> str:
    """Write a chart as PDF and SVG, and return it for a page."""
    for kind in ("pdf", "svg"):
        file = io.BytesIO()
        # Publishers refuse Type 3 fonts.
        with matplotlib.rc_context({"pdf.fonttype": 42}):
            figure.savefig(file, format=kind)
        figure.set_layout_engine("none")
        write(Path(f"{stem}.{kind}"), file.getvalue())
    return inline(file.getvalue(), "svg+xml")


def page(template: str, **values: Any) -> bytes:
    """Fill a template of this package. All text in it is escaped."""
    versions = {"python": platform.python_version(), **{n: metadata.version(n) for n in _LIBRARIES}}
    versions["onnxruntime"] = onnxruntime.__version__  # Its GPU build has another name.
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    filled = environment.get_template(template).render(values, versions=versions)
    return filled.encode(errors="replace")
