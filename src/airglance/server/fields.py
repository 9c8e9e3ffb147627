"""Kinds of setting that networks and ways out share."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, SecretStr

from airglance.core.tables import text_of
from airglance.links.web import check_url


def read_secret(value: object) -> object:
    """Read `@FILE`, which keeps a secret out of the list of processes and the shell's history."""
    if isinstance(value, str) and value.startswith("@"):
        with text_of(Path(value[1:]).expanduser(), "secret") as text:
            return text.strip()
    return value


def revealed(secret: SecretStr | None) -> str | None:
    """Return a secret's text."""
    return secret.get_secret_value() if secret else None


Secret = Annotated[SecretStr | None, BeforeValidator(read_secret)]
Url = Annotated[str, AfterValidator(check_url)]
