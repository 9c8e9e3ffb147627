"""What the manual names is there: pages, anchors, commands, specs and Python names."""

import json
import re
import runpy
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import pytest
from manual.pages import PAGES, ROOT, Page, commands_of
from manual.parsing import check_command, check_span, check_study

EXAMPLES = [path for end in ("py", "toml") for path in sorted(ROOT.glob(f"examples/**/*.{end}"))]


def broken_links(page):
    for link in page.links:
        address = urlsplit(link)
        if not address.scheme:
            target = page.path.parent / unquote(address.path) if address.path else page.path
            if not target.exists() or (address.fragment not in {""} | anchors_of(target)):
                yield link


def anchors_of(path):
    return Page(path).anchors if path.suffix == ".md" else set()


def unchecked_spans(page):
    """Check the code in a page's sentences, and return what is of no kind that can be checked."""
    rest = set()
    for span in dict.fromkeys(page.spans):
        try:
            rest |= set() if check_span(span) else {span}
        except Exception as error:
            error.add_note(f"In `{span}` of {page.path}")
            raise
    return rest


@pytest.mark.parametrize("name", PAGES)
def test_a_pages_links_lead_somewhere(name):
    assert not list(broken_links(PAGES[name]))


def test_a_broken_link_is_found(tmp_path):
    (tmp_path / "a.md").write_text(
        "# The `nr` link's use\n[a](#the-nr-links-use) [b](#use) ![c](c)"
    )
    assert list(broken_links(Page(tmp_path / "a.md"))) == ["#use", "c"]


# The changelog also names what is gone.
@pytest.mark.parametrize("name", sorted(PAGES.keys() - {"CHANGELOG.md"}))
def test_the_code_in_a_pages_sentences_is_known(name):
    rest = unchecked_spans(PAGES[name])
    if name == "docs/papers.md":
        # There, every name is checked. What is left are the fields of a study's results.
        source = "".join(path.read_text() for path in ROOT.glob("src/airglance/s*/**/*.py"))
        assert {span for span in rest - {"airglance"} if f'"{span}"' not in source} == set()


@pytest.mark.parametrize(
    "span",
    [
        "tree:depht=4",
        "forest:depth=4",
        "schemes.words.pruning.cut",
        "airglance offload --sender raw",
        "--byte 50",
        "examples/lost.toml",
    ],
)
def test_a_wrong_name_in_a_sentence_is_found(span):
    with pytest.raises(Exception, match=r"depht|forest|cut|sender|byte|lost"):
        check_span(span)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_an_example_files_commands_are_known(path):
    lines = re.findall(r"^[# ]*((?:airglance|python) .*)", path.read_text(), re.MULTILINE)
    for words in commands_of("\n".join(lines)):
        check_command(words)
    if path.suffix == ".toml":
        check_study(path)


def test_the_readmes_chart_shows_the_measured_table():
    chart = runpy.run_path(ROOT / "benchmarks/chart.py")
    curves = chart["measured"]()
    drawn = ElementTree.parse(ROOT / "docs/top1-bytes.svg").findtext(".//{*}description")
    assert json.loads(drawn) == curves, "run benchmarks/chart.py"
    lines = chart["draw"](curves).axes[0].lines
    assert [line.get_xydata().tolist() for line in lines] == list(filter(None, curves.values()))
