"""Frozen, validated settings, and their one spelling: `name:key=value,key=value`."""

import difflib
from collections.abc import Collection
from typing import Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from airglance.core.errors import SettingsError


class Settings(BaseModel):
    """The base of every scheme's and link's settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise SettingsError(_explain(error.errors()[0], type(self).model_fields)) from None

    @classmethod
    def parse(cls, options: str, **overrides: Any) -> Self:
        """Read `key=value,key=value`; `overrides` take the place of what it says."""
        values: dict[str, Any] = {}
        for option in filter(str.strip, options.split(",")):
            key, equals, value = (part.strip() for part in option.partition("="))
            if not equals:
                raise SettingsError(f"setting {key!r} has no value: write key=value")
            if key in values:
                raise SettingsError(f"setting {key!r} is given twice")
            values[key] = value
        return cls(**values | overrides)

    def spell(self) -> str:
        """Write every setting, defaults too, as `parse` reads them."""
        return ",".join(f"{k}={v}" for k, v in self.model_dump(exclude_none=True).items())

    def changed(self, **changes: Any) -> Self:
        """Return these settings with some changed, validated anew."""
        return type(self)(**self.model_dump(exclude_unset=True) | changes)


def one_of(*choices: str | int) -> BeforeValidator:
    """Annotate a setting that is one of a few names or numbers, in any letter case."""

    def choose(value: object) -> str | int:
        text = str(value).lower()
        for choice in choices:
            if str(choice) == text:
                return choice
        raise SettingsError(_valid(text, choices))

    return BeforeValidator(choose)


def split_spec(spec: str, kind: str, names: Collection[str]) -> tuple[str, str]:
    """Split `name:options`, and refuse a name that is not among `names`."""
    name, _, options = (part.strip() for part in spec.partition(":"))
    name = name if name in names else name.lower()
    if "," in name:
        raise SettingsError(
            f"{name!r}: give each {kind} by itself, with any settings after a colon"
        )
    if name not in names:
        raise SettingsError(f"unknown {kind} {name!r}; {_valid(name, names)}")
    return name, options


def _valid(given: str, choices: Collection[str | int]) -> str:
    names = [str(choice) for choice in choices]
    started = [name for name in names if given and name.startswith(given.lower())]
    nearest = started[:1] or difflib.get_close_matches(given.lower(), names, 1, 0.5)
    if given.removeprefix("-").isdecimal() and all(map(str.isdecimal, names)):
        nearest = [min(names, key=lambda name: abs(int(name) - float(given)))]
    return f"the valid ones: {', '.join(names)}" + "".join(f"; the nearest is {n}" for n in nearest)


def _explain(error: ErrorDetails, keys: Collection[str]) -> str:
    key, context = ".".join(map(str, error["loc"])), error.get("ctx", {})
    if error["type"] == "extra_forbidden":
        return f"unknown setting {key!r}; {_valid(key, keys)}"
    if error["type"] == "missing":
        return f"setting {key!r} is needed: write {key}=VALUE"
    reason = str(context.get("error", error["msg"]))
    if (bound := context.get("ge", context.get("le"))) is not None:
        reason += f"; the nearest valid one is {key}={bound:.10g}"
    return f"{key}={error['input']}: {reason}" if key else reason
