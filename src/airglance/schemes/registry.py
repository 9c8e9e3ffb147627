"""The schemes by name. Each side is imported on demand, so a camera never loads the server's."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import cast

from airglance.core.errors import FormatError, SettingsError
from airglance.core.files import Arrays
from airglance.schemes.contract import Encoder, Scheme

_WORDS, _BASELINES = "airglance.schemes.words", "airglance.schemes.baselines"
_LEARNED = "airglance.schemes.learned"
_SCHEMES: dict[str, tuple[type | str, type | str]] = {
    "glance": (
        "airglance.schemes.glance.scheme:Glance",
        "airglance.schemes.glance.encoder:GlanceEncoder",
    ),
    "tree": (f"{_WORDS}.tree:Tree", f"{_WORDS}.encoder:TreeEncoder"),
    "bow": (f"{_WORDS}.bow:BagOfWords", f"{_WORDS}.encoder:TreeEncoder"),
    "sparse": (f"{_WORDS}.sparse:Sparse", f"{_WORDS}.sparse_encoder:SparseEncoder"),
    "digital": (f"{_LEARNED}.schemes:Digital", f"{_LEARNED}.digital:DigitalEncoder"),
    "jscc-ae": (f"{_LEARNED}.schemes:JsccAe", f"{_LEARNED}.analog:JsccEncoder"),
    "jscc-fc": (f"{_LEARNED}.schemes:JsccFc", f"{_LEARNED}.analog:JsccEncoder"),
    "thumbnail": (f"{_BASELINES}.thumbnail:Thumbnail", f"{_BASELINES}.thumbnails:ThumbnailEncoder"),
    "faiss": (f"{_BASELINES}.faiss:Faiss", f"{_BASELINES}.codes:FaissEncoder"),
    "features": (f"{_BASELINES}.plain:Features", f"{_BASELINES}.codes:FeaturesEncoder"),
    "on-device": (f"{_BASELINES}.plain:OnDevice", f"{_BASELINES}.codes:OnDeviceEncoder"),
}


def names() -> list[str]:
    """Return every scheme's name."""
    return list(_SCHEMES)


def register(name: str, scheme: type | str, encoder: type | str) -> None:
    """Add a scheme, as classes or as `module:Class`. No file can make this happen by itself."""
    if _SCHEMES.setdefault(name, (scheme, encoder)) != (scheme, encoder):
        raise SettingsError(f"the scheme name {name!r} is taken")


def scheme(spec: str, backbone: Callable[[], bytes]) -> tuple[str, Scheme]:
    """Return the name and the scheme that `name:key=value,...` spells."""
    from airglance.core.settings import split_spec

    name, options = split_spec(spec, "scheme", _SCHEMES)
    kind = _SCHEMES[name][0]
    return name, cast(Scheme, _resolved(kind)(options, backbone))


def encoder(name: str, model: Arrays, backbone: bytes) -> Encoder:
    """Return the encoder of a kit."""
    if name not in _SCHEMES:
        raise FormatError(f"the kit's scheme {name!r} is unknown here: {', '.join(_SCHEMES)} are")
    kind = _SCHEMES[name][1]
    return cast(Encoder, _resolved(kind)(model, backbone))


def _resolved(kind: type | str) -> type:
    return cast(type, resolve_name(kind)) if isinstance(kind, str) else kind
