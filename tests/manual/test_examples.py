"""The manual's examples, run as a reader would. CONTRIBUTING.md has the rules."""

from pathlib import Path

import pytest
from manual.pages import PAGES, Page
from manual.stage import Stage, stock
from support import TINY

# How something that ran on a page starts, and what it must have printed.
PRINTED = {
    "README.md": {
        "airglance search": "p3",
        "airglance send": "p3",
        "airglance info": "6 labels",
        "airglance compare": "tree at 240 B",
        "airglance offload": "PSNR",
        "from airglance import Camera, Index": "p3",
    },
    "docs/compare.md": {"airglance compare study.toml": "tree:depth=3 at 50 B"},
    "docs/exchange.md": {"from airglance import Camera, Sender": "p3 ", "airglance send": "p3"},
    "docs/links.md": {"from airglance.links.frames": "False [1]\n"},
    "docs/offload.md": {"import numpy": "76 (300, 300)", "airglance offload": "psnr"},
    "docs/schemes.md": {"airglance search": "p3"},
    "docs/server.md": {"curl": '"p3"'},
    "docs/symbols.md": {"import numpy": "p3\n"},
}


@pytest.fixture(scope="module")
def stocked(built, tmp_path_factory):
    return stock(tmp_path_factory.mktemp("stocked"), built)


@pytest.fixture
def stage(stocked, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRGLANCE_BACKBONE", str(TINY["backbone"]))
    with Stage(stocked, tmp_path / "reader") as one:
        yield one


def play(stage, page):
    for block in page.blocks:
        try:
            stage.play(block)
        except Exception as error:
            error.add_note(f"In the block at {page.path}:{block.line}")
            raise


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if page.blocks])
def test_a_pages_examples_run(stage, name):
    play(stage, PAGES[name])
    for start, wanted in PRINTED.get(name, {}).items():
        printed = [text.lower() for ran, text in stage.ran if ran.startswith(start)]
        assert printed and all(wanted.lower() in text for text in printed), start
    if name == "docs/exchange.md":
        assert stage.names["link"].airtime_s(51) == pytest.approx(2.793472)


def page_of(language, text, *, marked):
    mark = "<!-- not run: it takes hours -->" if marked else ""
    Path("page.md").write_text(f"# A page\n\n{mark}\n```{language}\n{text}\n```\n")
    return Page(Path("page.md"))


@pytest.mark.parametrize(
    ("language", "text", "cause"),
    [
        ("sh", "airglance info lost.index", "failed"),
        ("sh", "rsync site.kit camera:", "needs a mark"),
        ("python", "from airglance import Index\nIndex.open('lost.index')", "lost.index"),
    ],
)
def test_a_block_that_does_not_run_fails_until_it_is_marked(stage, language, text, cause):
    with pytest.raises(Exception, match=cause):
        play(stage, page_of(language, text, marked=False))
    play(stage, page_of(language, text, marked=True))
    assert not stage.ran


@pytest.mark.parametrize(
    ("language", "text", "cause"),
    [
        ("sh", "airglance find site.index", "no command"),
        ("sh", "airglance info", "INDEX|path"),
        ("sh", "airglance search site.index a.jpg --bites 5", "bites"),
        ("sh", "airglance search site.index a.jpg --link lorawan:dr=99", "dr=99"),
        ("sh", "airglance link nr:mcs=M,dopler_hz=D", "dopler_hz"),
        ("sh", "airglance index PHOTOS -o a --scheme jscc-ae:model=a.model,desing=a", "desing"),
        ("sh", "airglance train restorer:network=unet PHOTOS -o a.onnx", "unet"),
        ("sh", "--network rockblock:user=me,password=@file", "user"),
        ("sh", "python benchmarks/papers.py forest SETS", "forest"),
        ("sh", "python benchmarks/lost.py", "lost.py"),
        ("sh", "pip install 'PATH_OF_THIS_CLONE[training]'", "training"),
        ("sh", "ssh east airglance info site.index --jason > info.txt", "jason"),
        ("sh", "make tests", "Makefile"),
        ("toml", "dataset = 'data'\nschemes = ['tree:prune=hard']", "hard"),
        ("python", "from airglance import Indexes", "Indexes"),
        ("python", "from airglance import Index\nIndex.load('a')", "load"),
        ("python", "from airglance import Index\nIndex.open('a', fast=True)", "fast"),
    ],
)
def test_a_marked_block_is_still_checked(stage, language, text, cause):
    with pytest.raises(Exception, match=cause):
        play(stage, page_of(language, text, marked=True))


def test_an_example_that_names_another_address_sends_nothing(stage, receiver):
    play(stage, page_of("sh", f"airglance send site.kit a.jpg --to {receiver.url}", marked=False))
    assert not stage.ran and not receiver.calls
