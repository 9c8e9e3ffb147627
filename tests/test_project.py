import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

from field import served
from support import TINY, poster, posters, retaken

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


def test_imports_run_downward_only():
    result = subprocess.run([BIN / "lint-imports"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_the_readmes_examples_run(tmp_path, monkeypatch, capsys, request):
    readme = (ROOT / "README.md").read_text()
    monkeypatch.setenv("AIRGLANCE_BACKBONE", str(TINY["backbone"]))
    for name in ("python", "shell"):
        posters(tmp_path / name / "photos", range(8))
        posters(tmp_path / name / "more-photos", [8])
        poster(9).save(tmp_path / name / "photos" / "old-item.png")
        retaken(poster(3)).save(tmp_path / name / "query.jpg")
        posters(tmp_path / name / "data" / "gallery", range(8))
        posters(tmp_path / name / "data" / "queries", [])
        retaken(poster(3)).save(tmp_path / name / "data" / "queries" / "p3.jpg")

    monkeypatch.chdir(tmp_path / "python")
    [example] = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    exec(example)
    assert "p3" in capsys.readouterr().out

    commands = re.findall(r"^airglance (?!demo).*", readme, re.MULTILINE)
    output = ""
    for command in commands:
        # HEX stands for what the command before printed.
        _, *arguments = shlex.split(command.replace("HEX", output.strip()), comments=True)
        if arguments[0] == "serve":
            request.addfinalizer(served(*arguments[1:], cwd=tmp_path / "shell")[0].terminate)
            continue
        output = subprocess.check_output(
            [BIN / "airglance", *arguments], cwd=tmp_path / "shell", text=True
        )
        assert arguments[0] not in ("search", "send") or "p3" in output
    assert len(commands) > 4


def test_the_example_of_the_page_on_symbols_runs(index, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    index.export_kit("site.kit")
    poster(3).save("query.jpg")
    exec(*re.findall(r"```python\n(.*?)```", (ROOT / "docs/symbols.md").read_text(), re.S))
    assert capsys.readouterr().out.startswith("p3\n")


def test_the_examples_on_offloading_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    poster(3, 176).save("query.jpg")
    poster(3, 176).save("photos/p3.png")
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/offload.md").read_text(), re.S):
        exec(example)
    assert "26 (176, 176)" in capsys.readouterr().out

    monkeypatch.setattr(sys, "argv", ["example", "photos", "figure", "10"])
    runpy.run_path(ROOT / "examples/own_picture_coder.py")
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert names == ["linear", "codec:code=ldpc", "codec:code=capacity"]
    assert Path("figure/figures/ms_ssim-snr_db.pdf").exists()


def test_the_examples_of_the_page_on_links_run(capsys):
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/links.md").read_text(), re.S):
        exec(example)
    assert capsys.readouterr().out.endswith("False [1]\n")
