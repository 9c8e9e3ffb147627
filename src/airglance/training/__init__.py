"""All that imports torch. What it trains is exported as ONNX and plain arrays."""

from importlib.util import find_spec

from airglance.core.errors import ExtraError

if not all(map(find_spec, ("torch", "onnxscript"))):
    raise ExtraError("training needs the train extra: pip install 'PATH_OF_THE_CLONE[train]'")
