"""Senders, restorers and tasks by name."""

from collections.abc import Iterable
from typing import TypeVar

from airglance.core.errors import SettingsError
from airglance.core.settings import split_spec
from airglance.offload.contract import Part, Restorer, Sender, Task
from airglance.offload.restorers import filters, networks
from airglance.offload.senders.patches import Patches
from airglance.offload.senders.raw import Raw
from airglance.offload.senders.symbols import Codec, Own
from airglance.offload.tasks.common import NoTask
from airglance.offload.tasks.detect import Detect
from airglance.offload.tasks.segment import Segment

P = TypeVar("P", bound=Part)

SENDERS: tuple[type[Sender], ...] = (Patches, Raw, Codec, Own)
RESTORERS: tuple[type[Restorer], ...] = (
    *(filters.Nothing, filters.Mean, filters.Median, filters.Bm3d),
    *(networks.DenoiseNet, networks.MimoUnet, networks.Mprnet, networks.NrNet, networks.Soft),
)
TASKS: tuple[type[Task], ...] = (NoTask, Segment, Detect)


def open_sender(given: str | Sender) -> Sender:
    """Return the sender that `name:key=value,...` spells."""
    if isinstance(given, str) and given.partition(":")[0].strip().lower() == "glance":
        raise SettingsError(
            "glance asks what a photo shows, and sends no picture: use `search --link nr`, or "
            f"`compare`. The senders of pictures: {', '.join(kind.name for kind in SENDERS)}"
        )
    return _open(given, "sender", SENDERS)


def open_restorer(given: str | Restorer) -> Restorer:
    """Return the restorer that `name:key=value,...` spells."""
    return _open(given, "restorer", RESTORERS)


def open_task(given: str | Task) -> Task:
    """Return the task that `name:key=value,...` spells."""
    return _open(given, "task", TASKS)


def _open(given: str | P, what: str, kinds: Iterable[type[P]]) -> P:
    if isinstance(given, Part):
        return given
    if not isinstance(given, str):
        raise SettingsError(f"a {what} is a name or an object, not {type(given).__name__}")
    if given.lower().endswith(".onnx") and "=" not in given:
        raise SettingsError(f"a file is a setting of a {what}: write NAME:model={given}")
    by_name = {kind.name: kind for kind in kinds}
    name, options = split_spec(given, what, by_name)
    return by_name[name].parse(options)
