"""Checking examples without running them, by the product's own parsers."""

import argparse
import ast
import inspect
import os
import pkgutil
import re
import runpy
import sys
import tomllib
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import typer
from manual.pages import ROOT

from airglance import open_link
from airglance.cli.link import _each
from airglance.cli.main import app
from airglance.core.errors import AirglanceError
from airglance.core.settings import split_spec
from airglance.offload.registry import open_restorer, open_sender, open_task
from airglance.offload.tasks.common import ModelTask
from airglance.schemes import registry
from airglance.server.networks.registry import open_networks
from airglance.server.outlets import open_outlet
from airglance.study.learning import KINDS
from airglance.study.plan import Study, numbers

COMMANDS = {
    name: app.resolve_command(app.make_context("airglance", [name]), [name])[1]
    for name in app.commands
}
# What the reader fills in, such as PHOTOS, SPEC... or DATA/train.
BLANK = re.compile(r"[A-Z][A-Z_]*(\.\.\.|[/.].*)?")
EXTRAS = ("torch", "onnxscript", "transformers", "sionna", "spams", "bm3d", "dask")
_FILE = re.compile(r"\.(onnx|model|csv|txt|safetensors|npz|json|html|py|toml)$")


def _recipe(spec):
    name, options = split_spec(spec, "thing to train", KINDS)
    return KINDS[name].parse(options)


def _task(spec):
    with mock.patch.object(ModelTask, "_runner", None):  # No model is fetched.
        return open_task(spec)


PARSERS = {
    "--scheme": lambda spec: registry.scheme(spec, bytes),
    "--link": open_link,
    "--send": open_sender,
    "--restore": open_restorer,
    "--task": _task,
    "--network": lambda spec: open_networks([spec]),
    "--notify": open_outlet,
    "--snr-db": numbers,
    "--doppler-hz": numbers,
    "link": lambda specs: list(map(open_link, _each(specs))),
    "train": _recipe,
}


@contextmanager
def allowing_for_extras():
    """`make test` installs no torch and no peer. What needs one is checked where it is there."""
    try:
        yield
    except (ModuleNotFoundError, AirglanceError) as error:
        name = getattr(error, "name", None) or ("torch" if "[train]" in str(error) else None)
        if name not in EXTRAS or find_spec(name):
            raise


@cache
def check_spec(option, spec):
    """A blank may have any value, a file may be missing, and a secret's file holds anything."""
    if BLANK.fullmatch(spec):
        return
    name, _, options = spec.partition(":")
    settings = options.replace("=@", "=").split(",")
    try:
        with allowing_for_extras():
            PARSERS[option](f"{name}:{','.join(settings)}" if options else name)
    except AirglanceError as error:
        if "unknown" in str(error):
            raise
        values = {setting: setting.partition("=")[2] for setting in settings}
        if any(_FILE.search(value) and value in str(error) for value in values.values()):
            return
        blanks = [setting for setting, value in values.items() if BLANK.fullmatch(value)]
        if not blanks:
            raise
        blamed = max(blanks, key=str(error).startswith)
        known = [setting for setting in settings if setting != blamed]
        # Only the first error is told, so a blank's may hide that of another setting.
        try:
            check_spec(option, f"{name}:{','.join(known)}")
        except AirglanceError as rest:
            if str(rest).startswith(("unknown", *known)):
                raise


def check_command(words, *, whole=True):
    """Check a command of Airglance's, or a script's. One in a sentence need not be `whole`."""
    words = [word.strip("[]") for word in words]
    if words[0].startswith("--"):
        wanted = {word.partition("=")[0] for word in words if word.startswith("--")}
        takers = [name for name, command in COMMANDS.items() if wanted <= _options(command).keys()]
        assert takers, f"no command takes {' and '.join(wanted)}"
        _check_airglance(takers[0], words, whole=False)
    elif words[0] == "airglance" and words[1:] not in ([], ["--help"]):
        _check_airglance(words[1], words[2:], whole=whole)
    elif words[0] in ("ssh", "xargs", "sudo", "time") and "airglance" in words:
        check_command(words[words.index("airglance") :], whole=False)
    elif words[:2] == ["python", "-m"] and words[2].startswith("airglance."):
        _check_script(Path(find_spec(words[2]).origin), words[3:], whole=whole)
    elif words[0] == "python" and "/" in words[1]:
        _check_script(ROOT / words[1], words[2:], whole=whole)
    elif words[0].startswith("benchmarks/"):
        _check_script(ROOT / words[0], words[1:], whole=False)
    elif words[0] == "make":
        targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
        assert set(words[1:]) <= set(targets), f"the Makefile has only {targets}"
    elif words[0] == "pip":
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        for extras in re.findall(r"(?:CLONE|\.)\[([\w,]+)", " ".join(words)):
            assert set(extras.split(",")) <= project["optional-dependencies"].keys(), extras


def _options(command):
    return {name: own for own in command.params for name in (*own.opts, *own.secondary_opts)}


def _check_airglance(name, arguments, *, whole):
    assert name in COMMANDS, f"there is no command {name}"
    command = COMMANDS[name]
    try:
        command.make_context(name, ["1" if BLANK.fullmatch(word) else word for word in arguments])
    except typer.TyperException as error:
        if whole or not re.match("Missing|Option .* requires", error.format_message()):
            raise
    given = command.make_context(name, list(arguments), resilient_parsing=True).params
    # A module's own schemes and links are known only once it has run.
    files = [ROOT / module for module in given.get("modules") or () if "/" in str(module)]
    modules = "".join(file.read_text() for file in files)
    specs = {option: given.get(own.name) for option, own in _options(command).items()}
    for option, values in (specs | {name: given.get("spec") or given.get("specs")}).items():
        for spec in values if isinstance(values, list | tuple) else [values]:
            if option in PARSERS and isinstance(spec, str) and f'"{spec}"' not in modules:
                check_spec(option, spec)


class _ParsedError(Exception):
    """Stops a script once it has read its arguments."""


def _check_script(path, arguments, *, whole):
    assert path.exists(), f"there is no {path}"
    if not path.is_file() or "parse_args(" not in path.read_text():
        return
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        parse(parser, ["1" if BLANK.fullmatch(word) else word for word in arguments])
        raise _ParsedError

    def refuse(parser, message):
        assert not whole and "required" in message, f"{path.name}: {message}"
        raise _ParsedError

    with (
        mock.patch.multiple(argparse.ArgumentParser, parse_args=parse_and_stop, error=refuse),
        mock.patch.object(sys, "path", [str(ROOT / "benchmarks"), *sys.path]),
        mock.patch.dict(os.environ),
        suppress(_ParsedError),
        allowing_for_extras(),
    ):
        runpy.run_path(str(path), run_name="__main__")


def check_study(path):
    study = Study.read(path)
    for option, specs in (("--scheme", study.schemes), ("--link", study.links)):
        for spec in specs:
            check_spec(option, spec)


def check_python(text):
    """Run its imports, look up each name under them, and fit each such call to its signature."""
    nodes, names = list(ast.walk(ast.parse(text))), {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            with allowing_for_extras():
                exec(ast.unparse(node), names)

    def imported(node):
        dotted = ast.unparse(node)
        if re.fullmatch(r"[\w.]+", dotted) and dotted.partition(".")[0] in names:
            return eval(dotted, names)
        return None

    for node in nodes:
        if isinstance(node, ast.Attribute):
            imported(node)
        elif isinstance(node, ast.Call) and (called := imported(node.func)):
            if getattr(called, "__module__", "").startswith("airglance"):
                keywords = {keyword.arg: None for keyword in node.keywords if keyword.arg}
                inspect.signature(called).bind(*node.args, **keywords)
            if called is open_link and isinstance(node.args[0], ast.Constant):
                check_spec("--link", node.args[0].value)


def check_span(text):
    """Check code that stands in a sentence, and say whether it was of a kind that can be."""
    name = re.match(r"[\w./-]*", text)[0]
    if re.match(r"airglance \w|python |make |pip |benchmarks/\w+\.py", text):
        check_command(commands_in(text), whole=False)
    elif name.startswith("--"):
        scripts = "".join(path.read_text() for path in ROOT.glob("benchmarks/*.py"))
        if f'"{name}"' not in scripts or name in PARSERS:
            check_command(commands_in(text), whole=False)
    elif not _FILE.search(name) and re.match(
        r"(airglance|core|features|links|offload|schemes|study|training)\.\w", text
    ):
        name = name.removeprefix("airglance.")
        with allowing_for_extras():
            if name.startswith("training"):
                import_module("airglance.training")  # resolve_name would hide a missing extra.
            pkgutil.resolve_name(f"airglance.{name}")
    elif re.fullmatch(r"(src|tests|examples|docs|benchmarks)/[\w./-]+", text):
        assert (ROOT / text).exists(), f"there is no {text}"
    elif re.fullmatch(r"[a-z][\w-]*(:\w+=\S+)?", text) and (options := takers_of(name)):
        if ":" in text:
            _check_by_any(options, text)
    elif re.fullmatch(r"(?!name:)[a-z][\w-]*:\w+=\S+", text):
        raise AssertionError(f"nothing is called {name}")
    else:
        return False
    return True


def commands_in(text):
    return [word.strip("'\"") for word in text.partition(" #")[0].split()]


@cache
def takers_of(name):
    """Return the options that know a name."""
    takers = []
    for option in (option for option, parse in PARSERS.items() if parse is not numbers):
        try:
            PARSERS[option](f"{name}:?")
        except AirglanceError as error:
            takers += [option] * ("unknown" not in str(error))
    return takers


def _check_by_any(options, spec):
    for option in options[1:]:
        with suppress(AirglanceError):
            return check_spec(option, spec)
    return check_spec(options[0], spec)
