import json
import subprocess
import sys

import pytest
from PIL import Image
from support import TINY, poster, posters, retaken


def test_every_command_in_json(run, tmp_path):
    def results(*arguments):
        status, out, err = run(*arguments, "--json")
        assert status == 0, err
        return [json.loads(line) for line in out]

    posters(tmp_path / "photos", range(7))
    retaken(poster(9)).save("q.jpg")
    settings = ("--scheme", TINY["scheme"], "--backbone", TINY["backbone"])
    assert results("index", "photos", "-o", "i", *settings)[0]["added"] == 7
    [kit] = results("kit", "i", "-o", "k")
    assert results("add", "i", posters(tmp_path / "more", [9]))[0]["added"] == 1
    [sent] = results("encode", "k", "q.jpg", "--bytes", 240)
    assert (sent["kit"], sent["bytes"]) == (kit["kit"], 240)
    [by_message] = results("search", "i", "--message", sent["message"].upper())
    [by_photo] = results("search", "i", "q.jpg", "--bytes", 240)
    assert by_message["label"] == "p9"
    assert by_photo == by_message | {"photo": "q.jpg"}
    assert results("remove", "i", "p9") == [{"removed": 1}]
    assert results("calibrate", "i", "--false-match-rate", 0.01)[0]["false_match_rate"] == 0.01
    [new] = results("refit", "i")
    results("retire", "i", kit["kit"])
    [info] = results("info", "i")
    assert (info["photos"], [k["id"] for k in info["kits"]]) == (7, [new["kit"]])
    assert [row["label"] for row in results("info", "i", "--photos")] == [f"p{n}" for n in range(7)]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("index nowhere -o new", "no folder or photo at nowhere"),
        ("index . -o site.index", "exists"),
        ("index . -o new --scheme bush", "valid ones: glance"),
        ("index .", "--output"),
        ("info q.png", "not an Airglance index"),
        ("encode site.index q.png", "not an Airglance kit"),
        ("search site.index", "photos or --message"),
        ("search site.index --message xyz", "hex"),
        ("search site.index q.png --bytes 0", "--bytes"),
        ("search site.index q.png --box 1,2,x", "--box"),
        ("search site.index q.png --kit nope", "no kit 'nope'"),
        ("remove site.index nope", "no label 'nope'"),
        ("kit site.index -o q.png", "exists"),
        ("frobnicate", "No such command"),
    ],
)
def test_bad_input_gives_one_line_that_names_the_cause(run, path, command, cause):
    poster(1).save("q.png")
    status, out, err = run(*command.split())
    assert (status > 0, out, len(err)) == (True, [], 1)
    assert cause in err[0]


def test_a_bad_photo_does_not_stop_the_others(run, path):
    poster(1).save("q.png")
    status, out, err = run("search", path, "gone.jpg", "q.png", "--json")
    assert (status, len(out), len(err)) == (1, 1, 1)


def test_a_label_cannot_drive_the_terminal(run, path):
    poster(20).save("q.png")
    run("add", path, "q.png", "--label", "\x1b[2J[bold]")
    assert "\\x1b[2J[bold]" in run("search", path, "q.png")[1][1]


@pytest.mark.parametrize(("side_px", "cause"), [(200, "is blank"), (9, "is tiny")])
def test_encode_says_why_a_photo_gives_no_message(run, path, side_px, cause):
    Image.new("RGB", (side_px, side_px), "grey").save("q.png")
    run("kit", path, "-o", "k")
    assert cause in run("encode", "k", "q.png")[2][0]


def test_help_loads_no_heavy_library():
    script = """
import sys
from airglance.cli.main import COMMANDS, app
for words in [[], *zip(COMMANDS)]:
    app([*words, "--help"], standalone_mode=False)
print({'numpy', 'PIL', 'pydantic', 'logging'} & set(sys.modules))
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert said.endswith("set()\n")
    assert said.count("Delete a kit") == 2 and "--false-match-rate" in said


def test_the_demo_is_right_at_full_size_and_leaves_a_picture(run, tmp_path):
    (tmp_path / "airglance-demo").mkdir()
    status, out, _ = run("demo", "--json")
    *answers, last = map(json.loads, out)
    assert status == 0
    assert [a["label"] == a["truth"] for a in answers if a["bytes"] == 240] == [True] * 8
    assert last["picture"] == "airglance-demo-2/matches.png"
    assert Image.open(last["picture"]).width > 1000


def test_symbols_go_from_encode_to_search_and_over_a_bare_channel(run, path):
    poster(3).save("q.png")
    run("kit", path, "-o", "site.kit")
    _, [text], _ = run("encode", "site.kit", "q.png", "--symbols", "20")
    for arguments, size in (
        (["--message", text], {"symbols": 20}),
        (["--message", text, "--symbols", "7", "--link", "nr:snr_db=30"], {"symbols": 7}),
        (["q.png", "--link", "fading:symbols=30,snr_db=30"], {"symbols": 30}),
        (["q.png", "--link", "awgn:symbols=300", "--bytes", "12"], {"bytes": 12}),
    ):
        _, [line], _ = run("search", path, *arguments, "--json")
        assert json.loads(line).items() >= size.items()
        assert json.loads(line)["matches"][0]["label"] == "p3"
    for arguments, cause in (
        (["q.png", "--symbols", "9", "--link", "lorawan"], "carries bytes"),
        (["q.png", "--symbols", "9", "--bytes", "9"], "one of the two"),
        (["--message", "1+jj"], "or symbols"),
    ):
        status, _, [error] = run("search", path, *arguments)
        assert status and cause in error
