"""Frozen, validated settings, and their one spelling: `name:key=value,key=value`."""

from collections.abc import Collection
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from airglance.core.errors import SettingsError


class Settings(BaseModel):
    """The base of every scheme's settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            if first["type"] == "extra_forbidden":
                keys = ", ".join(type(self).model_fields)
                raise SettingsError(f"unknown setting {key!r}; the valid ones: {keys}") from None
            raise SettingsError(f"{key}={first['input']}: {first['msg']}") from None

    @classmethod
    def parse(cls, options: str) -> Self:
        """Read `key=value,key=value`."""
        values: dict[str, str] = {}
        for option in filter(str.strip, options.split(",")):
            key, equals, value = (part.strip() for part in option.partition("="))
            if not equals:
                raise SettingsError(f"setting {key!r} has no value: write key=value")
            if key in values:
                raise SettingsError(f"setting {key!r} is given twice")
            values[key] = value
        return cls(**values)

    def spell(self) -> str:
        """Write every setting, defaults too, as `parse` reads them."""
        return ",".join(f"{key}={value}" for key, value in self if value is not None)


def split_spec(spec: str, kind: str, names: Collection[str]) -> tuple[str, str]:
    """Split `name:options`, and refuse a name that is not among `names`."""
    name, _, options = (part.strip() for part in spec.partition(":"))
    if name not in names:
        raise SettingsError(f"unknown {kind} {name!r}; the valid ones: {', '.join(names)}")
    return name, options
