"""Users' own code: running a file of it, and telling it from the libraries."""

import importlib.util
import site
import sys
from pathlib import Path
from types import ModuleType

from airglance.core.errors import SettingsError
from airglance.core.files import existing_file

_GIVEN = "airglance_module:"


def run(path: Path) -> None:
    """Run a file, once. As a script would, it can import the files beside it."""
    file = existing_file(path, "module").resolve()
    if (name := f"{_GIVEN}{file}") not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        if spec is None or spec.loader is None:
            raise SettingsError(f"a module is a .py file, and {path} is not")
        sys.path.append(str(file.parent))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])


def own() -> dict[Path, ModuleType]:
    """Return the loaded modules that are not Python's, ours or installed ones, by their files."""
    others = sys.prefix, sys.base_prefix, site.getusersitepackages(), Path(__file__).parents[1]
    folders = tuple(str(Path(folder) / "_")[:-1] for folder in others)
    loaded = (module for module in list(sys.modules.values()) if type(module) is ModuleType)
    return {
        Path(file): module
        for module in loaded
        if (file := vars(module).get("__file__")) and not file.startswith(folders)
        if Path(file).is_file()
    }


def given() -> list[ModuleType]:
    """Return the modules that were `run`, and those that they found in their folders."""
    folders = [Path(n.removeprefix(_GIVEN)).parent for n in list(sys.modules) if _GIVEN in n]
    found = own().items() if folders else ()
    return [module for file, module in found if any(map(file.is_relative_to, folders))]
