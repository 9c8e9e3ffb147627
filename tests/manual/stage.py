"""A reader's folder, in which a page's examples run one after another on tiny data."""

import io
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack, chdir, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest
from field import Site, view
from manual import parsing
from manual.pages import ROOT, commands_of
from support import poster, posters

from airglance import Index
from airglance.cli.main import main
from airglance.schemes import registry

USUAL_ADDRESS = "http://127.0.0.1:8750"
# Blanks that the stage fills in. HEX is what the command before printed.
FILLED = {"DATASET": "data", "PHOTOS": "photos"}
# Any other address may be someone else's, so nothing is ever sent there.
_ADDRESS = re.compile(r"\w://|[\w\]]:\d{4,5}\b|\b(host|port|broker|serial)=|/dev/")
_NEVER_RUN = re.compile(
    r"(pip|make|--\S+|python|airglance (demo|train)) "
    r"|.* --(host|port|network|notify|cluster|device cuda|webcam|watch)\b"
)
_WRITTEN = re.compile(r'(?:Index\.build\([^,]+, |export_kit\()"([^"]+)"')


def stock(folder, index):
    """Lay out what the examples speak of. Every query shows the poster p3."""
    shutil.copyfile(index, folder / "site.index")
    with Index.open(folder / "site.index") as opened:
        opened.export_kit(folder / "site.kit")
    for name in ("query.jpg", "a.jpg", "b.jpg"):
        view(3).save(folder / name)
    poster(9).save(posters(folder / "photos", range(5)) / "old-item.png")
    posters(folder / "more-photos", [20])
    posters(folder / "others", range(30, 42))
    posters(folder / "data" / "gallery", range(1, 6))
    view(3).save(posters(folder / "data" / "queries", []) / "p3.jpg")
    for number in range(12):
        view(number).save(posters(folder / "queries" / f"p{number}", []) / "1.jpg")
    poster(3, 176).save(posters(folder / "flight", []) / "p3.png")
    (folder / "examples").symlink_to(ROOT / "examples")
    return folder


class Stage(ExitStack):
    """Checks every example that it is given, and runs those that can run here."""

    def __init__(self, stocked, folder):
        super().__init__()
        self.enter_context(chdir(shutil.copytree(stocked, folder, symlinks=True)))
        self.ran = []
        """Each command or Python block that ran, with what it printed."""
        self._unmade, self._server = set(), None
        self.names = {"radio": self._radio}

    def play(self, block):
        if block.language == "sh":
            for words in commands_of(block.text):
                self._command(words, block.marked)
        elif block.language == "python":
            self._python(block)
        elif "dataset" in tomllib.loads(block.text):
            Path("study.toml").write_text(block.text)
            parsing.check_study(Path("study.toml"))

    def _command(self, words, marked):
        parsing.check_command(words)
        last = self.ran[-1][1].strip() if self.ran else "HEX"
        filled = [(FILLED | {"HEX": last}).get(word, word) for word in words]
        line = " ".join(filled) + " "
        outputs = [words[n + 1] for n, word in enumerate(words) if word in ("-o", "--output")]
        if (
            marked
            or _NEVER_RUN.match(line)
            or _ADDRESS.search(line.replace(USUAL_ADDRESS, ""))
            or any(parsing.BLANK.fullmatch(word) for word in filled if words[0] != "curl")
            or self._unmade & set(re.split("[ =,]", line)) - set(outputs)
        ):
            self._unmade |= {output for output in outputs if not Path(output).exists()}
            return
        self._clear(outputs)
        self.ran.append((" ".join(words), self._run(filled)))

    def _run(self, words):
        if words[:2] == ["airglance", "serve"]:
            return self._serve(words[2]).url
        if words[:2] == ["airglance", "send"] and "--to" not in words:
            words = [*words, "--to", USUAL_ADDRESS]
        words = [self._addressed(word) for word in words]
        if words[0] == "curl":
            assert any(self._serve().url in word for word in words), "curl needs the usual address"
            options = ["--silent", "--fail", "--noproxy", "*"]
            return subprocess.check_output([*words, *options], text=True)
        assert words[0] == "airglance", f"{words[0]} is not run here, so the block needs a mark"
        with (
            mock.patch.object(sys, "argv", words),
            redirect_stdout(io.StringIO()) as printed,
            pytest.raises(SystemExit) as stop,
        ):
            main()
        assert not stop.value.code, f"{' '.join(words)} failed"
        return printed.getvalue()

    def _python(self, block):
        parsing.check_python(block.text)
        if block.marked or _ADDRESS.search(block.text.replace(USUAL_ADDRESS, "")):
            return
        self._clear(_WRITTEN.findall(block.text))
        # A real duty cycle would keep the test waiting.
        code = self._addressed(block.text).replace('dr=5"', 'dr=5,duty_cycle=1,pause_s=0"')
        with (
            parsing.allowing_for_extras(),
            mock.patch.dict(registry._SCHEMES),
            redirect_stdout(io.StringIO()) as printed,
        ):
            if "register_pair" in code:
                from torch.nn import Identity

                self.names |= {"encoder": Identity(), "decoder": Identity()}
                registry._SCHEMES.pop("mine", None)
            exec(code, self.names)
        self.ran.append((block.text, printed.getvalue()))

    def _clear(self, outputs):
        """A reader would not have the file that an example makes."""
        for output in map(Path, outputs):
            if not output.resolve().is_relative_to(Path.cwd()):
                pytest.fail(f"{output} is outside the reader's folder, so the block needs a mark")
            if output.is_file():
                output.unlink()

    def _serve(self, index="site.index"):
        self._server = self._server or self.enter_context(Site(Path(index).absolute()))
        return self._server

    def _addressed(self, text):
        return text.replace(USUAL_ADDRESS, self._serve().url) if USUAL_ADDRESS in text else text

    def _radio(self, frame):
        return self._serve().http.post("/api/frames?device=a", content=frame).content
