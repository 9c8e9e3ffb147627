"""What a study compares, and its TOML file."""

import json
import re
import tomllib
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from airglance.core.errors import FormatError, SettingsError
from airglance.core.messages import MAX_QUERY_BYTES
from airglance.core.settings import Settings
from airglance.core.symbols import MAX_QUERY_SYMBOLS
from airglance.core.tables import text_of

_MOST_POINTS = 1000
_SINGULARS = {"scheme": "schemes", "link": "links", "module": "modules", "budgets": "bytes"}


def numbers(given: Any) -> list[float]:
    """Read numbers, or text such as `15`, `0,5,15` or `0:20:2`, whose last value is included."""
    values: list[float] = []
    text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    for part in text.split(",") if text else ():
        try:
            first, *rest = (Decimal(number) for number in part.split(":"))
            last, step = [*rest, Decimal(1)][:2] if rest else (first, Decimal(1))
            count = int((last - first) / step + 1) if len(rest) < 3 else 0
        except (ArithmeticError, ValueError):
            count = 0
        if count < 1:
            raise SettingsError(f"{text!r} is not such as 15, or 0,5,15, or 0:20:2 (steps of 2)")
        if len(values) + count > _MOST_POINTS:
            raise SettingsError(f"{text} has over {_MOST_POINTS} values: take longer steps")
        values += [float(first + n * step) for n in range(count)]
    return list(dict.fromkeys(values))


def listed(given: Any) -> Any:
    """Take one value for a list of it."""
    return given if isinstance(given, list | tuple) else [given]


def _several(given: Any) -> Any:
    return list(dict.fromkeys(listed(given)))


Budget = Annotated[int, Field(ge=1, le=MAX_QUERY_BYTES)]
SymbolBudget = Annotated[int, Field(ge=1, le=MAX_QUERY_SYMBOLS)]


class Study(Settings):
    """docs/compare.md describes each setting."""

    dataset: Path
    schemes: Annotated[tuple[str, ...], BeforeValidator(_several)] = ()
    bytes: Annotated[tuple[Budget, ...], BeforeValidator(numbers)] = ()
    symbols: Annotated[tuple[SymbolBudget, ...], BeforeValidator(numbers)] = ()
    links: Annotated[tuple[str, ...], BeforeValidator(_several)] = ()
    snr_db: Annotated[tuple[float, ...], BeforeValidator(numbers)] = ()
    accuracy: float = Field(default=0.9, gt=0, le=1)
    k: int = Field(default=5, ge=1)
    unseen: bool = False
    cross_camera: bool | None = None
    false_matches: bool = True
    seed: int = Field(default=0, ge=0)
    modules: Annotated[tuple[Path, ...], BeforeValidator(_several)] = ()
    backbone: Path | None = None

    @classmethod
    def read(cls, path: Path) -> "Study":
        """Read a TOML file. Its paths start from its own folder, and a backslash parts folders."""
        values: dict[str, Any] = {}
        with text_of(path, "study") as text:
            try:
                given = tomllib.loads(re.sub(r"\\+", "/", text))
            except tomllib.TOMLDecodeError as error:
                raise FormatError(f"not TOML: {error}") from None
            if [key.lower() for key in given] == ["study"]:
                [given] = given.values()
            for key, value in given.items():
                name = re.sub("[ -]", "_", key.lower())
                if (name := _SINGULARS.get(name, name)) in values:
                    raise FormatError(f"{name} is given twice")
                values[name] = value
        study = cls(**values)
        folder = path.absolute().parent
        return study.changed(
            dataset=folder / study.dataset.expanduser(),
            modules=[folder / module.expanduser() for module in study.modules],
            backbone=study.backbone and folder / study.backbone.expanduser(),
        )

    def as_toml(self) -> str:
        """Write what `read` reads, from anywhere."""
        values = self.model_dump(mode="json", exclude_none=True)
        values["modules"] = [module.absolute().as_posix() for module in self.modules]
        for name in {"dataset", "backbone"} & values.keys():
            values[name] = Path(values[name]).absolute().as_posix()
        return "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in values.items())
